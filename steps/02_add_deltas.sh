#!/usr/bin/env bash
# Stage 2: a feature transform that needs no training: deltas and mean normalization. Writes frontend.conf.
#
# Usage: 02_add_deltas.sh [options] OUT_DIR
# shellcheck disable=SC2034  # get_forwarded_options reads these variables.
set -euo pipefail

readonly job=02_add_deltas
readonly forwarded_options=("write-frontend.py delta_order delta_window cmn cmn_window relative_energy")
delta_order=1  # 0 for none, 1 for deltas, 2 for double deltas too
cmn=utterance  # mean normalization: none, utterance or sliding
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
output_dir=$1
mapfile -t frontend_options < <(get_forwarded_options write-frontend.py)

begin_stage deltas "$output_dir" frontend.conf final.mat --
run_without_log write-frontend.py "${frontend_options[@]}" "$output_dir/frontend.conf"
end_stage

#!/usr/bin/env bash
# Stage 5: supervectors by MAP adaptation of the UBM. Writes vectors.scp.
#
# Usage: 05_supervectors.sh [options] UBM_DIR STATS_DIR OUT_DIR
# shellcheck disable=SC2034  # get_forwarded_options reads these variables.
set -euo pipefail

readonly job=05_supervectors
readonly forwarded_options=(
  "compute-supervectors.py update_flags mean_relevance variance_relevance weight_relevance scale")
mean_relevance=4  # relevance factor of the means
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
ubm_dir=$1
stats_dir=$2
output_dir=$3
mapfile -t map_options < <(get_forwarded_options compute-supervectors.py)

begin_stage supervector "$output_dir" vectors.scp -- 3:"$ubm_dir/final.dubm" 4:"$stats_dir/stats.scp"
split_table "$stats_dir/stats.scp" 1000
run_jobs vectors compute-supervectors.py "${map_options[@]}" \
  "$ubm_dir/final.dubm" "scp:$scratch_dir/split.JOB.scp" "$(make_wspecifier vectors)"
merge_table vectors
end_stage

#!/usr/bin/env bash
# Stage 4: each utterance's Baum-Welch statistics under the UBM. Writes stats.scp.
#
# Usage: 04_acc_stats.sh [options] UBM_DIR FEATS_DIR OUT_DIR
set -euo pipefail

readonly job=04_acc_stats
readonly forwarded_options=("gmm-utterance-stats.py squares posterior_scale")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
ubm_dir=$1
feats_dir=$2
output_dir=$3
mapfile -t stats_options < <(get_forwarded_options gmm-utterance-stats.py)

begin_feature_stage stats "$ubm_dir" "$feats_dir" "$output_dir" stats.scp -- 3:"$ubm_dir/final.dubm"
split_table "$feats_dir/feats.scp"
run_jobs stats gmm-utterance-stats.py "${stats_options[@]}" "${feature_options[@]}" \
  "$ubm_dir/final.dubm" "scp:$scratch_dir/split.JOB.scp" "$(make_wspecifier stats)"
merge_table stats
end_stage

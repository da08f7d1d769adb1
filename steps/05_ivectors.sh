#!/usr/bin/env bash
# Stage 5: i-vectors, in place of 05_supervectors.sh. Writes vectors.scp. On the training set, which
# must come first, it also trains the extractor and writes it as UBM_DIR/extractor.mat.
#
# Usage: 05_ivectors.sh [options] UBM_DIR STATS_DIR OUT_DIR
set -euo pipefail

readonly job=05_ivectors
readonly forwarded_options=("train-ivector-extractor.py dim:ivector_dim num_iters")
train_stats=  # the training set's statistics; without it, UBM_DIR/train
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
ubm_dir=$1
stats_dir=$2
output_dir=$3
mapfile -t extractor_options < <(get_forwarded_options train-ivector-extractor.py)

if [[ $stats_dir -ef ${train_stats:-$ubm_dir/train} ]]; then
  begin_stage ivector_extractor "$ubm_dir" extractor.mat -- 3:"$ubm_dir/final.dubm" 4:"$stats_dir/stats.scp"
  run_single_job train train-ivector-extractor.py "${extractor_options[@]}" --srand="$seed" \
    "$ubm_dir/final.dubm" "scp:$stats_dir/stats.scp" "$ubm_dir/extractor.mat"
  end_stage
fi

begin_stage ivector "$output_dir" vectors.scp -- \
  3:"$ubm_dir/final.dubm" 5:"$ubm_dir/extractor.mat" 4:"$stats_dir/stats.scp"
split_table "$stats_dir/stats.scp"
run_jobs vectors compute-ivectors.py "$ubm_dir/final.dubm" "$ubm_dir/extractor.mat" "scp:$scratch_dir/split.JOB.scp" \
  "$(make_wspecifier vectors)"
merge_table vectors
end_stage

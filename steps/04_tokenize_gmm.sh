#!/usr/bin/env bash
# Stage 4: each frame's best Gaussian under every tokenizer, in one pass.
# Writes N/tokens.scp for each, and the list `tokenizers`.
#
# Usage: 04_tokenize_gmm.sh [options] TOKENIZERS_DIR FEATS_DIR OUT_DIR
set -euo pipefail

readonly job=04_tokenize_gmm
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
tokenizers_dir=$1
feats_dir=$2
output_dir=$3

models=("$tokenizers_dir/1.dubm")
for ((number = 2; ; number++)); do
  [[ -f $tokenizers_dir/$number.dubm ]] || break
  models+=("$tokenizers_dir/$number.dubm")
done

begin_feature_stage tokens "$tokenizers_dir" "$feats_dir" "$output_dir" tokenizers '*/tokens.scp' -- "${models[@]/#/3:}"
split_table "$feats_dir/feats.scp"
run_jobs tokenize gmm-tokenize.py "${feature_options[@]}" \
  "${models[@]}" "scp:$scratch_dir/split.JOB.scp" "$(make_wspecifier %d/tokens)"
gaussian_count=$(count_gaussians "$tokenizers_dir/1.dubm")
for ((number = 1; number <= ${#models[@]}; number++)); do
  merge_table "$number/tokens"
  echo "$number $gaussian_count" >>"$scratch_dir/tokenizers"
done
move_outputs tokenizers
end_stage

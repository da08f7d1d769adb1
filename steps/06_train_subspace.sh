#!/usr/bin/env bash
# Stage 6: train a linear projection on the vectors of DATA_DIR's utterances. Writes subspace.ark and, if asked,
# cohort.ark: the training sessions in the new space, against which stage 7 normalizes scores.
#
# Usage: 06_train_subspace.sh [options] DATA_DIR VECTORS_DIR OUT_DIR
set -euo pipefail

readonly job=06_train_subspace
readonly forwarded_options=("train-subspace.py method dim pca_dim power lda_dim" "make-cohort.py cohort_size:max_size")
cohort=false  # also write a cohort for adaptive score normalization
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
vectors_dir=$2
output_dir=$3
mapfile -t subspace_options < <(get_forwarded_options train-subspace.py)
mapfile -t cohort_options < <(get_forwarded_options make-cohort.py)

require_dense_vectors "$vectors_dir"
begin_stage subspace "$output_dir" subspace.ark cohort.ark -- 5:"$vectors_dir/vectors.scp" 0:"$data_dir/utt2spk"
run_single_job train train-subspace.py "${subspace_options[@]}" --srand="$seed" \
  "scp:$vectors_dir/vectors.scp" "$data_dir/utt2spk" "$scratch_dir/subspace.ark"
if $cohort; then
  run_single_thread_job cohort make-cohort.py "${cohort_options[@]}" --subspace "$scratch_dir/subspace.ark" \
    "$data_dir" "scp:$vectors_dir/vectors.scp" "ark:$output_dir/cohort.ark"
fi
move_outputs subspace.ark
end_stage

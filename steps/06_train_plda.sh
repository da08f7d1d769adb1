#!/usr/bin/env bash
# Stage 6: train a subspace as 06_train_subspace.sh does, with its settings, followed by length normalization and PLDA.
# Writes subspace.ark, plda in Kaldi's format and, if asked, cohort.ark.
#
# Usage: 06_train_plda.sh [options] DATA_DIR VECTORS_DIR OUT_DIR
# shellcheck disable=SC2034  # get_forwarded_options reads these variables.
set -euo pipefail

readonly job="06_train_subspace 06_train_plda"
readonly forwarded_options=("train-subspace.py method dim pca_dim power" "ivector-compute-plda.py num_iters:num_em_iters"
  "make-cohort.py cohort_size:max_size")
method=pca  # the projection before PLDA: pca or lda; or nap or wccn, which PCA then follows
cohort=false  # also write a cohort for adaptive score normalization
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
vectors_dir=$2
output_dir=$3
mapfile -t subspace_options < <(get_forwarded_options train-subspace.py)
mapfile -t plda_options < <(get_forwarded_options ivector-compute-plda.py)
mapfile -t cohort_options < <(get_forwarded_options make-cohort.py)

require_dense_vectors "$vectors_dir"
begin_stage plda "$output_dir" subspace.ark cohort.ark plda -- 5:"$vectors_dir/vectors.scp" 0:"$data_dir/utt2spk"
run_single_job subspace train-subspace.py "${subspace_options[@]}" --reduce=true --srand="$seed" \
  "scp:$vectors_dir/vectors.scp" "$data_dir/utt2spk" "$scratch_dir/subspace.ark"
data_dir.py groups --unit=speaker "$data_dir" >"$scratch_dir/spk2utt"
run_single_job plda project-vectors.py --normalize-length=true "$scratch_dir/subspace.ark" \
  "scp:$vectors_dir/vectors.scp" ark:- \| \
  ivector-compute-plda.py "${plda_options[@]}" "ark:$scratch_dir/spk2utt" ark:- "$output_dir/plda"
if $cohort; then
  run_single_thread_job cohort make-cohort.py "${cohort_options[@]}" --subspace "$scratch_dir/subspace.ark" \
    "$data_dir" "scp:$vectors_dir/vectors.scp" "ark:$output_dir/cohort.ark"
fi
move_outputs subspace.ark
end_stage

#!/usr/bin/env bash
# Stage 5: the matrix logarithm of each utterance's feature covariance. It needs no UBM, only frames that
# 02_train_frame_lda.sh has whitened. Writes vectors.scp.
#
# Usage: 05_covariances.sh [options] FRONTEND_DIR FEATS_DIR OUT_DIR
set -euo pipefail

readonly job=05_covariances
readonly forwarded_options=("compute-covariance-vectors.py ridge")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
frontend_dir=$1
feats_dir=$2
output_dir=$3
mapfile -t vector_options < <(get_forwarded_options compute-covariance-vectors.py)

begin_feature_stage covariance "$frontend_dir" "$feats_dir" "$output_dir" vectors.scp -- 2:"$frontend_dir/final.mat"
split_table "$feats_dir/feats.scp"
run_jobs vectors compute-covariance-vectors.py "${vector_options[@]}" "${feature_options[@]}" \
  "scp:$scratch_dir/split.JOB.scp" "$(make_wspecifier vectors)"
merge_table vectors
end_stage

#!/usr/bin/env bash
# Stage 6: one linear SVM per enrollment against the background vectors. Writes models.scp.
#
# Usage: 06_train_svm.sh [options] BACKGROUND_VECTORS_DIR ENROLL_VECTORS_DIR OUT_DIR
set -euo pipefail

readonly job=06_train_svm
readonly forwarded_options=("train-svm.py cost")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
background_dir=$1
enroll_dir=$2
output_dir=$3
mapfile -t svm_options < <(get_forwarded_options train-svm.py)

begin_stage linear "$output_dir" models.scp -- 5:"$background_dir/vectors.scp" 5:"$enroll_dir/vectors.scp"
dimension=$(get_sparse_dimension "$background_dir" "$enroll_dir")
run_single_job train train-svm.py "${svm_options[@]}" --dim="$dimension" \
  "scp:$background_dir/vectors.scp" "scp:$enroll_dir/vectors.scp" \
  "ark,scp:$output_dir/models.ark,$output_dir/models.scp"
end_stage

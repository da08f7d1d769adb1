#!/usr/bin/env bash
# Stage 6: a smoothed n-gram model per enrollment, as a likelihood ratio to the background. Writes models.scp.
#
# Usage: 06_train_ngram.sh [options] BACKGROUND_DIR ENROLL_VECTORS_DIR OUT_DIR
set -euo pipefail

readonly job=06_train_ngram
readonly forwarded_options=("train-ngram-models.py smoothing weights")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
background_dir=$1
enroll_dir=$2
output_dir=$3
mapfile -t model_options < <(get_forwarded_options train-ngram-models.py)

begin_stage linear "$output_dir" models.scp -- 5:"$background_dir/background.ark" 5:"$enroll_dir/vectors.scp"
run_single_thread_job train train-ngram-models.py "${model_options[@]}" \
  "$background_dir/background.ark" "scp:$enroll_dir/vectors.scp" "ark,scp:$output_dir/models.ark,$output_dir/models.scp"
end_stage

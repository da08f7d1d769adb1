#!/usr/bin/env bash
# Stage 7: learn when to stop merging clusters, on speakers that stage 6 did not train on. Writes stopping.vec.
#
# Usage: 07_train_stopping.sh [options] DEV_DATA_DIR VECTORS_DIR OUT_DIR
set -euo pipefail

readonly job=07_train_stopping
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
vectors_dir=$2
output_dir=$3

require_dense_vectors "$vectors_dir"
begin_stage stopping "$output_dir" stopping.vec -- 6:"$vectors_dir/vectors.scp" 0:"$data_dir/utt2spk"
run_single_job train train-stopping-rule.py --srand="$seed" \
  "scp:$vectors_dir/vectors.scp" "$data_dir/utt2spk" "$output_dir/stopping.vec"
end_stage

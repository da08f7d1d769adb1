#!/usr/bin/env bash
# Stage 6: project the vectors of DATA_DIR's utterances onto a trained subspace. Writes vectors.scp.
#
# Usage: 06_project.sh [options] DATA_DIR SUBSPACE_DIR VECTORS_DIR OUT_DIR
set -euo pipefail

readonly job=06_project
readonly forwarded_options=("project-vectors.py normalize_length")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
model_dir=$2
vectors_dir=$3
output_dir=$4

require_dense_vectors "$vectors_dir"
if [[ -z $normalize_length && -f $model_dir/plda && $(stage.py show "$model_dir/subspace.ark") == "plda "* ]]; then
  normalize_length=true  # The PLDA model was trained on length-normalized vectors.
fi
mapfile -t projection_options < <(get_forwarded_options project-vectors.py)

begin_stage projection "$output_dir" vectors.scp -- \
  6:"$model_dir/subspace.ark" 5:"$vectors_dir/vectors.scp" 0:"$data_dir/utt2spk?"
data_dir.py filter "$data_dir" "$vectors_dir/vectors.scp" >"$scratch_dir/filtered.scp"
split_table "$scratch_dir/filtered.scp"
run_jobs project project-vectors.py "${projection_options[@]}" \
  "$model_dir/subspace.ark" "scp:$scratch_dir/split.JOB.scp" "$(make_wspecifier vectors)"
merge_table vectors
end_stage

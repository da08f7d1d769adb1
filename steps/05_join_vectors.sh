#!/usr/bin/env bash
# Stage 5: concatenate several types of vector. Writes vectors.scp.
#
# Usage: 05_join_vectors.sh [options] OUT_DIR VECTORS_DIR...
set -euo pipefail

readonly job=05_join_vectors
readonly forwarded_options=("join-vectors.py weights")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
output_dir=$1
shift
mapfile -t join_options < <(get_forwarded_options join-vectors.py)

inputs=()
tables=()
for vectors_dir in "$@"; do
  require_dense_vectors "$vectors_dir"
  inputs+=(5:"$vectors_dir/vectors.scp")
  tables+=("scp:$vectors_dir/vectors.scp")
done
begin_stage --mixed join "$output_dir" vectors.scp -- "${inputs[@]}"
split_table "$1/vectors.scp" 1000
run_jobs join join-vectors.py "${join_options[@]}" \
  "scp:$scratch_dir/split.JOB.scp" "${tables[@]:1}" "$(make_wspecifier vectors)"
merge_table vectors
end_stage

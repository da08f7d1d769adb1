#!/usr/bin/env bash
# Stage 5 of diarization: a vector for each local speaker, by any model. Writes vectors.scp and quality.scp.
#
# Usage: 05_segment_vectors.sh [options] DATA_DIR SEGMENTS_DIR OUT_DIR
set -euo pipefail

readonly job=05_segment_vectors
readonly forwarded_options=("compute-segment-vectors.py model")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
segments_dir=$2
output_dir=$3
mapfile -t model_options < <(get_forwarded_options compute-segment-vectors.py)

begin_stage segment_vectors "$output_dir" vectors.scp quality.scp -- \
  4:"$segments_dir/segments.scp" 0:"$data_dir/wav.scp"
limit_jobs_to_recordings "$data_dir"
run_jobs vectors compute-segment-vectors.py "${model_options[@]}" --job=JOB --num-jobs="$nj" \
  "$data_dir" "scp:$segments_dir/segments.scp" "$(make_wspecifier vectors)" "$(make_wspecifier quality)"
merge_table quality
merge_table vectors
end_stage

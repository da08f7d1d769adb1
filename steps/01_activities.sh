#!/usr/bin/env bash
# Stage 1 of diarization: the activity of a few local speakers in each of a series of overlapping windows.
# Writes activities.scp. DATA_DIR/segments, if it exists, gives the oracle speech regions.
#
# Usage: 01_activities.sh [options] DATA_DIR OUT_DIR
set -euo pipefail

readonly job=01_activities
finder=segmentation  # segmentation (a network), detector (the built-in VAD; no overlap), or a file of either
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
output_dir=$2

resolve_vad "$finder" "$output_dir"
[[ -n $vad_model ]] || die "--finder takes segmentation, detector or a file, got '$finder'"
output_type=detector_activities
[[ $vad_model != *.onnx ]] || output_type=network_activities

begin_stage "$output_type" "$output_dir" activities.scp -- \
  1:"$vad_model" 0:"$data_dir/wav.scp" 0:"$data_dir/segments?" 0:"$data_dir/reco2file_and_channel?"
limit_jobs_to_recordings "$data_dir"
run_jobs activities compute-activities.py --job=JOB --num-jobs="$nj" \
  "$vad_model" "$data_dir" "$(make_wspecifier activities)"
merge_table activities
end_stage

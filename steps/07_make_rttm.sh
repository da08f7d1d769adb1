#!/usr/bin/env bash
# Stage 7 of diarization: convert the labeled windows to speaker turns. Writes rttm, for the whole set.
#
# Usage: 07_make_rttm.sh [options] DATA_DIR ACTIVITIES_DIR LABELS_DIR [OUT_DIR]
set -euo pipefail

readonly job=07_make_rttm
max_pause=  # longest pause within a turn, in seconds; without it 0.5, or 1 after the detector, or 0 with segments
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
activities_dir=$2
labels_dir=$3
output_dir=${4:-$3}

[[ -n $max_pause || ! -f $data_dir/segments ]] || max_pause=0
method=matching
[[ $(stage.py show "$activities_dir/activities.scp") != "detector_activities "* ]] || method=vbx

begin_stage rttm "$output_dir" rttm -- 1:"$activities_dir/activities.scp" 7:"$labels_dir/labels"
run_single_thread_job turns make-rttm.py --method="$method" ${max_pause:+--max-pause="$max_pause"} \
  "scp:$activities_dir/activities.scp" "$labels_dir/labels" "$output_dir/rttm"
end_stage

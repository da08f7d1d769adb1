#!/usr/bin/env bash
# Stage 4 of diarization: the time intervals from which each local speaker is embedded. Writes segments.scp.
#
# Usage: 04_speaker_segments.sh [options] ACTIVITIES_DIR OUT_DIR
set -euo pipefail

readonly job=04_speaker_segments
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
activities_dir=$1
output_dir=$2

begin_stage segments "$output_dir" segments.scp -- 1:"$activities_dir/activities.scp"
split_table "$activities_dir/activities.scp"
run_jobs segments find-speaker-segments.py "scp:$scratch_dir/split.JOB.scp" "$(make_wspecifier segments)"
merge_table segments
end_stage

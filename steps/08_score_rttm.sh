#!/usr/bin/env bash
# Stage 8 of diarization: each SYSTEM_DIR/rttm against DATA_DIR/rttm. Writes results.tsv and report/index.html.
#
# Usage: 08_score_rttm.sh [options] DATA_DIR OUT_DIR SYSTEM_DIR...
set -euo pipefail

readonly job=08_score_rttm
readonly forwarded_options=("make-diarization-report.py title note collar score_overlap")
replace=false  # overwrite a report that covers other systems
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
output_dir=$2
shift 2
mapfile -t report_options < <(get_forwarded_options make-diarization-report.py)

checks=(--mixed)
$replace || checks+=(--keep)
inputs=(0:"$data_dir/rttm" 0:"$data_dir/uem?")
for system_dir in "$@"; do inputs+=(7:"$system_dir/rttm"); done
begin_stage "${checks[@]}" report "$output_dir" results.tsv report/index.html -- "${inputs[@]}"
run_without_log make-diarization-report.py "${report_options[@]}" "$data_dir" "$output_dir" "$@"
end_stage
absolute_dir=$(cd "$output_dir" && pwd)
printf '\nAll metrics: %s\nReport: %s\n' "$absolute_dir/results.tsv" "$absolute_dir/report/index.html"

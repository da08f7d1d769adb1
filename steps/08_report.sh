#!/usr/bin/env bash
# Stage 8: evaluate the labels or scores in each SYSTEM_DIR. Writes results.tsv and report/index.html.
#
# Usage: 08_report.sh [options] DATA_DIR OUT_DIR SYSTEM_DIR...
set -euo pipefail

readonly job=08_report
readonly forwarded_options=("make-report.py title note c_miss c_fa p_target")
replace=false  # overwrite a report that covers other systems
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
output_dir=$2
shift 2
mapfile -t report_options < <(get_forwarded_options make-report.py)

checks=(--mixed)
$replace || checks+=(--keep)
inputs=(0:"$data_dir/utt2spk?" 0:"$data_dir/trials?")
for system_dir in "$@"; do
  [[ -f $system_dir/labels || -f $system_dir/scores ]] ||
    die "$system_dir/labels or scores is missing; stage 7 writes it: run the earlier stages first"
  inputs+=(7:"$system_dir/labels?" 7:"$system_dir/draws?" 7:"$system_dir/scores?")
done
begin_stage "${checks[@]}" report "$output_dir" results.tsv report/index.html -- "${inputs[@]}"
run_without_log make-report.py "${report_options[@]}" "$data_dir" "$output_dir" "$@"
end_stage
absolute_dir=$(cd "$output_dir" && pwd)
printf '\nAll metrics: %s\nReport: %s\n' "$absolute_dir/results.tsv" "$absolute_dir/report/index.html"

#!/usr/bin/env bash
# Stage 7: calibrate one system, or fuse several, into log-likelihood ratios. Each SYSTEM_DIR needs
# dev/scores, for held-out training speakers, and test/scores. Writes scores and scores.calibrated, the weights.
#
# Usage: 07_fuse.sh [options] DEV_DATA_DIR TEST_DATA_DIR OUT_DIR SYSTEM_DIR...
set -euo pipefail

readonly job=07_fuse
test_name="test"  # the directory in each SYSTEM_DIR with the scores of TEST_DATA_DIR
dev_speech=  # a directory whose vad.scp covers DEV_DATA_DIR; with it, the calibration depends on the speech duration
test_speech=  # the same for TEST_DATA_DIR
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
dev_dir=$1
test_dir=$2
output_dir=$3
shift 3

dev_scores=()
test_scores=()
for system_dir in "$@"; do
  dev_scores+=("$system_dir/dev/scores")
  test_scores+=("$system_dir/$test_name/scores")
done
inputs=(0:"$dev_dir/trials" 0:"$test_dir/trials" "${dev_scores[@]/#/7:}" "${test_scores[@]/#/7:}")
dev_options=(--vad="${dev_speech:+scp:$dev_speech/vad.scp}")
test_options=(--vad="${test_speech:+scp:$test_speech/vad.scp}")
if [[ -n $dev_speech$test_speech ]]; then
  [[ -n $dev_speech && -n $test_speech ]] || die "give both --dev-speech and --test-speech, or neither"
  inputs+=(1:"$dev_speech/vad.scp" 1:"$test_speech/vad.scp")
  [[ ! -f $dev_dir/enroll ]] || dev_options+=(--enroll="$dev_dir/enroll")
  [[ ! -f $test_dir/enroll ]] || test_options+=(--enroll="$test_dir/enroll")
fi

begin_stage --mixed calibrated "$output_dir" 'scores*' -- "${inputs[@]}"
run_single_thread_job train train-calibration.py "${dev_options[@]}" \
  "$dev_dir/trials" "${dev_scores[@]}" "$output_dir/scores.calibrated"
run_single_thread_job apply apply-calibration.py "${test_options[@]}" \
  "$output_dir/scores.calibrated" "$test_dir/trials" "${test_scores[@]}" "$output_dir/scores"
end_stage

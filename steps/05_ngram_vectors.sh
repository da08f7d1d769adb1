#!/usr/bin/env bash
# Stage 5: sparse n-gram vectors, concatenated over tokenizers. Writes vectors.scp and dim.
# A vector is made for each utterance of DATA_DIR, each of its enrollments, or each pool of utterances.
#
# Usage: 05_ngram_vectors.sh [options] DATA_DIR BACKGROUND_DIR TOKENS_DIR OUT_DIR
set -euo pipefail

readonly job=05_ngram_vectors
readonly forwarded_options=("compute-ngram-vectors.py probabilities weighting")
unit=utterance  # utterance, enroll or pool
pool_size=  # utterances of one session in a pool; without it, as in `data_dir.py groups`
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
background_dir=$2
tokens_dir=$3
output_dir=$4
mapfile -t vector_options < <(get_forwarded_options compute-ngram-vectors.py)

case $unit in
  utterance | pool) groups_source="$data_dir/utt2spk?" ;;
  enroll)
    groups_source=$data_dir/enroll
    [[ -f $groups_source ]] || groups_source=$data_dir/trials
    ;;
  *) die "--unit takes utterance, enroll or pool, got '$unit'" ;;
esac
inputs=("$tokens_dir/tokenizers" "$tokens_dir"/*/tokens.scp)
groups=$(data_dir.py groups --unit="$unit" ${pool_size:+--pool-size="$pool_size"} "$data_dir")
begin_stage ngram "$output_dir" vectors.scp dim -- \
  5:"$background_dir/background.ark" 0:"$groups_source" "${inputs[@]/#/4:}"
echo "$groups" >"$scratch_dir/groups"
cp "$background_dir/dim" "$scratch_dir"
move_outputs dim
split_table "$scratch_dir/groups"
run_jobs vectors compute-ngram-vectors.py "${vector_options[@]}" \
  "$background_dir/background.ark" "$tokens_dir" "$scratch_dir/split.JOB.scp" "$(make_wspecifier vectors)"
merge_table vectors
end_stage

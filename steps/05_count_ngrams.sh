#!/usr/bin/env bash
# Stage 5: the background's n-gram counts, which fix the vectors' layout and weights. Writes background.ark and dim.
#
# Usage: 05_count_ngrams.sh [options] TOKENS_DIR OUT_DIR
set -euo pipefail

readonly job=05_count_ngrams
readonly forwarded_options=("count-ngrams.py order")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
tokens_dir=$1
output_dir=$2
mapfile -t count_options < <(get_forwarded_options count-ngrams.py)

inputs=("$tokens_dir/tokenizers" "$tokens_dir"/*/tokens.scp)
begin_stage ngram_counts "$output_dir" background.ark dim -- "${inputs[@]/#/4:}"
run_single_thread_job count count-ngrams.py "${count_options[@]}" \
  "$tokens_dir" "$scratch_dir/background.ark" \> "$scratch_dir/dim"
move_outputs dim background.ark
end_stage

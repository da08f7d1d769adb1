#!/usr/bin/env bash
# The three experiments of the tokenization paper. Run it in a recipe's work directory, once that has the
# four pairings of front end and back end; `run.sh --experiments true` does both.
#
# Usage: tokenization_experiments.sh [options] OUT_DIR
set -euo pipefail

gaussians=32,64,128,256  # Table 1: sizes of a single tokenizer
tokenizers=1,2,4,8,15  # Figure 2: numbers of tokenizers
# shellcheck source=utils/parse_options.sh
. parse_options.sh
output_dir=$1
recipe_options=(--work-dir . --stage 3 --systems gmm_vsm)

sweep.sh --out "$output_dir/table1" "03_train_ubm.num_gauss=$gaussians" --set 03_train_tokenizers.num_tokenizers=1 \
  "${recipe_options[@]}"
sweep.sh --out "$output_dir/figure2" "03_train_tokenizers.num_tokenizers=$tokenizers" \
  "${recipe_options[@]}"
08_report.sh --title "Figure 3: front ends and back ends" data/test "$output_dir/figure3" \
  exp/{phone,gmm}_{ngram,vsm}/test

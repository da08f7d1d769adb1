#!/usr/bin/env bash
# The ablation of `best`, and the other back ends beside it: each row differs from `best` as its name says.
# Run it in the work dir of a recipe that has run `best`. Writes exp/variants/results.tsv.
#
# Usage: variants.sh [options]
set -euo pipefail

# shellcheck source=path.sh
. "$(dirname "$0")/../../path.sh"
# shellcheck source=utils/parse_options.sh
. parse_options.sh
out=exp/variants
systems=(exp/best/test)

if [[ -f data/test/trials ]]; then
  best=--config=best_telephone.conf train=data/train_degraded ubm=exp/best_plp
  run_stage_7() { 07_score.sh data/test "$1" "$1/test"; }
else
  best=--config=best_wideband.conf train=data/train ubm=exp/best_plain
  run_stage_7() { 07_cluster.sh --counts 20,100 "$best" data/test "$1/test"; }
fi

# run_variant NAME DATA_DIR VECTORS_DIR STAGE6_SCRIPT [OPTION...]
run_variant() {
  "${@:4:1}" "$best" "${@:5}" "$2" "$3/train" "$out/$1"
  06_project.sh "$best" data/test "$out/$1" "$3/test" "$out/$1/test"
  run_stage_7 "$out/$1"
  systems+=("$out/$1/test")
}

run_variant no_wccn $train exp/best_joined 06_train_subspace.sh --dim 1
run_variant nap $train exp/best_joined 06_train_subspace.sh --method nap --dim 100
run_variant lda $train exp/best_joined 06_train_subspace.sh --method lda --dim 0
for set in train test; do 05_ivectors.sh $ubm $ubm/$set $out/ivectors/$set; done
run_variant ivector_wccn $train $out/ivectors 06_train_subspace.sh

if [[ -f data/test/trials ]]; then
  run_variant ivector_plda $train $out/ivectors 06_train_plda.sh --method pca --dim 0 --cohort false
  run_variant plp_only $train exp/best_plp 06_train_subspace.sh
  run_variant mfcc_only $train exp/best_mfcc 06_train_subspace.sh
  run_variant no_degraded_copies data/train exp/best_joined 06_train_subspace.sh
  run_variant no_score_norm $train exp/best_joined 06_train_subspace.sh --cohort false
  07_score_gmm.sh data/test $ubm $ubm/test $out/gmm_ubm/test
  07_score_gmm.sh data/dev $ubm $ubm/train $out/gmm_ubm/dev
  07_fuse.sh data/dev data/test $out/fused_with_gmm_ubm/test exp/best_raw $out/gmm_ubm
  systems+=("$out/gmm_ubm/test" "$out/fused_with_gmm_ubm/test")
else
  run_variant plain_supervector_only $train exp/best_plain 06_train_subspace.sh
  run_variant cmn_supervector_only $train exp/best_cmn 06_train_subspace.sh
  run_variant covariance_only $train exp/best_fine 06_train_subspace.sh
  07_cluster.sh --counts 20,100 data/test exp/best/test $out/no_refinement/test
  systems+=("$out/no_refinement/test")
fi
08_report.sh --replace true data/test $out "${systems[@]}"

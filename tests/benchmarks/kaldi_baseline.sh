#!/usr/bin/env bash
# Kaldi's i-vectors on a recipe's own data, entering our stage 7. Run it in the recipe's work dir, with
# Kaldi on PATH. Writes exp/kaldi/results.tsv.
#
# Usage: kaldi_baseline.sh [options]
set -euo pipefail

cmn=false  # sliding mean normalisation
rate=16000  # 8000 for protocol C
here=$(dirname "$(readlink -f "$0")")
# shellcheck source=path.sh
. "$here/../../path.sh"
# shellcheck source=utils/parse_options.sh
. parse_options.sh
out=exp/kaldi

for set in train test; do python3 "$here/export_wavs.py" data/$set "$rate" $out/data/$set; done
CMN=$cmn RATE=$rate "$here/kaldi_ivectors.sh" $out/model $out/data/train $out/data/test
rm -r $out/data
systems=("$out/kaldi_ivec/test" "$out/kaldi_lda/test")
for kind in ivec lda; do
  dir=$out/kaldi_$kind/test
  copy-feats.py ark:$out/model/test.$kind.ark ark,scp:$dir/vectors.ark,$dir/vectors.scp
  if [[ -f data/test/trials ]]; then 07_score.sh data/test $dir $dir; else 07_cluster.sh data/test $dir; fi
done
if [[ -f data/test/trials ]]; then
  07_score.sh --scorer plda data/test $out/model $out/kaldi_lda/test $out/kaldi_plda/test
  systems+=("$out/kaldi_plda/test")
fi
08_report.sh data/test $out "${systems[@]}"

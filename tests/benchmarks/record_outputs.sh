#!/usr/bin/env bash
# Record, as text, what a checkout computes: quickstart's labels, scores and vectors, and the command's five tasks with
# each model. A refactoring must leave `diff -r` of two such directories empty, when both are made on one machine.
# It needs FISHERVOICE_TEST_DATA, and both networks in FISHERVOICE_MODELS.
#
# Usage: record_outputs.sh CHECKOUT OUTPUT_DIRECTORY
set -euo pipefail
checkout=$(realpath "$1")
mkdir "$2"
output_directory=$(realpath "$2")
corpora=$(realpath "$FISHERVOICE_TEST_DATA/corpora")
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
# shellcheck source=path.sh
. "$checkout/path.sh"

"$checkout/egs/quickstart/run.sh" --work-dir quickstart --export-dir exported >/dev/null
cp quickstart/exp/results.tsv "$output_directory"
for directory in quickstart/exp/*/test; do
  system=$(basename "${directory%/test}")
  for name in labels draws scores; do
    [[ ! -f $directory/$name ]] || cp "$directory/$name" "$output_directory/$system.$name"
  done
  if [[ -f $directory/vectors.scp ]]; then
    copy-feats.py "scp:$directory/vectors.scp" ark:- | sha256sum >"$output_directory/$system.vectors"
  fi
done

mkdir enrolled tests
for speaker in fash fcaw marh mcen; do
  recordings=("$corpora/an4_sample/$speaker"/cen*.flac)
  mkdir "enrolled/$speaker"
  cp "${recordings[@]:0:2}" "enrolled/$speaker"
  cp "${recordings[@]:2:2}" tests
done
cp "$corpora"/ami_excerpts/dev0[01].flac .
for model in wideband telephone neural exported; do
  prefix=$output_directory/command.$model
  options=(--model "$model")
  enrollment=(--known enrolled --check-enrolment false)
  fishervoice embed tests --out "$model" "${options[@]}"
  copy-feats.py "scp:$model/vectors.scp" "ark,t:$prefix.vectors"
  cp "$model/recordings.json" "$prefix.quality"
  fishervoice cluster tests enrolled --out "$model.clusters" "${options[@]}"
  cp "$model.clusters/labels.tsv" "$prefix.labels"
  fishervoice verify --enroll enrolled/fash --test tests --check-enrolment false --json "${options[@]}" >"$prefix.verify"
  fishervoice identify tests "${enrollment[@]}" --json "${options[@]}" >"$prefix.identify"
  fishervoice diarize dev0[01].flac "${enrollment[@]}" --link true --out "$model.turns" "${options[@]}" >/dev/null
  cat "$model.turns"/*.rttm >"$prefix.rttm"
done

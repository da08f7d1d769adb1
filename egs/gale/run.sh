#!/usr/bin/env bash
# Speaker clustering on GALE Mandarin, as in the fishervoice paper. The corpus needs an LDC licence.
#
# Usage: run.sh [options]
# shellcheck disable=SC2086  # The names of sets are single words.
set -euo pipefail

readonly paper_systems="original eigenvoice fishervoice"
readonly known_systems="$paper_systems best best_auto network neural neural_auto"
systems=original,eigenvoice,fishervoice,best,best_auto  # systems to run; _auto is not told the number of speakers; also network, neural, neural_auto
corpus=  # a folder with audio and .tdf files anywhere below, or several with commas between
min_utterances=  # speakers with fewer are left out; the default, as below, is prepare_gale.py's and follows the paper
max_utterances=  # utterances kept of one speaker
min_seconds=  # shorter rows are left out
max_seconds=  # longer rows are cut into pieces; 0 keeps them whole
compact=  # true saves half the disk, as run_best.sh says; without it, from 20,000 utterances on
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/utils/recipe.sh"

if stage 0 data; then
  [[ -n $corpus ]] || die "name the GALE audio and transcripts with --corpus"
  prepare_gale.py ${min_utterances:+--min-utterances="$min_utterances"} ${max_utterances:+--max-utterances="$max_utterances"} \
    ${min_seconds:+--min-seconds="$min_seconds"} ${max_seconds:+--max-seconds="$max_seconds"} --seed="$seed" "$corpus" data
fi

[[ -n $compact ]] || { (($(cat data/{train,test}/utt2spk 2>/dev/null | wc -l) >= 20000)) && compact=true || compact=false; }
other_systems "best best_auto" run_best.sh --compact $compact
other_systems "network neural neural_auto" run_neural.sh --network "$network"

if stage 1 features; then
  for set in $sets; do 01_make_feats.sh --type plp --compress $compact $data/$set exp/plp/$set; done
fi

if stage 2 "frame space"; then
  train 02_train_frame_lda.sh data/train exp/plp/train exp/plp_lda
fi

if stage 3 "acoustic models"; then
  train 03_train_ubm.sh exp/plp_lda exp/plp/train exp/plp_ubm
fi

if stage 4 statistics; then
  for set in $sets; do 04_acc_stats.sh exp/plp_ubm exp/plp/$set exp/plp_ubm/$set; done
fi

if stage 5 vectors; then
  for set in $sets; do 05_supervectors.sh exp/plp_ubm exp/plp_ubm/$set exp/original/$set; done
fi

if stage 6 "back end"; then
  if wants eigenvoice; then train 06_train_subspace.sh --method pca data/train exp/original/train exp/eigenvoice; fi
  if wants fishervoice; then train 06_train_subspace.sh --method lda data/train exp/original/train exp/fishervoice; fi
  for system in $(among eigenvoice fishervoice); do
    06_project.sh $data/$test exp/$system exp/original/$test exp/$system/$test
  done
fi

if stage 7 decisions; then
  for system in $(among original eigenvoice fishervoice); do
    with_speakers 07_cluster.sh $data/$test exp/$system/$test
    with_trials 07_score.sh $data/$test exp/$system exp/$system/$test
  done
fi

if stage 8 report; then
  report
fi

#!/usr/bin/env bash
# Speaker verification on LibriSpeech at 8 kHz, shaped like SRE 2001 (protocol C).
#
# Usage: run.sh [options]
# shellcheck disable=SC2086  # The names of sets are single words.
set -euo pipefail

readonly paper_systems="gmm_vsm gmm_ngram"
readonly known_systems="$paper_systems phone_vsm phone_ngram best best_auto network neural neural_auto"
systems=gmm_vsm,gmm_ngram,best  # systems to run; also phone_vsm, phone_ngram, network, neural, best_auto, neural_auto
corpus=  # the unpacked corpus; without it, stage 0 downloads it
mirror=  # a mirror of OpenSLR's resources folder
train_sets=  # subsets to train on, in place of those that prepare_librispeech.py takes
test_sets=  # the same to test on
phone_config=  # the phone recognisers; without it, conf/phones.conf
experiments=false  # also redo the paper's three experiments, which run the phone systems too
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/utils/recipe.sh"
absolute phone_config
if $experiments; then choose gmm_vsm gmm_ngram phone_vsm phone_ngram; fi
other_systems "gmm_ngram phone_vsm phone_ngram" run_tokens.sh --phone-config "$phone_config"
other_systems "best best_auto" run_best.sh --band telephone --cluster false
other_systems "network neural neural_auto" run_neural.sh --network "$network" --band telephone --cluster false

if stage 0 data; then
  prepare_librispeech.py --task=verify --corpus="$corpus" --mirror="$mirror" \
    ${train_sets:+--train-sets="$train_sets"} ${test_sets:+--test-sets="$test_sets"} data
fi

if stage 1 features; then
  need_trials "${chosen[0]}"
  for set in $sets; do 01_make_feats.sh --type mfcc --feat-config mfcc_8k.conf $data/$set exp/mfcc/$set; done
fi

if stage 2 "frame space"; then train 02_add_deltas.sh exp/mfcc_deltas; fi

if stage 3 "acoustic models"; then
  train 03_train_ubm.sh --num-gauss 128 exp/mfcc_deltas exp/mfcc/train exp/mfcc_ubm
  train 03_train_tokenizers.sh --num-tokenizers 15 data/train exp/mfcc_ubm exp/mfcc/train exp/gmm
fi

if stage 4 statistics; then
  for set in $sets; do 04_tokenize_gmm.sh exp/gmm exp/mfcc/$set exp/gmm/$set; done
fi

if stage 5 vectors && wants gmm_vsm; then
  train 05_count_ngrams.sh exp/gmm/train exp/gmm
  train 05_ngram_vectors.sh --unit pool data/train exp/gmm exp/gmm/train exp/gmm_vsm/train
  with_trials 05_ngram_vectors.sh --unit enroll $data/$test exp/gmm exp/gmm/$test exp/gmm_vsm$enrolled/enroll
  05_ngram_vectors.sh $data/$test exp/gmm exp/gmm/$test exp/gmm_vsm/$test
fi

if stage 6 "back end" && wants gmm_vsm; then
  with_trials 06_train_svm.sh exp/gmm_vsm/train exp/gmm_vsm$enrolled/enroll exp/gmm_vsm$enrolled
fi

if stage 7 decisions && wants gmm_vsm; then
  with_trials 07_score.sh $data/$test exp/gmm_vsm$enrolled exp/gmm_vsm/$test
fi

if stage 8 report; then
  report
  if $experiments; then tokenization_experiments.sh exp/experiments; fi
fi

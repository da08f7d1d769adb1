#!/usr/bin/env bash
# Speaker verification on NIST SRE 2001, with SRE 2002 as background. The corpora need LDC licenses.
#
# Usage: run.sh [options]
set -euo pipefail

readonly paper_systems=(gmm_vsm gmm_ngram)
readonly known_systems="${paper_systems[*]} phone_vsm phone_ngram best best_auto xvector network neural neural_auto"
systems=gmm_vsm,gmm_ngram,best  # systems to run; also phone_vsm, phone_ngram, xvector, network, neural, best_auto, neural_auto
corpus=  # the SRE 2001 one-speaker cellular data; may be a comma-separated list
background_corpus=  # the SRE 2002 data, likewise
index=  # the trial lists, comma-separated; without it, the corpus's .ndx files
key=  # the 2001 answer key; without it, scores but no error rates
background_key=  # the 2002 answer key; without it, the background is its training files alone
key_columns=  # SEGMENT,SPEAKER: the key's columns from 1, if they are not found
background_key_columns=  # the 2002 key's columns, likewise
phone_config=  # the phone recognizers; without it, conf/phones.conf
experiments=false  # also reproduce the paper's three experiments, which run the phone systems too
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=utils/lib/recipe.sh
. "$(dirname "$0")/utils/lib/recipe.sh"
make_paths_absolute phone_config background_corpus index key background_key
if $experiments; then select_systems gmm_vsm gmm_ngram phone_vsm phone_ngram; fi

# run_other_systems STAGE: run that stage of the selected systems that have their own script in local/.
run_other_systems() {
  local stage_options=(--stage "$1" --stop-stage "$1")
  if is_system_selected gmm_ngram phone_vsm phone_ngram; then
    run_tokens.sh "${stage_options[@]}" --systems "$(filter_selected_systems gmm_ngram phone_vsm phone_ngram)" \
      --phone-config "$phone_config"
  fi
  if is_system_selected best best_auto; then
    run_best.sh "${stage_options[@]}" --systems "$(filter_selected_systems best best_auto)" \
      --band telephone --cluster false
  fi
  if is_system_selected xvector; then
    run_xvector.sh "${stage_options[@]}" --band telephone --cluster false
  fi
  if is_system_selected network neural neural_auto; then
    run_neural.sh "${stage_options[@]}" --systems "$(filter_selected_systems network neural neural_auto)" \
      --caller-systems "${selected_systems[*]}" --network "$network" --band telephone --cluster false
  fi
}

enter_work_directory
[[ -z $adapt ]] || embed_adaptation_set
[[ -z $apply ]] || prepare_applied_set
svm_dir=exp/gmm_vsm$enroll_suffix

if is_stage_selected 0; then
  start_stage 0 data
  [[ -n $corpus && -n $background_corpus ]] || die "name SRE 2001 with --corpus and SRE 2002 with --background-corpus"
  install_extra shorten
  prepare_sre.py --index="$index" --key="$key" --key-columns="$key_columns" --background-key="$background_key" \
    --background-key-columns="$background_key_columns" "$corpus" "$background_corpus" data
  finish_stage
fi
check_train_test_split

if is_stage_selected 1; then
  start_stage 1 features
  if is_system_selected "${paper_systems[@]}"; then
    require_trials "${selected_systems[0]}"
    for set in "${sets[@]}"; do
      01_make_feats.sh --type mfcc --feat-config mfcc_8k.conf "$data/$set" "exp/mfcc/$set"
    done
  fi
  run_other_systems 1
  finish_stage
fi

if is_stage_selected 2; then
  start_stage 2 "feature transform"
  if is_system_selected "${paper_systems[@]}"; then
    run_unless_apply 02_add_deltas.sh exp/mfcc_deltas
  fi
  run_other_systems 2
  finish_stage
fi

if is_stage_selected 3; then
  start_stage 3 "acoustic models"
  if is_system_selected "${paper_systems[@]}"; then
    run_unless_apply 03_train_ubm.sh --num-gauss 128 exp/mfcc_deltas exp/mfcc/train exp/mfcc_ubm
    run_unless_apply 03_train_tokenizers.sh --num-tokenizers 15 data/train exp/mfcc_ubm exp/mfcc/train exp/gmm
  fi
  run_other_systems 3
  finish_stage
fi

if is_stage_selected 4; then
  start_stage 4 statistics
  if is_system_selected "${paper_systems[@]}"; then
    for set in "${sets[@]}"; do
      04_tokenize_gmm.sh exp/gmm "exp/mfcc/$set" "exp/gmm/$set"
    done
  fi
  run_other_systems 4
  finish_stage
fi

if is_stage_selected 5; then
  start_stage 5 vectors
  if is_system_selected gmm_vsm; then
    run_unless_apply 05_count_ngrams.sh exp/gmm/train exp/gmm
    run_unless_apply 05_ngram_vectors.sh --unit pool data/train exp/gmm exp/gmm/train exp/gmm_vsm/train
    run_if_trials_exist 05_ngram_vectors.sh --unit enroll "$data/$test" exp/gmm "exp/gmm/$test" "$svm_dir/enroll"
    05_ngram_vectors.sh "$data/$test" exp/gmm "exp/gmm/$test" "exp/gmm_vsm/$test"
  fi
  run_other_systems 5
  finish_stage
fi

if is_stage_selected 6; then
  start_stage 6 "back end"
  if is_system_selected gmm_vsm; then
    run_if_trials_exist 06_train_svm.sh exp/gmm_vsm/train "$svm_dir/enroll" "$svm_dir"
  fi
  run_other_systems 6
  finish_stage
fi

if is_stage_selected 7; then
  start_stage 7 decisions
  if is_system_selected gmm_vsm; then
    run_if_trials_exist 07_score.sh "$data/$test" "$svm_dir" "exp/gmm_vsm/$test"
  fi
  run_other_systems 7
  finish_stage
fi

if is_stage_selected 8; then
  start_stage 8 report
  [[ -z $adapt ]] || adapt_systems
  report_results
  [[ -z $export_dir ]] || export_model
  if $experiments; then tokenization_experiments.sh exp/experiments; fi
  finish_stage
fi

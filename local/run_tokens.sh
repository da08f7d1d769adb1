#!/usr/bin/env bash
# The systems that model token strings. A recipe calls this script one stage at a time.
#   phone_vsm, phone_ngram  from phone recognizers
#   gmm_ngram               from the recipe's tokens in exp/gmm
#   gmm_vsm                 in a recipe that has a UBM but no tokenizers
#
# Usage: run_tokens.sh [options]
set -euo pipefail

readonly known_systems="phone_vsm phone_ngram gmm_ngram gmm_vsm"
systems=phone_vsm,phone_ngram  # systems to run
phone_config=  # the phone recognizers; without it, conf/phones.conf
ubm=exp/plp_ubm  # for gmm_vsm: the UBM's directory
feats=exp/plp  # for gmm_vsm: the UBM's features, with a subdirectory for each set
num_tokenizers=4  # for gmm_vsm: the number of tokenizers
# shellcheck source=utils/lib/system.sh
. "$(dirname "$0")/../utils/lib/system.sh"
phone_options=(${phone_config:+--phone-config="$phone_config"})

if is_stage_selected 1; then
  require_trials "${selected_systems[0]}"
fi

if is_stage_selected 3 && is_system_selected gmm_vsm; then
  run_unless_apply 03_train_tokenizers.sh --num-tokenizers "$num_tokenizers" data/train "$ubm" "$feats/train" exp/gmm
fi

if is_stage_selected 4; then
  if is_system_selected gmm_vsm; then
    for set in "${sets[@]}"; do
      04_tokenize_gmm.sh exp/gmm "$feats/$set" "exp/gmm/$set"
    done
  fi
  if is_system_selected phone_vsm phone_ngram; then
    install_extra phones
    run_unless_apply 04_tokenize_phones.sh "${phone_options[@]}" data/train exp/phone/train
    04_tokenize_phones.sh "${phone_options[@]}" "$data/$test" "exp/phone/$test" exp/phone/train
  fi
fi

if is_stage_selected 5; then
  if is_system_selected gmm_vsm gmm_ngram; then
    run_unless_apply 05_count_ngrams.sh exp/gmm/train exp/gmm
  fi
  if is_system_selected phone_vsm phone_ngram; then
    run_unless_apply 05_count_ngrams.sh exp/phone/train exp/phone
  fi
  for system in "${selected_systems[@]}"; do
    tokens_dir=exp/${system%_*}
    weighting=none
    if [[ $system == *_vsm ]]; then
      weighting=llr
      run_unless_apply 05_ngram_vectors.sh --unit pool data/train "$tokens_dir" "$tokens_dir/train" "exp/$system/train"
    fi
    run_if_trials_exist 05_ngram_vectors.sh --weighting "$weighting" --unit enroll \
      "$data/$test" "$tokens_dir" "$tokens_dir/$test" "exp/$system$enroll_suffix/enroll"
    05_ngram_vectors.sh --weighting "$weighting" "$data/$test" "$tokens_dir" "$tokens_dir/$test" "exp/$system/$test"
  done
fi

if is_stage_selected 6; then
  for system in "${selected_systems[@]}"; do
    model_dir=exp/$system$enroll_suffix
    case $system in
      *_vsm) run_if_trials_exist 06_train_svm.sh "exp/$system/train" "$model_dir/enroll" "$model_dir" ;;
      *_ngram) run_if_trials_exist 06_train_ngram.sh "exp/${system%_*}" "$model_dir/enroll" "$model_dir" ;;
    esac
  done
fi

if is_stage_selected 7; then
  for system in "${selected_systems[@]}"; do
    run_if_trials_exist 07_score.sh "$data/$test" "exp/$system$enroll_suffix" "exp/$system/$test"
  done
fi

#!/usr/bin/env bash
# Clustering and verification on any directory of speakers, or on synthetic voices, with small models.
#
# Usage: run.sh [options]
set -euo pipefail

readonly paper_systems=(original eigenvoice fishervoice gmm_vsm)  # gmm_vsm uses the others' UBM.
readonly known_systems="${paper_systems[*]} best best_auto xvector network neural neural_auto"
systems=original,eigenvoice,fishervoice,gmm_vsm,best,best_auto  # systems to run; _auto estimates the number of speakers; also xvector, network, neural, neural_auto
corpus=  # holds {train,test}/SPEAKER/**/audio, or speaker directories alone; without it, synthetic voices
sample_frequency=16000  # 8000 for telephone audio
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=utils/lib/recipe.sh
. "$(dirname "$0")/utils/lib/recipe.sh"
band=wideband
[[ $sample_frequency == 16000 ]] || band=telephone

# run_system_group papers|best: run one stage of those systems. run_systems sets stage_options and paper_stage.
run_system_group() {
  if [[ $1 == papers ]] && is_system_selected "${paper_systems[@]}"; then
    "$paper_stage"
    if is_system_selected gmm_vsm; then run_tokens.sh "${stage_options[@]}" --systems gmm_vsm; fi
  elif [[ $1 == best ]] && is_system_selected best best_auto; then
    run_best.sh "${stage_options[@]}" --systems "$(filter_selected_systems best best_auto)" \
      --sample-frequency "$sample_frequency" --repeats 20
  fi
}

# run_systems STAGE FUNCTION: run that stage of the selected systems; FUNCTION is the papers' part of it.
# The papers' systems and `best` are independent, so they run concurrently unless --nj is 1.
run_systems() {
  local stage_options=(--stage "$1" --stop-stage "$1") paper_stage=$2
  run_parallel run_system_group papers best
  if is_system_selected xvector; then
    run_xvector.sh "${stage_options[@]}" --band "$band" --repeats 20
  fi
  if is_system_selected network neural neural_auto; then
    run_neural.sh "${stage_options[@]}" --systems "$(filter_selected_systems network neural neural_auto)" \
      --caller-systems "${selected_systems[*]}" --network "$network" --band "$band" --repeats 20
  fi
}

enter_work_directory
[[ -z $adapt ]] || embed_adaptation_set
[[ -z $apply ]] || prepare_applied_set

if is_stage_selected 0; then
  start_stage 0 data
  [[ -n $corpus ]] || synthesize_voices.py --seed="$seed" --nj="$local_nj" data/synthetic
  prepare_folder.py --seed="$seed" "${corpus:-data/synthetic}" data
  finish_stage
fi
check_train_test_split

make_features() {
  for set in "${sets[@]}"; do
    01_make_feats.sh --type plp --sample-frequency "$sample_frequency" "$data/$set" "exp/plp/$set"
  done
}
if is_stage_selected 1; then
  start_stage 1 features
  run_systems 1 make_features
  finish_stage
fi

train_feature_transform() {
  run_unless_apply 02_train_frame_lda.sh data/train exp/plp/train exp/plp_lda
}
if is_stage_selected 2; then
  start_stage 2 "feature transform"
  run_systems 2 train_feature_transform
  finish_stage
fi

train_ubm() {
  run_unless_apply 03_train_ubm.sh --num-gauss 32 --num-iters 1 exp/plp_lda exp/plp/train exp/plp_ubm
}
if is_stage_selected 3; then
  start_stage 3 "acoustic models"
  run_systems 3 train_ubm
  finish_stage
fi

accumulate_stats() {
  for set in "${sets[@]}"; do
    04_acc_stats.sh exp/plp_ubm "exp/plp/$set" "exp/plp_ubm/$set"
  done
}
if is_stage_selected 4; then
  start_stage 4 statistics
  run_systems 4 accumulate_stats
  finish_stage
fi

extract_vectors() {
  for set in "${sets[@]}"; do
    # shellcheck disable=SC2086  # docs/swapping.md edits this line. A set's name is one word.
    05_supervectors.sh exp/plp_ubm exp/plp_ubm/$set "exp/original/$set"
  done
}
if is_stage_selected 5; then
  start_stage 5 vectors
  run_systems 5 extract_vectors
  finish_stage
fi

train_back_ends() {
  if is_system_selected eigenvoice; then
    run_unless_apply 06_train_subspace.sh --method pca data/train exp/original/train exp/eigenvoice
  fi
  if is_system_selected fishervoice; then
    run_unless_apply 06_train_subspace.sh --method lda data/train exp/original/train exp/fishervoice
  fi
  for system in $(filter_selected_systems eigenvoice fishervoice); do
    06_project.sh "$data/$test" "exp/$system" "exp/original/$test" "exp/$system/$test"
  done
}
if is_stage_selected 6; then
  start_stage 6 "back end"
  run_systems 6 train_back_ends
  finish_stage
fi

cluster_and_score() {
  for system in $(filter_selected_systems original eigenvoice fishervoice); do
    run_if_utt2spk_exists 07_cluster.sh --repeats 20 "$data/$test" "exp/$system/$test"
    run_if_trials_exist 07_score.sh "$data/$test" "exp/$system" "exp/$system/$test"
  done
}
if is_stage_selected 7; then
  start_stage 7 decisions
  run_systems 7 cluster_and_score
  finish_stage
fi

if is_stage_selected 8; then
  start_stage 8 report
  note=
  if grep -qs /data/synthetic/test/voice "$data/$test/wav.scp"; then
    note="Synthetic voices: these figures say nothing about real speech."
  fi
  [[ -z $adapt ]] || adapt_systems
  report_results "$note"
  [[ -z $export_dir ]] || export_model
  finish_stage
fi

#!/usr/bin/env bash
# Speaker clustering on speechocean762 (protocol A): 125 training and 125 test speakers.
#
# Usage: run.sh [options]
set -euo pipefail

readonly paper_systems=(original eigenvoice fishervoice)
readonly known_systems="${paper_systems[*]} best best_auto xvector network neural neural_auto"
systems=original,eigenvoice,fishervoice,best,best_auto  # systems to run; _auto estimates the number of speakers; also xvector, network, neural, neural_auto
corpus=  # the unpacked corpus; without it, stage 0 downloads it
mirror=  # a mirror of OpenSLR's resources directory
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=utils/lib/recipe.sh
. "$(dirname "$0")/utils/lib/recipe.sh"

# run_other_systems STAGE: run that stage of the selected systems that have their own script in local/.
run_other_systems() {
  local stage_options=(--stage "$1" --stop-stage "$1")
  if is_system_selected best best_auto; then
    run_best.sh "${stage_options[@]}" --systems "$(filter_selected_systems best best_auto)"
  fi
  if is_system_selected xvector; then
    run_xvector.sh "${stage_options[@]}"
  fi
  if is_system_selected network neural neural_auto; then
    run_neural.sh "${stage_options[@]}" --systems "$(filter_selected_systems network neural neural_auto)" \
      --caller-systems "${selected_systems[*]}" --network "$network"
  fi
}

enter_work_directory
[[ -z $adapt ]] || embed_adaptation_set
[[ -z $apply ]] || prepare_applied_set

if is_stage_selected 0; then
  start_stage 0 data
  prepare_speechocean762.py --corpus="$corpus" --mirror="$mirror" data
  finish_stage
fi
check_train_test_split

if is_stage_selected 1; then
  start_stage 1 features
  if is_system_selected "${paper_systems[@]}"; then
    for set in "${sets[@]}"; do
      01_make_feats.sh --type plp "$data/$set" "exp/plp/$set"
    done
  fi
  run_other_systems 1
  finish_stage
fi

if is_stage_selected 2; then
  start_stage 2 "feature transform"
  if is_system_selected "${paper_systems[@]}"; then
    run_unless_apply 02_train_frame_lda.sh data/train exp/plp/train exp/plp_lda
  fi
  run_other_systems 2
  finish_stage
fi

if is_stage_selected 3; then
  start_stage 3 "acoustic models"
  if is_system_selected "${paper_systems[@]}"; then
    run_unless_apply 03_train_ubm.sh exp/plp_lda exp/plp/train exp/plp_ubm
  fi
  run_other_systems 3
  finish_stage
fi

if is_stage_selected 4; then
  start_stage 4 statistics
  if is_system_selected "${paper_systems[@]}"; then
    for set in "${sets[@]}"; do
      04_acc_stats.sh exp/plp_ubm "exp/plp/$set" "exp/plp_ubm/$set"
    done
  fi
  run_other_systems 4
  finish_stage
fi

if is_stage_selected 5; then
  start_stage 5 vectors
  if is_system_selected "${paper_systems[@]}"; then
    for set in "${sets[@]}"; do
      05_supervectors.sh exp/plp_ubm "exp/plp_ubm/$set" "exp/original/$set"
    done
  fi
  run_other_systems 5
  finish_stage
fi

if is_stage_selected 6; then
  start_stage 6 "back end"
  if is_system_selected eigenvoice; then
    run_unless_apply 06_train_subspace.sh --method pca data/train exp/original/train exp/eigenvoice
  fi
  if is_system_selected fishervoice; then
    run_unless_apply 06_train_subspace.sh --method lda data/train exp/original/train exp/fishervoice
  fi
  for system in $(filter_selected_systems eigenvoice fishervoice); do
    06_project.sh "$data/$test" "exp/$system" "exp/original/$test" "exp/$system/$test"
  done
  run_other_systems 6
  finish_stage
fi

if is_stage_selected 7; then
  start_stage 7 decisions
  for system in $(filter_selected_systems original eigenvoice fishervoice); do
    run_if_utt2spk_exists 07_cluster.sh "$data/$test" "exp/$system/$test"
    run_if_trials_exist 07_score.sh "$data/$test" "exp/$system" "exp/$system/$test"
  done
  run_other_systems 7
  finish_stage
fi

if is_stage_selected 8; then
  start_stage 8 report
  [[ -z $adapt ]] || adapt_systems
  report_results
  [[ -z $export_dir ]] || export_model
  finish_stage
fi

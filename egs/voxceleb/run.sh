#!/usr/bin/env bash
# Speaker verification on VoxCeleb: train on VoxCeleb 2's development set, and test on VoxCeleb1-O, -E and -H.
# Training needs a GPU. This recipe has run only on a mock of the corpora.
#
# Usage: run.sh [options]
set -euo pipefail

readonly known_systems="xvector network"
systems=xvector  # systems to run; also network, a pretrained one with cosine scoring
corpus=  # the directories of VoxCeleb 1, VoxCeleb 2 and the three trial lists, comma-separated
noises=  # directories of recorded noise and music, such as MUSAN's, comma-separated
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=utils/lib/recipe.sh
. "$(dirname "$0")/utils/lib/recipe.sh"
make_paths_absolute noises
readonly other_lists=(voxceleb1_e voxceleb1_h)  # data/test has the trials of VoxCeleb1-O.
readonly cost_options=(--c-miss 1 --c-fa 1 --p-target 0.01)

# run_systems STAGE: run that stage of the selected systems, each of which has a script in local/.
run_systems() {
  local stage_options=(--stage "$1" --stop-stage "$1")
  if is_system_selected xvector; then
    run_xvector.sh "${stage_options[@]}" --noises "$noises" --cluster false --max-utterances 10
  fi
  if is_system_selected network; then
    run_neural.sh "${stage_options[@]}" --systems network --network "$network" --cluster false
  fi
}

enter_work_directory
[[ -z $adapt ]] || embed_adaptation_set
[[ -z $apply ]] || prepare_applied_set

if is_stage_selected 0; then
  start_stage 0 data
  [[ -n $corpus ]] || die "name the VoxCeleb directories with --corpus"
  prepare_voxceleb.py "$corpus" data
  finish_stage
fi
check_train_test_split

if is_stage_selected 1; then
  start_stage 1 features
  run_systems 1
  finish_stage
fi

if is_stage_selected 3; then
  start_stage 3 "acoustic models"
  run_systems 3
  finish_stage
fi

if is_stage_selected 5; then
  start_stage 5 vectors
  run_systems 5
  finish_stage
fi

if is_stage_selected 6; then
  start_stage 6 "back end"
  run_systems 6
  finish_stage
fi

if is_stage_selected 7; then
  start_stage 7 decisions
  run_systems 7
  for system in "${selected_systems[@]}"; do
    for list in "${other_lists[@]}"; do
      run_unless_apply 07_score.sh --config=xvector.conf \
        "data/$list" "exp/$system" "exp/$system/test" "exp/$system/$list"
    done
  done
  finish_stage
fi

if is_stage_selected 8; then
  start_stage 8 report
  [[ -z $adapt ]] || adapt_systems
  report_results "" "${cost_options[@]}"
  system_dirs=("${selected_systems[@]/#/exp/}")
  for list in "${other_lists[@]}"; do
    run_unless_apply 08_report.sh --replace true --title "$list" "${cost_options[@]}" \
      "data/$list" "exp/$list" "${system_dirs[@]/%//$list}"
  done
  [[ -z $export_dir ]] || export_model
  finish_stage
fi

#!/usr/bin/env bash
# Speaker verification on Common Voice (protocol D): home recordings in many languages. Neither paper has this task.
#
# Usage: run.sh [options]
set -euo pipefail

readonly known_systems="best best_auto xvector network neural neural_auto"
systems=best  # systems to run; also xvector, network, neural, best_auto, neural_auto
corpus=  # holds LANGUAGE/clips and LANGUAGE/validated.tsv, as Common Voice unpacks
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=utils/lib/recipe.sh
. "$(dirname "$0")/utils/lib/recipe.sh"

# run_systems STAGE: run that stage of the selected systems, each of which has a script in local/.
run_systems() {
  local stage_options=(--stage "$1" --stop-stage "$1")
  if is_system_selected best best_auto; then
    run_best.sh "${stage_options[@]}" --systems "$(filter_selected_systems best best_auto)" \
      --cluster false
  fi
  if is_system_selected xvector; then
    run_xvector.sh "${stage_options[@]}" --cluster false
  fi
  if is_system_selected network neural neural_auto; then
    run_neural.sh "${stage_options[@]}" --systems "$(filter_selected_systems network neural neural_auto)" \
      --caller-systems "${selected_systems[*]}" --network "$network" --cluster false
  fi
}

enter_work_directory
[[ -z $adapt ]] || embed_adaptation_set
[[ -z $apply ]] || prepare_applied_set

if is_stage_selected 0; then
  start_stage 0 data
  [[ -n $corpus ]] || die "name the Common Voice directory with --corpus"
  prepare_commonvoice.py "$corpus" data
  finish_stage
fi
check_train_test_split

if is_stage_selected 1; then
  start_stage 1 features
  run_systems 1
  finish_stage
fi

if is_stage_selected 2; then
  start_stage 2 "feature transform"
  run_systems 2
  finish_stage
fi

if is_stage_selected 3; then
  start_stage 3 "acoustic models"
  run_systems 3
  finish_stage
fi

if is_stage_selected 4; then
  start_stage 4 statistics
  run_systems 4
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
  finish_stage
fi

if is_stage_selected 8; then
  start_stage 8 report
  [[ -z $adapt ]] || adapt_systems
  report_results
  [[ -z $export_dir ]] || export_model
  finish_stage
fi

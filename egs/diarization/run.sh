#!/usr/bin/env bash
# Speaker diarization on any directory of audio with RTTMs, such as AMI or VoxConverse; or on synthetic conversations.
#   neural        the segmentation network, and CAM++'s vectors
#   segmentation  that network, and the vectors of --model
#   offline       the built-in speech detector, short windows of those vectors, and VBx
#
# Usage: run.sh [options]
set -euo pipefail

readonly known_systems="offline segmentation neural"
systems=offline,segmentation,neural  # systems to run; unless it is given, those whose networks are available
corpus=  # audio with RTTM and optional UEM files, or a Kaldi data directory with a file rttm; without it, synthetic
model=wideband  # or telephone, or an exported model's directory
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=utils/lib/recipe.sh
. "$(dirname "$0")/utils/lib/recipe.sh"
[[ -z $apply$adapt$export_dir ]] ||
  die "this recipe trains nothing; for other audio, give --corpus and a new --work-dir"
[[ $model =~ ^(wideband|telephone)$ ]] || make_paths_absolute model
declare -A activities_dirs=([offline]=exp/detector/test [segmentation]=exp/network/test [neural]=exp/network/test)
declare -A models=([offline]=$model [segmentation]=$model [neural]=neural)

skip_system_unless segmentation find-network.py segmentation
skip_system_unless neural find-network.py segmentation
skip_system_unless neural find-network.py speaker
enter_work_directory

if is_stage_selected 0; then
  start_stage 0 data
  if [[ -z $corpus ]]; then
    synthesize_voices.py --seed="$seed" --train-speakers=2 --test-speakers=8 --sessions=1 --utterances=16 data/synthetic
    prepare_folder.py data/synthetic data/voices
    simulate_conversations.py --srand="$seed" --num-conversations=4 --seconds=60 data/voices/test data/spliced
  fi
  prepare_conversations.py "${corpus:-data/spliced}" data/test
  finish_stage
fi

if is_stage_selected 1; then
  start_stage 1 activities
  if is_system_selected offline; then
    01_activities.sh --finder detector data/test exp/detector/test
  fi
  if is_system_selected segmentation neural; then
    01_activities.sh --finder segmentation data/test exp/network/test
  fi
  finish_stage
fi

# There are no stages 2, 3 and 6, because the models are pretrained.
if is_stage_selected 4; then
  start_stage 4 segments
  if is_system_selected offline; then
    04_speaker_segments.sh exp/detector/test exp/detector/test
  fi
  if is_system_selected segmentation neural; then
    04_speaker_segments.sh exp/network/test exp/network/test
  fi
  finish_stage
fi

if is_stage_selected 5; then
  start_stage 5 vectors
  for system in "${selected_systems[@]}"; do
    05_segment_vectors.sh --model "${models[$system]}" data/test "${activities_dirs[$system]}" "exp/$system/test"
  done
  finish_stage
fi

if is_stage_selected 7; then
  start_stage 7 "labels and turns"
  for system in "${selected_systems[@]}"; do
    07_label_speakers.sh --model "${models[$system]}" data/test "${activities_dirs[$system]}" "exp/$system/test"
    07_make_rttm.sh data/test "${activities_dirs[$system]}" "exp/$system/test"
  done
  finish_stage
fi

if is_stage_selected 8; then
  start_stage 8 report
  note=
  if grep -qs /data/spliced/ data/test/wav.scp; then
    note="Synthetic voices: these figures say nothing about real speech."
  fi
  system_dirs=()
  for system in "${selected_systems[@]}"; do system_dirs+=("exp/$system/test"); done
  08_score_rttm.sh --replace true --title "diarization${run_name:+, $run_name}" --note "$note" \
    data/test exp "${system_dirs[@]}"
  write_results_pointer exp
  finish_stage
fi

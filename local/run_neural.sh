#!/usr/bin/env bash
# The systems that use a pretrained speaker network. Every recipe calls this script, one stage at a time.
#   network      its embeddings unchanged, with cosine scoring and Ward clustering
#   neural       its embeddings through our back end; on wideband audio, concatenated with those of `best`
#   neural_auto  the same, with an estimated number of speakers
#
# Usage: run_neural.sh [options]
set -euo pipefail

readonly known_systems="network neural neural_auto"
systems=neural,neural_auto  # systems to run
network=  # an ONNX file; without it, CAM++
band=wideband  # wideband or telephone: the settings are in conf/neural_BAND.conf
cluster=true  # whether the test set is clustered; its trials are scored if there are any
max_utterances=40  # per training speaker: the network is slow, and the back end needs no more
repeats=  # overrides the number of random draws at each speaker count
caller_systems=  # the systems of the calling run.sh; if they include best, this script does not run it
# shellcheck source=utils/lib/system.sh
. "$(dirname "$0")/../utils/lib/system.sh"
[[ $band == wideband || $band == telephone ]] || die "--band takes wideband or telephone, got '$band'"
config=--config=neural_$band.conf
draw_options=(${repeats:+--repeats="$repeats"})
read -ra back_end_systems <<<"$(filter_selected_systems neural neural_auto)"

# join_vectors SUFFIX DATA_DIR SET: project the network's vectors and those of `best`, and concatenate them.
join_vectors() {
  local suffix=$1 data_dir=$2 set=$3
  local network_dir=exp/neural_network$suffix/$set best_dir=exp/neural_best$suffix/$set
  06_project.sh "$config" "$data_dir" "exp/neural_network$suffix" "exp/network/$set" "$network_dir"
  06_project.sh "$config" "$data_dir" "exp/best$suffix" "exp/best_joined/$set" "$best_dir"
  05_join_vectors.sh "$config" "exp/neural_joined$suffix/$set" "$network_dir" "$best_dir"
}

# train_back_end SUFFIX DATA_DIR: train exp/neuralSUFFIX on that data directory's speakers.
train_back_end() {
  local suffix=$1 data_dir=$2
  if [[ $band == wideband ]]; then
    06_train_subspace.sh "$config" "$data_dir" exp/network/train "exp/neural_network$suffix"
    join_vectors "$suffix" data/neural_train train
    06_train_subspace.sh --method centre --cohort true "$data_dir" "exp/neural_joined$suffix/train" "exp/neural$suffix"
  else
    06_train_subspace.sh "$config" "$data_dir" exp/network/train "exp/neural$suffix"
  fi
}

# The development set is always clustered and calibrated, because export reads the settings from those stages.
run_clustering() {
  run_unless_apply 07_cluster.sh "$config" --counts none data/neural_dev exp/neural/dev
  if $cluster && is_system_selected neural; then
    run_if_utt2spk_exists 07_cluster.sh "$config" "${draw_options[@]}" "$data/$test" "exp/neural/$test"
  fi
  if is_system_selected neural_auto; then
    run_unless_apply 07_train_stopping.sh "$config" data/neural_dev exp/neural/dev exp/neural_auto
    07_cluster.sh "$config" "${draw_options[@]}" --stopping exp/neural_auto \
      "$data/$test" "exp/neural/$test" "exp/neural_auto/$test"
  fi
}

run_verification() {
  run_unless_apply 07_score.sh "$config" data/neural_dev exp/neural_fit exp/neural/dev exp/neural_raw/dev
  if [[ -f $data/$test/trials ]]; then
    07_score.sh "$config" "$data/$test" exp/neural "exp/neural/$test" "exp/neural_raw/$test"
    07_fuse.sh "$config" --dev-speech exp/network/train --test-speech "exp/network/$test" --test-name "$test" \
      data/neural_dev "$data/$test" "exp/neural/$test" exp/neural_raw
  else
    run_unless_apply 07_fuse.sh "$config" --dev-speech exp/network/train --test-speech exp/network/train \
      --test-name dev data/neural_dev data/neural_dev exp/neural/dev exp/neural_raw
  fi
}

# run_task clustering|verification
run_task() { "run_$1"; }

if is_stage_selected 1; then
  [[ -n $network ]] || run_unless_apply find-network.py speaker >/dev/null  # Fail early if it is unavailable.
  $cluster || is_system_selected neural_auto || require_trials "${selected_systems[0]}"
fi

# On wideband audio, neural needs stages 1 to 6 of best.
if ((${#back_end_systems[@]} && stage <= 6)) && [[ $band == wideband && " $caller_systems" != *" best"* ]]; then
  run_best.sh --systems best --needed-by "${back_end_systems[0]}" \
    --stage "$stage" --stop-stage $((stop_stage < 6 ? stop_stage : 6))
fi

if is_stage_selected 3; then
  run_unless_apply 03_get_network.sh "$config" --network="$network" exp/network
fi

if is_stage_selected 5; then
  if is_system_selected neural neural_auto; then
    hold_out_options=(--seed "$seed" --system neural)
    [[ $band != wideband ]] || hold_out_options+=(--like=data/dev)
    run_unless_apply subset_data_dir.sh --seed "$seed" --per-spk data/train "$max_utterances" data/neural_train >/dev/null
    run_unless_apply data_dir.py hold-out "${hold_out_options[@]}" data/neural_train data/neural_fit data/neural_dev
    run_unless_apply 05_network_vectors.sh "$config" exp/network data/neural_train exp/network/train
  fi
  05_network_vectors.sh "$config" exp/network "$data/$test" "exp/network/$test"
fi

# Thresholds are tuned on data/neural_dev, whose speakers exp/neural_fit is not trained on.
if is_stage_selected 6 && is_system_selected neural neural_auto; then
  run_unless_apply train_back_end "" data/neural_train
  run_unless_apply train_back_end _fit data/neural_fit
  if [[ $band == wideband ]]; then
    run_unless_apply 06_project.sh "$config" data/neural_dev exp/neural_fit exp/neural_joined_fit/train exp/neural/dev
    join_vectors "" "$data/$test" "$test"
    06_project.sh "$config" "$data/$test" exp/neural "exp/neural_joined/$test" "exp/neural/$test"
  else
    run_unless_apply 06_project.sh "$config" data/neural_dev exp/neural_fit exp/network/train exp/neural/dev
    06_project.sh "$config" "$data/$test" exp/neural "exp/network/$test" "exp/neural/$test"
  fi
fi

if is_stage_selected 7; then
  if is_system_selected network; then
    if $cluster; then run_if_utt2spk_exists 07_cluster.sh "${draw_options[@]}" "$data/$test" "exp/network/$test"; fi
    run_if_trials_exist 07_score.sh "$data/$test" exp/network "exp/network/$test"
  fi
  if is_system_selected neural neural_auto; then
    run_parallel run_task clustering verification
  fi
fi

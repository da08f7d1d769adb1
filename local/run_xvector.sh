#!/usr/bin/env bash
# The system `xvector`: a speaker network that is trained on data/train, with cosine scoring and adaptive score
# normalization. Every recipe calls this script, one stage at a time. It needs the extra `train`.
#
# The network is trained on data/xvector_fit and on augmented copies of it. The held-out speakers of data/xvector_dev
# give its learning curve and the calibration.
#
# Usage: run_xvector.sh [options]
set -euo pipefail

readonly known_systems="xvector"
systems=xvector  # systems to run
band=wideband  # wideband or telephone: the filter bank's settings are in conf/xvector_fbank.conf or xvector_fbank_8k.conf
cluster=true  # whether the test set is clustered; its trials are scored if there are any
repeats=  # overrides the number of random draws at each speaker count
settings=xvector.conf  # the stages' settings: architecture, loss, schedule and back end
max_copies=100000  # training utterances that get a copy through a simulated room and microphone, and a real codec
noises=  # directories of recorded sounds that are not speech, comma-separated; synthetic ones are always used
max_utterances=40  # per training speaker, for the back end
# shellcheck source=utils/lib/system.sh
. "$(dirname "$0")/../utils/lib/system.sh"

case $band in
  wideband) feat_config=xvector_fbank.conf ;;
  telephone) feat_config=xvector_fbank_8k.conf ;;
  *) die "--band takes wideband or telephone, got '$band'" ;;
esac
[[ $max_copies =~ ^[0-9]+$ ]] || die "--max-copies takes a non-negative integer, got '$max_copies'"
config=--config=$settings
define_launcher

# Write data/xvector_train, which is data/xvector_fit with augmented copies, and data/xvector_noise.
augment_training_set() {
  local job parts=(data/xvector_fit) utterance_count copy_count job_count sound_count
  utterance_count=$(wc -l <data/xvector_fit/utt2spk)
  copy_count=$((max_copies < utterance_count ? max_copies : utterance_count))
  job_count=$((nj < copy_count ? nj : copy_count))
  if ((copy_count > 0)); then
    subset_data_dir.sh --seed "$seed" data/xvector_fit "$copy_count" data/xvector_copied >/dev/null
    "${launcher[@]}" JOB=1:"$job_count" exp/xvector_fbank/log/augment.JOB.log augment_data.py --copies=1 \
      --codec-probability=1 --noises="$noises" --srand="$seed" --job=JOB --num-jobs="$job_count" \
      data/xvector_copied data/xvector_copies/JOB
    for ((job = 1; job <= job_count; job++)); do parts+=("data/xvector_copies/$job"); done
  fi
  combine_data.sh data/xvector_train "${parts[@]}" >/dev/null
  sound_count=$((utterance_count < 8000 ? utterance_count / 8 + 1 : 1000))
  simulate_noises.py --num-sounds="$sound_count" --noises="$noises" --srand="$seed" data/xvector_noise
}

# The development set is always clustered and calibrated, because export reads the settings from those stages.
run_clustering() {
  run_unless_apply 07_cluster.sh "$config" --counts none data/xvector_dev exp/xvector/dev
  if $cluster; then
    run_if_utt2spk_exists 07_cluster.sh "$config" ${repeats:+--repeats="$repeats"} "$data/$test" "exp/xvector/$test"
  fi
}

run_verification() {
  run_unless_apply 07_score.sh "$config" data/xvector_dev exp/xvector exp/xvector/dev exp/xvector_raw/dev
  if [[ -f $data/$test/trials ]]; then
    07_score.sh "$config" "$data/$test" exp/xvector "exp/xvector/$test" "exp/xvector_raw/$test"
    07_fuse.sh "$config" --dev-speech exp/xvector_network/dev --test-speech "exp/xvector_network/$test" \
      --test-name "$test" data/xvector_dev "$data/$test" "exp/xvector/$test" exp/xvector_raw
  else
    run_unless_apply 07_fuse.sh "$config" --dev-speech exp/xvector_network/dev --test-speech exp/xvector_network/dev \
      --test-name dev data/xvector_dev data/xvector_dev exp/xvector/dev exp/xvector_raw
  fi
}

# run_task clustering|verification
run_task() { "run_$1"; }

if is_stage_selected 1; then
  [[ -f $data/$test/wav.scp ]] || die "$data/$test has no wav.scp, and xvector embeds audio; choose other --systems"
  $cluster || require_trials xvector
  run_unless_apply data_dir.py hold-out --share 0.15 --seed "$seed" --system xvector \
    data/train data/xvector_fit data/xvector_dev
  run_unless_apply augment_training_set
  for set in train dev noise; do
    run_unless_apply 01_make_feats.sh "$config" --feat-config "$feat_config" "data/xvector_$set" "exp/xvector_fbank/$set"
  done
fi

if is_stage_selected 3; then
  run_unless_apply install_extra train
  run_unless_apply 03_train_network.sh "$config" --dev-data data/xvector_dev --dev-feats exp/xvector_fbank/dev \
    --noise-feats exp/xvector_fbank/noise data/xvector_train exp/xvector_fbank/train exp/xvector_network
fi

if is_stage_selected 5; then
  run_unless_apply subset_data_dir.sh --seed "$seed" --per-spk data/xvector_fit "$max_utterances" \
    data/xvector_back_end >/dev/null
  run_unless_apply 05_network_vectors.sh "$config" exp/xvector_network data/xvector_back_end exp/xvector_network/train
  run_unless_apply 05_network_vectors.sh "$config" exp/xvector_network data/xvector_dev exp/xvector_network/dev
  05_network_vectors.sh "$config" exp/xvector_network "$data/$test" "exp/xvector_network/$test"
fi

if is_stage_selected 6; then
  run_unless_apply 06_train_subspace.sh "$config" data/xvector_back_end exp/xvector_network/train exp/xvector
  run_unless_apply 06_project.sh "$config" data/xvector_dev exp/xvector exp/xvector_network/dev exp/xvector/dev
  06_project.sh "$config" "$data/$test" exp/xvector "exp/xvector_network/$test" "exp/xvector/$test"
fi

if is_stage_selected 7; then
  run_parallel run_task clustering verification
fi

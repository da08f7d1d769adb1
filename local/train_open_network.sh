#!/usr/bin/env bash
# Train networks on open corpora: the built-in VAD, as WORK_DIR/detector.ark, and a speaker network with its back end, as
# the model WORK_DIR/model. The second needs a GPU, or days on a CPU.
# The test speakers of protocols A to D and LibriSpeech's dev-clean are never trained on.
#
# With --unlabeled, a first network labels those clips, and the final one is trained with them too.
#
# Usage: train_open_network.sh [options] WORK_DIR
set -euo pipefail

readonly known_systems="detector xvector"
systems=detector,xvector  # what to train
speakers=  # further speech, as {train,dev}/SPEAKER/audio
speechocean=  # the unpacked speechocean762; without it, a download
librispeech=  # the unpacked LibriSpeech; without it, a download
librispeech_sets=train-clean-5,train-clean-100  # its subsets to train on
commonvoice=  # a directory of Common Voice's languages, as for egs/commonvoice
unlabeled=  # a directory of Common Voice clips without client ids, under their original names
noises=  # directories of sounds that are not speech and not voices, comma-separated
num_scenes=20000  # simulated mixtures on which the VAD is trained
num_sounds=1000  # sounds that are mixed into the examples
num_trial_sets=90  # simulated trial sets of the calibration, from each corpus
settings=open_network.conf  # the stages' settings
# shellcheck source=utils/lib/system.sh
. "$(dirname "$0")/../utils/lib/system.sh"
for name in speakers speechocean librispeech commonvoice unlabeled noises; do
  [[ ! -e ${!name} ]] || printf -v "$name" %s "$(readlink -f "${!name}")"
done
[[ ! -f $settings ]] || settings=$(readlink -f "$settings")
((stage > 0)) || [[ -n $speakers && -n $commonvoice ]] || die "name the directories --speakers and --commonvoice"
config=--config=$settings
mkdir -p "$1"
cd "$1"

make_features() { 01_make_feats.sh "$config" --feat-config xvector_fbank.conf "data/$1" "exp/fbank/$1"; }

# train_network DATA_DIR OUT_DIR OPTION...
train_network() {
  03_train_network.sh "$config" "${@:3}" --dev-data data/dev --noise-feats exp/fbank/noise "$1" exp/fbank/all "$2"
}

if is_stage_selected 0; then
  prepare_speechocean762.py --corpus="$speechocean" --speaker-prefix=so corpora/speechocean
  prepare_commonvoice.py "$commonvoice" corpora/commonvoice
  for corpus in speechocean commonvoice; do
    data_dir.py hold-out --share 0.2 --max-speakers 1000 "corpora/$corpus"/{train,fit,dev}
  done
  prepare_librispeech.py --task=verify --corpus="$librispeech" --train-sets="$librispeech_sets" --test-sets=dev-clean \
    corpora/librispeech
  subset_data_dir.sh --per-spk corpora/librispeech/train 20 corpora/librispeech/fit
  prepare_speakers.py "$speakers/train" corpora/other/fit
  prepare_speakers.py "$speakers/dev" corpora/other/dev
  combine_data.sh corpora/all_fit corpora/*/fit
  combine_data.sh corpora/all_dev corpora/*/dev corpora/librispeech/test
  subset_data_dir.sh --per-spk corpora/all_fit 60 data/labeled
  subset_data_dir.sh --per-spk corpora/all_dev 12 data/dev
fi

# The VAD is also trained on synthetic voices, so that the command accepts the quickstart's corpus.
if is_stage_selected 3 && is_system_selected detector; then
  synthesize_voices.py --train-speakers=40 --test-speakers=2 --sessions=2 --utterances=3 --seed=7 corpora/voices
  prepare_speakers.py corpora/voices/train data/synthetic
  subset_data_dir.sh --per-spk data/labeled 1 data/one_per_speaker
  combine_data.sh data/detector data/one_per_speaker data/synthetic
  install_extra train
  train-speech-detector.py --num-scenes="$num_scenes" --noises="$noises" data/detector detector.ark
fi
is_system_selected xvector || exit 0

if is_stage_selected 0; then
  subset_data_dir.sh --per-spk data/labeled 2 data/back_end
  augment_data.py --copies=1 --codec-probability=1 --min-seconds=1.5 --noises="$noises" data/back_end data/copies
  combine_data.sh data/train data/labeled data/copies
  simulate_noises.py --num-sounds="$num_sounds" --noises="$noises" data/noise
  for dev_dir in corpora/*/dev corpora/librispeech/test; do
    simulate_panels.py --num-panels="$num_trial_sets" --noises="$noises" "$dev_dir" "${dev_dir%/*}/calibration"
  done
  combine_data.sh data/calibration corpora/*/calibration
  cat corpora/*/calibration/trials >data/calibration/trials

  rm -rf data/unlabeled data/clips data/train_and_clips  # Stage 3 would reuse those of an earlier run.
  parts=(data/train data/dev)
  if [[ -n $unlabeled ]]; then
    prepare_speakers.py --unlabeled=true "$unlabeled" data/unlabeled
    parts+=(data/unlabeled)
  fi
  combine_data.sh data/all "${parts[@]}"
fi

if is_stage_selected 1; then
  make_features all
  make_features noise
fi

if is_stage_selected 3; then
  install_extra train
  train_dir=data/train
  if [[ -d data/unlabeled ]]; then
    if [[ ! -f data/train_and_clips/utt2spk ]]; then
      train_network data/train exp/first_network --num-epochs 8
      awk '$1 ~ /common_voice_[A-Za-z-]+_[0-9]+$/ { print $1 }' data/all/utt2spk >data/numbered_clips
      subset_data_dir.sh --utt-list data/numbered_clips data/all data/numbered
      05_network_vectors.sh exp/first_network data/numbered exp/first_network/numbered
      label_clips.py data/unlabeled data/labeled corpora/all_dev scp:exp/first_network/numbered/vectors.scp data/clips
      combine_data.sh data/train_and_clips data/train data/clips
    fi
    train_dir=data/train_and_clips
  fi
  train_network "$train_dir" exp/network
fi

if is_stage_selected 5; then
  for set in back_end calibration; do
    05_network_vectors.sh --vad detector exp/network "data/$set" "exp/network/$set"
  done
fi

if is_stage_selected 6; then
  06_train_subspace.sh "$config" data/back_end exp/network/back_end exp/xvector
  06_project.sh "$config" data/calibration exp/xvector exp/network/calibration exp/xvector/dev
fi

if is_stage_selected 7; then
  07_score.sh "$config" data/calibration exp/xvector exp/xvector/dev
fi

if is_stage_selected 8; then
  export-model.py --own-trials=true --any-band=true exp/xvector data/calibration exp/xvector/dev model
fi

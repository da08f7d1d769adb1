#!/usr/bin/env bash
# Train the shipped models wideband and telephone, and the calibration of neural.
# They are written to WORK_DIR/models; the package keeps them in steps/libs/fishervoice/models.
#
# Usage: train_shipped_models.sh [options] WORK_DIR
set -euo pipefail

readonly known_systems="wideband telephone neural"
systems=wideband,telephone,neural  # models to train
speechocean=  # the unpacked speechocean762; without it, a download
librispeech=  # the unpacked LibriSpeech; without it, a download
librispeech_sets=train-clean-5,dev-clean,train-clean-100  # its subsets to train on
commonvoice=  # a directory of Common Voice's languages, as for egs/commonvoice
noises=  # directories of sounds that are not speech, comma-separated
detector=  # the VAD, from train_open_network.sh; without it, the built-in one
num_panels=50,130,170  # simulated calibration trial sets from each corpus
# shellcheck source=utils/lib/system.sh
. "$(dirname "$0")/../utils/lib/system.sh"
for name in speechocean librispeech commonvoice detector; do
  [[ -z ${!name} ]] || printf -v "$name" %s "$(readlink -f "${!name}")"
done
((stage > 0)) || [[ -n $commonvoice && -d $noises ]] || die "name the directories --commonvoice and --noises"
[[ -z $noises ]] || noises=$(readlink -f "$noises")
mkdir -p "$1/models"
cd "$1"

# split_corpus NAME MAX_UTTERANCES TRIAL_SET_COUNT: cap the utterances per speaker, and simulate trials of held-out speakers.
split_corpus() {
  local corpus_dir=corpora/$1
  subset_data_dir.sh --per-spk "$corpus_dir/train" "$2" "$corpus_dir/capped"
  data_dir.py hold-out --share 0.3 --max-speakers 1000 "$corpus_dir"/{capped,fit,dev}
  simulate_panels.py --num-panels="$3" --noises="$noises" "$corpus_dir"/{dev,calibration}
}

# make_features NAME OPTION...
make_features() {
  local set
  is_stage_selected 1 || return 0
  for set in train calibration; do 01_make_feats.sh "$config" "${@:2}" "data/$set" "exp/$1/$set"; done
}

# make_supervectors NAME FEATURES GAUSSIAN_COUNT OPTION...
make_supervectors() {
  local set ubm_dir=exp/$1 feats_dir=exp/$2
  if is_stage_selected 2; then 02_add_deltas.sh "$config" "${@:4}" "$ubm_dir"; fi
  if is_stage_selected 3; then 03_train_ubm.sh "$config" --num-gauss "$3" "$ubm_dir" "$feats_dir/train" "$ubm_dir"; fi
  for set in train calibration; do
    if is_stage_selected 4; then 04_acc_stats.sh "$config" "$ubm_dir" "$feats_dir/$set" "$ubm_dir/$set"; fi
    if is_stage_selected 5; then 05_supervectors.sh "$config" "$ubm_dir" "$ubm_dir/$set" "$ubm_dir/$set"; fi
  done
}

# make_model NAME STREAM_DIR...: the calibration uses exp/NAME_fit, which is not trained on its trials' speakers.
make_model() {
  local set name=$1 system_dir=exp/$1 stream_dirs=("${@:2}")
  if is_stage_selected 5; then
    for set in train calibration; do
      05_join_vectors.sh "$config" "${system_dir}_joined/$set" "${stream_dirs[@]/%//$set}"
    done
  fi
  if is_stage_selected 6; then
    06_train_subspace.sh "$config" data/fit "${system_dir}_joined/train" "${system_dir}_fit"
    06_project.sh "$config" data/calibration "${system_dir}_fit" "${system_dir}_joined/calibration" "$system_dir/dev"
    06_train_subspace.sh "$config" data/train "${system_dir}_joined/train" "$system_dir"
    06_project.sh "$config" data/calibration "$system_dir" "${system_dir}_joined/calibration" "$system_dir/test"
  fi
  if is_stage_selected 7; then
    07_score.sh "$config" data/calibration "${system_dir}_fit" "$system_dir/dev"
  fi
  if is_stage_selected 8; then
    export-model.py --own-trials=true --margin=1 --any-band=true --compress=true \
      "$system_dir" data/calibration "$system_dir/dev" "models/$name"
    ln -sf ../detector.ark "models/$name/vad.ark"  # All shipped models share one copy.
  fi
}

if is_stage_selected 0; then
  prepare_speechocean762.py --corpus="$speechocean" --speaker-prefix=so corpora/speechocean
  prepare_librispeech.py --corpus="$librispeech" --train-sets="$librispeech_sets" corpora/librispeech
  prepare_commonvoice.py "$commonvoice" corpora/commonvoice
  IFS=, read -ra trial_set_counts <<<"$num_panels"
  split_corpus speechocean 10 "${trial_set_counts[0]}"
  split_corpus librispeech 40 "${trial_set_counts[1]}"
  split_corpus commonvoice 10 "${trial_set_counts[2]}"
  combine_data.sh data/clean corpora/*/capped
  augment_data.py --noises="$noises" data/clean data/copies
  combine_data.sh data/train data/clean data/copies
  cut -d' ' -f1 corpora/*/fit/spk2utt >data/fit_speakers
  subset_data_dir.sh --spk-list data/fit_speakers data/train data/fit
  # Each utterance is a session, so that the cohort has every type of channel.
  for set in train fit; do awk '{ print $1, $1 }' "data/$set/utt2spk" >"data/$set/utt2session"; done
  combine_data.sh data/calibration corpora/*/calibration
  cat corpora/*/calibration/trials >data/calibration/trials
fi
mkdir -p exp
cp "${detector:-$(find-network.py detector)}" exp/detector.ark
cp exp/detector.ark models

if is_system_selected wideband; then
  config=--config=shipped_wideband.conf
  make_features mfcc --feat-config best_mfcc.conf
  make_features band --feat-config shipped_band.conf
  make_features fine --feat-config best_fine.conf
  make_supervectors plain mfcc 64
  make_supervectors cmn mfcc 64 --cmn utterance
  make_supervectors band band 64
  make_supervectors detail fine 32 --delta-order 1
  if is_stage_selected 2; then
    02_train_frame_lda.sh "$config" data/train exp/fine/train exp/fine
  fi
  if is_stage_selected 5; then
    for set in train calibration; do 05_covariances.sh "$config" exp/fine "exp/fine/$set" "exp/fine/$set"; done
  fi
  make_model wideband exp/{plain,cmn,band,detail,fine}
fi

if is_system_selected telephone; then
  config=--config=shipped_telephone.conf
  for type in plp mfcc; do
    make_features "${type}_8k" --type "$type" --feat-config "best_${type}_8k.conf"
    make_supervectors "${type}_8k" "${type}_8k" 128
  done
  make_model telephone exp/{plp,mfcc}_8k
fi

if is_system_selected neural && is_stage_selected 8; then
  calibrate_neural.py data/calibration data/calibration/trials models/neural
fi

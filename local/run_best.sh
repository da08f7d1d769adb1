#!/usr/bin/env bash
# The systems `best` and `best_auto`; the second estimates the number of speakers. Every recipe calls this script, one
# stage at a time. By hand, run it in a work directory that has data/train and data/test.
#
# `best` concatenates the vectors of several streams, which run in parallel:
#   wideband   supervectors of MFCCs without (plain) and with (cmn) mean normalization, and the log covariance of
#              high-resolution MFCCs (fine)
#   telephone  supervectors of PLP and of MFCCs, trained with degraded copies of the training set
#
# Usage: run_best.sh [options]
set -euo pipefail

readonly known_systems="best best_auto"
systems=best,best_auto  # systems to run
band=wideband  # wideband or telephone: the settings are in conf/best_BAND.conf
cluster=true  # whether `best` clusters the test set; it scores the trials if there are any
sample_frequency=  # overrides the sample rate in the features' settings
compact=false  # save half the disk: compress the features, and keep only the joined vectors of stages 4 and 5
repeats=  # overrides the number of random draws at each speaker count
needed_by=  # the system that builds on this one, which error messages then name
# shellcheck source=utils/lib/system.sh
. "$(dirname "$0")/../utils/lib/system.sh"

case $band in
  wideband)
    streams=(plain cmn fine)
    train_dir=data/train
    ;;
  telephone)
    streams=(plp mfcc)
    train_dir=data/train_degraded
    ;;
  *) die "--band takes wideband or telephone, got '$band'" ;;
esac
requested_system=${needed_by:-${selected_systems[0]}}
config=--config=best_$band.conf
feature_options=("$config" ${sample_frequency:+--sample-frequency="$sample_frequency"})
if $compact; then feature_options+=(--compress=true); fi
cluster_options=("$config" ${repeats:+--repeats="$repeats"})

# make_features SET
make_features() {
  local set=$1 data_dir=$data/$1 type
  [[ $set != train ]] || data_dir=$train_dir
  if [[ $band == wideband ]]; then
    01_make_feats.sh "${feature_options[@]}" --feat-config best_mfcc.conf "$data_dir" "exp/best_mfcc/$set"
    01_make_feats.sh "${feature_options[@]}" --feat-config best_fine.conf "$data_dir" "exp/best_fine/$set"
  else
    for type in "${streams[@]}"; do
      01_make_feats.sh "${feature_options[@]}" --type "$type" --feat-config "best_${type}_8k.conf" \
        "$data_dir" "exp/best_$type/$set"
    done
  fi
}

# get_feats_dir STREAM: print the directory of the features that the stream reads.
get_feats_dir() {
  if [[ $1 == plain || $1 == cmn ]]; then echo exp/best_mfcc; else echo "exp/best_$1"; fi
}

# make_feature_transform STREAM
make_feature_transform() {
  case $1 in
    plain) 02_add_deltas.sh "$config" exp/best_plain ;;
    cmn) 02_add_deltas.sh "$config" --cmn utterance exp/best_cmn ;;
    fine) 02_train_frame_lda.sh "$config" data/train exp/best_fine/train exp/best_fine ;;
  esac
}

# train_ubm STREAM
train_ubm() {
  local frontend_dir=exp/best_$1
  [[ $band == wideband ]] || frontend_dir=exp/best_deltas
  [[ $1 == fine ]] || 03_train_ubm.sh "$config" "$frontend_dir" "$(get_feats_dir "$1")/train" "exp/best_$1"
}

# accumulate_set_stats STREAM SET
accumulate_set_stats() { 04_acc_stats.sh "$config" "exp/best_$1" "$(get_feats_dir "$1")/$2" "exp/best_$1/$2"; }

# accumulate_stats STREAM
accumulate_stats() {
  local set
  [[ $1 != fine ]] || return 0
  for set in "${sets[@]}"; do accumulate_set_stats "$1" "$set"; done
}

# extract_vectors STREAM
extract_vectors() {
  local set stream_dir=exp/best_$1
  for set in "${sets[@]}"; do
    if [[ $1 == fine ]]; then
      05_covariances.sh "$config" "$stream_dir" "$stream_dir/$set" "$stream_dir/$set"
    else
      if $compact && [[ ! -f $stream_dir/$set/stats.scp ]]; then accumulate_set_stats "$1" "$set"; fi
      05_supervectors.sh "$config" "$stream_dir" "$stream_dir/$set" "$stream_dir/$set"
      if $compact; then rm "$stream_dir/$set"/stats.*; fi
    fi
  done
}

# join_streams SET
join_streams() {
  local set=$1 stream stream_dir stream_dirs=()
  for stream in "${streams[@]}"; do stream_dirs+=("exp/best_$stream/$set"); done
  05_join_vectors.sh "$config" "exp/best_joined/$set" "${stream_dirs[@]}"
  if $compact; then
    for stream_dir in "${stream_dirs[@]}"; do rm "$stream_dir"/vectors.*; done
  fi
}

# train_back_end best|best_fit. Thresholds are tuned on data/dev, whose speakers best_fit is not trained on.
train_back_end() {
  if [[ $1 == best_fit ]]; then
    run_unless_apply 06_train_subspace.sh "$config" data/fit exp/best_joined/train exp/best_fit
    run_unless_apply 06_project.sh "$config" data/dev exp/best_fit exp/best_joined/train exp/best/dev
  else
    run_unless_apply 06_train_subspace.sh "$config" "$train_dir" exp/best_joined/train exp/best
    06_project.sh "$config" "$data/$test" exp/best "exp/best_joined/$test" "exp/best/$test"
  fi
}

# The development set is always clustered and calibrated, because export reads the settings from those stages.
run_clustering() {
  run_unless_apply 07_cluster.sh "$config" --counts none data/dev exp/best/dev
  if $cluster && is_system_selected best; then
    run_if_utt2spk_exists 07_cluster.sh "${cluster_options[@]}" "$data/$test" "exp/best/$test"
  fi
  if is_system_selected best_auto; then
    run_unless_apply 07_train_stopping.sh "$config" data/dev exp/best/dev exp/best_auto
    07_cluster.sh "${cluster_options[@]}" --stopping exp/best_auto "$data/$test" "exp/best/$test" "exp/best_auto/$test"
  fi
}

run_verification() {
  run_unless_apply 07_score.sh "$config" data/dev exp/best_fit exp/best/dev exp/best_raw/dev
  if [[ -f $data/$test/trials ]]; then
    07_score.sh "$config" "$data/$test" exp/best "exp/best/$test" "exp/best_raw/$test"
    07_fuse.sh "$config" --test-name "$test" data/dev "$data/$test" "exp/best/$test" exp/best_raw
  else
    run_unless_apply 07_fuse.sh "$config" --test-name dev data/dev data/dev exp/best/dev exp/best_raw
  fi
}

# run_task clustering|verification
run_task() { "run_$1"; }

if is_stage_selected 1; then
  [[ -f $data/$test/wav.scp ]] ||
    die "$data/$test has no wav.scp, and $requested_system makes its own features; choose other --systems"
  $cluster || is_system_selected best_auto || require_trials "$requested_system"
  [[ $band == wideband ]] || run_unless_apply data_dir.py degrade --seed "$seed" data/train "$train_dir"
  run_unless_apply data_dir.py hold-out --seed "$seed" --system "$requested_system" "$train_dir" data/fit data/dev
  run_parallel make_features "${sets[@]}"
fi

if is_stage_selected 2; then
  if [[ $band == wideband ]]; then
    run_unless_apply run_parallel make_feature_transform "${streams[@]}"
  else
    run_unless_apply 02_add_deltas.sh "$config" exp/best_deltas
  fi
fi

if is_stage_selected 3; then
  run_unless_apply run_parallel train_ubm "${streams[@]}"
fi

if is_stage_selected 4; then
  run_parallel accumulate_stats "${streams[@]}"
fi

if is_stage_selected 5; then
  run_parallel extract_vectors "${streams[@]}"
  run_parallel join_streams "${sets[@]}"
fi

if is_stage_selected 6; then
  run_parallel train_back_end best best_fit
fi

if is_stage_selected 7; then
  run_parallel run_task clustering verification
fi

#!/usr/bin/env bash
# run.sh --adapt, for one dense system whose vectors of the unlabeled set are in exp/SYSTEM/NAME. Makes the system
# SYSTEM_adapted, and repeats with it the stage 7 that SYSTEM ran on each DATA_DIR.
#
# Usage: adapt_system.sh [options] SYSTEM NAME DATA_DIR...
set -euo pipefail

# shellcheck source=utils/lib/jobs.sh
. "$(dirname "$0")/../utils/lib/jobs.sh"
system_dir=exp/$1
adapted_dir=exp/$1_adapted
adaptation_set=$2
shift 2
# Stage 7 gets the settings that it had for SYSTEM, so that the metrics are comparable and the calibration stays valid.
read -ra clustering_options <<<"$(stage.py settings --refine "$system_dir"/{test,dev}/labels)"
read -ra scoring_options <<<"$(stage.py settings '--cohort-*' "${system_dir}_raw/dev/scores" "$system_dir/test/scores")"

06_adapt.sh "$system_dir/$adaptation_set" "$adapted_dir"
for data_dir in "$@"; do
  set=${data_dir##*/}
  06_project.sh --normalize-length true "$data_dir" "$adapted_dir" "$system_dir/$set" "$adapted_dir/$set"
  if [[ -f $system_dir/$set/labels && -f $data_dir/utt2spk ]]; then
    07_cluster.sh "${clustering_options[@]}" "$data_dir" "$adapted_dir/$set"
  fi
  if [[ -f $data_dir/trials ]]; then
    07_score.sh "${scoring_options[@]}" "$data_dir" "$adapted_dir" "$adapted_dir/$set"
  fi
done

#!/usr/bin/env bash
# Stage 3: the universal background model, by EM on a sample of frames and then on all, in parallel.
# Writes final.dubm, and a copy of the feature transform.
#
# Usage: 03_train_ubm.sh [options] FRONTEND_DIR FEATS_DIR OUT_DIR
# shellcheck disable=SC2034  # get_forwarded_options reads these variables.
set -euo pipefail

readonly job=03_train_ubm
readonly forwarded_options=("gmm-global-init-from-feats.py num_gauss num_frames num_iters_init:num_iters")
num_gauss=64  # number of Gaussians
num_iters_init=20  # passes over the sample
num_iters=3  # passes over all frames
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
frontend_dir=$1
feats_dir=$2
output_dir=$3
[[ $num_iters =~ ^[0-9]+$ ]] || die "--num-iters takes a non-negative integer, got '$num_iters'"
mapfile -t init_options < <(get_forwarded_options gmm-global-init-from-feats.py)

begin_model_stage ubm "$frontend_dir" "$feats_dir" "$output_dir" final.dubm --
run_single_job init gmm-global-init-from-feats.py "${init_options[@]}" "${feature_options[@]}" --srand="$seed" \
  "scp:$feats_dir/feats.scp" "$scratch_dir/final.dubm"
split_table "$feats_dir/feats.scp"
for ((pass = 1; pass <= num_iters; pass++)); do
  run_jobs "acc.$pass" gmm-global-acc-stats.py "${feature_options[@]}" \
    "$scratch_dir/final.dubm" "scp:$scratch_dir/split.JOB.scp" "$scratch_dir/JOB.acc"
  run_local_job "update.$pass" gmm-global-est.py "$scratch_dir/final.dubm" \
    "$scratch_dir"/*.acc "$scratch_dir/final.dubm"
done
move_outputs final.dubm
end_stage

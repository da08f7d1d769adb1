#!/usr/bin/env bash
# Stage 2: splice frames and project them by LDA on speaker labels. Writes frontend.conf and final.mat.
#
# Usage: 02_train_frame_lda.sh [options] DATA_DIR FEATS_DIR OUT_DIR
# shellcheck disable=SC2034  # get_forwarded_options reads these variables.
set -euo pipefail

readonly job=02_train_frame_lda
readonly forwarded_options=("write-frontend.py splice cmn cmn_window" "est-frame-lda.py dim")
splice=4  # frames of context on each side: 13 x 9 = 117 dimensions
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
feats_dir=$2
output_dir=$3
mapfile -t frontend_options < <(get_forwarded_options write-frontend.py)
mapfile -t lda_options < <(get_forwarded_options est-frame-lda.py)

begin_stage frame_lda "$output_dir" frontend.conf final.mat -- \
  1:"$feats_dir/feats.scp" 1:"$feats_dir/vad.scp" 0:"$data_dir/utt2spk"
run_without_log write-frontend.py "${frontend_options[@]}" "$scratch_dir/frontend.conf"
split_table "$feats_dir/feats.scp"
run_jobs acc acc-frame-lda.py --frontend "$scratch_dir/frontend.conf" --vad "scp:$feats_dir/vad.scp" \
  "scp:$scratch_dir/split.JOB.scp" "$data_dir/utt2spk" "$scratch_dir/JOB.acc"
run_local_job est est-frame-lda.py "${lda_options[@]}" "$output_dir/final.mat" "$scratch_dir"/*.acc
move_outputs frontend.conf
end_stage

#!/usr/bin/env bash
# Stage 5: embed the audio with a speaker network whose input is Kaldi's filter bank.
# NETWORK is an ONNX file, or a directory from 03_train_network.sh or 03_get_network.sh. Writes vectors.scp and vad.scp.
#
# Usage: 05_network_vectors.sh [options] NETWORK DATA_DIR OUT_DIR
set -euo pipefail

readonly job=05_network_vectors
readonly forwarded_options=("compute-network-vectors.py framework network_rate sample_frequency")
vad=energy  # as at stage 1; with any other choice, only the speech frames go to the network
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
network=$1
data_dir=$2
output_dir=$3
mapfile -t network_options < <(get_forwarded_options compute-network-vectors.py)

if [[ -f $network ]]; then
  03_get_network.sh --network "$network" "$output_dir/network"
  network=$output_dir/network
fi
network_path=$network/speaker.onnx
[[ ! -f $network/final.onnx ]] || network_path=$network/final.onnx
resolve_vad "$vad" "$output_dir"
begin_stage network "$output_dir" vectors.scp vad.scp -- 3:"$network_path" ${vad_model:+1:"$vad_model"} \
  0:"$data_dir/wav.scp" 0:"$data_dir/segments?" 0:"$data_dir/utt2degrade?" 0:"$data_dir/reco2file_and_channel?"
split_audio "$data_dir"
run_jobs vectors compute-network-vectors.py "${network_options[@]}" "${audio_options[@]}" \
  ${vad_model:+--speech-finder="$vad_model"} \
  "$network_path" "scp:$scratch_dir/split/JOB/wav.scp" "$(make_wspecifier vectors)" "$(make_wspecifier vad)"
merge_table vad
merge_table vectors
end_stage

#!/usr/bin/env bash
# Stage 3: train a speaker network on filter banks, from FEATS_DIR's feats.scp and vad.scp and DATA_DIR's utt2spk.
# Writes final.onnx, which stage 5 takes, and the learning curve training.tsv. After an interruption, the same call
# resumes from its checkpoint.
#
# Usage: 03_train_network.sh [options] DATA_DIR FEATS_DIR OUT_DIR
set -euo pipefail

readonly job=03_train_network
readonly architecture_options="architecture stem_channels time_stride channels num_blocks embedding_dim mean_normalization"
readonly example_options="min_frames max_frames tempo_range speaker_weight_power"
readonly augmentation_options="num_speeds speed_step room_probability noise_probability sound_probability \
babble_probability band_limit_probability equalizer_db min_snr"
readonly schedule_options="num_epochs num_steps batch_size learning_rate warmup_fraction weight_decay"
readonly forwarded_options=("train-network.py $architecture_options loss loss_margin loss_scale $example_options"
  "train-network.py $augmentation_options $schedule_options device num_workers")
init=  # fine-tune this final.onnx, and keep its architecture
dev_data=  # a data directory of other speakers, whose EER is logged
dev_feats=  # the directory of their features; without it, FEATS_DIR
noise_feats=  # a directory of features of sounds that are not speech, such as those of simulate_noises.py
feat_config=  # the options of compute-fbank-feats.py that made the features; needed only if 01_make_feats.sh did not
device=  # auto, cpu or cuda; without it, a GPU if torch finds one. With cuda, each job asks the launcher for a GPU
num_processes=1  # processes that train together, one for each GPU or machine
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
feats_dir=$2
output_dir=$3
[[ $num_processes =~ ^[1-9][0-9]*$ ]] || die "--num-processes takes a positive integer, got '$num_processes'"
mapfile -t training_options < <(get_forwarded_options train-network.py)

inputs=(0:"$data_dir/utt2spk" 1:"$feats_dir/feats.scp" 1:"$feats_dir/vad.scp")
[[ -z $dev_data ]] || inputs+=(0:"$dev_data/utt2spk" 1:"${dev_feats:-$feats_dir}/feats.scp")
[[ -z $noise_feats ]] || inputs+=(1:"$noise_feats/feats.scp")
if [[ -n $init ]]; then
  [[ -f $init ]] || die "--init takes the path of a final.onnx, got '$init'"
  inputs+=(0:"$init")
fi

if [[ -n $feat_config ]]; then
  fbank_settings=$(read_conf_lines "$feat_config")
else
  [[ -f $feats_dir/feats.scp ]] || die "$feats_dir/feats.scp is missing; stage 1 writes it: run the earlier stages first"
  [[ $(stage.py show "$feats_dir/feats.scp") == "fbank "* ]] ||
    die "$feats_dir is not from 01_make_feats.sh --type fbank; for other filter banks, name their --feat-config"
  fbank_settings=$(stage.py settings '*' "$feats_dir/feats.scp" | tr ' ' '\n')
fi

begin_stage --mixed network "$output_dir" final.onnx training.tsv -- "${inputs[@]}"
echo "$fbank_settings" >"$scratch_dir/fbank.conf"
echo "$output_dir: training; its progress is in $scratch_dir/train.1.log" >&2
gpu_count=0
[[ ${device,,} != cuda ]] || gpu_count=1
run_concurrent_jobs "$num_processes" "$gpu_count" train train-network.py "${training_options[@]}" --srand="$seed" \
  ${init:+--init="$init"} ${dev_data:+--dev-data="$dev_data"} ${dev_feats:+--dev-feats="$dev_feats"} \
  ${noise_feats:+--noise-feats="$noise_feats"} \
  --job=JOB --num-jobs="$num_processes" --rendezvous="$scratch_dir/rendezvous" \
  "$scratch_dir/fbank.conf" "$data_dir" "$feats_dir" "$output_dir/final.onnx"
end_stage

#!/usr/bin/env bash
# Stage 1: features and voice activity detection (VAD). Writes feats.scp and vad.scp.
# Audio at a higher rate is resampled; channels are mixed unless the data directory or the settings select one.
#
# Usage: 01_make_feats.sh [options] DATA_DIR OUT_DIR
set -euo pipefail

readonly job=01_make_feats
readonly features="sample_frequency num_mel_bins low_freq high_freq frame_length frame_shift compress"
readonly forwarded_options=("compute-plp-feats.py num_ceps $features" "compute-mfcc-feats.py num_ceps $features"
  "compute-fbank-feats.py $features" "compute-vad.py vad_energy_threshold vad_energy_mean_scale vad_range_share")
type=plp  # plp, mfcc or fbank; kaldi copies the data directory's feats.scp, and its vad.scp if it has one
feat_config=  # settings of compute-TYPE-feats.py, which the options above override; without it, TYPE.conf
vad_config=vad.conf  # the same for compute-vad.py
vad=energy  # energy, which accepts any loud sound; detector (built in), segmentation (a network), or a file of either
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
output_dir=$2

[[ $type =~ ^(plp|mfcc|fbank|kaldi)$ ]] || die "--type takes plp, mfcc, fbank or kaldi, got '$type'"
if [[ $type != kaldi && ! -f $data_dir/wav.scp && -f $data_dir/feats.scp ]]; then
  echo "$data_dir has no wav.scp, so its feats.scp is used" >&2
  type=kaldi
fi
[[ $type != kaldi || $vad == energy ]] || die "--vad $vad needs audio; give a wav.scp, or omit --vad"
resolve_vad "$vad" "$output_dir"
vad_settings=$(read_conf_lines "$vad_config")
mapfile -t feature_options < <(get_forwarded_options "compute-$type-feats.py")
mapfile -t vad_options < <(get_forwarded_options compute-vad.py)

# copy_table NAME OPTION...: copy the data directory's rows of its NAME.scp into the output directory.
copy_table() {
  data_dir.py filter "$data_dir" "$data_dir/$1.scp" >"$scratch_dir/filtered.scp"
  split_table "$scratch_dir/filtered.scp"
  run_jobs "$1" copy-feats.py "${@:2}" "scp:$scratch_dir/split.JOB.scp" "$(make_wspecifier "$1")"
}

output_type=$type
[[ $type != kaldi || ! -f $data_dir/vad.scp ]] || output_type=kaldi_with_vad
if [[ $type == kaldi ]]; then
  begin_stage "$output_type" "$output_dir" feats.scp vad.scp -- \
    0:"$data_dir/feats.scp" 0:"$data_dir/vad.scp?" 0:"$data_dir/utt2spk?"
  copy_table feats ${compress:+--compress="$compress"}
else
  feature_settings=$(read_conf_lines "${feat_config:-$type.conf}")
  begin_stage "$output_type" "$output_dir" feats.scp vad.scp -- ${vad_model:+1:"$vad_model"} \
    0:"$data_dir/wav.scp" 0:"$data_dir/segments?" 0:"$data_dir/utt2degrade?" 0:"$data_dir/reco2file_and_channel?"
  echo "$feature_settings" >"$scratch_dir/${type}_settings.conf"
  split_audio "$data_dir"
  run_jobs feats "compute-$type-feats.py" --config "$scratch_dir/${type}_settings.conf" "${feature_options[@]}" \
    "${audio_options[@]}" "scp:$scratch_dir/split/JOB/wav.scp" "$(make_wspecifier feats)"
fi

if [[ $output_type == kaldi_with_vad ]]; then
  copy_table vad
else
  if [[ -n $vad_model ]]; then
    sample_rate=${sample_frequency:-$(sed -n 's/^--sample[-_]frequency[= ]//p' <<<"$feature_settings" | tail -n 1)}
    run_jobs speech find-speech.py ${sample_rate:+--sample-frequency="$sample_rate"} "${audio_options[@]}" \
      "$vad_model" "scp:$scratch_dir/split/JOB/wav.scp" "ark:$scratch_dir/speech.JOB.ark"
    vad_options+=(--speech="ark:$scratch_dir/speech.JOB.ark")
  fi
  echo "$vad_settings" >"$scratch_dir/vad_settings.conf"
  run_jobs vad compute-vad.py --config "$scratch_dir/vad_settings.conf" "${vad_options[@]}" \
    "scp:$scratch_dir/feats.JOB.scp" "$(make_wspecifier vad)"
fi
merge_table vad
merge_table feats
end_stage

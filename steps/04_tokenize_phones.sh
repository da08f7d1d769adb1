#!/usr/bin/env bash
# Stage 4: phone strings from each recognizer in a conf file, whose lines are `NAME sphinx|ctm|text PATH`.
# Writes NAME/tokens.scp and NAME/symbols.txt for each, and the list `tokenizers`.
# The symbols are learned from DATA_DIR, or taken from the training set's output, TRAIN_TOKENS_DIR.
#
# Usage: 04_tokenize_phones.sh [options] DATA_DIR OUT_DIR [TRAIN_TOKENS_DIR]
set -euo pipefail

readonly job=04_tokenize_phones
readonly forwarded_options=("recognize-phones.py sample_frequency frame_step")
phone_config=phones.conf  # the recognizers; a relative path in the file starts at its directory
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
output_dir=$2
train_tokens_dir=${3:-}
mapfile -t recognizer_options < <(get_forwarded_options recognize-phones.py)

conf_path=$(find_conf_file "$phone_config")
phone_config=${conf_path:-$phone_config}
conf_lines=$(read_conf_lines "$phone_config")
names=()
declare -A formats paths
while read -r name format path; do
  [[ -n $name ]] || continue
  format=${format,,}
  [[ $name =~ ^[A-Za-z0-9_-]+$ && $name != log && $format =~ ^(sphinx|ctm|text)$ && -n $path ]] ||
    die "$phone_config: expected 'NAME sphinx|ctm|text PATH', got '$name $format $path'"
  [[ -z ${paths[$name]:-} ]] || die "$phone_config: $name is listed twice; rename one"
  [[ $path != \~/* ]] || path=$HOME/${path#??}
  [[ $path == /* || $path == en-us ]] || path=$(dirname "$phone_config")/$path
  [[ -e $path || $path == en-us ]] || die "$phone_config: there is no $path; correct the line of $name"
  names+=("$name")
  formats[$name]=$format
  paths[$name]=$path
done <<<"$conf_lines"
((${#names[@]})) || die "$phone_config lists no recognizer; add 'en sphinx en-us'"

inputs=(0:"$data_dir/wav.scp" 0:"$data_dir/segments?")
learn_symbols=true
if [[ -n $train_tokens_dir ]]; then
  learn_symbols=false
  inputs+=(4:"$train_tokens_dir/tokenizers")
  for name in "${names[@]}"; do inputs+=(4:"$train_tokens_dir/$name/symbols.txt"); done
fi

begin_stage tokens "$output_dir" tokenizers '*/tokens.scp' '*/symbols.txt' '*/phones.ctm' -- "${inputs[@]}"
split_audio "$data_dir"
for name in "${names[@]}"; do
  format=${formats[$name]}
  transcript=${paths[$name]}
  tokens_dir=$output_dir/$name
  mkdir -p "$tokens_dir"
  if [[ $format == sphinx ]]; then
    run_jobs "$name" recognize-phones.py "${recognizer_options[@]}" "${audio_options[@]}" \
      "${paths[$name]}" "scp:$scratch_dir/split/JOB/wav.scp" "$scratch_dir/$name.JOB.ctm"
    format=ctm
    transcript=$tokens_dir/phones.ctm
    cat "$scratch_dir/$name".*.ctm >"$scratch_dir/merged"
    mv "$scratch_dir/merged" "$transcript"
  fi
  $learn_symbols || cp "$train_tokens_dir/$name/symbols.txt" "$tokens_dir"
  run_local_job "import.$name" import-tokens.py --format="$format" --learn-symbols="$learn_symbols" \
    "$data_dir" "$transcript" "$tokens_dir/symbols.txt" "ark,scp:$tokens_dir/tokens.ark,$tokens_dir/tokens.scp"
  echo "$name $(grep -c . "$tokens_dir/symbols.txt")" >>"$scratch_dir/tokenizers"
done
move_outputs tokenizers
end_stage

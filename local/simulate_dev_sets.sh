#!/usr/bin/env bash
# Simulate the development sets on which a model's decisions are chosen: OUT_DIR/trial_sets, a data directory of
# single-speaker recordings in sets, and OUT_DIR/conversations, a directory of audio with RTTM files.
#
# Each input is a data directory of speakers on whom the model is not trained:
#   READERS_DIR   several minutes and sessions of each speaker, as in LibriSpeech's dev-clean
#   LEARNERS_DIR  adults and children on similar microphones, as in speechocean762
#   CHILDREN_DIR  only the children among those
#   HOME_DIR      a few sentences of many speakers on their own microphones, as in Common Voice
#   WORDS_DIR     single words, as in Speech Commands
#
# Usage: simulate_dev_sets.sh [options] READERS_DIR LEARNERS_DIR CHILDREN_DIR HOME_DIR WORDS_DIR OUT_DIR
set -euo pipefail

patterns=  # an RTTM file of real conversations, whose turn patterns are copied; without it, random patterns
noises=  # directories of sounds that are not speech, comma-separated
percent=100  # scales the number of sets, and the length of the long conversations
# shellcheck source=utils/lib/jobs.sh
. "$(dirname "$0")/../utils/lib/jobs.sh"
[[ $percent =~ ^[1-9][0-9]*$ ]] || die "--percent takes a positive integer, got '$percent'"
readers=$1
learners=$2
children=$3
home=$4
words=$5
output_dir=$6

# scale_number NUMBER: print that percentage of the number, rounded up.
scale_number() { echo $((($1 * percent + 99) / 100)); }

# simulate_trial_sets NAME DATA_DIR COUNT OPTION...
simulate_trial_sets() {
  simulate_panels.py --prefix="$1" --num-panels="$(scale_number "$3")" --noises="$noises" --srand="$seed" "${@:4}" \
    "$2" "$output_dir/trial_set_parts/$1"
}

# simulate_conversations NAME DATA_DIR COUNT SECONDS OPTION...
simulate_conversations() {
  simulate_conversations.py --prefix="$1" --num-conversations="$(scale_number "$3")" --seconds="$4" --noises="$noises" \
    --srand="$seed" "${@:5}" "$2" "$output_dir/conversations/$1"
}

simulate_trial_sets readers "$readers" 100
simulate_trial_sets learners "$learners" 40
simulate_trial_sets home "$home" 100
large_set_options=(--num-recordings=12 --max-seconds=6 --other-channel-probability=0.1)
simulate_trial_sets many_readers "$readers" 5 --num-speakers=20 "${large_set_options[@]}"
simulate_trial_sets many_learners "$learners" 3 --num-speakers=20 "${large_set_options[@]}"
simulate_trial_sets many_home "$home" 5 --num-speakers=50 "${large_set_options[@]}"
simulate_trial_sets words "$words" 5 --num-speakers=10 --num-recordings=15 --max-seconds=0.8 \
  --other-channel-probability=0
combine_data.sh "$output_dir/trial_sets" "$output_dir"/trial_set_parts/*

meeting_options=(${patterns:+--patterns="$patterns"} --level-range=6)
simulate_conversations snippet "$readers" 10 10 "${meeting_options[@]}"
simulate_conversations excerpt "$readers" 20 30 "${meeting_options[@]}"
simulate_conversations meeting "$readers" 14 120 "${meeting_options[@]}"
simulate_conversations long_meeting "$readers" 3 "$(scale_number 600)" "${meeting_options[@]}"
simulate_conversations home "$home" 12 40 --min-speakers=1 --max-speakers=4
simulate_conversations children "$children" 8 80 --min-speakers=3 --max-speakers=3
simulate_conversations monologue "$readers" 10 42 --monologues=true

spliced_options=(--one-session=false --level-range=18 --brief-share=0.25)
simulate_conversations dialogue "$readers" 3 240 --min-speakers=2 --max-speakers=2 "${spliced_options[@]}"
simulate_conversations group "$readers" 2 240 --min-speakers=8 --max-speakers=8 "${spliced_options[@]}"
simulate_conversations long_group "$readers" 1 "$(scale_number 1800)" --min-speakers=8 --max-speakers=8 "${spliced_options[@]}"
simulate_conversations crowd "$readers" 1 "$(scale_number 3600)" --min-speakers=25 --max-speakers=25 "${spliced_options[@]}"

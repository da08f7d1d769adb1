#!/usr/bin/env bash
# Stage 7 of diarization: cluster each recording's local speakers. Writes labels.
# DATA_DIR/reco2num_spk, if there is one, gives the number of speakers. --model is that of stage 5.
#
# Usage: 07_label_speakers.sh [options] DATA_DIR ACTIVITIES_DIR VECTORS_DIR [OUT_DIR]
set -euo pipefail

readonly job=07_label_speakers
readonly forwarded_options=("label-speakers.py model method min_speakers:min_clusters max_speakers:max_clusters")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
activities_dir=$2
vectors_dir=$3
output_dir=${4:-$3}

if [[ -z $method && $(stage.py show "$activities_dir/activities.scp") == "detector_activities "* ]]; then
  method=vbx
fi
mapfile -t labeling_options < <(get_forwarded_options label-speakers.py)

begin_stage speaker_labels "$output_dir" labels -- 1:"$activities_dir/activities.scp" \
  5:"$vectors_dir/vectors.scp" 5:"$vectors_dir/quality.scp" 0:"$data_dir/reco2num_spk?"
run_single_job label label-speakers.py "${labeling_options[@]}" "$data_dir" "scp:$activities_dir/activities.scp" \
  "scp:$vectors_dir/vectors.scp" "scp:$vectors_dir/quality.scp" "$output_dir/labels"
end_stage

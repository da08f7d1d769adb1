#!/usr/bin/env bash
# Stage 7: score DATA_DIR's trials by the GMM-UBM likelihood ratio. It needs only stages 1 to 3.
# Writes scores, and scores.no_speech.
#
# Usage: 07_score_gmm.sh [options] DATA_DIR UBM_DIR FEATS_DIR OUT_DIR
set -euo pipefail

readonly job=07_score_gmm
readonly forwarded_options=("score-gmm.py relevance:mean_relevance")
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
ubm_dir=$2
feats_dir=$3
output_dir=$4
mapfile -t map_options < <(get_forwarded_options score-gmm.py)

enroll=$data_dir/enroll
[[ -f $enroll ]] || enroll=none
begin_feature_stage gmm_ubm "$ubm_dir" "$feats_dir" "$output_dir" 'scores*' -- \
  3:"$ubm_dir/final.dubm" 0:"$data_dir/enroll?" 0:"$data_dir/trials"
run_jobs score score-gmm.py "${map_options[@]}" "${feature_options[@]}" --job=JOB --num-jobs="$nj" \
  "$ubm_dir/final.dubm" "$enroll" "scp:$feats_dir/feats.scp" "$data_dir/trials" "$scratch_dir/JOB.part"
LC_ALL=C sort -u "$scratch_dir"/*.part.no_speech >"$scratch_dir/scores.no_speech"
LC_ALL=C sort -T "$scratch_dir" "$scratch_dir"/*.part >"$scratch_dir/scores"
move_outputs scores.no_speech scores
end_stage

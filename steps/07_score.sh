#!/usr/bin/env bash
# Stage 7: score DATA_DIR's trials by the back end in MODEL_DIR. Writes scores, and scores.no_speech.
# Without DATA_DIR/enroll, each model of the trials is an utterance.
#
# Usage: 07_score.sh [options] DATA_DIR MODEL_DIR VECTORS_DIR [OUT_DIR]
set -euo pipefail

readonly job=07_score
readonly forwarded_options=("score-vectors.py cohort_top cohort_scale")
scorer=  # cosine, plda or linear; without it, what MODEL_DIR's manifest says, or else cosine
cohort=  # true or false: normalize by MODEL_DIR/cohort.ark; without it, if the manifest lists one
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
model_dir=$2
vectors_dir=$3
output_dir=${4:-$3}
[[ -d $model_dir ]] || die "$model_dir is missing; stage 6 writes it: run the earlier stages first"
mapfile -t scoring_options < <(get_forwarded_options score-vectors.py)

read -r model_type manifest_files <<<"$(stage.py show "$model_dir/subspace.ark" "$model_dir/models.scp")"
is_in_manifest() { [[ " $manifest_files " == *" $1 "* ]]; }
# require_in_manifest FILE OPTION: stop if the model directory has a file that no stage wrote, whose use is ambiguous.
require_in_manifest() {
  [[ ! -f $model_dir/$1 ]] || is_in_manifest "$1" || die "no manifest tells what $model_dir/$1 is for; give $2"
}
if [[ -z $scorer ]]; then
  require_in_manifest plda "--scorer plda, or --scorer cosine"
  require_in_manifest models.scp "--scorer linear"
  scorer=cosine
  [[ ! $model_type =~ ^(plda|linear)$ ]] || scorer=$model_type
fi
if [[ -z $cohort ]]; then
  require_in_manifest cohort.ark "--cohort true or false"
  if is_in_manifest cohort.ark; then cohort=true; else cohort=false; fi
fi
[[ $scorer =~ ^(cosine|plda|linear)$ ]] || die "--scorer takes cosine, plda or linear, got '$scorer'"
[[ $cohort =~ ^(true|false)$ ]] || die "--cohort takes true or false, got '$cohort'"

inputs=(6:"$vectors_dir/vectors.scp" 0:"$data_dir/trials")
if [[ $scorer == linear ]]; then
  begin_stage linear "$output_dir" 'scores*' -- "${inputs[@]}" 6:"$model_dir/models.scp"
  # This call is for its check, which rejects trials that test on enrollment audio.
  [[ ! -f $data_dir/utt2spk ]] || data_dir.py groups --unit=enroll "$data_dir" >/dev/null
  dimension=$(get_sparse_dimension "$vectors_dir")
  run_single_job score score-linear.py --dim="$dimension" \
    "scp:$model_dir/models.scp" "scp:$vectors_dir/vectors.scp" "$data_dir/trials" "$output_dir/scores"
else
  require_dense_vectors "$vectors_dir"
  plda_path=
  if [[ $scorer == plda ]]; then
    plda_path=$model_dir/plda
    inputs+=(6:"$plda_path")
  fi
  cohort_rspecifier=
  if $cohort; then
    cohort_rspecifier=ark:$model_dir/cohort.ark
    inputs+=(6:"$model_dir/cohort.ark")
  fi
  enroll=none
  if [[ -f $data_dir/enroll ]]; then
    enroll=$data_dir/enroll
    inputs+=(0:"$enroll")
  fi
  begin_stage "$scorer" "$output_dir" 'scores*' -- "${inputs[@]}"
  run_single_job score score-vectors.py "${scoring_options[@]}" --plda="$plda_path" --cohort="$cohort_rspecifier" \
    "$enroll" "scp:$vectors_dir/vectors.scp" "$data_dir/trials" "$output_dir/scores"
fi
end_stage

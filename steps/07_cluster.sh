#!/usr/bin/env bash
# Stage 7: Ward clustering of the whole set and of random draws of its speakers. Writes labels and draws.
# With --stopping it needs no utt2spk, and then writes only labels.
#
# Usage: 07_cluster.sh [options] DATA_DIR VECTORS_DIR [OUT_DIR]
set -euo pipefail

readonly job=07_cluster
readonly forwarded_options=("cluster-draws.py counts repeats refine neighbours min_clusters max_clusters"
  "cluster-vectors.py refine min_clusters max_clusters")
stopping=  # a directory from 07_train_stopping.sh; with it, the number of speakers is estimated
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
vectors_dir=$2
output_dir=${3:-$2}
mapfile -t draw_options < <(get_forwarded_options cluster-draws.py)
mapfile -t clustering_options < <(get_forwarded_options cluster-vectors.py)

require_dense_vectors "$vectors_dir"
stopping_options=()
if [[ -n $stopping ]]; then
  # The stopping rule comes from a back end that was trained on fewer speakers, hence --mixed.
  begin_stage --mixed labels "$output_dir" labels draws -- \
    6:"$vectors_dir/vectors.scp" 0:"$data_dir/utt2spk?" 7:"$stopping/stopping.vec"
  stopping_options=(--stopping-rule "$stopping/stopping.vec")
else
  begin_stage labels "$output_dir" labels draws -- 6:"$vectors_dir/vectors.scp" 0:"$data_dir/utt2spk"
fi

if [[ -f $data_dir/utt2spk ]]; then
  [[ ${counts:-} != none ]] || nj=1  # The entire set is the only draw.
  ((nj <= 4)) || nj=4  # Each job holds all vectors and their inner products.
  (($(wc -l <"$vectors_dir/vectors.scp") > 300)) || nj=1  # The draws then take less time than a job's imports.
  run_jobs cluster cluster-draws.py "${draw_options[@]}" "${stopping_options[@]}" --srand="$seed" \
    --job=JOB --num-jobs="$nj" "scp:$vectors_dir/vectors.scp" "$data_dir/utt2spk" "$scratch_dir/JOB.part"
  sed -n 's/^all //p' "$scratch_dir/1.part" >"$scratch_dir/labels"
  sed '/^all /d' "$scratch_dir"/*.part | LC_ALL=C sort -T "$scratch_dir" >"$scratch_dir/draws"
  move_outputs draws labels
else
  run_single_job cluster cluster-vectors.py "${clustering_options[@]}" "${stopping_options[@]}" \
    "scp:$vectors_dir/vectors.scp" "$output_dir/labels"
fi
end_stage

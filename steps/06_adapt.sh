#!/usr/bin/env bash
# Stage 6: adapt a back end to unlabeled vectors of another domain: their mean, a within-speaker whitening
# estimated from high-confidence clusters, and a cohort. Writes subspace.ark, cohort.ark and clusters.
#
# Usage: 06_adapt.sh [options] VECTORS_DIR OUT_DIR
# shellcheck disable=SC2034  # get_forwarded_options reads these variables.
set -euo pipefail

readonly job=06_adapt
readonly forwarded_options=("find-confident-clusters.py deviations max_utterances" "train-subspace.py dim power")
dim=20  # number of within-speaker directions to attenuate
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
vectors_dir=$1
output_dir=$2
mapfile -t clustering_options < <(get_forwarded_options find-confident-clusters.py)
mapfile -t subspace_options < <(get_forwarded_options train-subspace.py)

require_dense_vectors "$vectors_dir"
begin_stage subspace "$output_dir" subspace.ark cohort.ark clusters -- 6:"$vectors_dir/vectors.scp"
run_single_job clusters find-confident-clusters.py "${clustering_options[@]}" --srand="$seed" \
  "scp:$vectors_dir/vectors.scp" "$scratch_dir/utt2spk"
method=wccn
[[ -n $(cut -d' ' -f2 "$scratch_dir/utt2spk" | sort | uniq -d) ]] || method=centre  # All clusters are singletons.
run_single_job train train-subspace.py "${subspace_options[@]}" --method="$method" --srand="$seed" \
  "scp:$vectors_dir/vectors.scp" "$scratch_dir/utt2spk" "$scratch_dir/subspace.ark"
run_single_thread_job cohort make-cohort.py --subspace "$scratch_dir/subspace.ark" \
  "$scratch_dir" "scp:$vectors_dir/vectors.scp" "ark:$output_dir/cohort.ark"
mv "$scratch_dir/utt2spk" "$scratch_dir/clusters"
move_outputs clusters subspace.ark
end_stage

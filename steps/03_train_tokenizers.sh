#!/usr/bin/env bash
# Stage 3: cluster the speakers on their unigrams under the UBM, and train a GMM for each cluster.
# Writes 1.dubm to N.dubm, utt2cluster, and a copy of the feature transform.
#
# Usage: 03_train_tokenizers.sh [options] DATA_DIR UBM_DIR FEATS_DIR OUT_DIR
set -euo pipefail

readonly job=03_train_tokenizers
readonly forwarded_options=("cluster-speakers.py num_tokenizers:num_clusters"
  "gmm-global-adapt-map.py update_flags relevance:mean_relevance relevance:variance_relevance relevance:weight_relevance")
method=adapt  # adapt (MAP from the UBM) or retrain (EM from scratch)
num_iters=20  # passes of EM when retraining
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
data_dir=$1
ubm_dir=$2
feats_dir=$3
output_dir=$4
[[ $method == adapt || $method == retrain ]] || die "--method takes adapt or retrain, got '$method'"
mapfile -t clustering_options < <(get_forwarded_options cluster-speakers.py)
mapfile -t map_options < <(get_forwarded_options gmm-global-adapt-map.py)

begin_model_stage tokenizers "$ubm_dir" "$feats_dir" "$output_dir" '[0-9]*.dubm' utt2cluster -- \
  3:"$ubm_dir/final.dubm" 0:"$data_dir/utt2spk"
split_table "$feats_dir/feats.scp"
run_jobs unigrams gmm-tokenize.py "${feature_options[@]}" "$ubm_dir/final.dubm" "scp:$scratch_dir/split.JOB.scp" \
  "ark,scp:$scratch_dir/tokens.JOB.ark,$scratch_dir/tokens.JOB.scp"
cat "$scratch_dir"/tokens.*.scp >"$scratch_dir/tokens.scp"
run_single_thread_job cluster cluster-speakers.py "${clustering_options[@]}" --srand="$seed" \
  "scp:$scratch_dir/tokens.scp" "$data_dir/utt2spk" "$scratch_dir/utt2cluster"

# Split feats.scp by cluster, and run one job per cluster.
nj=$(PREFIX=$scratch_dir/cluster awk 'NR == FNR { cluster[$1] = $2; if ($2 > count) count = $2; next }
  $1 in cluster { print >(ENVIRON["PREFIX"] "." cluster[$1] ".scp") }
  END { print count }' "$scratch_dir/utt2cluster" "$feats_dir/feats.scp")
if [[ $method == adapt ]]; then
  run_jobs adapt \
    gmm-global-acc-stats.py "${feature_options[@]}" "$ubm_dir/final.dubm" "scp:$scratch_dir/cluster.JOB.scp" - \| \
    gmm-global-adapt-map.py "${map_options[@]}" "$ubm_dir/final.dubm" - "$scratch_dir/JOB.dubm"
else
  gaussian_count=$(count_gaussians "$ubm_dir/final.dubm")
  run_jobs retrain gmm-global-init-from-feats.py "${feature_options[@]}" --num-gauss="$gaussian_count" \
    --num-iters="$num_iters" --srand="$seed" "scp:$scratch_dir/cluster.JOB.scp" "$scratch_dir/JOB.dubm"
fi
# 1.dubm moves last, because its presence marks the set as complete.
for ((number = nj; number >= 1; number--)); do move_outputs "$number.dubm"; done
move_outputs utt2cluster
end_stage

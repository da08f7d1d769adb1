#!/usr/bin/env bash
# Stage 3: copy a pretrained speaker network into the work directory, for the jobs to read. Writes speaker.onnx.
#
# Usage: 03_get_network.sh [options] OUT_DIR
set -euo pipefail

readonly job=03_get_network
network=  # an ONNX file; without it, CAM++, from $FISHERVOICE_MODELS or the Hugging Face hub
# shellcheck source=utils/lib/stage.sh
. "$(dirname "$0")/../utils/lib/stage.sh"
output_dir=$1

[[ -n $network ]] || network=$(find-network.py speaker)
[[ -f $network ]] || die "$network is missing; check the path"
[[ ! $network -ef $output_dir/speaker.onnx ]] ||
  die "$network is both an input and an output; name another output directory"
begin_stage network "$output_dir" speaker.onnx --
cp "$network" "$scratch_dir/speaker.onnx"
move_outputs speaker.onnx
end_stage

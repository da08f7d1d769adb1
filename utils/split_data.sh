#!/usr/bin/env bash
# Kaldi's name for `data_dir.py split`; see --help.
set -euo pipefail
# shellcheck source=path.sh
[[ -n ${FISHERVOICE_ROOT:-} ]] || . "$(dirname "$0")/../path.sh"
exec data_dir.py split "$@"

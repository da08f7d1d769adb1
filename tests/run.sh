#!/usr/bin/env bash
# Install what the tests need and run them. Arguments go to pytest; --long adds the slow tests.
#
# Tests that need real speech (FISHERVOICE_TEST_DATA), Kaldi (on PATH) or Slurm are skipped without it.
set -euo pipefail
cd "$(dirname "$0")/.."
utils/install.sh test phones shorten train
# shellcheck source=path.sh
. ./path.sh
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
exec python3 -m pytest -n auto --dist loadfile "$@"

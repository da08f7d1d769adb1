#!/usr/bin/env bash
# Build the checkout's .venv at the pinned versions, or add extras to it. Quick when there is nothing to do.
#
# Usage: install.sh [EXTRA...]      extras: phones, shorten, train, test, lint
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
venv=$root/.venv
stamp="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"

is_installed() {
  local part
  for part in base "$@"; do
    [[ -f $venv/installed.$part && $(<"$venv/installed.$part") == "$stamp" ]] || return 1
  done
}
is_installed "$@" && exit

python=
for candidate in ${PYTHON:+"$PYTHON"} python3 python3.14 python3.13 python3.12 python3.11; do
  if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    python=$candidate
    break
  fi
done
[[ -n $python ]] || {
  echo "fishervoice needs Python 3.11 or later; install it, or name it in \$PYTHON" >&2
  exit 1
}

# Two first runs at once take turns. The lock lasts while descriptor 8 is open.
exec 8>"$root/.venv.lock"
"$python" -c 'import fcntl; fcntl.flock(8, fcntl.LOCK_EX)' 2>/dev/null || true  # Not every file system has locks.
is_installed "$@" && exit

echo "Installing the Python packages into $venv (once)" >&2
[[ -f $venv/installed.base && $(<"$venv/installed.base") == "$root "* ]] || "$python" -m venv --clear "$venv"
extras=$(IFS=,; echo "$*")
# The pinned versions have no wheels for a later Python.
"$venv/bin/python" -c 'import sys; sys.exit(sys.version_info >= (3, 15))' && pins=constraints.txt || pins=/dev/null
(cd "$root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --prefer-binary \
  --constraint "$pins" --editable ".${extras:+[$extras]}" >&2)
"$venv/bin/python" -m compileall -q "$root/steps/libs"
for part in base "$@"; do echo "$stamp" >"$venv/installed.$part"; done

# shellcheck shell=bash
# Source this file from bash or zsh. It puts the stages, binaries and utilities on PATH.
# In a checkout, the first use builds .venv, unless the package is installed already.

# shellcheck disable=SC2128  # zsh has no BASH_SOURCE
FISHERVOICE_ROOT=$(dirname "$(readlink -f "${BASH_SOURCE:-$0}")")
export FISHERVOICE_ROOT

if [[ -n ${FISHERVOICE_PYTHON_DIR:-} ]]; then
  PATH=$FISHERVOICE_PYTHON_DIR:$PATH
elif [[ -d $FISHERVOICE_ROOT/.venv ]] ||
  ! python3 -I -c 'import importlib.metadata as m; m.version("fishervoice")' 2>/dev/null; then
  "$FISHERVOICE_ROOT/utils/install.sh" || return 1
  PATH=$FISHERVOICE_ROOT/.venv/bin:$PATH
fi
if [[ -d $FISHERVOICE_ROOT/steps/libs ]]; then
  export PYTHONPATH=$FISHERVOICE_ROOT/steps/libs${PYTHONPATH:+:$PYTHONPATH}
fi

export PATH=$FISHERVOICE_ROOT/steps:$FISHERVOICE_ROOT/steps/bin:$FISHERVOICE_ROOT/utils:$FISHERVOICE_ROOT/local:$PATH
export ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1  # For stages that do not import our library.
export PYTHONUTF8=1  # Names are UTF-8 in every locale.

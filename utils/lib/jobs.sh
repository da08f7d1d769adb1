# shellcheck shell=bash
# Declare --nj, --cmd and --seed, which recipes, systems and stages share, and parse the script's command line.
# The values are exported, and so become the defaults of every script that this one calls.

# shellcheck source=utils/lib/conf.sh
. "${BASH_SOURCE[0]%/*}/conf.sh"
read_default_launcher

nj=${FISHERVOICE_NJ:-$(getconf _NPROCESSORS_ONLN)}  # number of parallel jobs
cmd=${FISHERVOICE_CMD:-$default_cmd}  # job launcher: run.py, slurm.py, or Kaldi's run.pl or queue.pl
seed=${FISHERVOICE_SEED:-0}  # seed of every random choice
# shellcheck source=utils/parse_options.sh
. "${BASH_SOURCE[0]%/*}/../parse_options.sh"
[[ $nj =~ ^[1-9][0-9]*$ ]] || die "--nj takes a positive integer, got '$nj'"
[[ $seed =~ ^[0-9]+$ ]] || die "--seed takes a non-negative integer, got '$seed'"

# A relative launcher is found through PATH, because $cmd is split at spaces and its absolute path may contain some.
_launcher_path=${cmd%% *}
if [[ $_launcher_path == */* && $_launcher_path != /* ]]; then
  if [[ -e $_launcher_path ]]; then
    _launcher_path=$PWD/$_launcher_path
  else
    _launcher_path=$FISHERVOICE_RECIPE/$_launcher_path
  fi
  PATH=$PATH:${_launcher_path%/*}
  cmd=${_launcher_path##*/}${cmd#"${cmd%% *}"}
fi
export FISHERVOICE_RECIPE FISHERVOICE_NJ=$nj FISHERVOICE_CMD=$cmd FISHERVOICE_SEED=$seed

# Set the array `launcher` to the command of --cmd. slurm.py also gets the recipe's conf/slurm_py.conf.
define_launcher() {
  local slurm_conf
  read -ra launcher <<<"$cmd"
  command -v "${launcher[0]}" >/dev/null || die "no launcher '${launcher[0]}'; try --cmd run.py"
  if [[ ${launcher[0]##*/} == slurm.py ]]; then
    slurm_conf=$(find_conf_file slurm_py.conf)
    launcher=("${launcher[0]}" --config "${slurm_conf:-/dev/null}" "${launcher[@]:1}")
  fi
}

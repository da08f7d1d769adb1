# shellcheck shell=bash disable=SC2034,SC2154
# The shell library of a script that runs stages: local/run_NAME.sh, or a run.sh. Source it after the defaults, which
# include `systems` and `known_systems`. It defines functions and parses the options.

stage=0  # first stage to run
stop_stage=8  # last stage to run
# shellcheck source=path.sh
[[ -n ${FISHERVOICE_ROOT:-} ]] || . "${BASH_SOURCE[0]%/*}/../../path.sh"
_runs_stages=true
# shellcheck source=utils/lib/jobs.sh
. "${BASH_SOURCE[0]%/*}/jobs.sh"
[[ $stage =~ ^[0-8]$ && $stop_stage =~ ^[0-8]$ ]] ||
  die "--stage and --stop-stage take a number from 0 to 8, got '$stage' and '$stop_stage'"
((stage <= stop_stage)) || die "--stage $stage comes after --stop-stage $stop_stage"

_lowercase_systems=${systems,,}
read -ra selected_systems <<<"${_lowercase_systems//,/ }"
((${#selected_systems[@]})) || die "--systems is empty; choose from: $known_systems"
for _system in "${selected_systems[@]}"; do
  [[ " $known_systems " == *" $_system "* ]] || die "unknown system '$_system'; choose from: $known_systems"
done

# Set the variables that name the data sets. Under --apply, the applied set is the only one, and is the test set.
#   data            the directory of the data directories
#   sets            the sets that get vectors
#   test            the set that is clustered and scored
#   enroll_suffix   appended to a system's directory, it gives the directory of the test set's enrollments
define_data_sets() {
  if [[ -n ${FISHERVOICE_APPLY:-} ]]; then
    data=data/applied
    sets=("$FISHERVOICE_APPLY")
    test=$FISHERVOICE_APPLY
    enroll_suffix=/$FISHERVOICE_APPLY
  else
    data=data
    sets=(train test)
    test="test"
    enroll_suffix=
  fi
}
define_data_sets

# is_stage_selected N: succeed if N lies between --stage and --stop-stage.
is_stage_selected() { (($1 >= stage && $1 <= stop_stage)); }

# is_system_selected SYSTEM...: succeed if --systems names any of them.
is_system_selected() {
  local system
  for system in "$@"; do
    [[ " ${selected_systems[*]} " != *" $system "* ]] || return 0
  done
  return 1
}

# filter_selected_systems SYSTEM...: print, on one line, those that --systems names.
filter_selected_systems() {
  local system matches=()
  for system in "$@"; do
    if is_system_selected "$system"; then matches+=("$system"); fi
  done
  echo "${matches[*]}"
}

# run_unless_apply COMMAND...: run a command that uses the training set. --apply skips it.
run_unless_apply() { [[ -n ${FISHERVOICE_APPLY:-} ]] || "$@"; }

# run_if_utt2spk_exists COMMAND...: run the command, unless the applied set has no speaker labels.
run_if_utt2spk_exists() { [[ -n ${FISHERVOICE_APPLY:-} && ! -f $data/$test/utt2spk ]] || "$@"; }

# run_if_trials_exist COMMAND...: run the command, unless the test set has no trials.
run_if_trials_exist() { [[ ! -f $data/$test/trials ]] || "$@"; }

# run_parallel FUNCTION ARGUMENT...: call the function once per argument, concurrently if --nj is over 1.
# The calls form a pipeline, so that Ctrl-C reaches them, all are waited for, and any failure counts.
run_parallel() {
  local argument
  if ((nj == 1 || $# <= 2)); then
    for argument in "${@:2}"; do "$1" "$argument"; done
  else
    { "$1" "$2" >&3 | run_parallel "$1" "${@:3}" >&3; } 3>&1
  fi
}

# require_trials SYSTEM: stop before any computation if a verification system would have nothing to score.
require_trials() {
  run_unless_apply test -f data/test/trials ||
    die "data/test/trials is missing, and $1 only verifies; add it, or choose other --systems"
}

# install_extra NAME: in a checkout, install that optional dependency if it is missing.
install_extra() {
  [[ $(command -v python3) != "$FISHERVOICE_ROOT"/.venv/* ]] || install.sh "$1"
}

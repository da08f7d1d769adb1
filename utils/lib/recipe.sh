# shellcheck shell=bash disable=SC2034,SC2154
# The shell library of a run.sh. Source it after path.sh and the defaults. It defines functions and parses the options,
# and nothing else happens until run.sh calls them. It adds to system.sh: the work directory, --set, --apply, --adapt,
# the report and export.

recipe_dir=$(cd "$(dirname "$0")" && pwd)
readonly recipe_dir
FISHERVOICE_RECIPE=$recipe_dir
unset FISHERVOICE_APPLY FISHERVOICE_SET
PATH=$recipe_dir/local:$PATH
_initial_directory=$PWD

work_dir=$recipe_dir  # where data/ and exp/ go
apply=  # run the trained systems on this data directory, into exp/SYSTEM/NAME
adapt=  # adapt the trained systems to this data directory's unlabeled audio, as SYSTEM_adapted
network=  # the ONNX file of the systems network and neural; without it, CAM++
set=()  # STAGE.OPTION=VALUE: run with that setting, in runs/; may be repeated
export_dir=  # at stage 8, also export neural, xvector, best or else the last of --systems as a model for the fishervoice command
results_pointer=  # write the paths of the work directory and of results.tsv to this file, as sweep.sh asks
_default_systems=$systems
# shellcheck source=utils/lib/system.sh
. "${BASH_SOURCE[0]%/*}/system.sh"
# shellcheck source=utils/lib/settings.sh
. "${BASH_SOURCE[0]%/*}/settings.sh"

# make_paths_absolute VARIABLE...: resolve each variable's path, or comma-separated paths, from where run.sh was called.
make_paths_absolute() {
  local name path paths absolute_paths
  for name in "$@"; do
    [[ -n ${!name} ]] || continue
    paths=("${!name}")
    (cd "$_initial_directory" && [[ -e ${!name} ]]) || IFS=, read -ra paths <<<"${!name}"
    absolute_paths=
    for path in "${paths[@]}"; do
      [[ $path == /* ]] || path=$_initial_directory/$path
      absolute_paths+=,$path
    done
    printf -v "$name" %s "${absolute_paths#,}"
  done
}

[[ -n $work_dir ]] || die "--work-dir is empty; name a directory"
[[ $work_dir == /* ]] || work_dir=$PWD/$work_dir
[[ -z $export_dir || $export_dir == /* ]] || export_dir=$PWD/$export_dir
make_paths_absolute corpus apply adapt network results_pointer
parse_settings "${set[@]}"
unset set
local_nj=$(getconf _NPROCESSORS_ONLN)  # For work on this machine, whatever the launcher.
((local_nj <= nj)) || local_nj=$nj
adapted_systems=()

# is_system_trained SYSTEM [WORK_DIR]: succeed if it has stage 7's results on the test set.
is_system_trained() { [[ -f ${2:-.}/exp/$1/test/labels || -f ${2:-.}/exp/$1/test/scores ]]; }
_has_dense_vectors() { [[ ! $1 =~ _(vsm|ngram)$ ]]; }
_is_systems_option_given() { [[ $systems != "$_default_systems" || " ${_given_options[*]} " == *" --systems "* ]]; }

# select_systems SYSTEM...: add them to --systems.
select_systems() {
  local system
  for system in "$@"; do
    is_system_selected "$system" || selected_systems+=("$system")
  done
}

# skip_system_unless SYSTEM COMMAND...: deselect a default system if the command fails. --systems overrides this.
skip_system_unless() {
  local system reason remaining_systems=()
  if _is_systems_option_given || ! is_system_selected "$1" || reason=$("${@:2}" 2>&1); then return; fi
  echo "skipping $1: ${reason#*error: }" >&2
  for system in "${selected_systems[@]}"; do
    [[ $system == "$1" ]] || remaining_systems+=("$system")
  done
  selected_systems=("${remaining_systems[@]}")
}

# run_recipe_again OMITTED OPTION...: run this run.sh with its own options, less those that match OMITTED, plus OPTIONs.
run_recipe_again() {
  local index options=()
  for ((index = 0; index < ${#_given_options[@]}; index += 2)); do
    [[ ${_given_options[index]} =~ ^--($1|export.dir|results.pointer)$ ]] ||
      options+=("${_given_options[index]}=${_given_options[index + 1]}")
  done
  (cd "$_initial_directory" && "$recipe_dir/${0##*/}" "${options[@]}" "${@:2}")
}

# enter_directory DIR: change to a work directory and lock it. The lock lasts while any process holds descriptor 9, so
# a run.sh that this one calls inherits it.
enter_directory() {
  mkdir -p "$1"
  cd "$1" || exit
  [[ /dev/fd/9 -ef .lock ]] || exec 9>>.lock
  stage.py enter "$1"
  # Stages that are run by hand find the recipe's conf/ through this link, and Kaldi's queue.pl sources it.
  if [[ ! . -ef $recipe_dir && (! -e path.sh || -L path.sh) && (! -f run.sh || -L run.sh) ]]; then
    ln -sfn "$recipe_dir/path.sh" path.sh
  fi
}

# Change to the directory in which the selected stages run: the work directory or, with --set, one in its runs/.
# With --set, the unchanged earlier stages run first in the work directory, by a call of this run.sh without --set.
enter_work_directory() {
  [[ -z $export_dir ]] || _has_dense_vectors "$(_choose_exported_system)" ||
    die "--export-dir needs dense vectors, and $(_choose_exported_system) has sparse ones"
  if [[ -z $run_name ]]; then
    enter_directory "$work_dir"
    return
  fi
  if [[ -n $apply$adapt ]]; then
    enter_directory "$work_dir/runs/$run_name"
  else
    enter_directory "$work_dir"
    run_shared_stages
    enter_run_directory
  fi
  export_settings
}

# Without --systems, select all systems that are trained here. Stop if a selected one is not.
_select_trained_systems() {
  local system
  if ! _is_systems_option_given; then
    selected_systems=()
    for system in $known_systems; do
      if is_system_trained "$system"; then selected_systems+=("$system"); fi
    done
  fi
  ((${#selected_systems[@]})) || die "no system is trained in $PWD; train first, or name the --work-dir"
  for system in "${selected_systems[@]}"; do
    is_system_trained "$system" || die "$system is not trained in $PWD; train it first"
  done
}

# For --adapt: extract the unlabeled set's vectors, by a call of this run.sh with --apply. Stage 8 adapts to them.
embed_adaptation_set() {
  local system
  _select_trained_systems
  for system in "${selected_systems[@]}"; do
    if _has_dense_vectors "$system" && [[ $system != *_auto ]]; then adapted_systems+=("$system"); fi
  done
  ((${#adapted_systems[@]})) || die "--adapt needs a system with dense vectors among --systems, such as best or neural"
  adaptation_set=$(prepare_applied.py --base="$_initial_directory" --unlabelled=true "$adapt" data/train data/applied)
  run_recipe_again "adapt|apply|systems|stage|stop.stage" \
    --apply "$PWD/data/applied/$adaptation_set" --stop-stage 6 --systems "${adapted_systems[*]}"
  [[ -n $apply ]] || stage=8
}

# For --apply: copy the data directory to data/applied, and make it the only set that the stages process.
prepare_applied_set() {
  local make_trials=false
  _select_trained_systems
  [[ ! -f data/test/trials ]] || make_trials=true
  if [[ $apply/.. -ef data/applied ]]; then
    FISHERVOICE_APPLY=$(basename "$apply")
  else
    FISHERVOICE_APPLY=$(prepare_applied.py --base="$_initial_directory" --make-trials="$make_trials" --nj="$local_nj" \
      "$apply" data/train data/applied)
  fi
  export FISHERVOICE_APPLY
  define_data_sets
  echo "$apply goes to exp/SYSTEM/$test, for: ${selected_systems[*]}" >&2
  ((stage >= 1)) || stage=1
}

# Stop if the training and test sets share a speaker or audio. It runs before stage 1, or before the first stage ever
# run here, since vectors from outside enter later.
check_train_test_split() {
  ((stop_stage >= 1)) || return 0
  if ((stage <= 1)) || [[ -f data/test/utt2spk && ! -d exp/.finished ]]; then
    run_unless_apply data_dir.py disjoint --nj "$local_nj" data/train data/test
  fi
}

# start_stage N TITLE: start the stage's timer. If the script exits before finish_stage, it prints how to resume.
start_stage() {
  _stage_number=$1
  _stage_title=$2
  _stage_start_seconds=$SECONDS
  trap 'echo "stage $_stage_number ($_stage_title) stopped; fix the cause, and resume with --stage $_stage_number" >&2' EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM
}

# Record that the current stage is complete, and print its duration.
finish_stage() {
  if [[ -z $apply ]]; then
    ((_stage_number == 0 || _stage_number == 8)) || mark_stage_finished "$_stage_number"
    require_settings_used "$_stage_number"
  fi
  trap - EXIT
  echo "stage $_stage_number ($_stage_title): $((SECONDS - _stage_start_seconds)) s" >&2
}

# For --adapt: make SYSTEM_adapted from each dense system, and run its stage 7.
adapt_systems() {
  local system
  for system in "${adapted_systems[@]}"; do
    FISHERVOICE_APPLY='' adapt_system.sh "$system" "$adaptation_set" data/test ${apply:+"$data/$test"}
  done
}

# write_results_pointer DIR: tell sweep.sh that the results are in DIR.
write_results_pointer() {
  [[ -z $results_pointer ]] || printf '%s\n' "$work_dir" "$PWD/$1/results.tsv" >"$results_pointer"
}

# report_results [NOTE [OPTION...]]: run 08_report.sh, with these options, on the selected and the adapted systems.
# NOTE is the report's first line.
# shellcheck disable=SC2120  # All arguments are optional.
report_results() {
  local system directory directories=() output_dir=exp title=${recipe_dir##*/}${run_name:+, $run_name}${apply:+, $test}
  [[ -z $apply ]] || output_dir=exp/apply/$test
  [[ -z $adapt ]] || output_dir=exp/adapt/$adaptation_set/$test
  for system in "${selected_systems[@]}" "${adapted_systems[@]/%/_adapted}"; do
    directory=exp/$system/$test
    if [[ -z $apply || (-f $directory/labels && -f $data/$test/utt2spk) ||
      (-f $directory/scores && -f $data/$test/trials) ]]; then
      directories+=("$directory")
    elif [[ -f $directory/labels ]]; then
      echo "$system: no metrics; its labels are in $PWD/$directory"
    else
      echo "$system: no metrics; its vectors are in $PWD/$directory"
    fi
  done
  ((${#directories[@]})) || return 0
  08_report.sh --replace true --title "$title" --note "${1:-}" "${@:2}" \
    "$data/$test" "$output_dir" "${directories[@]}"
  write_results_pointer "$output_dir"
}

_choose_exported_system() {
  if is_system_selected neural neural_auto; then
    echo neural
  elif is_system_selected xvector; then
    echo xvector
  elif is_system_selected best best_auto; then
    echo best
  else
    echo "${selected_systems[-1]}"
  fi
}

# For --export-dir: export neural, xvector, best or else the last selected system. Only those three hold out training
# speakers for the calibration, which remains valid when the cohort is adapted. The others are calibrated on the test set.
export_model() {
  local system system_dir
  system=$(_choose_exported_system)
  system_dir=exp/$system${adapt:+_adapted}
  case $system in
    best) export-model.py --srand="$seed" "$system_dir" data/dev exp/best/dev "$export_dir" ;;
    neural | xvector) export-model.py --srand="$seed" "$system_dir" "data/${system}_dev" "exp/$system/dev" "$export_dir" ;;
    *) export-model.py --srand="$seed" --linkage=ward "$system_dir" data/test "$system_dir/test" "$export_dir" ;;
  esac
}

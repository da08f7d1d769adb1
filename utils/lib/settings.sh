# shellcheck shell=bash disable=SC2154,SC2034
# The functions behind run.sh --set. The stages before the first changed one run in the work directory, unless they
# have already. The others run in runs/RUN_NAME, which shares the files of those stages as hard links.

settings=()  # Each is STAGE.OPTION=VALUE, in canonical form.
run_name=
first_changed_stage=9

# _accepts_option STAGE OPTION VALUE: succeed if the stage's script, or any script with that number, takes the option.
_accepts_option() {
  local script scripts=("$1.sh")
  [[ $1 != ?? ]] || scripts=("$FISHERVOICE_ROOT/steps/$1"_*.sh)
  [[ $1 == 0[1-8]* && -n $(command -v "${scripts[0]}") ]] ||
    die "--set $1.$2=$3: no stage $1; name a script of steps/, or its number"
  for script in "${scripts[@]}"; do
    if "$script" "--$2=$3" --help >/dev/null 2>&1; then return 0; fi
  done
  die "--set $1.$2=$3: $1 has no such option, or not that value; see ${scripts[0]##*/} --help"
}

# Print a directory name for the settings and the seed. A checksum keeps a shortened or sanitized name unique.
_make_run_name() {
  local full_name safe_name
  full_name=$(printf '%s\n' "${settings[@]}" | LC_ALL=C sort -s -t= -k1,1 | paste -sd+ -)
  ((seed == 0)) || full_name+=+seed=$seed
  safe_name=$(printf %s "${full_name:0:150}" | LC_ALL=C tr -c 'A-Za-z0-9_.,=+-' _)
  [[ $safe_name == "$full_name" ]] || safe_name+=.$(cksum <<<"$full_name" | cut -d' ' -f1)
  echo "$safe_name"
}

# parse_settings STAGE.OPTION=VALUE...: validate them, and set settings, first_changed_stage and run_name.
parse_settings() {
  local setting stage_name option value
  for setting in "$@"; do
    [[ $setting =~ ^([0-9][A-Za-z0-9_]*)(\.sh)?\.(--)?([A-Za-z0-9_-]+)=(.*)$ && $setting != *$'\n'* ]] ||
      die "--set takes STAGE.OPTION=VALUE, as in 03_train_ubm.num_gauss=128; got '$setting'"
    stage_name=${BASH_REMATCH[1]}
    option=${BASH_REMATCH[4]//-/_}
    value=${BASH_REMATCH[5]}
    [[ $stage_name != ? ]] || stage_name=0$stage_name
    [[ ! $option =~ (config|^init)$ || ! -f $value ]] || make_paths_absolute value
    _accepts_option "$stage_name" "$option" "$value"
    settings+=("$stage_name.$option=$value")
    ((${stage_name:1:1} >= first_changed_stage)) || first_changed_stage=${stage_name:1:1}
  done
  ((${#settings[@]} == 0)) || run_name=$(_make_run_name)
}

# mark_stage_finished N: record that the selected systems have finished stage N here.
mark_stage_finished() {
  local system
  mkdir -p exp/.finished
  for system in "${selected_systems[@]}"; do echo "$1" >"exp/.finished/$system"; done
}

# _is_stage_finished N: succeed if the work directory has stage N's results for all selected systems.
_is_stage_finished() {
  local system marker
  if (($1 == 0)); then
    [[ -f $work_dir/data/test/utt2spk ]]
    return
  fi
  for system in "${selected_systems[@]}"; do
    marker=$work_dir/exp/.finished/$system
    if [[ -f $marker ]]; then (($(<"$marker") >= $1)); else is_system_trained "$system" "$work_dir"; fi || return 1
  done
}

# Run this recipe without --set for the selected stages before the first changed one that are not finished.
run_shared_stages() {
  local first=$stage last=$((stop_stage < first_changed_stage ? stop_stage : first_changed_stage - 1))
  while ((first <= last)) && _is_stage_finished "$first"; do first=$((first + 1)); done
  ((first > last)) || run_recipe_again "set|stage|stop.stage" --stage "$first" --stop-stage "$last"
}

# Move to the run's own directory, link the shared stages into it, and skip those stages.
enter_run_directory() {
  ((stop_stage >= first_changed_stage)) || exit 0
  enter_directory "$work_dir/runs/$run_name"
  if ((stage <= first_changed_stage)); then
    stage.py share "$work_dir" . "$first_changed_stage"
    stage=$first_changed_stage
  fi
  echo "This run is in $PWD, and shares the stages before $first_changed_stage with $work_dir" >&2
}

# Hand the settings to the stage scripts, which list those that they apply in .settings_used.
export_settings() {
  rm -f .settings_used
  FISHERVOICE_SET=$(printf '%s\n' "${settings[@]}")
  export FISHERVOICE_SET
}

# require_settings_used N: stop if a setting of stage N reached no script, since the result would be the unchanged one.
require_settings_used() {
  local setting
  for setting in "${settings[@]}"; do
    [[ ${setting:1:1} != "$1" ]] || grep -sqxF -- "$setting" .settings_used ||
      die "--set $setting: none of the systems ${selected_systems[*]} runs that stage; choose others, or another stage"
  done
}

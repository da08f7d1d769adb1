# shellcheck shell=bash disable=SC2034,SC2154
# The frame of a system's chain, in local/run_NAME.sh or in a run.sh. Source it after the defaults, among which
# are `systems` and `known_systems`; it parses the options.

stage=0  # first stage to run
stop_stage=8  # last stage to run
# shellcheck source=path.sh
[[ -n ${FISHERVOICE_ROOT:-} ]] || . "$(dirname "${BASH_SOURCE[0]}")/../path.sh"
_runs_stages=true
# shellcheck source=utils/jobs.sh
. "$(dirname "${BASH_SOURCE[0]}")/jobs.sh"
[[ $stage =~ ^[0-8]$ && $stop_stage =~ ^[0-8]$ ]] || die "--stage and --stop-stage take a number from 0 to 8"
((stage <= stop_stage)) || die "--stage $stage comes after --stop-stage $stop_stage"

read -ra chosen <<<"$(tr '[:upper:],' '[:lower:] ' <<<"$systems")"
((${#chosen[@]})) || die "--systems is empty; choose from: $known_systems"
for _system in "${chosen[@]}"; do
  [[ " $known_systems " == *" $_system "* ]] || die "unknown system '$_system'; choose from: $known_systems"
done

# A chain takes each of $sets, found in $data, up to vectors, and decides on $test. Under --apply both are the new
# set. A system's enrolments go in its folder followed by $enrolled.
name_sets() {
  data=data sets="train test" test=test enrolled=
  [[ -z ${FISHERVOICE_APPLY:-} ]] || data=data/applied sets=$FISHERVOICE_APPLY test=$sets enrolled=/$sets
}
name_sets

# stage N TITLE: true if stage N is to run.
stage() { (($1 >= stage && $1 <= stop_stage)); }

# wants SYSTEM...: true if --systems names any of them.
wants() {
  local name
  for name in "$@"; do [[ " ${chosen[*]} " != *" $name "* ]] || return 0; done
  return 1
}

# among SYSTEM...: those of them that --systems names.
among() {
  local name
  for name in "$@"; do ! wants "$name" || echo "$name"; done
}

# train COMMAND...: a call that learns from the training set, which --apply leaves out.
train() { [[ -n ${FISHERVOICE_APPLY:-} ]] || "$@"; }

# side_by_side FUNCTION WORD...: call it for each word, all at once if there are several jobs. The calls are those of a
# pipeline, so that Ctrl-C reaches them, all are waited for, and any failure counts.
side_by_side() {
  local word
  if ((nj == 1 || $# <= 2)); then
    for word in "${@:2}"; do "$1" "$word"; done
  else
    { "$1" "$2" >&3 | side_by_side "$1" "${@:3}" >&3; } 3>&1
  fi
}

# with_speakers COMMAND..., with_trials COMMAND...: a call that is left out where the test set lacks what it needs.
with_speakers() { [[ -n ${FISHERVOICE_APPLY:-} && ! -f $data/$test/utt2spk ]] || "$@"; }
with_trials() { [[ ! -f $data/$test/trials ]] || "$@"; }

# need_trials SYSTEM: stop before the work if it would have nothing to decide.
need_trials() {
  train test -f data/test/trials || die "data/test/trials is missing, and $1 only verifies; add it, or choose other --systems"
}

# recipe_runs SYSTEM...: true if the run.sh that called this runs any of them itself.
recipe_runs() {
  local chosen
  read -ra chosen <<<"${FISHERVOICE_SYSTEMS:-none}"
  wants "$@"
}

# decide SYSTEM DEV_DATA_DIR SPEECH_DIR CLUSTER CONFIG [OPTION...]: stage 7 of a system with a second back end,
# exp/SYSTEM_fit, that has not met the dev speakers. SPEECH_DIR, if not empty, has each set's VAD for the calibration.
# The options go to the clustering of the test set, which is left out unless CLUSTER.
# Each decision is made on dev at least, so that an exported model finds its settings.
decide() {
  local name=$1 dir=exp/$1 dev=$2 speech=$3 cluster=$4 config=$5 set=$data/$test
  local fuse=(07_fuse.sh "$config" --dev-speech="${speech:+$speech/train}")
  shift 4
  train 07_cluster.sh "$config" --counts none "$dev" "$dir/dev"
  if $cluster && wants "$name"; then with_speakers 07_cluster.sh "$@" "$set" "$dir/$test"; fi
  if wants "${name}_auto"; then
    train 07_train_stopping.sh "$config" "$dev" "$dir/dev" "${dir}_auto"
    07_cluster.sh "$@" --stopping "${dir}_auto" "$set" "$dir/$test" "${dir}_auto/$test"
  fi
  train 07_score.sh "$config" "$dev" "${dir}_fit" "$dir/dev" "${dir}_raw/dev"
  if [[ -f $set/trials ]]; then
    07_score.sh "$config" "$set" "$dir" "$dir/$test" "${dir}_raw/$test"
    "${fuse[@]}" --test-speech="${speech:+$speech/$test}" --test-name "$test" "$dev" "$set" "$dir/$test" "${dir}_raw"
  else
    train "${fuse[@]}" --test-speech="${speech:+$speech/train}" --test-name dev "$dev" "$dev" "$dir/dev" "${dir}_raw"
  fi
}

# need_extra NAME: a checkout installs an optional package when a recipe first needs it.
need_extra() {
  [[ $(command -v python3) != "$FISHERVOICE_ROOT"/.venv/* ]] || install.sh "$1"
}

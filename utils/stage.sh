# shellcheck shell=bash disable=SC2154
# The frame of a stage script. Source it after the defaults; it parses the options. The script first says:
#   readonly job=NAME                        its job, by which conf sections, --set, logs and manifests know it
#   readonly passed_on=("BINARY OPTION...")  options whose defaults and help are a binary's; OURS:ITS renames one

# shellcheck source=path.sh
[[ -n ${FISHERVOICE_ROOT:-} ]] || . "$(dirname "${BASH_SOURCE[0]}")/../path.sh"

_job=${job##* } _declared=' ' _passed=()
for _entry in ${passed_on[@]+"${passed_on[@]}"}; do
  read -ra _words <<<"$_entry"
  for _word in "${_words[@]:1}"; do
    _passed+=("${_words[0]} ${_word%:*} ${_word#*:}") _name=${_word%:*}
    # A variable of that name in the environment is no default.
    [[ $(declare -p "$_name" 2>/dev/null) == "declare --"* ]] || { unset "$_name" && printf -v "$_name" %s "" && _declared+="$_name "; }
  done
done
_inherited=$_declared
_more_help() {
  local entry binary name flag
  for entry in ${_passed[@]+"${_passed[@]}"}; do
    read -r binary name flag <<<"$entry"
    [[ $_inherited != *" $name "* ]] || echo "$binary $name $flag"
  done | stage.py help "$_job"
}

# BLAS threads spin while they wait for one another, so on a busy machine two are several times slower than one.
num_threads=1  # BLAS threads of a job that is not split; more help only on idle or reserved cores
# shellcheck source=utils/jobs.sh
. "$(dirname "${BASH_SOURCE[0]}")/jobs.sh"

# run.sh --set wins over everything. A setting names a job, a script, or a stage's number.
while IFS= read -r _setting; do
  _stage=${_setting%%.*} _name=${_setting#*.} _script=${0##*/}
  _name=${_name%%=*}
  if [[ -n $_stage && " $job ${_script%.sh} ${_job:0:2} " == *" $_stage "* ]] && _is_option "$_name"; then
    _set_option "--$_name" "${_setting#*=}" ""
    echo "$_setting" >>.settings_used
  fi
done <<<"${FISHERVOICE_SET:-}"

[[ $num_threads =~ ^[1-9][0-9]*$ ]] || die "--num-threads takes a positive number, not '$num_threads'"
read -ra _launcher <<<"$cmd"
command -v "${_launcher[0]}" >/dev/null || die "no launcher '${_launcher[0]}'; try --cmd run.py"

# A job is one thread, so that jobs do not fight over cores.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1

# begin_stage [--mixed] [--keep] KIND DIR OUTPUT... -- INPUT...
# Checks that the inputs exist, are up to date and belong together (unless --mixed), then removes the outputs of any
# earlier run (with --keep, only if it had no other inputs). An input is STAGE:FILE, where STAGE writes it and is 0
# for a data directory; one that ends in "?" is optional.
begin_stage() {
  local checks=
  while [[ $1 == --* ]]; do checks+=$1 && shift; done
  _stage_arguments=("$_job" "$1" "$checks" "${@:2}")
  _dir=$2 _log_dir=$2/log/$_job scratch=$2/.scratch.$_job
  [[ -z ${FISHERVOICE_APPLY:-} || /$_dir/ == */"$FISHERVOICE_APPLY"/* ]] ||
    die "--apply writes only in folders named $FISHERVOICE_APPLY, not in $_dir; put 'train' before this call"
  stage.py begin "${_stage_arguments[@]}"
  rm -rf "$scratch" "$_log_dir"
  mkdir -p "$scratch" "$_log_dir"
}

# Writes the manifest, and shows the jobs' warnings.
end_stage() {
  local _name
  for _name in $_declared; do
    [[ -z ${!_name:-} || ${!_name} == */* || " nj cmd num_threads " == *" $_name "* ]] || echo "--${_name//_/-}=${!_name}"
  done | stage.py end "${_stage_arguments[@]}"
  rm -rf "$scratch"
}

# publish FILE...: move finished files from $scratch into the output directory.
publish() {
  local file
  for file in "$@"; do mv "$scratch/$file" "$_dir/$file"; done
}

# split_table SCP: cut it into $scratch/split.JOB.scp, and lower nj if it has fewer lines.
split_table() {
  local lines
  lines=$(grep -c '[^[:space:]]' "$1") || die "$1 is empty; rerun the stage that writes it"
  ((nj <= lines)) || nj=$lines
  PREFIX=$scratch/split awk -v lines="$lines" -v nj="$nj" '/[^ \t\r]/ {
    file = ENVIRON["PREFIX"] "." (int(seen++ * nj / lines) + 1) ".scp"
    if (file != previous) { close(previous); previous = file }
    print >file }' <"$1"
}

# split_audio DATA_DIR: cut it into $scratch/split/JOB, and set the array `audio` to the options that read a part.
split_audio() {
  nj=$(data_dir.py split --per-utt --out "$scratch/split" "$1" "$nj")
  audio=(--allow-downsample=true --mix-channels=true)
  [[ ! -f $scratch/split/1/segments ]] || audio+=(--segments "$scratch/split/JOB/segments")
  [[ ! -f $1/utt2degrade ]] || audio+=(--utt2degrade "$scratch/split/JOB/utt2degrade")
  [[ ! -f $1/reco2file_and_channel ]] || audio+=(--reco2file-and-channel "$1/reco2file_and_channel")
}

# share_recordings DATA_DIR: lower nj if it has fewer recordings, for jobs that take --job and --num-jobs.
share_recordings() {
  local count
  count=$(grep -c '[^[:space:]]' "$1/wav.scp") || die "$1/wav.scp is empty; list some audio"
  ((nj <= count)) || nj=$count
}

# choose_speech_finder CHOICE OUT_DIR: sets `finder` to the file that --vad means, or to nothing for energy alone.
# One from outside the work dir is copied in, so that every job can read it and an exported model has it.
choose_speech_finder() {
  local source name
  name=$(tr '[:upper:]' '[:lower:]' <<<"$1")
  case $name in
  energy) finder= && return ;;
  detector | segmentation) source=$(find-network.py "$name") ;;
  *) source=$1 ;;
  esac
  [[ -f $source ]] || die "'$1' is not energy, detector, segmentation or a file; choose one of those"
  finder=$source
  [[ $source == /* || $source == ../* ]] || return 0
  finder=$2/speech.${source##*.}
  mkdir -p "$2"
  cmp -s "$source" "$finder" || cp "$source" "$finder"
}

# _prepare COMMAND...: sets _command to the same, with each binary followed by the options passed on to it.
_prepare() {
  local _word _entry _binary _name _flag
  _command=()
  for _word in "$@"; do
    _command+=("$_word")
    for _entry in ${_passed[@]+"${_passed[@]}"}; do
      [[ ${_entry%% *} == "$_word" ]] || continue
      read -r _binary _name _flag <<<"$_entry"
      [[ -z ${!_name} ]] || _command+=("--${_flag//_/-}=${!_name}")
    done
  done
}

# _launch LOG COMMAND...: with the launcher and its options in _start. The binaries leave their notes in $scratch.
_launch() {
  local settings=("FISHERVOICE_NOTES=$scratch")
  # Our launchers set these themselves, and queue.pl hands on nothing but PATH.
  [[ ${_start[0]} == *.py ]] || settings+=({OMP_NUM,OPENBLAS_NUM,MKL_NUM,VECLIB_MAXIMUM}_THREADS="${_threads:-1}")
  _prepare "${@:2}"
  "${_start[@]}" "$_log_dir/$1" export "${settings[@]}" \; "${_command[@]}"
}

# run_jobs NAME COMMAND...: nj jobs, with JOB standing for 1 to nj.
run_jobs() { _start=("${_launcher[@]}" JOB=1:"$nj") && _launch "$1.JOB.log" "${@:2}"; }

# run_single NAME COMMAND...: one job with --num-threads BLAS threads.
run_single() {
  local _threads=$num_threads
  _start=("${_launcher[@]}" --num-threads "$_threads") && _launch "$1.log" "${@:2}"
}

# run_light NAME COMMAND...: one job of small products, which more threads would only slow down.
run_light() { _start=("${_launcher[@]}") && _launch "$1.log" "${@:2}"; }

# run_here NAME COMMAND...: a job too short to be worth a queue.
run_here() { _start=(run.py) && _launch "$1.log" "${@:2}"; }

# run_directly BINARY ARGUMENT...: with no log; it writes to the terminal.
run_directly() { _prepare "$@" && FISHERVOICE_NOTES=$scratch "${_command[@]}"; }

require_dense() {
  [[ ! -f $1/dim ]] || die "$1 holds sparse vectors, and this stage needs dense ones; use 06_train_svm.sh"
}

# sparse_dimension DIR...: the dimension that these folders of sparse vectors share.
sparse_dimension() {
  local dir
  for dir in "$@"; do
    [[ -f $dir/dim ]] || die "$dir has no file dim, so its vectors are dense; this stage needs sparse ones"
    cmp -s "$1/dim" "$dir/dim" || die "$1 and $dir differ in dimension; rerun stage 5"
  done
  tr -cd 0-9 <"$1/dim"
}

count_gaussians() { gmm-global-info.py "$1" | sed -n 's/^number of gaussians //p'; }

# table NAME: the wspecifier of a job's part of a table. merge_table NAME: index all parts in NAME.scp.
table() { echo "ark,scp:$_dir/$1.JOB.ark,$scratch/$1.JOB.scp"; }
merge_table() {
  mkdir -p "$(dirname "$_dir/$1")"
  LC_ALL=C sort "$scratch/$1".[0-9]*.scp >"$scratch/$1.scp"
  publish "$1.scp"
}

# begin_on_frames KIND FRONTEND_DIR FEATS_DIR DIR OUTPUT... -- INPUT...: begin_stage for one that reads features in a
# frame space. Sets the array `frames` to the options that do so.
begin_on_frames() {
  begin_stage "$1" "${@:4}" 2:"$2/frontend.conf" 2:"$2/final.mat?" 1:"$3/feats.scp" 1:"$3/vad.scp"
  # shellcheck disable=SC2034
  frames=(--frontend "$2/frontend.conf" --vad "scp:$3/vad.scp")
}

# begin_model ...: the same for stage 3, whose folder carries a copy of the frame space that it was trained in.
begin_model() {
  local file
  if [[ $2 -ef $4 ]]; then
    begin_on_frames "$@"
    return
  fi
  begin_on_frames "${@:1:5}" frontend.conf final.mat "${@:6}"
  for file in final.mat frontend.conf; do
    [[ -f $2/$file ]] || continue
    cp "$2/$file" "$scratch"
    publish "$file"
  done
}

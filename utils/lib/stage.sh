# shellcheck shell=bash disable=SC2154,SC2034
# The shell library of a stage script. Source it after the defaults. It defines functions and parses the options.
# The script first declares:
#   readonly job=NAME                                the name by which conf sections, --set, logs and manifests know it
#   readonly forwarded_options=("BINARY OPTION...")  options whose default and help text are a binary's;
#                                                    OPTION:BINARY_OPTION gives one another name

# shellcheck source=path.sh
[[ -n ${FISHERVOICE_ROOT:-} ]] || . "${BASH_SOURCE[0]%/*}/../../path.sh"

_job_name=${job##* }  # `job` may list further names, whose conf sections the script also reads.
_declared_options=' '
_forwarding_table=()  # Rows of "BINARY OPTION BINARY_OPTION".

# Fill _forwarding_table, and declare as empty each forwarded option for which the script has no default.
_declare_forwarded_options() {
  local _entry _words _word _name
  for _entry in "${forwarded_options[@]}"; do
    read -ra _words <<<"$_entry"
    for _word in "${_words[@]:1}"; do
      _name=${_word%:*}
      _forwarding_table+=("${_words[0]} $_name ${_word#*:}")
      if [[ ! -v $_name || ${!_name@a} == *x* ]]; then  # An environment variable of that name is not a default.
        unset "$_name"
        printf -v "$_name" %s ""
        _declared_options+="$_name "
      fi
    done
  done
}
_declare_forwarded_options
_options_without_help=$_declared_options

# parse_options.sh calls this for --help.
_print_extra_help() {
  local row binary name flag
  for row in "${_forwarding_table[@]}"; do
    read -r binary name flag <<<"$row"
    [[ $_options_without_help != *" $name "* ]] || echo "$row"
  done | stage.py help "$_job_name"
}

# BLAS threads spin while they wait for one another, so on a busy machine two are several times slower than one.
num_threads=1  # BLAS threads of a job that is not split; more help only on idle or reserved cores
# shellcheck source=utils/lib/jobs.sh
. "${BASH_SOURCE[0]%/*}/jobs.sh"

# Apply run.sh's --set, which overrides all other sources. A setting names a job, a script, or a stage's number.
_applied_settings=()
_apply_recipe_settings() {
  local _setting _target _name _script=${0##*/}
  while IFS= read -r _setting; do
    _target=${_setting%%.*}
    _name=${_setting#*.}
    _name=${_name%%=*}
    if [[ -n $_target && " $job ${_script%.sh} ${_job_name:0:2} " == *" $_target "* ]] && _is_option "$_name"; then
      _set_option "--$_name" "${_setting#*=}" ""
      _applied_settings+=("$_setting")
    fi
  done <<<"${FISHERVOICE_SET:-}"
}
_apply_recipe_settings

[[ $num_threads =~ ^[1-9][0-9]*$ ]] || die "--num-threads takes a positive integer, got '$num_threads'"
define_launcher
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1

# get_forwarded_options BINARY: print, one per line, the --flag=value of each of its forwarded options that is set.
get_forwarded_options() {
  local _row _binary _name _flag
  for _row in "${_forwarding_table[@]}"; do
    read -r _binary _name _flag <<<"$_row"
    if [[ $_binary == "$1" && -n ${!_name} ]]; then echo "--${_flag//_/-}=${!_name}"; fi
  done
}

# begin_stage [--mixed] [--keep] OUTPUT_TYPE OUTPUT_DIR OUTPUT... -- INPUT...
# Check that the inputs exist, are up to date and, unless --mixed, belong together. Then delete any earlier outputs;
# with --keep, stop instead if those came from other inputs. An input is STAGE:FILE, where STAGE writes the file and
# is 0 for a data directory; a final "?" makes it optional. Sets scratch_dir, which holds the logs and the jobs' lists.
begin_stage() {
  local checks=
  while [[ $1 == --* ]]; do
    checks+=$1
    shift
  done
  _output_dir=$2
  _stage_arguments=("$_job_name" "$1" "$checks" "${@:2}")
  scratch_dir=$_output_dir/log/$_job_name
  [[ -z ${FISHERVOICE_APPLY:-} || /$_output_dir/ == */"$FISHERVOICE_APPLY"/* ]] ||
    die "--apply writes only in directories named $FISHERVOICE_APPLY, not in $_output_dir;" \
      "put run_unless_apply before this call"
  ((${#_applied_settings[@]} == 0)) || printf '%s\n' "${_applied_settings[@]}" >>.settings_used
  stage.py begin "${_stage_arguments[@]}"
}

# Write the manifest, print the jobs' warnings, and delete the large intermediate files.
end_stage() {
  local _name _recorded_options=
  for _name in $_declared_options; do
    [[ -z ${!_name:-} || ${!_name} == */* || " nj cmd num_threads " == *" $_name "* ]] ||
      _recorded_options+="--${_name//_/-}=${!_name}"$'\n'
  done
  stage.py end "${_stage_arguments[@]}" <<<"$_recorded_options"
}

# begin_feature_stage OUTPUT_TYPE FRONTEND_DIR FEATS_DIR OUTPUT_DIR OUTPUT... -- INPUT...
# begin_stage for a stage that reads transformed features. Sets the array feature_options, which applies the transform.
begin_feature_stage() {
  begin_stage "$1" "${@:4}" 2:"$2/frontend.conf" 2:"$2/final.mat?" 1:"$3/feats.scp" 1:"$3/vad.scp"
  feature_options=(--frontend "$2/frontend.conf" --vad "scp:$3/vad.scp")
}

# begin_model_stage OUTPUT_TYPE FRONTEND_DIR FEATS_DIR OUTPUT_DIR OUTPUT... -- INPUT...
# begin_feature_stage for stage 3, whose directory gets a copy of the feature transform that it is trained with.
begin_model_stage() {
  local name
  if [[ $2 -ef $4 ]]; then
    begin_feature_stage "$@"
    return
  fi
  begin_feature_stage "${@:1:5}" frontend.conf final.mat "${@:6}"
  for name in final.mat frontend.conf; do
    [[ -f $2/$name ]] || continue
    cp "$2/$name" "$scratch_dir"
    move_outputs "$name"
  done
}

# move_outputs NAME...: move complete files from scratch_dir to the output directory.
move_outputs() {
  local name
  for name in "$@"; do mv "$scratch_dir/$name" "$_output_dir/$name"; done
}

# make_wspecifier NAME: print the wspecifier of a job's part of the output table NAME.
make_wspecifier() { echo "ark,scp:$_output_dir/$1.JOB.ark,$scratch_dir/$1.JOB.scp"; }

# merge_table NAME: write NAME.scp, the sorted index of all jobs' parts.
merge_table() {
  LC_ALL=C sort "$scratch_dir/$1".[0-9]*.scp >"$scratch_dir/$1.scp"
  move_outputs "$1.scp"
}

# split_table SCP [LINES_PER_JOB]: split it into $scratch_dir/split.JOB.scp. nj is lowered to one job per LINES_PER_JOB
# lines, by default 1. A stage with little work per line gives more, because starting a job then costs more than it saves.
split_table() {
  local line_count max_job_count lines_per_job=${2:-1}
  line_count=$(grep -c '[^[:space:]]' "$1") || die "$1 is empty; rerun the stage that writes it"
  max_job_count=$(((line_count + lines_per_job - 1) / lines_per_job))
  ((nj <= max_job_count)) || nj=$max_job_count
  PREFIX=$scratch_dir/split awk -v line_count="$line_count" -v nj="$nj" '/[^ \t\r]/ {
    file = ENVIRON["PREFIX"] "." (int(row++ * nj / line_count) + 1) ".scp"
    if (file != previous_file) { close(previous_file); previous_file = file }
    print >file }' <"$1"
}

# split_audio DATA_DIR: split it into $scratch_dir/split/JOB, and set the array audio_options, which reads one part.
split_audio() {
  nj=$(data_dir.py split --per-utt --out "$scratch_dir/split" "$1" "$nj")
  audio_options=(--allow-downsample=true --mix-channels=true)
  [[ ! -f $scratch_dir/split/1/segments ]] || audio_options+=(--segments "$scratch_dir/split/JOB/segments")
  [[ ! -f $1/utt2degrade ]] || audio_options+=(--utt2degrade "$scratch_dir/split/JOB/utt2degrade")
  [[ ! -f $1/reco2file_and_channel ]] || audio_options+=(--reco2file-and-channel "$1/reco2file_and_channel")
}

# limit_jobs_to_recordings DATA_DIR: lower nj if it has fewer recordings, for binaries that take --job and --num-jobs.
limit_jobs_to_recordings() {
  local recording_count
  recording_count=$(grep -c '[^[:space:]]' "$1/wav.scp") || die "$1/wav.scp is empty; list some audio"
  ((nj <= recording_count)) || nj=$recording_count
}

# resolve_vad CHOICE OUTPUT_DIR: set vad_model to the file that --vad names; empty for the energy VAD.
# A file from outside the work directory is copied in, so that every job can read it and an exported model has it.
resolve_vad() {
  local source
  case ${1,,} in
    energy)
      vad_model=
      return
      ;;
    detector | segmentation) source=$(find-network.py "${1,,}") ;;
    *) source=$1 ;;
  esac
  [[ -f $source ]] || die "expected energy, detector, segmentation or a file, got '$1'"
  vad_model=$source
  if [[ $source == /* || $source == ../* ]]; then
    vad_model=$2/speech.${source##*.}
    mkdir -p "$2"
    cmp -s "$source" "$vad_model" || cp "$source" "$vad_model"
  fi
}

# _launch_job THREADS LOG COMMAND...: run the command through the launcher and launcher options in the array _launch.
# Each binary writes its resolved options and its warnings to the directory that FISHERVOICE_NOTES names.
_launch_job() {
  if [[ ${_launch[0]} == *.py ]]; then
    FISHERVOICE_NOTES=$scratch_dir "${_launch[@]}" "$scratch_dir/$2" "${@:3}"
  else  # Kaldi's launchers set no thread limits, and queue.pl passes on only PATH.
    "${_launch[@]}" "$scratch_dir/$2" \
      export FISHERVOICE_NOTES="$scratch_dir" {OMP_NUM,OPENBLAS_NUM,MKL_NUM,VECLIB_MAXIMUM}_THREADS="$1" \; "${@:3}"
  fi
}

# run_jobs LOG_NAME COMMAND...: run nj jobs, with JOB standing for 1 to nj.
run_jobs() {
  _launch=("${launcher[@]}" JOB=1:"$nj")
  _launch_job 1 "$1.JOB.log" "${@:2}"
}

# run_concurrent_jobs COUNT GPUS LOG_NAME COMMAND...: run COUNT jobs at the same time, as jobs that wait for one
# another need. Each gets --num-threads threads and that number of GPUs.
run_concurrent_jobs() {
  _launch=("${launcher[@]}" --max-jobs-run "$1" --num-threads "$num_threads")
  (($2 == 0)) || _launch+=(--gpu "$2")
  _launch+=(JOB=1:"$1")
  _launch_job "$num_threads" "$3.JOB.log" "${@:4}"
}

# run_single_job LOG_NAME COMMAND...: run one job with --num-threads BLAS threads.
run_single_job() {
  _launch=("${launcher[@]}" --num-threads "$num_threads")
  _launch_job "$num_threads" "$1.log" "${@:2}"
}

# run_single_thread_job LOG_NAME COMMAND...: run one job that more threads would not speed up.
run_single_thread_job() {
  _launch=("${launcher[@]}")
  _launch_job 1 "$1.log" "${@:2}"
}

# run_local_job LOG_NAME COMMAND...: run, on this machine, one job that is too short to be worth queueing.
run_local_job() {
  _launch=(run.py)
  _launch_job 1 "$1.log" "${@:2}"
}

# run_without_log BINARY ARGUMENT...: run a binary whose output goes to the terminal.
run_without_log() { FISHERVOICE_NOTES=$scratch_dir "$@"; }

# require_dense_vectors DIR: stop if the directory holds sparse vectors.
require_dense_vectors() {
  [[ ! -f $1/dim ]] || die "$1 holds sparse vectors, and this stage needs dense ones; use 06_train_svm.sh"
}

# get_sparse_dimension DIR...: print the dimension that these directories of sparse vectors share.
get_sparse_dimension() {
  local directory
  for directory in "$@"; do
    [[ -f $directory/dim ]] || die "$directory has no file dim, so its vectors are dense; this stage needs sparse ones"
    cmp -s "$1/dim" "$directory/dim" || die "$1 and $directory differ in dimension; rerun stage 5"
  done
  tr -cd 0-9 <"$1/dim"
}

# count_gaussians GMM: print its number of components.
count_gaussians() { gmm-global-info.py "$1" | sed -n 's/^number of gaussians //p'; }

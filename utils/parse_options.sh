# shellcheck shell=bash
# Source this after setting defaults. As in Kaldi, `--foo-bar VALUE` sets foo_bar if that is defined, and "$@" is
# left with the arguments that follow the options. `--foo-bar=VALUE` works too, an array collects its values,
# and a readonly variable is not an option. Values are never evaluated.
#
# `--config FILE` reads such options first, one per line. Those under a heading [NAME] apply only to NAME.sh,
# and to a script whose variable `job` names it.
#
# The script's opening comment is its help text, and its "Usage:" line gives the number of arguments.
# Its lines of the form `name=default  # help text` describe the options.
#
# Every variable here begins with an underscore, so that none can shadow an option.

# shellcheck source=utils/lib/conf.sh
declare -F read_conf_lines >/dev/null || . "$(dirname "${BASH_SOURCE[0]}")/lib/conf.sh"

# _scan_declarations FILE...: add the options that these scripts declare to _declared_options and _options_help.
_scan_declarations() {
  local _file _line _name _help_text _file_help _pattern='^([A-Za-z][A-Za-z0-9_]*)=([^#]*|.*  # (.*))$'
  for _file in "$@"; do
    _file_help=
    while IFS= read -r _line; do
      [[ $_line == [A-Za-z]*=* && $_line =~ $_pattern ]] || continue  # The glob is much faster than the regex.
      _name=${BASH_REMATCH[1]}
      _help_text=${BASH_REMATCH[3]}
      [[ -n ${!_name+defined} || $_line == "$_name=()"* ]] || continue
      [[ -n $_help_text || ($_file == "$0" && $_declared_options != *" $_name "*) ]] || continue
      _declared_options+="$_name "
      printf -v _line '  --%-20s %s%s\n' "${_name//_/-}" "$_help_text" "${!_name:+ (default: ${!_name})}"
      _file_help+=$_line
    done <"$_file"
    _options_help=$_file_help$_options_help
  done
}

# _is_option NAME: succeed if --NAME may set it. An uppercase variable is an option only if the script declares it.
_is_option() {
  [[ $1 =~ ^[A-Za-z][A-Za-z0-9_]*$ ]] || return 1
  [[ $_declared_options != *" $1 "* ]] || return 0
  [[ $1 =~ [[:lower:]] && -n ${!1+defined} && ${!1@a} != *r* ]]
}

# _is_array NAME: succeed if it is an array, which may be empty.
_is_array() { [[ $(declare -p "$1") == "declare -a"* ]]; }

# _set_option FLAG VALUE LOCATION: set the option's variable. LOCATION is for the error message.
_set_option() {
  local _name=${1#--} _value=$2
  _name=${_name//-/_}
  _is_option "$_name" || die "unknown option $1$3; see --help"
  local -n _variable=$_name
  if [[ ${_variable:-} == true || ${_variable:-} == false ]]; then
    _value=${_value,,}
    [[ $_value == true || $_value == false ]] || die "$1 takes true or false, got '$2'"
  fi
  if [[ -v _variable && ${_variable@a} != *a* ]] || ! _is_array "$_name"; then
    printf -v "$_name" %s "$_value"
  else
    _variable+=("$_value")
  fi
}

# _read_config FILE: set the options that precede any heading, and those under this script's headings.
_read_config() {
  local _lines _line _name _value _is_own_section=true _script=${0##*/}
  _lines=$(read_conf_lines "$1") || exit 1
  while IFS= read -r _line; do
    if [[ $_line =~ ^\[\ *([^\ ]*)\ *\]$ ]]; then
      _name=${BASH_REMATCH[1]%.sh}
      _is_own_section=false
      command -v "$_name.sh" >/dev/null || _name=${_name,,}
      if [[ " ${job:-} ${_script%.sh} " == *" $_name "* ]]; then
        _is_own_section=true
      elif ! command -v "$_name.sh" "${0%/*}/$_name.sh" "local/$_name.sh" >/dev/null; then
        die "$1: nothing reads the section $_line; name a stage script, as in [03_train_ubm]"
      elif ${_runs_stages:-false}; then
        die "$1: $_line would not reach that stage; use --set, or give the file to the stage's own --config"
      fi
    elif [[ -n $_line ]]; then
      [[ $_line =~ ^(--)?([A-Za-z0-9_-]+)[=\ ]\ *[\"\']?([^\"\']*)[\"\']?$ ]] ||
        die "$1: expected --name=value, got '$_line'"
      $_is_own_section || continue
      _name=${BASH_REMATCH[2]}
      _value=${BASH_REMATCH[3]}
      _is_option "${_name//-/_}" || _name=${_name,,}
      _set_option "--$_name" "$_value" " in $1"
    fi
  done <<<"$_lines"
}

# _require_single_input INDEX: reject the option at that index of _given_options if it replaces an earlier path or name.
# A later number or Boolean overrides, as in Kaldi, and an array collects its values.
_require_single_input() {
  local _flag=${_given_options[$1]} _value=${_given_options[$1 + 1]} _name _earlier_index _earlier_value
  _name=${_flag#--}
  _name=${_name//-/_}
  for ((_earlier_index = 0; _earlier_index < $1; _earlier_index += 2)); do
    _earlier_value=${_given_options[_earlier_index + 1]}
    [[ ${_given_options[_earlier_index]//-/_} == "__$_name" && $_earlier_value != "$_value" ]] || continue
    [[ $_earlier_value =~ ^(|true|false|-?[0-9]*\.?[0-9]+(e-?[0-9]+)?)$ ]] || _is_array "$_name" ||
      die "$_flag takes one value, but got '$_earlier_value' and '$_value'; see --help"
  done
}

_print_help() {
  sed -n -e 1d -e '/^#/!q' -e '/^# shellcheck/d' -e 's/^# \{0,1\}//p' "$0"
  printf '\nOptions:\n'
  ! declare -F _print_extra_help >/dev/null || _print_extra_help
  printf '%s  --%-20s %s\n' "$_options_help" config "a file of --name=value lines"
}

# _require_argument_count COUNT: stop unless the script's "Usage:" line allows that many positional arguments.
_require_argument_count() {
  local _usage _words _word _min_count=0
  _usage=$(sed -n -e '/^#/!q' -e 's/^# Usage: //p' "$0")
  [[ $_usage == *"[options]"* ]] || return 0
  read -ra _words <<<"${_usage/\[options\]/}"
  for _word in "${_words[@]:1}"; do
    [[ $_word == \[* ]] || _min_count=$((_min_count + 1))
  done
  if (($1 < _min_count)) || { (($1 >= ${#_words[@]})) && [[ $_usage != *...* ]]; }; then
    die "wrong number of arguments ($1); usage: $_usage"
  fi
}

_declared_options=${_declared_options:- }
_options_help=
_scan_declarations "${BASH_SOURCE[@]:1}"

_given_options=()  # Pairs of flag and value, from the command line.
_is_help_requested=false
while [[ ${1:-} == --* || ${1:-} == -h ]]; do
  case $1 in
    --help | -h)
      _is_help_requested=true
      break
      ;;
    --)
      shift
      break
      ;;
    --*=*)
      _flag=${1%%=*}
      _value=${1#*=}
      shift
      ;;
    *)
      if (($# < 2)); then
        [[ $1 == --config ]] || _set_option "$1" true ""  # An unknown option is reported as that.
        die "$1 needs a value; see --help"
      fi
      _flag=$1
      _value=$2
      shift 2
      ;;
  esac
  if [[ $_flag == --config ]]; then _read_config "$_value"; else _given_options+=("$_flag" "$_value"); fi
done
# The command line overrides the conf files, wherever --config stands in it.
for ((_index = 0; _index < ${#_given_options[@]}; _index += 2)); do
  _set_option "${_given_options[_index]}" "${_given_options[_index + 1]}" ""
  _require_single_input "$_index"
done

if $_is_help_requested; then
  _print_help
  exit
fi
_require_argument_count $#

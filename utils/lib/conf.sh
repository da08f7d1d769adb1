# shellcheck shell=bash
# Find the recipe that a script belongs to, and read its conf files. They are the same by hand as through run.sh.

# die MESSAGE...: print the error and exit with status 1.
die() {
  echo "${0##*/}: error: $*" >&2
  exit 1
}

((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)) || die "expected bash 4.4 or later, got $BASH_VERSION"

# Print the recipe's directory: the one that a work directory's path.sh links to, the current one, or the script's.
_find_recipe_directory() {
  local directory link_target
  link_target=$(readlink path.sh) || link_target=./path.sh
  for directory in "${link_target%/*}" . "${0%/*/*}"; do
    if [[ -f $directory/run.sh && -f $directory/utils/lib/recipe.sh ]]; then
      cd "$directory" && pwd
      return
    fi
  done
}
: "${FISHERVOICE_RECIPE:=$(_find_recipe_directory)}"

# A recipe in egs/ adds to the project's conf/. A copy from `fishervoice new` reads only its own.
_project_directory=${FISHERVOICE_ROOT:-${BASH_SOURCE[0]%/*}/../..}
_conf_directories=("$_project_directory/conf")
if [[ -n $FISHERVOICE_RECIPE ]]; then
  [[ $FISHERVOICE_RECIPE/path.sh -ef $_project_directory/path.sh ]] || _conf_directories=()
  _conf_directories+=("$FISHERVOICE_RECIPE/conf")
fi

# find_conf_file NAME: print its path in the last conf directory that has it, or nothing. A path is printed unchanged.
find_conf_file() {
  local directory path=
  for directory in "${_conf_directories[@]}"; do
    [[ ! -f $directory/$1 ]] || path=$directory/$1
  done
  if [[ $1 == */* || -f $1 ]]; then echo "$1"; else echo "$path"; fi
}

# read_conf_lines NAME: print its lines from each conf directory, without BOM, carriage returns, comments or blanks.
read_conf_lines() {
  local path paths=("$1") is_found=false
  [[ $1 == */* || -f $1 ]] || paths=("${_conf_directories[@]/%//$1}")
  for path in "${paths[@]}"; do
    [[ -f $path ]] || continue
    is_found=true
    # In a path or in quotes, "#" starts a comment only after a space. awk adds a missing final newline.
    LC_ALL=C tr '\r\t' '\n ' <"$path" |
      LC_ALL=C sed -E -e $'1s/^\xef\xbb\xbf//' -e "s,^([^/\"'#]*)#.*,\\1," -e 's/ #.*//' \
        -e 's/^ +| +$//g' -e '/^$/d' -e 's/ *= */=/' | awk 1
  done
  $is_found || die "no conf file $path; check the name, or copy it from $_project_directory/conf"
}

# Set default_cmd from conf/cmd.sh.
read_default_launcher() {
  local directory
  # shellcheck disable=SC2034
  default_cmd=run.py
  for directory in "${_conf_directories[@]}"; do
    # shellcheck source=/dev/null
    [[ ! -f $directory/cmd.sh ]] || . "$directory/cmd.sh"
  done
}

#!/usr/bin/env bash
# Run a recipe at each value of one setting, and compare the runs in one table and plot. The stages before that
# setting's are shared. Values are separated by commas, or by spaces if they contain commas.
#
#   utils/sweep.sh 03_train_ubm.num_gauss=32,64,128 --systems fishervoice
#
# Usage: sweep.sh [options] STAGE.OPTION=VALUES [RUN_OPTION...]
set -euo pipefail

recipe=  # the recipe's directory; without it, the one that this is called in
out=  # the comparison's directory; without it, a new one in the work directory's sweeps/
# shellcheck source=path.sh
[[ -n ${FISHERVOICE_ROOT:-} ]] || . "$(dirname "$0")/../path.sh"
# shellcheck source=utils/parse_options.sh
. parse_options.sh
recipe=${recipe:-$FISHERVOICE_RECIPE}
[[ -f $recipe/run.sh ]] || die "no run.sh here; call this in a recipe's directory, or name one with --recipe"
[[ $1 == *.*=?* ]] || die "expected STAGE.OPTION=VALUES, as in 03_train_ubm.num_gauss=32,64; got '$1'"
setting=${1%%=*}
value_list=${1#*=}
shift
[[ $value_list == *" "* ]] || value_list=${value_list//,/ }
read -ra values <<<"$value_list"
[[ -z $(printf '%s\n' "${values[@]}" | sort | uniq -d) ]] || die "a value occurs twice in '$value_list'; keep one"
# When this is called in a work directory other than the recipe's own, the runs go there.
[[ ! -L path.sh || ! -d exp || " $*" == *" --work"[-_]dir* ]] || set -- --work-dir . "$@"

results_pointer=$(mktemp)
trap 'rm -f "$results_pointer"' EXIT
runs=()
for value in "${values[@]}"; do
  : >"$results_pointer"
  "$recipe/run.sh" "$@" --set "$setting=$value" --results-pointer "$results_pointer" >/dev/null
  { IFS= read -r work_dir && IFS= read -r results_path; } <"$results_pointer" ||
    die "the run made no report; let it reach stage 8"
  runs+=("$value" "$results_path")
done

if [[ -z $out ]]; then
  out=$work_dir/sweeps/$setting
  for ((number = 2; ; number++)); do
    [[ -e $out ]] || break
    out=$work_dir/sweeps/$setting.$number
  done
fi
compare-runs.py -- "$setting" "$out" "${runs[@]}"

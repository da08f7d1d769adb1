# shellcheck shell=bash
# Copies of release 0.1's scripts source this file, or its links stage.sh and system.sh. The libraries are in lib/.
echo "$0: error: this script was copied from an earlier fishervoice, and must be remade;" \
  "run 'fishervoice new RECIPE DIR', repeat your edits there, and pass --work-dir to keep your results" >&2
exit 1

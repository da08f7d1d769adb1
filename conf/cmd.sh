# shellcheck shell=bash disable=SC2034
# The launcher that recipes use without --cmd. A recipe's own conf/cmd.sh overrides this one.
default_cmd=run.py

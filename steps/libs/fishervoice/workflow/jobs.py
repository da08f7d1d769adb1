"""What all launchers share: parsing Kaldi's `[options] [JOB=1:N] LOG COMMAND...`, the logs, and failure reports."""

import os
import re
import shlex
import sys
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from fishervoice.utils.errors import InputError, require
from fishervoice.workflow.exits import exit_cleanly

_OPTIONS = {"max-jobs-run", "num-threads", "mem", "gpu", "config", "partition", "time"}
# The switches of Grid Engine that run.pl takes: our name for each, if it has one, and its number of arguments.
_GRID_ENGINE = {"-tc": ("max-jobs-run", 1), "-pe": ("num-threads", 2), "-V": ("", 0)}
_GRID_ENGINE |= dict.fromkeys(("-l", "-q", "-P", "-sync"), ("", 1))
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_OPERATOR = re.compile(r"(\|\|?|&&|;|\(|\)|\d?>&\d)|(\d?>>?|<)(.*)")
_LOG_LINES_SHOWN = 12


def _quote_argument(argument: str) -> str:
    """Return the argument quoted for bash. An operator that the caller escaped, such as a pipe, stays an operator."""
    if not (operator := _OPERATOR.fullmatch(argument)):
        return shlex.quote(argument)
    return operator[1] or operator[2] + (operator[3] and shlex.quote(operator[3]))


class JobArray(NamedTuple):
    options: dict[str, str]
    variable: str | None
    numbers: range
    log_pattern: str
    arguments: list[str]

    def _substitute(self, text: str, number: int) -> str:
        return text.replace(self.variable, str(number)) if self.variable else text

    @property
    def title(self) -> str:
        return os.path.basename(self.log_pattern).partition(".")[0]

    def get_log_path(self, number: int) -> str:
        return self._substitute(self.log_pattern, number)

    def get_integer_option(self, option: str, default: int) -> int:
        value = self.options.get(option, str(default))
        require(value.isdecimal() and int(value) > 0, f"--{option} takes a positive integer, got '{value}'")
        return int(value)

    def make_script(self, number: int) -> str:
        """Return the bash code that runs one job and writes its log."""
        command = " ".join(_quote_argument(self._substitute(argument, number)) for argument in self.arguments)
        threads = " ".join(f"{name}={self.get_integer_option('num-threads', 1)}" for name in _THREAD_VARIABLES)
        return (
            f"exec >{shlex.quote(self.get_log_path(number))} 2>&1 </dev/null\n"
            f"printf '# %s\\n' {shlex.quote(command)}\n"
            f"export {threads}; set -o pipefail\n"
            f"( {command} )\n"
            'status=$?; echo "# Ended with status $status after $SECONDS s"; exit $status\n'
        )


def parse_job_array(arguments: list[str]) -> JobArray:
    options = {}
    variable = None
    numbers = range(1, 2)
    arguments = list(arguments)
    while arguments:
        if arguments[0].startswith("--"):
            name, equals, value = arguments.pop(0)[2:].partition("=")
            require(name in _OPTIONS, f"unknown option --{name}; choose from --{', --'.join(sorted(_OPTIONS))}")
            options[name] = value if equals or not arguments else arguments.pop(0)
        elif arguments[0].startswith("-"):
            require(arguments[0] in _GRID_ENGINE, f"unknown option {arguments[0]}; see --help")
            name, count = _GRID_ENGINE[arguments[0]]
            switch_arguments = arguments[: count + 1]
            arguments = arguments[count + 1 :]
            options[name] = switch_arguments[-1]
        elif match := re.fullmatch(r"([A-Za-z_]\w*)=(\d+)(?::(\d+))?", arguments[0]):
            variable = match[1]
            numbers = range(int(match[2]), int(match[3] or match[2]) + 1)
            require(numbers and numbers[0] >= 1, f"{arguments[0]} is no range of jobs; write {variable}=1:N")
            arguments.pop(0)
        else:
            break
    require(len(arguments) >= 2, "usage: [options] [JOB=1:N] LOG COMMAND...")
    require(len(numbers) == 1 or str(variable) in arguments[0], f"jobs would share a log; put {variable} in its name")
    return JobArray(options, variable, numbers, arguments[0], arguments[1:])


def _format_failures(jobs: JobArray, failures: dict[int, str]) -> str:
    lines = [f"{len(failures)} of {len(jobs.numbers)} job(s) failed"]
    lines += [f"  {os.path.abspath(jobs.get_log_path(number))}: {failures[number]}" for number in sorted(failures)[:5]]
    first_log_path = jobs.get_log_path(min(failures))
    if os.path.isfile(first_log_path):
        with open(first_log_path, errors="replace") as log:
            tail = deque((line.rstrip() for line in log if not line.startswith("# ")), _LOG_LINES_SHOWN)
        lines += ["the first of these logs ends:", *(f"  {line[:400]}" for line in tail)]
        if not tail and os.statvfs(first_log_path).f_bavail < 16:
            lines.append("  the disk is full; free some space and run again")
    return "\n".join(lines)


def run_launcher(execute: Callable[[JobArray], dict[int, str]], description: str | None) -> NoReturn:
    """Run a launcher as a program. `execute` runs the jobs, and returns the cause of each failure by job number."""

    def run_jobs() -> None:
        if sys.argv[1:] in (["--help"], ["-h"]):
            print(description)
            return
        jobs = parse_job_array(sys.argv[1:])
        for log in map(jobs.get_log_path, jobs.numbers):
            os.makedirs(os.path.dirname(log) or ".", exist_ok=True)
            if os.path.isfile(log):
                os.remove(log)
        if failures := execute(jobs):
            raise InputError(_format_failures(jobs, failures))

    exit_cleanly(run_jobs, os.path.basename(sys.argv[0]))

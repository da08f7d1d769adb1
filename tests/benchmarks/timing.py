"""Wall time and peak memory of whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # Of the largest single process.
    output: str
    cpu_seconds: float = 0


def time_command(command, threads=ONE_THREAD):
    """Run the command under GNU time, because a child that Python forks would inherit Python's peak memory."""
    with tempfile.NamedTemporaryFile("r") as peak:
        started = time.perf_counter()
        result = subprocess.run(
            ["time", "-f", "%M %U %S", "-o", peak.name, "bash", "-euo", "pipefail", "-c", command],
            env=os.environ | threads,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        seconds = time.perf_counter() - started
        if result.returncode:
            sys.exit(f"{command}\n{result.stdout[-3000:]}")
        kilobytes, user, system = map(float, peak.read().split())
        return Timing(seconds, kilobytes / 1024, result.stdout, user + system)


def measure_median_timings(commands, repeats):
    """Return each command's median time. The commands alternate, so that a slow period affects all of them."""
    rounds = [[time_command(command) for command in commands] for _ in range(repeats)]
    return [
        Timing(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs), runs[-1].output)
        for runs in zip(*rounds, strict=True)
    ]


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")

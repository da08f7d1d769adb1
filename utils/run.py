#!/usr/bin/env python3
"""Run jobs on this machine, each with a log. The end of a failed job's log is shown.

usage: run.py [--max-jobs-run N] [--num-threads N] [JOB=1:N] LOG COMMAND...

JOB is replaced in LOG and COMMAND. Escaped operators (\\|, \\>) work, and a failure anywhere
in a pipe fails the job. Options that only a cluster needs, such as --mem, are ignored.

example: run.py JOB=1:4 log/vad.JOB.log compute-vad.py scp:feats.JOB.scp ark:vad.JOB.ark
"""

import os
import subprocess
from contextlib import suppress

from fishervoice.utils.progress import open_shared_bar
from fishervoice.workflow.jobs import JobArray, run_launcher


def _stop_descendants() -> None:
    import psutil

    processes = psutil.Process().children(recursive=True)
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.Error):
                stop(process)
        _, processes = psutil.wait_procs(processes, timeout=2)


def run_locally(jobs: JobArray) -> dict[int, str]:
    """Run as many jobs at once as there are cores, and return the failures. After one, no further job starts."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    max_running = jobs.get_integer_option(
        "max-jobs-run", max(1, core_count // jobs.get_integer_option("num-threads", 1))
    )
    pending = list(reversed(jobs.numbers))
    running: dict[int, tuple[int, subprocess.Popen[bytes]]] = {}
    failures: dict[int, str] = {}
    with open_shared_bar(jobs.title) as progress_environment:
        try:
            while running or (pending and not failures):
                while pending and not failures and len(running) < max_running:
                    number = pending.pop()
                    # Jobs stay in our process group, and inherit the work directory's lock.
                    job = subprocess.Popen(
                        ["bash", "-s"], stdin=subprocess.PIPE, env=os.environ | progress_environment, close_fds=False
                    )
                    running[job.pid] = number, job
                    assert job.stdin
                    with job.stdin as script:  # Not an argument, whose length is limited.
                        script.write(os.fsencode("{\n" + jobs.make_script(number) + "}\n"))
                pid, status = os.wait()
                if pid not in running:
                    continue
                number, job = running.pop(pid)
                job.returncode = os.waitstatus_to_exitcode(status)
                if job.returncode:
                    was_killed = job.returncode in (-9, 137)
                    failures[number] = "killed, possibly out of memory" if was_killed else f"status {job.returncode}"
        except BaseException:
            _stop_descendants()
            raise
    return failures


if __name__ == "__main__":
    run_launcher(run_locally, __doc__)

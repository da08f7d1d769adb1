#!/usr/bin/env python3
"""Run jobs as a Slurm array, each with a log. Ctrl-C cancels them.

usage: slurm.py [--config FILE] [--mem 4G] [--num-threads N] [--partition NAME] [--time H:MM:SS]
                [--max-jobs-run N] [JOB=1:N] LOG COMMAND...

The defaults come from conf/slurm_py.conf. Otherwise it behaves as run.py does.

example: egs/quickstart/run.sh --cmd "utils/slurm.py --mem 8G" --nj 50
"""

import logging
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

from fishervoice.options import read_options
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.progress import track_progress
from fishervoice.workflow.jobs import JobArray, run_launcher

# Slurm's pending reasons that never clear. _ORDINARY has those that only mean a busy cluster.
_NEVER_STARTS = re.compile(
    r"Partition(Config|TimeLimit)|BadConstraints|MaxMemPerLimit|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|(QOS|Assoc)(Min\w+|Max\w+Per(Job|Node)(Limit)?)"
)
_PER_RESOURCE_MEMORY = re.compile(r"--mem-per-[cg]pu(=|\s+)\S+")
_ORDINARY = {"None", "Resources", "Priority", "JobArrayTaskLimit", "Prolog", "Cleaning"}
_PROJECT_CONF = os.path.join(os.environ.get("FISHERVOICE_ROOT", "."), "conf", "slurm_py.conf")
_MAX_POLL_SECONDS = 2.0
_SECONDS_BETWEEN_QUERIES = 3.0
_STATUS_FILE_TIMEOUT_SECONDS = 90.0  # NFS caches a directory's listing for up to a minute.


@dataclass(frozen=True)
class SlurmOptions:
    mem: Annotated[str, "memory per task"] = ""
    num_threads: Annotated[int, "cores per task"] = 1
    partition: Annotated[str, "partition"] = ""
    time: Annotated[str, "time limit per task"] = ""
    max_jobs_run: Annotated[int, "tasks at once"] = 100
    sbatch_options: Annotated[str, "anything else for sbatch"] = ""


def _apply_conf_defaults(jobs: JobArray) -> JobArray:
    """Return the jobs with defaults from the conf file, which the command line overrides."""
    conf = jobs.options.get("config") or _PROJECT_CONF
    defaults = vars(read_options(SlurmOptions, conf))
    options = {name.replace("_", "-"): str(value) for name, value in defaults.items()} | jobs.options
    # sbatch rejects --mem beside --mem-per-cpu or --mem-per-gpu.
    if jobs.options.get("mem"):
        options["sbatch-options"] = _PER_RESOURCE_MEMORY.sub("", options["sbatch-options"])
    elif _PER_RESOURCE_MEMORY.search(options["sbatch-options"]):
        options["mem"] = ""
    return jobs._replace(options=options)


class Submission(NamedTuple):
    job_id: str
    cluster: str  # Where --clusters sent it.

    def run_command(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run squeue or scancel on this job's cluster.

        The user's filter variables are removed, because they could hide the job.
        """
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))
        }
        cluster_options = [f"--clusters={self.cluster}"] if self.cluster else []
        command = [program, *cluster_options, *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=environment, start_new_session=True)


def _submit_array(jobs: JobArray, directory: Path) -> Submission:
    for number in jobs.numbers:
        (directory / f"{number}.sh").write_bytes(os.fsencode(jobs.make_script(number)))
    task = f'{shlex.quote(str(directory))}/"$SLURM_ARRAY_TASK_ID"'
    script = "#!/usr/bin/env bash\n"
    # With the trap, a task that Slurm terminates still writes its status, so no timeout is needed.
    script += f"trap killed=killed TERM; killed=\nbash {task}.sh\nstatus=$?; ((status)) || killed=\n"
    script += f'echo "${{killed:-$status}}" >{task}.tmp && mv {task}.tmp {task}.status\n'
    command = [
        *("sbatch", "--parsable", "--export=ALL", "--no-requeue", f"--job-name={jobs.title}"),
        f"--array={jobs.numbers[0]}-{jobs.numbers[-1]}%{jobs.get_integer_option('max-jobs-run', 100)}",
        f"--cpus-per-task={jobs.get_integer_option('num-threads', 1)}",
        f"--output={str(directory).replace('%', '%%')}/%a.out",
        *(f"--{name}={jobs.options[name]}" for name in ("mem", "partition", "time") if jobs.options[name]),
        *shlex.split(jobs.options["sbatch-options"]),
    ]
    # In its own session: Ctrl-C must not stop it between submitting and printing the job id.
    result = subprocess.run(command, input=os.fsencode(script), capture_output=True, start_new_session=True)
    error_output = result.stderr.decode(errors="replace").strip()
    require(result.returncode == 0, f"Slurm rejected the jobs; check conf/slurm_py.conf. It said: {error_output}")
    return Submission(*result.stdout.decode().strip().partition(";")[::2])


def _is_queued(job: Submission, reported_reasons: set[str]) -> bool:
    result = job.run_command("squeue", "--noheader", "--format=%r", f"--jobs={job.job_id}")
    reasons = {line.strip() for line in result.stdout.splitlines() if line.strip() and not line.startswith("CLUSTER:")}
    for reason in sorted(reasons - _ORDINARY - reported_reasons):
        if _NEVER_STARTS.fullmatch(reason):
            raise InputError(f"Slurm can never start these jobs ({reason}); change what conf/slurm_py.conf asks for")
        logging.warning("job %s is waiting, and Slurm's reason is %s; Ctrl-C cancels it", job.job_id, reason)
        reported_reasons.add(reason)
    return bool(reasons) if result.returncode == 0 else "Invalid job id" not in result.stderr


def _wait_for_tasks(job: Submission, directory: Path, count: int) -> Iterator[int]:
    """Yield the task numbers as the tasks end, until all have ended or the rest have left the queue and timed out."""
    finished_numbers = set[int]()
    reported_reasons = set[str]()
    poll_interval = 0.05
    next_query_time = time.monotonic() + _SECONDS_BETWEEN_QUERIES
    deadline = math.inf
    while len(finished_numbers) < count and time.monotonic() < deadline:
        time.sleep(poll_interval)
        poll_interval = min(1.1 * poll_interval, _MAX_POLL_SECONDS)
        if deadline == math.inf and time.monotonic() > next_query_time:
            next_query_time = time.monotonic() + _SECONDS_BETWEEN_QUERIES * max(1, 5 * poll_interval)
            deadline = (
                math.inf if _is_queued(job, reported_reasons) else time.monotonic() + _STATUS_FILE_TIMEOUT_SECONDS
            )
        new_numbers = {int(path.stem) for path in directory.glob("*.status")} - finished_numbers
        finished_numbers |= new_numbers
        yield from new_numbers


def _describe_failure(directory: Path, number: int) -> str:
    """Return the cause of the task's failure, or "" if it succeeded."""
    status, output = (
        path.read_text().strip() if path.exists() else ""
        for path in (directory / f"{number}.{suffix}" for suffix in ("status", "out"))
    )
    if status == "0":
        return ""
    kill_message = "killed by Slurm: cancelled, or over its time or memory (conf/slurm_py.conf)"
    cause = f"status {status}" if status.isdecimal() else kill_message
    return f"{cause}; {output.splitlines()[-1]}" if output else cause


def run_on_slurm(jobs: JobArray) -> dict[int, str]:
    require(shutil.which("sbatch"), "there is no sbatch on PATH; run this on a Slurm cluster, or use --cmd run.py")
    jobs = _apply_conf_defaults(jobs)
    job = None
    log_directory = os.path.dirname(os.path.abspath(jobs.get_log_path(jobs.numbers[0])))
    with tempfile.TemporaryDirectory(dir=log_directory, prefix="slurm.", ignore_cleanup_errors=True) as name:
        try:
            previous_signal_mask = signal.pthread_sigmask(
                signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
            )
            try:
                job = _submit_array(jobs, Path(name))
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, previous_signal_mask)
            for _ in track_progress(_wait_for_tasks(job, Path(name), len(jobs.numbers)), len(jobs.numbers), jobs.title):
                pass
        except BaseException:
            if job:
                job.run_command("scancel", job.job_id)
            raise
        return {number: cause for number in jobs.numbers if (cause := _describe_failure(Path(name), number))}


if __name__ == "__main__":
    run_launcher(run_on_slurm, __doc__)

"""slurm.py against stand-ins that answer as a large cluster does."""

import os

import pytest

from helpers import run_command, run_expecting_failure, write_file

# The task runs a while after sbatch has answered, so that the queue is asked in between.
SBATCH = """cat >task.sh
printf '%s\\n' "$@" >arguments
(sleep "${DELAY:-4}"; SLURM_ARRAY_TASK_ID=1 bash task.sh) >/dev/null 2>&1 &
echo '77;far'
"""
SQUEUE = """[[ $* == *--clusters=far* && $* == *--jobs=77 && -z ${SQUEUE_PARTITION:-} ]] || exit 0
echo 'CLUSTER: far'
[[ -z $REASON ]] || echo "$REASON"
"""


@pytest.fixture(autouse=True)
def cluster(tmp_path, monkeypatch):
    for name, script in {"sbatch": SBATCH, "squeue": SQUEUE, "scancel": 'echo "$@" >cancelled'}.items():
        write_file(tmp_path / "bin" / name, f"#!/usr/bin/env bash\n{script}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("SQUEUE_PARTITION", "another")


def test_slurm_reports_pending_reason_of_job_on_other_cluster(monkeypatch):
    monkeypatch.setenv("REASON", "AssocGrpCpuLimit")
    assert run_command("slurm.py", "a.log", "true").stderr.count("reason is AssocGrpCpuLimit") == 1


def test_slurm_cancels_job_that_exceeds_per_job_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("REASON", "QOSMaxWallDurationPerJobLimit")
    assert "can never start" in run_expecting_failure("slurm.py", "a.log", "true")
    assert (tmp_path / "cancelled").read_text() == "--clusters=far 77\n"


@pytest.mark.long
def test_slurm_waits_for_delayed_status_file(monkeypatch):
    monkeypatch.setenv("REASON", "")
    monkeypatch.setenv("DELAY", "10")
    assert not run_command("slurm.py", "a.log", "true").stderr


@pytest.mark.parametrize(
    ("sbatch_options", "command_options", "expected"),
    [
        ("--qos=normal", [], ["--mem=4G"]),
        ("--mem-per-cpu=2G", [], ["--mem-per-cpu=2G"]),
        ("--qos=normal --mem-per-cpu 2G", ["--mem", "8G"], ["--mem=8G"]),
    ],
)
def test_slurm_passes_one_memory_option(tmp_path, monkeypatch, sbatch_options, command_options, expected):
    monkeypatch.setenv("DELAY", "0")
    config = write_file(tmp_path / "slurm_py.conf", f"--mem=4G\n--sbatch-options={sbatch_options}\n")
    run_command("slurm.py", "--config", config, *command_options, "a.log", "true")
    assert [word for word in (tmp_path / "arguments").read_text().split() if word.startswith("--mem")] == expected

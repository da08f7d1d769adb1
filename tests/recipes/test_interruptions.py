"""Kills and a full disk: no partial file passes as complete, and resuming gives the result of a clean run."""

import fcntl
import os
import random
import re
import resource
import signal
import subprocess
import time

import pytest

from fishervoice.io.locations import MANIFEST
from fishervoice.workflow.manifest import read_stage_records
from helpers import ROOT, load_table, read_results, run_recipe

KILLS = int(os.environ.get("FISHERVOICE_KILLS", "50"))


pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def options(synthetic_corpus):
    return "--nj", "2", "--corpus", str(synthetic_corpus), "--systems", "fishervoice,gmm_vsm"


@pytest.fixture(scope="module")
def clean_run(options, tmp_path_factory):
    """The work directory, and how long each stage takes here."""
    work = tmp_path_factory.mktemp("clean")
    seconds = []
    for stage in range(9):
        started = time.monotonic()
        run_recipe("quickstart", work, *options, "--stage", stage, "--stop-stage", stage)
        seconds.append(time.monotonic() - started)
    return work, seconds


def assert_files_complete(work, reference):
    for path in (work / "exp").rglob("*"):
        reference_path = reference / path.relative_to(work)
        if not path.is_file() or any(part.startswith(".") or part == "log" for part in path.relative_to(work).parts):
            continue
        if path.suffix == ".scp":
            assert list(load_table(f"scp:{path}")) == list(load_table(f"scp:{reference_path}"))
        elif path.name == MANIFEST:
            read_stage_records(path.parent)
        else:
            assert path.read_bytes() == reference_path.read_bytes(), path


def wait_for_lock(work):
    with open(work / ".lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def test_recipe_resumes_after_random_kills(clean_run, options, tmp_path):
    reference, seconds = clean_run
    rng = random.Random(0)
    kills = 0
    for stage in range(9):
        command = [
            ROOT / "egs/quickstart/run.sh",
            "--work-dir",
            tmp_path,
            *options,
            "--stage",
            str(stage),
            "--stop-stage",
            str(stage),
        ]
        while kills < KILLS * (stage + 1) / 9:
            process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
            )
            time.sleep(rng.uniform(0.05, 0.95) * seconds[stage])
            os.killpg(process.pid, rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
            assert process.wait() in (0, -9, -15, 143)
            kills += 1
            wait_for_lock(tmp_path)
            assert_files_complete(tmp_path, reference)
        subprocess.run(command, check=True, capture_output=True)
    assert read_results(tmp_path) == read_results(reference)
    assert [*tmp_path.rglob("*.partial"), *tmp_path.rglob("*.acc")] == []


def test_recipe_resumes_after_failed_writes(clean_run, options, tmp_path):
    def limit_file_size(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    for stage in range(9):
        one_stage = *options, "--stage", stage, "--stop-stage", stage
        if stage != 7:  # Its files are small.
            failed = run_recipe("quickstart", tmp_path, *one_stage, ok=False, preexec_fn=limit_file_size(5000))
            assert re.search("free some space|File too large|File size limit", failed.stderr)
            assert_files_complete(tmp_path, clean_run[0])
        run_recipe("quickstart", tmp_path, *one_stage)
    assert read_results(tmp_path) == read_results(clean_run[0])

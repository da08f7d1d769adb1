"""slurm.py against a real one-node Slurm, which needs root."""

import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

from helpers import (
    ROOT,
    load_table,
    read_results,
    run_command,
    run_expecting_failure,
    run_recipe,
    skip_unavailable,
    write_file,
)
from onnx_networks import write_tiny_network

pytestmark = pytest.mark.long


@pytest.fixture(scope="module", autouse=True)
def slurm():
    if os.geteuid() != 0 or not shutil.which("slurmctld") or not shutil.which("munged"):
        skip_unavailable("a test cluster needs root, slurm-wlm and munge")
    command = [ROOT / "tests/with_slurm.sh", "bash", "-c", 'echo "$SLURM_CONF"; read -r']
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster,
        pytest.MonkeyPatch.context() as patch,
    ):
        conf = cluster.stdout.readline().strip()
        assert conf, "Slurm did not start"
        patch.setenv("SLURM_CONF", conf)
        patch.setenv("FISHERVOICE_NJ", "2")
        yield


def wait_for(path):
    for _ in range(600):
        if path.exists():
            return
        time.sleep(0.1)
    pytest.fail(f"{path} never appeared")


def test_quickstart_on_slurm_equals_local_run(synthetic_corpus, tmp_path):
    options = "--corpus", synthetic_corpus, "--systems", "fishervoice,gmm_vsm"
    run_recipe("quickstart", "local", *options)
    run_recipe("quickstart", "on 100% slurm", *options, "--cmd", "utils/slurm.py")
    assert read_results("on 100% slurm") == read_results("local")


def test_network_vectors_on_slurm_equal_local_run(synthetic_corpus, tmp_path):
    run_command("prepare_folder.py", synthetic_corpus, "data")
    for out, launcher in ("local", "run.py"), ("queued", "slurm.py"):
        run_command(
            "05_network_vectors.sh", "--cmd", launcher, write_tiny_network(tmp_path / "tiny.onnx"), "data/test", out
        )
    np.testing.assert_equal(load_table("scp:queued/vectors.scp"), load_table("scp:local/vectors.scp"))


def test_settings_reach_slurm(tmp_path):
    conf = write_file(tmp_path / "slurm.conf", "--mem=123M\n--partition=main\n--max-jobs-run=1\n")
    run_command(
        "slurm.py",
        "--config",
        conf,
        "--num-threads",
        2,
        "PART=1:2",
        "PART.log",
        "bash",
        "-c",
        'scontrol show job "$SLURM_ARRAY_JOB_ID"; env',
    )
    for setting in ("MinMemoryNode=123M", "Partition=main", "ArrayTaskThrottle=1", "CPUs/Task=2", "OMP_NUM_THREADS=2"):
        assert setting in (tmp_path / "1.log").read_text()
    assert "Slurm rejected" in run_expecting_failure("slurm.py", "--partition", "none", "a.log", "true")
    assert "conf/slurm_py.conf" in run_expecting_failure("slurm.py", "--num-threads", 4000, "a.log", "true", timeout=60)


def test_slurm_reports_failed_and_killed_tasks():
    job = 'echo last words; ((PART-2)) || { scancel "$SLURM_ARRAY_JOB_ID"_2; sleep 60; }; exit $((7 * (PART==1)))'
    message = run_expecting_failure("slurm.py", "PART=1:3", "PART.log", "bash", "-c", job)
    assert "2 of 3 job(s) failed" in message
    assert "1.log: status 7" in message
    assert re.search(r"2.log: (killed by Slurm|status 143)", message)
    assert "last words" in message


def test_slurm_cancels_jobs_on_interrupt(tmp_path):
    command = ["slurm.py", "JOB=1:5", "JOB.log", "sleep", "100"]
    launcher = subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(tmp_path / "1.log")
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait(30) == 130
    assert run_command("squeue", "--noheader", "--states=PENDING,RUNNING").stdout == ""

"""No interface sends telemetry or stores a device id. Each runs in a network namespace that has only loopback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, run_command, skip_unavailable, synthesize_samples, write_audio, write_file
from onnx_networks import write_tiny_network

UNSHARE = "unshare", "--map-root-user", "--net"
# ONNX Runtime makes its first upload about 9 s after it is imported.
WAIT_FOR_UPLOAD = "import time; time.sleep(13)"
EMBED = "import fishervoice; fishervoice.embed('a.wav', model='network/speaker.onnx')"
EXTRACT = "compute-network-vectors.py", "network/speaker.onnx", "scp:data/wav.scp", "ark:vectors.ark"


@pytest.fixture(autouse=True)
def inputs():
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        skip_unavailable("network namespaces are unavailable")
    write_tiny_network(Path("network/speaker.onnx"))
    write_audio(Path("a.wav"), synthesize_samples())
    write_file(Path("data/wav.scp"), "a a.wav\n")


def run_in_sandbox(*command):
    """Return the proxy's request lines and the files written to a new home directory.

    Only PATH is inherited, as under queue.pl, so no opt-out variable is preset.
    """
    home = Path("home").absolute()
    home.mkdir()
    sandbox = *UNSHARE, sys.executable, ROOT / "tests/network_sandbox.py"
    result = run_command(*sandbox, *command, env={"PATH": os.environ["PATH"], "HOME": str(home)})
    return json.loads(result.stdout), sorted(path.name for path in home.rglob("*") if path.is_file())


@pytest.mark.long
def test_sandbox_detects_telemetry_of_unconfigured_onnxruntime():
    request_lines, file_names = run_in_sandbox(sys.executable, "-c", f"import onnxruntime; {WAIT_FOR_UPLOAD}")
    assert "microsoft.com:443" in request_lines[0]
    assert "deviceid" in file_names


@pytest.mark.long
def test_api_sends_no_telemetry_in_long_running_process():
    assert run_in_sandbox(sys.executable, "-c", f"{EMBED}; {WAIT_FOR_UPLOAD}") == ([], [])


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(("fishervoice", "embed", "a.wav", "--model=network/speaker.onnx", "--out=out"), id="command"),
        pytest.param((sys.executable, "-c", EMBED), id="api"),
        pytest.param(EXTRACT, id="binary"),
        pytest.param(("run.py", "job.log", *EXTRACT), id="job"),
        pytest.param(("05_network_vectors.sh", "network", "data", "out"), id="stage"),
        pytest.param(("bash", "-c", '. "$0" && python3 -c "import onnxruntime"', ROOT / "path.sh"), id="user-stage"),
    ],
)
def test_interface_stores_no_device_id(command):
    assert run_in_sandbox(*command) == ([], [])


def test_default_model_contacts_only_the_hub():
    request_lines, _ = run_in_sandbox("fishervoice", "diarize", "a.wav", "--out=out")
    assert request_lines == ["CONNECT huggingface.co:443 HTTP/1.1"] * 2  # One for each network.


def test_import_disables_telemetry_of_xet_downloader():
    code = "import fishervoice, hf_xet; print(dict(hf_xet.XetConfig().items())['telemetry.enabled'])"
    assert run_command(sys.executable, "-c", code, env={"HOME": os.getcwd()}).stdout == "False\n"

"""Fixtures that several test files share."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from helpers import run_command, run_recipe, skip_unavailable

settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.register_profile("long", max_examples=5_000, deadline=None, database=None)
settings.load_profile(os.environ.get("FISHERVOICE_FUZZ", "quick"))


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that are marked long")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(scope="session", autouse=True)
def single_job_by_default():
    """pytest-xdist already uses every core, so a test that needs several jobs passes --nj."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FISHERVOICE_NJ", "1")
        yield


@pytest.fixture(scope="session")
def test_data():
    directory = os.environ.get("FISHERVOICE_TEST_DATA", "")
    if not Path(directory, "corpora").is_dir():
        skip_unavailable("FISHERVOICE_TEST_DATA does not name the directory of real speech")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def kaldi():
    if not shutil.which("gmm-global-est"):
        skip_unavailable("Kaldi's binaries are not on PATH")


@pytest.fixture(scope="session")
def synthetic_corpus(tmp_path_factory):
    """A small synthetic corpus."""
    directory = tmp_path_factory.mktemp("voices") / "corpus"
    run_command(
        "synthesize_voices.py", "--train-speakers=9", "--test-speakers=6", "--sessions=2", "--utterances=3", directory
    )
    return directory


@pytest.fixture(scope="session")
def trained_work_directory(synthetic_corpus, tmp_path_factory):
    """Quickstart's work directory, with an exported model. Tests only read it."""
    work = tmp_path_factory.mktemp("finished")
    run_recipe("quickstart", work, "--nj", 2, "--corpus", synthetic_corpus, "--export-dir", work / "model")
    return work


@pytest.fixture
def campp(test_data, monkeypatch):
    monkeypatch.setenv("FISHERVOICE_MODELS", str(test_data / "networks"))
    return test_data / "networks/speaker.onnx"


@pytest.fixture(scope="session")
def segmentation(tmp_path_factory):
    """From the real hub."""
    env = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    env["HF_HOME"] = str(tmp_path_factory.mktemp("real_hub"))
    fetched = subprocess.run(["find-network.py", "segmentation"], capture_output=True, text=True, env=env)
    if fetched.returncode:
        skip_unavailable(f"the hub cannot be reached: {fetched.stderr}")
    return Path(fetched.stdout.strip())


@pytest.fixture
def model_set(request, test_data, tmp_path, monkeypatch):
    """By a test's parameter: offline, segmentation (that network alone), or networks."""
    directory = tmp_path / "networks"
    directory.mkdir()
    if request.param != "offline":
        (directory / "segmentation.onnx").symlink_to(request.getfixturevalue("segmentation"))
    if request.param == "networks":
        (directory / "speaker.onnx").symlink_to(test_data / "networks/speaker.onnx")
    monkeypatch.setenv("FISHERVOICE_MODELS", str(directory))
    return request.param


@pytest.fixture
def work_directory_copy(trained_work_directory, tmp_path):
    return shutil.copytree(trained_work_directory, tmp_path / "copy", symlinks=True)


@pytest.fixture
def enter_work_directory(work_directory_copy, use_temporary_directory, monkeypatch):
    """Run the test inside a copy of the trained work directory."""
    monkeypatch.chdir(work_directory_copy)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    """No pretrained network, unless a test gives one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        for name in ("FISHERVOICE_MODELS", "HF_HUB_CACHE"):
            patch.delenv(name, raising=False)
        yield

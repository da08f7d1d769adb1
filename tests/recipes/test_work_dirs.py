"""Work directories that were copied or moved."""

import shutil
from pathlib import Path
from typing import NamedTuple

import kaldiio
import numpy as np
import pytest

from helpers import (
    assert_model_reproduces_recipe,
    load_table,
    read_results,
    run_command,
    run_line,
    run_quickstart,
    run_recipe,
)

FISHERVOICE_ONLY = "--systems", "fishervoice"
TABLE = "exp/fishervoice/test/vectors.scp"


class Copies(NamedTuple):
    directory: Path
    metrics: dict
    vectors: dict
    vectors_of_kept_system: dict


@pytest.fixture(scope="module")
def copies(synthetic_corpus, tmp_path_factory):
    """Two copies of a work directory that was then retrained and deleted, and its results when it was copied."""
    directory = tmp_path_factory.mktemp("copies")
    original = directory / "original"
    shutil.copytree(synthetic_corpus, original / "audio")
    run_quickstart(original, f"--corpus {original}/audio --systems fishervoice")
    run_line(f"copy-feats.py scp:{TABLE} ark,scp:exp/user/v.ark,exp/user/v.scp", cwd=original)
    metrics = read_results(original)
    vectors = load_table(f"scp:{original}/{TABLE}")
    for name in ("copy", "by hand"):
        run_command("cp", "-a", original, directory / name)
    run_line("cp -a exp/fishervoice exp/kept", cwd=original)
    run_quickstart(original, "--systems fishervoice --stage 3 --seed 5")
    assert read_results(original) != metrics
    vectors_of_kept_system = load_table(f"scp:{original}/exp/kept/test/vectors.scp")
    shutil.rmtree(original)
    return Copies(directory, metrics, vectors, vectors_of_kept_system)


def test_copied_system_directory_keeps_its_vectors_after_retraining(copies):
    np.testing.assert_equal(copies.vectors_of_kept_system, copies.vectors)


def test_read_table_finds_archives_of_copied_work_directory(copies):
    np.testing.assert_equal(load_table(f"scp:{copies.directory}/copy/{TABLE}"), copies.vectors)


def test_recipe_in_copied_work_directory_rewrites_all_scp_files(copies):
    work = copies.directory / "copy"
    run_quickstart(work, "--systems fishervoice --stage 7")
    assert read_results(work) == copies.metrics
    for table in (TABLE, "exp/user/v.scp"):
        np.testing.assert_equal(dict(kaldiio.load_scp(str(work / table))), copies.vectors)


def test_stage_in_copied_work_directory_rewrites_its_scp_file(copies):
    work = copies.directory / "by hand"
    run_command("07_cluster.sh", work / "data/test", work / "exp/fishervoice/test")
    np.testing.assert_equal(dict(kaldiio.load_scp(str(work / TABLE))), copies.vectors)


@pytest.mark.long
def test_moved_work_directory_resumes_at_any_stage(synthetic_corpus):
    shutil.copytree(synthetic_corpus, "0/audio")
    run_recipe("quickstart", "0", "--corpus", "0/audio", *FISHERVOICE_ONLY)
    run_recipe("quickstart", "0", *FISHERVOICE_ONLY, "--set", "6.pca_dim=9")
    metrics = read_results("0")
    for number, stage in enumerate((7, 4, 0), 1):
        shutil.copytree(str(number - 1), str(number), symlinks=True, copy_function=shutil.copy)  # With new times.
        shutil.rmtree(str(number - 1))
        run_recipe("quickstart", str(number), "--corpus", f"{number}/audio", *FISHERVOICE_ONLY, "--stage", stage)
        assert read_results(str(number)) == metrics
    run_recipe("quickstart", "3", *FISHERVOICE_ONLY, "--set", "6.pca_dim=9", "--stage", 7, "--export-dir", "model")
    assert_model_reproduces_recipe("model", "3/runs/06.pca_dim=9", "fishervoice")

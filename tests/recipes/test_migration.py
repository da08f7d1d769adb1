"""Models, work directories and vectors that earlier releases stored give the same results. See tests/fixtures."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import fishervoice
from fishervoice.io.locations import MANIFEST
from fishervoice.workflow.manifest import compute_file_state, read_stage_records, write_stage_records
from helpers import (
    ROOT,
    assert_model_reproduces_recipe,
    read_all_files,
    read_results,
    run_command,
    run_expecting_failure,
    run_line,
    run_recipe,
    write_file,
)

RECIPE_OPTIONS = "--systems", "best", "--sample-frequency", 8000


@pytest.fixture(autouse=True)
def extracted_fixtures():
    with tarfile.open(ROOT / "tests/fixtures/formats.tar.xz") as archive:
        archive.extractall(filter="data")


@pytest.fixture(params=[1, 3], ids=["format1", "format3"])
def work_directory(request):
    directory = Path(f"format{request.param}/work").absolute()
    shutil.copytree("audio", directory / "audio")
    return directory


def list_test_audio():
    return sorted(map(str, Path("audio/test").rglob("*.wav")))


def change_stored_option(model, subdirectory, program, flag, value):
    """Edit a format 2 model's manifest, and keep its checksums valid."""
    records = read_stage_records(model / subdirectory)
    for record in records:
        record.options.setdefault(program, {})[flag] = value
    write_stage_records(model / subdirectory, records, original_path="")
    (model_record,) = read_stage_records(model)
    model_record.files = {
        name: {"checksum": compute_file_state(model / name)["checksum"]} for name in model_record.files
    }
    write_stage_records(model, [model_record], original_path="")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_earlier_model_reproduces_its_outputs(version):
    model = fishervoice.load_model(f"format{version}/model")
    expected = np.load(f"format{version}/expected.npz")
    paths = list_test_audio()
    llrs = [verdict.llr for verdict in fishervoice.verify(paths[0], paths[1:], model=model).verdicts]
    np.testing.assert_allclose(fishervoice.embed(paths, model=model).vectors, expected["vectors"], atol=1e-4)
    np.testing.assert_array_equal(fishervoice.cluster(paths, model=model).clusters, expected["clusters"])
    np.testing.assert_allclose(llrs, expected["llrs"], atol=1e-3)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_load_model_rejects_earlier_model_with_missing_or_truncated_file(version):
    model = Path(f"format{version}/model")
    for path, content in read_all_files(model).items():
        without_last_line = b"".join(content.splitlines(keepends=True)[:-1])
        truncations = [b"", content[: len(content) // 2]] + ([without_last_line] if path.suffix == ".conf" else [])
        for truncated in truncations:
            path.write_bytes(truncated)
            with pytest.raises(fishervoice.InputError):
                fishervoice.load_model(model)
        path.unlink()
        with pytest.raises(fishervoice.InputError):
            fishervoice.load_model(model)
        path.write_bytes(content)


def test_load_model_rejects_edited_format3_manifest():
    manifest = Path("format3/model", MANIFEST)
    manifest.write_text(manifest.read_text().replace('"--any-band": "false"', '"--any-band": "true"'))
    with pytest.raises(fishervoice.InputError, match="corrupt"):
        fishervoice.load_model("format3/model")


def test_load_model_rejects_unknown_format1_option():
    conf = Path("format1/model/1/stats.conf")
    write_file(conf, conf.read_text() + "--warp-factor=1.1\n")
    with pytest.raises(fishervoice.InputError, match="unknown option --warp-factor"):
        fishervoice.load_model("format1/model")


@pytest.mark.parametrize("subdirectory", ["", "best_mfcc/test", "best/test"])
def test_load_model_rejects_unknown_format2_option(subdirectory):
    model = Path("format2/model").absolute()
    change_stored_option(model, subdirectory, "future.py", "--warp-factor", "1.1")
    with pytest.raises(fishervoice.InputError, match="unknown option --warp-factor"):
        fishervoice.load_model(model)


def test_format3_vectors_open_with_their_model():
    actual = fishervoice.embed("format3/vectors", model="format3/model").vectors
    np.testing.assert_allclose(actual, fishervoice.embed("audio/test", model="format3/model").vectors, atol=1e-4)


def test_format3_vectors_of_wideband_are_close_to_new_ones():
    stored = fishervoice.embed("format3/shipped_vectors", model="wideband").vectors
    new = fishervoice.embed("audio/test", model="wideband").vectors  # Its VAD has been retrained.
    assert np.vecdot(stored, new).min() > 0.99


def test_format3_vectors_are_comparable_with_new_vectors_in_binaries():
    run_command("fishervoice", "embed", "audio/test", "--model", "wideband", "--out", "new")
    new_lines = [f"new-{line}" for line in Path("new/vectors.scp").read_text().splitlines()]
    old_archive = Path("format3/shipped_vectors/vectors.ark").absolute()
    old_lines = [line[4:].replace(str(Path("new/vectors.ark").absolute()), str(old_archive)) for line in new_lines]
    write_file(Path("both.scp"), "\n".join(old_lines + new_lines))
    run_command("cluster-vectors.py", "--num-clusters=2", "scp:both.scp", "labels")
    assert len(Path("labels").read_text().splitlines()) == 16


def test_format3_vectors_are_rejected_by_model_with_same_weights_and_other_options():
    other_model = shutil.copytree("format3/model", Path("other").absolute())
    write_file(other_model / "model.conf", "--format-version=2\n")  # The same layout, without the hash of the manifest.
    change_stored_option(other_model, "best/test", "project-vectors.py", "--normalize-length", "false")
    with pytest.raises(fishervoice.InputError, match="came from another model"):
        fishervoice.embed("format3/vectors", model=other_model)


def test_export_from_earlier_work_directory_reproduces_its_scores(work_directory):
    run_command("export-model.py", "exp/best", "data/dev", "exp/best/dev", "../model", cwd=work_directory)
    assert (work_directory.parent / "model/model.json").is_file()  # It replaced the earlier format's model.
    assert_model_reproduces_recipe(work_directory.parent / "model", work_directory, "best")


@pytest.mark.parametrize("stage", [8, pytest.param(5, marks=pytest.mark.long)])
def test_earlier_work_directory_resumes_with_same_metrics(work_directory, stage):
    expected = read_results(work_directory)
    tiny_model_options = ["--set", "06_train_subspace.dim=4"] if stage < 8 else []
    run_recipe("quickstart", work_directory, *RECIPE_OPTIONS, "--stage", stage, *tiny_model_options)
    actual = read_results(next(work_directory.glob("runs/*"), work_directory))
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-3)


def test_earlier_work_directory_rejects_mismatched_inputs(work_directory):
    message = run_expecting_failure(
        "05_supervectors.sh", "exp/best_plain", "exp/best_cmn/test", "x", cwd=work_directory
    )
    assert "do not belong together" in message


def test_earlier_work_directory_rejects_stale_inputs(work_directory):
    run_line("03_train_ubm.sh --num-gauss 2 exp/best_plain exp/best_mfcc/train exp/best_plain", cwd=work_directory)
    assert "rerun stage 4" in run_expecting_failure("07_cluster.sh", "data/test", "exp/best/test", cwd=work_directory)

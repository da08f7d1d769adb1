"""An exported model gives the recipe's own vectors, scores and clusters, whatever dense system that trained."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fishervoice
from fishervoice.utils.arrays import renumber_by_first_appearance
from helpers import (
    assert_model_reproduces_recipe,
    read_all_files,
    read_stage_settings,
    run_failing_line,
    run_line,
    run_quickstart,
    run_recipe,
    write_file,
)

DEV = "data/dev exp/best/dev"


def export_edited_recipe(work, stage, file_name, *replacements):
    """Return the model from a recipe copy with these (old, new) replacements, which runs in `work` from that stage."""
    run_line("fishervoice new quickstart mine")
    path = Path("mine", file_name)
    for old, new in replacements:
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    run_line(f"mine/run.sh --work-dir {work} --stage {stage} --systems best --export-dir model")
    assert_model_reproduces_recipe("model", work, "best")
    return fishervoice.load_model("model")


def test_exported_best_reproduces_recipe(trained_work_directory):
    assert_model_reproduces_recipe(trained_work_directory / "model", trained_work_directory, "best")


def test_exported_model_names_no_path_or_speaker(trained_work_directory):
    content = b"".join(read_all_files(trained_work_directory / "model").values())
    assert str(trained_work_directory).encode() not in content
    assert b"voice0" not in content


def test_exported_model_has_edited_back_end_settings(work_directory_copy):
    replacements = [
        ("--normalize-length=true", "--normalize-length=false"),
        ("--refine=true", "--refine=true\n[07_score]\n--cohort-top=3"),
        ("--cohort=true", "--cohort=true\n--cohort-size=7"),
    ]
    model = export_edited_recipe(work_directory_copy, 6, "conf/best_wideband.conf", *replacements)
    vectors = fishervoice.embed(work_directory_copy / "data/test", model=model).vectors
    assert np.linalg.norm(vectors, axis=1).min() > 1.1
    assert model.scorer.options.cohort_top == 3
    assert len(model.scorer.cohort) == 7


def test_exported_model_has_no_linkage_by_default(trained_work_directory):
    assert fishervoice.load_model(trained_work_directory / "model").clusterer is None


@pytest.mark.parametrize("refine", [False, True])
def test_model_exported_with_ward_reproduces_recipe_clusters(enter_work_directory, refine):
    run_line(f"07_cluster.sh --config=best_wideband.conf --refine={str(refine).lower()} data/test exp/best/test")
    run_line(f"export-model.py --linkage=ward exp/best {DEV} ward")
    model = fishervoice.load_model(Path("ward"))
    assert model.clusterer.refinement.refine == refine
    actual = fishervoice.cluster("data/test", 6, model=model)
    labels = dict(map(str.split, Path("exp/best/test/labels").read_text().splitlines()))
    expected = renumber_by_first_appearance([labels[key] for key in actual.names])
    np.testing.assert_array_equal(actual.clusters - 1, expected)


def test_exported_plda_swap_keeps_back_end_settings(work_directory_copy):
    replacement = "06_train_subspace.sh", "06_train_plda.sh"
    model = export_edited_recipe(work_directory_copy, 6, "local/run_best.sh", replacement)
    assert read_stage_settings(work_directory_copy / "exp/best/subspace.ark")["--method"] == "wccn"
    assert len(model.scorer.cohort) == 18
    assert model.scorer.backend.psi.size > 1


@pytest.mark.long
def test_exported_ivector_swap_reproduces_recipe(work_directory_copy):
    model = export_edited_recipe(work_directory_copy, 5, "local/run_best.sh", ("05_supervectors.sh", "05_ivectors.sh"))
    assert model.extractor.subspace.mean.size == 2 * 100 + 60 * 61 // 2


@pytest.mark.parametrize("system", ["original", "fishervoice"])
def test_exported_paper_system_reproduces_recipe(work_directory_copy, system):
    run_recipe("quickstart", work_directory_copy, "--stage", 8, "--systems", system, "--export-dir", "model")
    assert_model_reproduces_recipe("model", work_directory_copy, system)


def test_export_rejects_sparse_system():
    assert "sparse" in run_quickstart("work", "--systems gmm_vsm --export-dir model", ok=False).stderr


def test_export_rejects_fusion_of_several_systems(enter_work_directory):
    shutil.copytree("exp/best_raw", "exp/other")
    run_line("07_fuse.sh data/dev data/test exp/best/test exp/best_raw exp/other")
    assert "fuse several systems" in run_failing_line(f"export-model.py exp/best {DEV} out")


def test_export_rejects_vectors_that_no_stage_wrote(enter_work_directory):
    run_line("copy-feats.py scp:exp/original/test/vectors.scp ark,scp:exp/x/test/v.ark,exp/x/test/vectors.scp")
    assert "not written by a stage" in run_failing_line("export-model.py exp/x data/test exp/x/test out")


def test_compressed_export_replaces_earlier_model(enter_work_directory):
    earlier_size = Path("model/subspace.ark").stat().st_size
    run_line(f"export-model.py --compress=true exp/best {DEV} model")
    assert Path("model/subspace.ark").stat().st_size < earlier_size
    assert_model_reproduces_recipe("model", ".", "best", tolerance=0.1)


@pytest.mark.parametrize("directory", ["data", "model"])
def test_export_keeps_directory_with_other_files(enter_work_directory, directory):
    notes = write_file(Path(directory, "2024/notes.txt"), "mine")
    assert "not a model's" in run_failing_line(f"export-model.py exp/best {DEV} {directory}")
    assert notes.read_text() == "mine"


def test_load_model_rejects_missing_or_truncated_file(trained_work_directory):
    files = read_all_files(shutil.copytree(trained_work_directory / "model", "model"))
    assert len(files) == 8
    for path, content in files.items():
        path.write_bytes(content[: len(content) // 2])
        with pytest.raises(fishervoice.InputError, match=f"{path.name} is missing or corrupt"):
            fishervoice.load_model(Path("model"))
        path.unlink()
        with pytest.raises(fishervoice.InputError, match=f"{path.name} is missing or corrupt|no model"):
            fishervoice.load_model(Path("model"))
        path.write_bytes(content)

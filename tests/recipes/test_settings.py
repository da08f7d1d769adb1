"""Where settings come from: conf sections, a copy's own conf/, --set and sweeps."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from helpers import (
    ROOT,
    add_formatting_noise,
    load_table,
    read_all_files,
    read_results,
    read_stage_settings,
    read_sweep_results,
    run_command,
    run_failing_line,
    run_line,
    run_quickstart,
    run_recipe,
    write_file,
)

BEST = "--config=best_wideband.conf"


def replace_in_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def recipe_copy(tmp_path):
    run_command("fishervoice", "new", "quickstart", "mine")
    return tmp_path / "mine"


def test_copied_stage_reads_conf_sections_of_both_names(recipe_copy):
    shutil.copy(ROOT / "steps/02_add_deltas.sh", recipe_copy / "local/my_deltas.sh")
    replace_in_file(
        recipe_copy / "conf/best_wideband.conf", "[03_train_ubm]", "[ My_Deltas ]\r\n--delta-window=3\n[03_train_ubm]"
    )
    run_command("local/my_deltas.sh", BEST, "out", cwd=recipe_copy)
    assert read_stage_settings(recipe_copy / "out/frontend.conf").items() >= {
        ("--delta-order", "2"),
        ("--delta-window", "3"),
    }


@pytest.mark.parametrize("heading", ["[02_add_delta]", "[deltas]", "[]", "[02 add deltas]", "[02_add_deltas"])
def test_stage_rejects_unknown_conf_section(heading):
    write_file(Path("a.conf"), f"[03_train_ubm]\n--num-gauss=8\n{heading}\n--delta-order=2\n")
    assert heading in run_failing_line("02_add_deltas.sh --config a.conf out")
    assert not Path("out").exists()


def test_recipe_rejects_conf_section_of_stage():
    write_file(Path("a.conf"), "[03_train_ubm]\n--num-gauss=8\n")
    assert "use --set" in run_quickstart("work", "--config a.conf", ok=False).stderr


@pytest.fixture(scope="module")
def edited_recipe_directory(synthetic_corpus, tmp_path_factory):
    """A directory with `mine`, a recipe copy with edited settings, and `work`, where that ran up to stage 1."""
    directory = tmp_path_factory.mktemp("edited")
    run_line("fishervoice new quickstart mine", cwd=directory)
    replace_in_file(directory / "mine/conf/plp.conf", "--num-ceps=13", "--num-ceps=11")
    replace_in_file(directory / "mine/conf/plp.conf", "--window-type=hamming\n", "")
    write_file(directory / "mine/conf/vad.conf", add_formatting_noise("--vad-energy-threshold=3"))
    run_line(
        f"mine/run.sh --corpus {synthetic_corpus} --systems original --work-dir work --stop-stage 1", cwd=directory
    )
    return directory


def test_recipe_copy_reads_only_copied_conf(edited_recipe_directory):
    actual = read_stage_settings(edited_recipe_directory / "work/exp/plp/train/feats.scp")
    expected = {"--num-ceps": "11", "--window-type": "povey", "--vad-energy-threshold": "3"}
    assert actual.items() >= expected.items()


@pytest.mark.parametrize(
    ("command", "current_directory"),
    [
        ("01_make_feats.sh", "mine"),
        ("01_make_feats.sh", "work"),
        ("mine/steps/01_make_feats.sh", "."),
        ("""bash -c '. mine/path.sh && 01_make_feats.sh "$@"' -""", "."),
    ],
)
def test_stage_run_by_hand_has_settings_of_its_recipe(edited_recipe_directory, tmp_path, command, current_directory):
    work = edited_recipe_directory / "work"
    run_line(f"{command} {work}/data/test {tmp_path}/feats", cwd=edited_recipe_directory / current_directory)
    assert read_stage_settings("feats/feats.scp") == read_stage_settings(work / "exp/plp/train/feats.scp")


def test_later_stage_accepts_features_made_by_hand(edited_recipe_directory, tmp_path):
    work = edited_recipe_directory / "work"
    run_line(f"01_make_feats.sh {work}/data/test {tmp_path}/feats", cwd=work)
    run_line(f"02_add_deltas.sh {tmp_path}/deltas", cwd=work)
    run_line(f"03_train_ubm.sh --num-gauss 4 {tmp_path}/deltas exp/plp/train {tmp_path}/ubm", cwd=work)
    run_line(f"04_acc_stats.sh {tmp_path}/ubm {tmp_path}/feats {tmp_path}/stats", cwd=work)
    assert load_table("scp:stats/stats.scp").keys() == load_table("scp:feats/feats.scp").keys()


def test_stage_keeps_earlier_output_if_conf_file_is_missing(recipe_copy, trained_work_directory):
    earlier_output = write_file(recipe_copy / "feats/feats.scp", "earlier")
    (recipe_copy / "conf/vad.conf").unlink()
    message = run_failing_line(f"01_make_feats.sh {trained_work_directory}/data/test feats", cwd=recipe_copy)
    assert "mine/conf/vad.conf" in message
    assert earlier_output.read_text() == "earlier"


def test_stage_takes_launcher_from_recipe_copy(recipe_copy):
    write_file(recipe_copy / "conf/cmd.sh", "default_cmd=my_launcher\n")
    assert "no launcher 'my_launcher'" in run_failing_line("02_add_deltas.sh out", cwd=recipe_copy)


class Sweep(NamedTuple):
    work: Path
    run: Path  # The directory of the run with four Gaussians.
    files_before: dict
    process: subprocess.CompletedProcess


@pytest.fixture(scope="module")
def sweep(trained_work_directory, tmp_path_factory):
    work = shutil.copytree(trained_work_directory, tmp_path_factory.mktemp("sweep") / "work", symlinks=True)
    run_command("stage.py", "relocate", work)
    files_before = read_all_files(work / "exp") | read_all_files(work / "data")
    process = run_line("sweep.sh 03_train_ubm.num_gauss=4,32 --systems fishervoice", cwd=work)
    return Sweep(work, work / "runs/03_train_ubm.num_gauss=4", files_before, process)


def test_sweep_changes_no_file_of_work_directory(sweep):
    assert read_all_files(sweep.work / "exp") | read_all_files(sweep.work / "data") == sweep.files_before


def test_sweep_shares_earlier_stages_of_selected_systems(sweep):
    assert "stage 2" not in sweep.process.stderr
    assert os.path.samefile(sweep.run / "exp/plp/test/feats.1.ark", sweep.work / "exp/plp/test/feats.1.ark")
    assert not (sweep.run / "exp/best").exists()


def test_sweep_applies_setting(sweep):
    vectors = load_table(f"scp:{sweep.run}/exp/original/test/vectors.scp")
    assert {len(vector) for vector in vectors.values()} == {4 * 40}


def test_sweep_reports_metrics_of_each_value(sweep):
    report_directory = sweep.work / "sweeps/03_train_ubm.num_gauss"
    actual = read_sweep_results(report_directory)
    for value, directory in ("4", sweep.run), ("32", sweep.work):
        expected = {key: metric for key, metric in read_results(directory).items() if key[0] == "fishervoice"}
        assert len(expected) > 12
        assert {key[1:]: metric for key, metric in actual.items() if key[0] == value} == expected
    assert "Clustering accuracy" in sweep.process.stdout
    assert (report_directory / "report/eer.png").read_bytes().startswith(b"\x89PNG")


def test_run_keeps_its_shared_files_when_others_remake_them(sweep):
    shutil.copytree(sweep.work, "work", symlinks=True)
    run_quickstart("work", "--stage 1 --stop-stage 2 --set 1.num_ceps=9 --systems original")
    run_line("01_make_feats.sh --num-ceps 7 data/test exp/plp/test", cwd="work")
    run_quickstart("work", "--stage 4 --set 03_train_ubm.num_gauss=4 --systems fishervoice")
    assert read_results("work/runs/03_train_ubm.num_gauss=4") == read_results(sweep.run)


def test_set_in_new_work_directory_first_runs_shared_stages(synthetic_corpus, trained_work_directory):
    run_quickstart("work", f"--corpus {synthetic_corpus} --systems fishervoice --set 06_train_subspace.pca-dim=10")
    settings = read_stage_settings("work/runs/06_train_subspace.pca_dim=10/exp/fishervoice/subspace.ark")
    assert settings["--pca-dim"] == "10"
    assert not Path("work/exp/fishervoice").exists()
    run_quickstart("work", "--systems fishervoice --stage 6")  # This needs stages 0 to 5 in the work directory.
    metric = "fishervoice", "all", "eer"
    assert read_results("work")[metric] == read_results(trained_work_directory)[metric]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("num_gauss=4", "takes STAGE.OPTION=VALUE"),
        ("03_train_umb.num_gauss=4", "no stage 03_train_umb"),
        ("03_train_ubm.num_gaus=4", "has no such option"),
        ("4.num_gauss=4", "has no such option"),
        ("06_train_svm.cost=4", "none of the systems original runs that stage"),
    ],
)
def test_set_rejects_setting_without_effect(work_directory_copy, setting, message):
    assert (
        message
        in run_recipe("quickstart", work_directory_copy, "--systems", "original", "--set", setting, ok=False).stderr
    )

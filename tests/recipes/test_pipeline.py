"""An entire recipe: resuming, rerunning, swapping stages, and the inputs that it rejects."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import (
    ROOT,
    add_formatting_noise,
    load_table,
    read_all_files,
    read_results,
    read_scores,
    run_command,
    run_failing_line,
    run_line,
    run_quickstart,
    run_recipe,
    synthesize_samples,
    write_audio,
    write_file,
)

FISHERVOICE_ONLY = "--systems", "fishervoice"


@pytest.mark.long
def test_default_quickstart_ranks_systems_as_expected(tmp_path):
    output = run_quickstart(tmp_path).stdout
    assert "Synthetic voices" in output
    assert re.search(r"^speakers +2 +5 +10 +20$", output, re.MULTILINE)
    actual = read_results(tmp_path)
    assert 60 < actual["eigenvoice", "10", "accuracy"] < actual["fishervoice", "10", "accuracy"] - 3
    assert actual["best", "10", "accuracy"] > actual["fishervoice", "10", "accuracy"]
    assert actual["best_auto", "20", "clusters"] == pytest.approx(20, abs=2)
    assert actual["best", "all", "eer"] < 8 < actual["gmm_vsm", "all", "eer"] < 40
    assert actual["best", "all", "cllr"] < 0.35


def test_report_embeds_its_plots_and_loads_nothing(trained_work_directory):
    page = (trained_work_directory / "exp/report/index.html").read_text()
    assert page.count("data:image/png") == 3
    assert "http" not in re.sub(r'base64,[^"]*', "", page)


@pytest.mark.long
def test_recipe_result_is_independent_of_stage_splits_and_job_count(trained_work_directory, synthetic_corpus, tmp_path):
    for stage in range(9):
        job_count = 3 if stage % 2 else 1
        run_quickstart(tmp_path, f"--corpus {synthetic_corpus} --stage {stage} --stop-stage {stage} --nj {job_count}")
    assert read_results(tmp_path) == pytest.approx(read_results(trained_work_directory), abs=0.01)
    actual = np.array(list(load_table("scp:exp/best/test/vectors.scp").values()))
    expected = np.array(list(load_table(f"scp:{trained_work_directory}/exp/best/test/vectors.scp").values()))
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=2e-3)


def test_recipe_accepts_untidy_data_in_path_with_special_characters(trained_work_directory, tmp_path):
    work = tmp_path / 'JOB\'s "work", 文件 $(touch ran) *'
    for name in (f"data/{part}/{file}" for part in ("train", "test") for file in ("wav.scp", "utt2spk")):
        write_file(work / name, add_formatting_noise((trained_work_directory / name).read_text()))
    locale = os.environ | {"LC_ALL": "C.UTF-8", "LANG": "zh_CN.GB18030"}
    run_quickstart(work, "--stage 1 --systems FisherVoice", env=locale)
    expected = {
        (system, condition, metric): value
        for (system, condition, metric), value in read_results(trained_work_directory).items()
        if system == "fishervoice" and condition.isdecimal()
    }
    assert len(expected) == 12
    assert read_results(work) == expected
    assert not list(tmp_path.rglob("ran"))


def test_stage_0_keeps_data_directory_of_user(synthetic_corpus):
    utt2spk = write_file(Path("work/data/train/utt2spk"), "a mine\n")
    assert "start at --stage 1" in run_quickstart("work", f"--corpus {synthetic_corpus}", ok=False).stderr
    assert utt2spk.read_text() == "a mine\n"


@pytest.mark.long
def test_recipe_counts_silent_and_degenerate_audio(synthetic_corpus, tmp_path):
    corpus = shutil.copytree(synthetic_corpus, tmp_path / "my 'corpus'")
    for side, speaker, sound in (
        ("train", "李 娜", synthesize_samples(1)),
        ("test", "<b>$(touch ran)|", synthesize_samples()),
    ):
        awkward = {
            "silent": sound * 0,
            "short": sound[:100],
            "empty": sound[:0],
            "clipped": np.sign(sound) * 32767,
            "dc": sound + 9000,
        }
        for name, samples in awkward.items():
            write_audio(corpus / side / speaker / f"{name} ;x.WAV", samples)
    listing = sorted(corpus.rglob("*"))
    result = run_recipe("quickstart", tmp_path / "work", "--corpus", corpus, "--systems", "fishervoice,gmm_vsm,best")
    assert "3 utterance(s)" in result.stderr
    assert re.search(r"41 utterances of 7 speakers; [34] had no speech and count as errors", result.stdout)
    assert 70 < read_results(tmp_path / "work")["best", "7", "accuracy"] <= 100 * 38 / 41 + 0.01
    for table in {*(tmp_path / "work/exp").rglob("*.scp")} - {*(tmp_path / "work/exp").rglob("log/**/*.scp")}:
        assert all(np.isfinite(value).all() for value in load_table(f"scp:{table}").values())
    assert sorted(corpus.rglob("*")) == listing
    assert not list(tmp_path.rglob("ran"))


def test_make_feats_limits_jobs_and_removes_stale_archives(trained_work_directory, tmp_path):
    run_command("subset_data_dir.sh", trained_work_directory / "data/test", 3, "data")
    for jobs, archives in (8, 3), (1, 1):
        run_command("01_make_feats.sh", "--nj", jobs, "data", "feats")
        assert len(load_table("scp:feats/feats.scp")) == 3
        assert len(list(tmp_path.glob("feats/feats.*.ark"))) == archives


def test_stage_rejects_statistics_of_other_ubm(enter_work_directory):
    run_line("03_train_ubm.sh --num-gauss 32 --seed 5 exp/plp_lda exp/plp/train exp/other")
    assert "rerun stage 4" in run_failing_line("05_supervectors.sh exp/other exp/plp_ubm/test exp/x")


def test_stage_rejects_features_of_other_type(enter_work_directory):
    message = run_failing_line("04_acc_stats.sh exp/plp_ubm exp/best_mfcc/test exp/x")
    assert "stage 1 made their feats.scp differently (kind mfcc against plp)" in message


def test_later_stages_name_the_stale_stage_until_it_is_rerun(work_directory_copy):
    run_quickstart(work_directory_copy, "--systems fishervoice --stage 3 --stop-stage 3 --seed 5")
    for stage in (5, 7, 8):
        message = run_quickstart(work_directory_copy, f"--systems fishervoice --stage {stage}", ok=False).stderr
        assert re.search(r"final.dubm has changed .* rerun stage 4", message)
    run_quickstart(work_directory_copy, "--systems fishervoice --stage 4")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sistems", "best"], "unknown option --sistems"),
        (["--systems", "best,worst"], "unknown system 'worst'"),
        (["--stage", "1"], "stage 0 writes it"),
        (["--stage", "4"], "final.dubm is missing; stage 3 writes it"),
        (["--stage", "8"], "is missing"),
        (["--stage", "nine"], "from 0 to 8"),
        (["--corpus", "nowhere"], "nowhere is not a directory"),
    ],
)
def test_recipe_rejects_bad_options_and_missing_inputs(tmp_path, options, message):
    assert message in run_recipe("quickstart", tmp_path, *options, ok=False).stderr


def test_recipe_rejects_second_run_in_locked_work_directory(work_directory_copy, tmp_path):
    launcher = write_file(tmp_path / "wait.sh", "#!/usr/bin/env bash\necho waiting; read -r; exit 1\n")
    launcher.chmod(0o755)
    command = [ROOT / "egs/quickstart/run.sh", "--work-dir", work_directory_copy, "--stage", "7", "--cmd", "./wait.sh"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline() == b"waiting\n"
        assert "another run" in run_recipe("quickstart", work_directory_copy, "--stage", 8, ok=False).stderr
    run_recipe("quickstart", work_directory_copy, "--stage", 8, *FISHERVOICE_ONLY)


def test_manual_example_swaps_a_stage(synthetic_corpus):
    script = read_manual_script("A stage of your own")
    run_command("bash", "-euc", script.replace("./run.sh", f"./run.sh --corpus {synthetic_corpus}"))
    assert len(next(iter(load_table("scp:mine/exp/original/test/vectors.scp").values()))) == 26
    assert read_results("mine")["fishervoice", "2", "accuracy"] > 70


def read_manual_script(heading):
    return re.search(rf"## {heading}\n.*?```bash\n(.*?)```", (ROOT / "docs/swapping.md").read_text(), re.DOTALL)[1]


def test_manual_example_verifies_external_vectors_and_keeps_results(enter_work_directory):
    report_files = read_all_files("exp/report")
    metrics = read_results(".")
    run_command("bash", "-euc", read_manual_script("Verification with them"))
    assert read_results(".", "exp/mine/results.tsv")["mine", "all", "eer"] < 30
    assert read_all_files("exp/report") == report_files
    assert read_results(".") == metrics


def test_report_stage_keeps_report_of_other_systems(enter_work_directory):
    metrics = read_results(".")
    assert "name a new output directory" in run_failing_line("08_report.sh data/test exp exp/best/test")
    assert read_results(".") == metrics


@pytest.mark.long
@pytest.mark.parametrize("with_vad", [True, False])
def test_manual_example_uses_kaldi_features(kaldi, trained_work_directory, tmp_path, with_vad):
    shutil.copytree(trained_work_directory / "data", tmp_path / "data")
    script = read_manual_script("Kaldi's own features").replace(
        "./run.sh", f"{ROOT}/egs/quickstart/run.sh --work-dir ."
    )
    run_command("bash", "-euc", script if with_vad else re.sub(r".*compute-vad.*\n", "", script))
    run = tmp_path / "runs/01_make_feats.type=kaldi"
    for table in ["feats.scp", "vad.scp"] if with_vad else ["feats.scp"]:
        np.testing.assert_equal(load_table(f"scp:{run}/exp/plp/test/{table}"), load_table(f"scp:data/test/{table}"))
    assert read_results(run)["fishervoice", "2", "accuracy"] > 80

    for side in ("train", "test"):
        (tmp_path / "data" / side / "wav.scp").unlink()
    run_recipe("quickstart", tmp_path, "--stage", 1, "--systems", "original,eigenvoice,fishervoice")
    assert read_results(tmp_path) == read_results(run)
    assert "best makes its own features" in run_recipe("quickstart", tmp_path, "--stage", 1, ok=False).stderr


def test_stage_rejects_sets_with_different_vad_settings(work_directory_copy):
    run_command("01_make_feats.sh", "--vad-energy-threshold", 6, "data/test", "exp/plp/test", cwd=work_directory_copy)
    message = run_recipe("quickstart", work_directory_copy, *FISHERVOICE_ONLY, "--stage", 4, ok=False).stderr
    assert "(--vad-energy-threshold 6 against 4); name matching directories, or rerun stage 1" in message


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("06_train_subspace.sh --pca-dim 99 data/train exp/original/train x", "--pca-dim 99 is more .* 22 is used"),
        ("06_train_subspace.sh --method pca data/train exp/original/train x", "--pca-dim 200 is more .* 5[34] is used"),
        ("06_train_subspace.sh --dim 9 data/train exp/original/train x", "--dim 9 is more .* 8 is used"),
        ("02_train_frame_lda.sh --splice 0 data/train exp/plp/train x", "--dim 40 is more .* 13 is used"),
        ("07_score.sh data/test exp/best exp/best/test x", "--cohort-top 30 is more .* 18 is used"),
    ],
)
def test_stages_warn_when_lowering_a_dimension(work_directory_copy, command, warning):
    assert re.search(warning, run_command(*command.split(), cwd=work_directory_copy).stderr)


@pytest.fixture
def plda_system(enter_work_directory):
    """The back end exp/plda, with its test vectors."""
    run_line("06_train_plda.sh data/train exp/original/train exp/plda")
    run_line("06_project.sh data/test exp/plda exp/original/test exp/plda/test")


def test_score_stage_takes_plda_from_manifest_or_option(plda_system):
    run_line("07_score.sh data/test exp/plda exp/plda/test by_manifest")
    write_file(Path("outside/plda"), Path("exp/plda/plda").read_bytes())
    run_line("07_score.sh --scorer plda data/test outside exp/plda/test by_option")
    assert read_scores("by_option/scores") == read_scores("by_manifest/scores")


def test_score_stage_needs_option_for_plda_file_that_no_manifest_lists(enter_work_directory):
    write_file(Path("exp/best/plda"), "")
    assert "give --scorer plda" in run_failing_line("07_score.sh data/test exp/best exp/best/test out")


def test_score_stage_with_cosine_option_ignores_plda_file(enter_work_directory):
    write_file(Path("exp/best/plda"), "")
    run_line("07_score.sh --scorer cosine data/test exp/best exp/best/test out")
    assert read_scores("out/scores") == read_scores("exp/best_raw/test/scores")


@pytest.mark.long
def test_back_end_variants_all_cluster(work_directory_copy):
    (work_directory_copy / "data/test/trials").unlink()
    (work_directory_copy / "exp/best/test/scores").unlink()
    run_command(ROOT / "tests/benchmarks/variants.sh", cwd=work_directory_copy)
    actual = [
        value
        for key, value in read_results(work_directory_copy, "exp/variants/results.tsv").items()
        if key[1:] == ("6", "accuracy")
    ]
    assert len(actual) == 9
    assert min(actual) > 50


def test_recipe_accepts_kaldi_ivectors_at_stage_6(kaldi, trained_work_directory, tmp_path):
    shutil.copytree(trained_work_directory / "data", tmp_path / "data")
    run_command(
        ROOT / "tests/benchmarks/kaldi_ivectors.sh",
        "kaldi",
        "data/train",
        "data/test",
        env=os.environ | {"GAUSS": "8", "DIM": "20", "CMN": "false"},
    )
    for side in ("train", "test"):
        (tmp_path / "exp/original" / side).mkdir(parents=True)
        run_command(
            "copy-vector",
            f"ark:kaldi/{side}.ivec.ark",
            f"ark,scp:exp/original/{side}/v.ark,exp/original/{side}/vectors.scp",
        )
    run_recipe("quickstart", tmp_path, "--stage", 6, "--systems", "original,eigenvoice,fishervoice")
    assert read_results(tmp_path)["fishervoice", "2", "accuracy"] > 70

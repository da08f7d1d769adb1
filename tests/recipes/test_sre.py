"""The SRE recipe, on a mu-law tree made from LibriSpeech, and the forms its lists may take."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from fishervoice.audio.reader import open_audio, read_samples, to_int16
from fishervoice.io.tables import read_table
from fishervoice.model_io.kaldi_models import read_gmm
from helpers import (
    ROOT,
    add_formatting_noise,
    read_results,
    read_sweep_results,
    run_command,
    run_expecting_failure,
    run_line,
    run_recipe,
    write_audio,
    write_file,
)


def write_call(path, recordings):
    parts = []
    for recording in recordings:
        with open_audio(recording) as decoder:
            parts.append(to_int16(read_samples(decoder, 8000)))
    write_audio(path, np.concatenate(parts), 8000, format="NIST", subtype="ULAW")


@pytest.fixture(scope="module")
def discs(test_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("discs")
    for year, side, count in ("2002", "train", 12), ("2001", "test", 8):
        key = []
        directories = sorted((test_data / "corpora/librispeech_sample" / side).iterdir())[:count]
        for model, directory in enumerate(directories, 1000):
            recordings = sorted(directory.rglob("*.opus"))
            write_call(root / year / f"Disc1/TRAIN/{('MALE', 'FEMALE')[model % 2]}/{model}.SPH", recordings[:5])
            for letter, recording in zip("abc", recordings[-3:], strict=True):
                write_call(root / year / f"disc2/test/x{model}{letter}.sph", [recording])
                key.append(f"x{model}{letter} {model}\n")
        write_file(root / f"{year}.key", "".join(key))
        models = " ".join(map(str, range(1000, 1000 + count)))
        write_file(root / year / "disc2/test/DETECT1.NDX", "".join(f"{line.split()[0]} {models}\n" for line in key))
    return root


def make_corpus_options(discs):
    return "--corpus", discs / "2001", "--background-corpus", discs / "2002"


@pytest.fixture(scope="module")
def sre_work_directory(discs, test_data, tmp_path_factory):
    """The recipe's work directory with all systems. Its standard output is in the file `stdout`."""
    work = tmp_path_factory.mktemp("sre")
    conf = write_file(work / "phones.conf", f"zh sphinx {test_data}/phone_models/zh\r\nen\tSphinx en-us\r\n")
    key_options = "--key", discs / "2001.key", "--background-key", discs / "2002.key"
    system_options = "--phone-config", conf, "--systems", "gmm_vsm,gmm_ngram,phone_vsm,phone_ngram,best"
    process = run_recipe("sre2001", work, *make_corpus_options(discs), *key_options, *system_options)
    write_file(work / "stdout", process.stdout)
    return work


@pytest.mark.long
def test_sre_recipe_compares_its_counts_with_paper(sre_work_directory):
    expected = "8 training files (the paper: 174), 24 test files (the paper: 2,038) and 192 trials"
    assert expected in (sre_work_directory / "stdout").read_text()


@pytest.mark.long
def test_sre_recipe_reaches_expected_eer(sre_work_directory):
    actual = read_results(sre_work_directory)
    assert actual["best", "all", "eer"] < 15
    assert actual["gmm_vsm", "all", "eer"] < 25
    assert ("best", "female", "min_dcf") in actual


@pytest.mark.long
@pytest.mark.parametrize("system", ["gmm_ngram", "phone_vsm", "phone_ngram"])
def test_sre_token_system_scores_targets_higher(sre_work_directory, system):
    is_target = np.loadtxt(sre_work_directory / "data/test/trials", str, usecols=2) == "target"
    scores = np.loadtxt(sre_work_directory / f"exp/{system}/test/scores", usecols=2)
    assert mannwhitneyu(scores[is_target], scores[~is_target], alternative="greater").pvalue < 0.002


@pytest.mark.long
def test_tokenization_experiments_agree_with_recipe(sre_work_directory):
    expected = read_results(sre_work_directory)
    run_line("tokenization_experiments.sh --gaussians=8,128 --tokenizers=1,15 exp/experiments", cwd=sre_work_directory)
    table1 = read_sweep_results(sre_work_directory / "exp/experiments/table1")
    figure2 = read_sweep_results(sre_work_directory / "exp/experiments/figure2")
    figure3 = read_results(sre_work_directory, "exp/experiments/figure3/results.tsv")
    assert table1["128", "gmm_vsm", "all", "eer"] == figure2["1", "gmm_vsm", "all", "eer"]
    assert table1["128", "gmm_vsm", "all", "eer"] < table1["8", "gmm_vsm", "all", "eer"]
    assert figure2["15", "gmm_vsm", "all", "eer"] == expected["gmm_vsm", "all", "eer"]
    assert figure3 == {key: value for key, value in expected.items() if key[0] != "best"}
    assert read_results(sre_work_directory) == expected


@pytest.mark.long
def test_back_end_variants_all_verify(sre_work_directory):
    run_command(ROOT / "tests/benchmarks/variants.sh", cwd=sre_work_directory)
    metrics = read_results(sre_work_directory, "exp/variants/results.tsv")
    eers = [value for key, value in metrics.items() if key[1:] == ("all", "eer")]
    assert len(eers) == 12
    assert max(eers) < 35


@pytest.mark.long
def test_train_tokenizers_retrains_gmms_of_ubm_size(sre_work_directory, tmp_path):
    run_line("03_train_ubm.sh --num-gauss 8 exp/mfcc_ubm exp/mfcc/train exp/small_ubm", cwd=sre_work_directory)
    arguments = f"data/train exp/small_ubm exp/mfcc/train {tmp_path}/gmm"
    run_line(f"03_train_tokenizers.sh --method=retrain --num-tokenizers=2 {arguments}", cwd=sre_work_directory)
    assert [read_gmm(path).num_gauss for path in Path("gmm").glob("*.dubm")] == [8, 8]


@pytest.mark.long
def test_tokenize_phones_imports_ctm(sre_work_directory):
    phone_directory = sre_work_directory / "exp/phone/test/zh"
    write_file(Path("other.conf"), f"mine ctm {phone_directory}/phones.ctm\n")
    run_line(f"04_tokenize_phones.sh --phone-config ./other.conf {sre_work_directory}/data/test imported")
    actual = [len(tokens) for _, tokens in read_table("scp:imported/mine/tokens.scp", "integers")]
    assert actual == [len(tokens) for _, tokens in read_table(f"scp:{phone_directory}/tokens.scp", "integers")]


@pytest.mark.long
def test_sre_recipe_without_keys_writes_scores_only(discs, tmp_path):
    result = run_recipe("sre2001", tmp_path, *make_corpus_options(discs), "--systems", "gmm_vsm")
    assert "12 training files alone" in result.stderr
    assert "no error rates" in result.stdout
    assert len((tmp_path / "exp/gmm_vsm/test/scores").read_text().splitlines()) == 192
    assert read_results(tmp_path) == {}


@pytest.mark.parametrize(
    ("index", "key"),
    [
        ("x1000a 1000 1001\nx1001a 1000 1001", "x1000a 1000\nx1001a 1001"),
        (
            "1000 m X1000A.sph\n1001 f x1000a:A\n1000 m x1001a a\n1001 f x1001a",
            "1 f 30 x1001a cell 1001\n2 m 20 x1000a cell 1000",
        ),
        ("1000 x1000a target\n1001 x1000a nontarget\n1000 x1001a nontarget\n1001 x1001a target",) * 2,
        (
            "x1000a 1000\nx1000a 1001\nx1001a 1000\nx1001a 1001",
            "M 1000 1C x1000a T\nF 1001 1C x1000a F\nM 1000 1C x1001a F\nF 1001 1C x1001a T",
        ),
    ],
)
def test_prepare_sre_accepts_index_and_key_formats(discs, tmp_path, index, key):
    lists = (
        "--index",
        write_file(tmp_path / "index", add_formatting_noise(index)),
        "--key",
        write_file(tmp_path / "key", add_formatting_noise(key)),
    )
    run_command("prepare_sre.py", *lists, discs / "2001", discs / "2002", "data")
    assert sorted(Path("data/test/trials").read_text().splitlines()) == [
        "1000 x1000a target",
        "1000 x1001a nontarget",
        "1001 x1000a nontarget",
        "1001 x1001a target",
    ]


def test_prepare_sre_rejects_lists_that_miss_segments(discs, tmp_path):
    command = "prepare_sre.py", discs / "2001", discs / "2002", "data"
    assert "lacks 23 test segment(s)" in run_expecting_failure(
        *command, "--key", write_file(tmp_path / "key", "x1000a 1000\n")
    )
    assert "lacks 1 test segment(s) (gone)" in run_expecting_failure(
        *command, "--index", write_file(tmp_path / "index", "gone 1000 1001\n")
    )


def test_prepare_sre_rejects_key_that_matches_models_by_chance(discs, tmp_path):
    segments = [line.split()[0] for line in (discs / "2001.key").read_text().splitlines()]
    key = write_file(
        tmp_path / "key", "".join(f"{name} {1007 + number // 3}\n" for number, name in enumerate(segments))
    )
    assert "only 1 of 8 models have a target" in run_expecting_failure(
        "prepare_sre.py", "--key", key, discs / "2001", discs / "2002", "data"
    )

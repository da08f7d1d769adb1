"""run.sh --apply, and the checks that training and test data are disjoint."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from fishervoice.data.data_directory import DataDir
from helpers import (
    add_formatting_noise,
    load_table,
    read_all_files,
    read_results,
    read_scores,
    run_command,
    run_expecting_failure,
    run_recipe,
    synthesize_samples,
    write_audio,
    write_file,
)


def test_apply_reproduces_test_set_metrics(work_directory_copy):
    run_command("stage.py", "relocate", work_directory_copy)
    before = read_all_files(work_directory_copy / "exp")
    for name in ("wav.scp", "utt2spk", "utt2session"):
        write_file(
            Path("mine/test", name), add_formatting_noise((work_directory_copy / "data/test" / name).read_text())
        )
    assert "exp/SYSTEM/mine_test" in run_recipe("quickstart", work_directory_copy, "--apply", "mine/test").stderr
    assert read_results(work_directory_copy, "exp/apply/mine_test/results.tsv") == pytest.approx(
        read_results(work_directory_copy), abs=1e-3
    )
    assert len(read_results(work_directory_copy)) > 60
    assert read_all_files(work_directory_copy / "exp").items() > before.items()


def test_apply_without_labels_writes_vectors_and_clusters(work_directory_copy, synthetic_corpus):
    files = sorted((synthetic_corpus / "test").rglob("*.wav"))[:18]
    lines = [f"u{number:02d} {path.relative_to(synthetic_corpus)}\n" for number, path in enumerate(files)]
    lines[0] = f"u00 cat {files[0].relative_to(synthetic_corpus)} |\n"
    write_file(Path("calls/wav.scp"), "".join(lines))
    result = run_recipe("quickstart", work_directory_copy, "--apply", Path("calls").resolve(), cwd=synthetic_corpus)
    assert result.stderr.index("has no trials") < result.stderr.index("no speakers") < result.stderr.index("stage 1")
    for system in ("original", "fishervoice", "gmm_vsm", "best"):
        actual, expected = (
            list(load_table(f"scp:{work_directory_copy}/exp/{system}/{name}/vectors.scp").values())
            for name in ("calls", "test")
        )
        assert len(actual) == 18
        np.testing.assert_allclose(actual[0], expected[0], atol=1e-3)
    labels = (work_directory_copy / "exp/best_auto/calls/labels").read_text().split()[1::2]
    assert labels == [cluster for cluster in "123" for _ in range(6)]
    assert "best_auto: no metrics; its labels are in" in result.stdout


@pytest.mark.long
def test_apply_accepts_kaldi_and_voxceleb_trials(work_directory_copy):
    data = DataDir.read(work_directory_copy / "data/test")
    pairs = [(a, b, data.utt2spk[a] == data.utt2spk[b]) for a in list(data.wav)[::3] for b in data.wav if a < b]
    end = {key: "/".join(Path(path).parts[-3:]) for key, path in data.wav.items()}
    lists = {
        "kaldi": [f"{a} {b} {'target' if same else 'nontarget'}" for a, b, same in pairs],
        "vox": [f"{same:d} {end[a]} {end[b]}" for a, b, same in pairs],
    }
    for name, lines in lists.items():
        write_file(Path(name, "trials"), add_formatting_noise("\n".join(lines)))
        shutil.copy(work_directory_copy / "data/test/wav.scp", name)
        run_recipe("quickstart", work_directory_copy, "--apply", name, "--systems", "fishervoice,gmm_vsm,best")
    actual = read_results(work_directory_copy, "exp/apply/vox/results.tsv")
    assert actual == read_results(work_directory_copy, "exp/apply/kaldi/results.tsv")
    assert actual["best", "all", "eer"] < 15
    assert actual["gmm_vsm", "all", "eer"] < 40
    vectors = load_table(f"scp:{work_directory_copy}/exp/fishervoice/test/vectors.scp")
    cosines = {
        (a, b): vectors[a] @ vectors[b] / np.linalg.norm(vectors[a]) / np.linalg.norm(vectors[b]) for a, b, _ in pairs
    }
    assert read_scores(work_directory_copy / "exp/fishervoice/vox/scores") == pytest.approx(cosines, abs=1e-4)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"utt2spk": "a s"}, "has no wav.scp"),
        ({"wav.scp": "a gone.wav\nb b.wav"}, "the audio of 1 recording(s) (a) is missing"),
        ({"wav.scp": "a a.wav\nb b.wav", "utt2spk": "a s"}, "1 utterance(s) (b) are not in utt2spk"),
        (
            {"wav.scp": "a a.wav\nb b.wav", "trials": "s a target\ns b nontarget"},
            "no file enroll, and lacks 1 model(s) (s)",
        ),
        ({"wav.scp": "a a.wav\nb b.wav", "trials": "a b target\na c nontarget"}, "lacks 1 utterance(s) (c)"),
        ({"wav.scp": "a a.wav\nb b.wav", "trials": "1 a b"}, "needs targets and nontargets"),
        ({"wav.scp": "a a.wav\nb b.wav", "trials": "1 a a\n0 a b"}, "1 trial(s) (a a) test a model on"),
        ({"wav.scp": "a a.wav\nb b.wav", "utt2spk": "a voice001\nb s"}, "1 speaker(s) (voice001) are in both"),
    ],
)
def test_apply_reports_incomplete_set_before_computation(work_directory_copy, files, message):
    for number, name in enumerate(("a.wav", "b.wav")):
        write_audio(Path(name), synthesize_samples(number))
    for name, text in files.items():
        write_file(Path("new", name), text)
    assert message in run_recipe("quickstart", work_directory_copy, "--apply", "new", ok=False).stderr
    assert not list(work_directory_copy.glob("exp/*/new"))


def test_apply_rejects_untrained_work_directory(trained_work_directory):
    assert (
        "no system is trained"
        in run_recipe("quickstart", "empty", "--apply", trained_work_directory / "data/test", ok=False).stderr
    )


def write_two_sets(test_audio, test_segment=None):
    write_file(Path("train/wav.scp"), "a a.wav\nb b.wav\nquiet zero.wav\n")
    write_file(Path("train/segments"), "a1 a 0 1\nb1 b 0 -1\nq1 quiet 0 -1\n")
    write_file(Path("train/utt2spk"), "a1 s\nb1 t\nq1 t\n")
    write_file(Path("test/wav.scp"), f"x {test_audio}\nquiet other_zero.wav\n")
    write_file(Path("test/segments"), f"x1 x {test_segment or '0 -1'}\nq2 quiet 0 -1\n")
    write_file(Path("test/utt2spk"), "x1 u\nq2 u\n")
    for number, name in enumerate("abc"):
        write_audio(Path(f"{name}.wav"), synthesize_samples(number))
    for name in ("zero.wav", "other_zero.wav"):
        write_audio(Path(name), np.zeros(32000))
    write_audio(Path("copy.flac"), soundfile.read("a.wav", dtype="int16")[0])
    Path("link.wav").symlink_to("a.wav")
    write_audio(Path("same_opening.wav"), np.append(synthesize_samples(0)[:8000], synthesize_samples(2)[8000:]))
    return "data_dir.py", "disjoint", "--nj=2", "train", "test"


@pytest.mark.parametrize(
    ("audio", "segment"), [("./a.wav", ""), ("link.wav", ""), ("copy.flac", ""), ("a.wav", "0.2 1.2")]
)
def test_disjoint_rejects_audio_in_both_sets(audio, segment):
    assert "the same audio is in both train and test: 1 pair(s) (a1 = x1)" in run_expecting_failure(
        *write_two_sets(audio, segment)
    )


@pytest.mark.parametrize(("audio", "segment"), [("c.wav", ""), ("same_opening.wav", ""), ("a.wav", "0.9 1.9")])
def test_disjoint_accepts_distinct_audio_and_segments(audio, segment):
    run_command(*write_two_sets(audio, segment))


def test_disjoint_finds_duplicate_among_many_files():
    command = write_two_sets("c.wav")
    speech = synthesize_samples(3)
    for number in range(300):
        write_audio(Path(f"{number}.wav"), speech[number:])
    write_audio(Path("copy.flac"), soundfile.read("277.wav", dtype="int16")[0])
    for directory, files in (
        ("train", [f"{n}.wav" for n in range(100, 300)]),
        ("test", ["0.wav", "copy.flac", "99.wav"]),
    ):
        Path(directory, "segments").unlink()
        write_file(Path(directory, "wav.scp"), "".join(f"{name} {name}\n" for name in files))
        write_file(Path(directory, "utt2spk"), "".join(f"{name} {directory}{name}\n" for name in files))
    assert "1 pair(s) (277.wav = copy.flac)" in run_expecting_failure(*command)


def test_stages_reject_trial_on_enrollment_utterance(work_directory_copy):
    model, key = (work_directory_copy / "data/test/enroll").read_text().split()[:2]
    with open(work_directory_copy / "data/test/trials", "a") as trials:
        trials.write(f"{model} {key} target\n")
    commands = [
        "data_dir.py disjoint data/train data/test",
        "07_score.sh data/test exp/best exp/best/test x",
        "07_score.sh data/test exp/gmm_vsm exp/gmm_vsm/test x",
        "07_score_gmm.sh data/test exp/plp_ubm exp/plp/test x",
    ]
    for command in commands:
        assert f"1 trial(s) ({model} {key}) test a model on" in run_expecting_failure(
            *command.split(), cwd=work_directory_copy
        )

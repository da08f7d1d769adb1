"""Pretrained networks in the command and the API."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile

import fishervoice
from fishervoice.features.resampling import resample
from helpers import (
    load_table,
    run_command,
    run_expecting_failure,
    run_failing_line,
    run_line,
    synthesize_samples,
    write_audio,
    write_file,
)
from onnx_networks import write_non_speaker_network, write_tiny_network


@pytest.fixture
def audio(tmp_path):
    return [write_audio(tmp_path / f"in/{number}.wav", synthesize_samples(number % 2, number)) for number in range(4)]


def test_default_model_is_neural_and_outputs_name_it(campp, test_data):
    directories = sorted((test_data / "corpora/librispeech_sample/test").iterdir())[:5]
    files = [sorted(directory.rglob("*.opus"))[:4] for directory in directories]
    assert (
        "in 5 clusters (model: neural)"
        in run_command("fishervoice", "cluster", *np.ravel(files), "--out", "out").stderr
    )
    assert '"--model": "neural"' in Path("out/fishervoice-manifest.json").read_text()
    assert "by the model neural" in Path("out/report.html").read_text()
    table = run_command("fishervoice", "verify", "--enroll", files[0][0], "--test", files[0][3], files[1][0]).stdout
    assert [line.split("\t")[2::2] for line in table.splitlines()[1:]] == [["same", "neural"], ["different", "neural"]]


def test_verify_calibrates_for_bandwidth_of_each_pair(campp, test_data):
    directories = sorted((test_data / "corpora/librispeech_sample/test").iterdir())[:12]
    wide = [[soundfile.read(path, dtype="f")[0] for path in sorted(f.rglob("*.opus"))[:2]] for f in directories]
    narrow = [[(resample(samples, 16000, 8000), 8000) for samples in pair] for pair in wide]
    for known in ((wide[0][0], 16000), narrow[0][0]):
        llrs = [verdict.llr for verdict in fishervoice.verify(known, [pair[1] for pair in narrow]).verdicts]
        assert llrs[0] > 2.3 > max(llrs[1:])
        assert np.median(llrs[1:]) < -2
    pair = (wide[0][0], 16000), (wide[1][0], 16000)
    alone, beside = (fishervoice.verify(pair[0], [pair[1], *more]).verdicts[0].llr for more in ([], narrow[2]))
    assert alone == pytest.approx(beside)


def test_neural_rejects_network_other_than_campp(campp, audio, tmp_path, monkeypatch):
    changed = onnx.load(campp)
    largest = max(changed.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    largest.raw_data = (np.frombuffer(largest.raw_data, "f") * np.float32(0.9)).tobytes()
    (tmp_path / "tuned").mkdir()
    onnx.save(changed, tmp_path / "tuned/speaker.onnx")
    for directory in (tmp_path / "tuned", write_tiny_network(tmp_path / "other/speaker.onnx").parent):
        monkeypatch.setenv("FISHERVOICE_MODELS", str(directory))
        assert "is not CAM++" in run_expecting_failure(
            "fishervoice", "verify", "--enroll", audio[0], "--test", audio[1]
        )


def test_user_network_without_metadata_needs_conf_file(audio):
    write_tiny_network(Path("mine.onnx"), {})
    assert "give --framework in mine.conf" in run_failing_line("fishervoice embed in --model mine.onnx --out out")


def test_embed_reads_conf_file_of_user_network(audio):
    write_tiny_network(Path("mine.onnx"), {})
    write_file(Path("mine.conf"), "--framework=WeSpeaker\r\n--network-rate=16000\r\n")
    run_line("fishervoice embed in --model mine.onnx --out out")
    assert np.shape(list(load_table("scp:out/vectors.scp").values())) == (4, 24)


def test_embedding_is_unchanged_by_long_silence_after_speech():
    model = fishervoice.load_model(write_tiny_network(Path("mine.onnx")))
    speech = np.concatenate([synthesize_samples(speaker, seconds=4) for speaker in range(9)])
    five_minutes = np.pad(speech, (0, 300 * 16000 - len(speech))).astype(np.int16)
    twenty_minutes = np.pad(five_minutes, (0, 3 * len(five_minutes)))
    expected, actual = fishervoice.embed([(five_minutes, 16000), (twenty_minutes, 16000)], model=model).vectors
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_user_network_clusters_with_given_count(audio):
    assert fishervoice.cluster(audio, 2, model=write_tiny_network(Path("mine.onnx"))).clusters.max() == 2


@pytest.mark.parametrize("command", ["verify --enroll in/0.wav --test in", "cluster in --out out"])
def test_user_network_needs_back_end_for_decisions(audio, command):
    write_tiny_network(Path("mine.onnx"))
    assert "need a back end" in run_failing_line(f"fishervoice {command} --model mine.onnx")


def write_truncated_network(path):
    return write_file(path, write_tiny_network(path).read_bytes()[:1000])


@pytest.mark.parametrize(
    ("write_network", "message"),
    [
        (write_truncated_network, "is corrupt"),
        (Path.touch, "is corrupt"),
        (write_non_speaker_network, "is no speaker network"),
        (
            lambda path: write_tiny_network(path, {"framework": "nemo", "sample_rate": "16000"}),
            "invalid choice: 'nemo'",
        ),
        (lambda path: None, "is missing"),
    ],
)
def test_load_model_rejects_corrupt_and_unsupported_networks(write_network, message):
    write_network(Path("mine.onnx"))
    with pytest.raises(fishervoice.InputError, match=f"mine.onnx.* {message}"):
        fishervoice.load_model("mine.onnx")


def test_diarize_rejects_wrong_segmentation_network(audio, monkeypatch):
    Path("networks").mkdir()
    write_non_speaker_network(Path("networks/segmentation.onnx"))
    monkeypatch.setenv("FISHERVOICE_MODELS", "networks")
    assert "is not pyannote's" in run_failing_line("fishervoice diarize in/0.wav --out out")


def test_default_model_reports_corrupt_network(audio, monkeypatch):
    write_truncated_network(Path("networks/speaker.onnx"))
    monkeypatch.setenv("FISHERVOICE_MODELS", "networks")
    assert "networks/speaker.onnx is corrupt" in run_failing_line("fishervoice embed in/0.wav --out out")


@pytest.fixture
def stored_vectors(audio):
    """`first` has the embeddings of keys 0 and 1. Those of 2 and 3 are in `same`, and by another model in `other`."""
    for name, seed, files in ("first", 0, audio[:2]), ("other", 1, audio[2:]), ("same", 0, audio[2:]):
        network = write_tiny_network(Path(name, "speaker.onnx"), seed=seed)
        run_command("fishervoice", "embed", *files, "--model", network, "--out", name)


def test_embed_writes_manifest(stored_vectors):
    steps = json.loads(Path("first/fishervoice-manifest.json").read_text())["steps"]
    assert steps[0]["kind"] == "embed"


def test_cluster_vectors_accepts_only_tables_of_one_model(stored_vectors):
    for name in ("same", "other"):
        write_file(Path(f"{name}.scp"), Path("first/vectors.scp").read_text() + Path(name, "vectors.scp").read_text())
    run_line("cluster-vectors.py --num-clusters=2 scp:same.scp labels")
    assert "different models" in run_failing_line("cluster-vectors.py --num-clusters=2 scp:other.scp labels")


def test_score_vectors_rejects_cohort_of_other_model(stored_vectors):
    write_file(Path("trials"), "0 1\n")
    message = run_failing_line("score-vectors.py --cohort=ark:other/vectors.ark none scp:first/vectors.scp trials -")
    assert "different models" in message


def test_project_stage_accepts_only_vectors_of_training_model(stored_vectors):
    write_file(Path("train/utt2spk"), "0 s\n1 t\n")
    write_file(Path("test/utt2spk"), "2 s\n3 t\n")
    run_line("06_train_subspace.sh --method=centre train first subspace")
    run_line("06_project.sh test subspace same out")
    assert "--identity" in run_failing_line("06_project.sh test subspace other out")

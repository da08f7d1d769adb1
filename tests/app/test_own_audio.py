"""The fishervoice command and the API, with the shipped models."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kaldiio
import numpy as np
import pytest
import soundfile

import fishervoice
from fishervoice.features.resampling import resample
from fishervoice.inference import embedding
from fishervoice.inference.model import Model
from fishervoice.model_io.hub import SHIPPED_MODELS_DIRECTORY
from fishervoice.utils.text import escape_spreadsheet_cell
from helpers import (
    load_table,
    run_command,
    run_failing_line,
    run_line,
    synthesize_samples,
    write_audio,
    write_file,
)


@pytest.fixture(scope="module")
def speakers(test_data):
    """Recordings of four test speakers, from one chapter each."""
    directories = sorted((test_data / "corpora/librispeech_sample/test").iterdir())[1:5]
    return {
        directory.name: sorted(max(sorted(directory.iterdir()), key=lambda c: len(list(c.iterdir()))).iterdir())
        for directory in directories
    }


def read_tsv_mapping(path):
    return dict(line.split("\t") for line in Path(path).read_text().splitlines()[1:])


@pytest.fixture(scope="module")
def clustered_directory(speakers, tmp_path_factory):
    """A directory with `=in`, which has mixed formats, hostile names and unusable files, and its clusters in `out`."""
    directory = tmp_path_factory.mktemp("clustered")
    input_directory = directory / "=in"
    formats = [("wav", 44100, 2, 1), ("flac", 16000, 1, 0.1), ("ogg", 48000, 1, 1), ("mp3", 22050, 2, 1)]
    for speaker, paths in speakers.items():
        for path, (suffix, rate, channel_count, gain) in zip(paths, formats, strict=False):
            samples = resample(soundfile.read(path, dtype="float32")[0], 16000, rate) * gain
            name = f"{speaker} <img src=x>$(touch ran).{suffix}"
            write_audio(input_directory / name, np.column_stack([samples] * channel_count), rate)
    write_audio(input_directory / "silence.wav", np.zeros(8000), 8000)
    write_audio(input_directory / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 40000))
    write_audio(input_directory / "hum.wav", np.sin(np.arange(40000) / 9) / 3)
    for name in ("broken.wav", "phone.m4a", "notes.txt"):
        write_file(input_directory / name, "not audio")
    write_file(directory / "summary", run_line("fishervoice cluster =in --out out", cwd=directory).stderr)
    return directory


def test_cluster_groups_speakers_across_formats(clustered_directory):
    summary = (clustered_directory / "summary").read_text()
    assert "16 recordings in 4 clusters (model: wideband); 5 skipped" in summary
    labels = read_tsv_mapping(clustered_directory / "out/labels.tsv")
    assert len({(path.split()[0], cluster) for path, cluster in labels.items()}) == 4


def test_cluster_gives_reason_for_each_unusable_file(clustered_directory):
    skipped = read_tsv_mapping(clustered_directory / "out/skipped.tsv")
    first_words = {Path(path).stem: reason.split()[0] for path, reason in skipped.items()}
    assert first_words == {"silence": "no", "hiss": "no", "hum": "no", "broken": "cannot", "phone": "cannot"}


def test_cluster_keeps_file_names_as_text(clustered_directory):
    for path in read_tsv_mapping(clustered_directory / "out/labels.tsv"):
        assert path.startswith("./=in/")
        assert (clustered_directory / path).exists()
    page = (clustered_directory / "out/report.html").read_text()
    assert page.count("<audio") >= 12
    assert "<img src=x>" not in page
    assert not (clustered_directory / "ran").exists()


def test_cluster_uses_given_speaker_count(clustered_directory):
    assert (
        "in 2 clusters" in run_line(f"fishervoice cluster {clustered_directory}/=in --num-speakers 2 --out out").stderr
    )


def test_cluster_rejects_more_speakers_than_recordings(clustered_directory):
    message = run_failing_line(f"fishervoice cluster {clustered_directory}/=in --num-speakers 30 --out out")
    assert "cannot hold 30 speakers" in message


def test_cluster_finds_one_cluster_for_single_speaker_sets(test_data):
    chapters = sorted((test_data / "corpora/librispeech_sample/test").glob("*/*"))
    assert np.mean([fishervoice.cluster(chapter).clusters.max() == 1 for chapter in chapters]) >= 0.9


def test_cluster_accepts_single_recording():
    write_audio(Path("a.wav"), synthesize_samples())
    run_line("fishervoice cluster a.wav --out out")
    assert read_tsv_mapping("out/labels.tsv") == {"a.wav": "1"}


def test_verify_command_gives_each_test_its_outcome(speakers):
    enrolled, other, *_ = speakers.values()
    short_clip = write_audio(Path("short.wav"), soundfile.read(enrolled[3])[0][8000:22000])
    tests = enrolled[2], other[0], short_clip, "gone.wav"
    process = run_command("fishervoice", "verify", "--json", "--enroll", *enrolled[:2], "--test", *tests)
    answer = json.loads(process.stdout)
    target, nontarget, short = answer["results"]
    assert [row["decision"] for row in answer["results"]] == ["same", "different", "too little speech"]
    assert target["llr"] > 1 > -1 > nontarget["llr"]
    assert short["llr"] is None
    assert [row["path"] for row in answer["skipped"]] == ["gone.wav"]


@pytest.mark.parametrize(("options", "decision"), [("", "same"), ("--threshold 99", "different")])
def test_verify_command_applies_threshold(options, decision):
    write_audio(Path("a.wav"), synthesize_samples(seconds=4))
    assert f"\t{decision}\t" in run_line(f"fishervoice verify --enroll a.wav --test a.wav {options}").stdout


def test_verify_command_rejects_missing_enrollment():
    write_audio(Path("a.wav"), synthesize_samples())
    assert "enrollment audio" in run_failing_line("fishervoice verify --enroll gone.wav --test a.wav")


def test_default_model_accepts_audio_from_8_khz():
    wide = synthesize_samples() / 32768
    narrow = resample(wide, 16000, 8000)
    actual = fishervoice.embed([(wide, 16000), (narrow, 8000), (resample(narrow, 8000, 44100), 44100), (narrow, 4000)])
    assert actual.model.name == "wideband"
    assert actual.vectors.shape == (3, 300)
    assert actual.quality[0, 1] > 5000 > 4300 > actual.quality[1:, 1].max()
    assert actual.vectors[1] @ actual.vectors[2] > 0.95
    assert "sampled at 4000 Hz" in actual.skipped[0].reason
    assert np.prod(fishervoice.embed([(wide, 16000), (narrow, 8000)], model="telephone").vectors, axis=0).sum() > 0.95


def test_embed_is_equal_for_paths_arrays_and_data_directories(tmp_path):
    samples = synthesize_samples()
    for name in ("a/x.wav", "a/b/x.flac"):
        write_audio(tmp_path / name, samples)
    write_audio(tmp_path / "odd|", samples, format="WAV")
    write_file(tmp_path / "data/wav.scp", "r cat a/x.wav |\n")
    write_file(tmp_path / "data/segments", "part r 0 -1\n")
    run_command("fishervoice", "embed", "a", "a/x.wav", "data", "odd|", "--out", "out")
    assert read_tsv_mapping("out/keys.tsv") == {"x": "a/x.wav", "x-2": "a/b/x.flac", "part": "part", "odd_": "odd|"}
    expected = fishervoice.embed([(samples, 16000), (samples / 32768, 16000), (samples / 327680, 16000)]).vectors
    np.testing.assert_allclose(np.array(list(load_table("scp:out/vectors.scp").values())) @ expected.T, 1, atol=1e-4)


def test_embed_is_thread_safe():
    recordings = [(synthesize_samples(speaker, seconds=20), 16000) for speaker in range(4)]
    with ThreadPoolExecutor(4) as pool:
        actual = [embeddings.vectors[0] for embeddings in pool.map(fishervoice.embed, recordings)]
    np.testing.assert_allclose(actual, fishervoice.embed(recordings).vectors, atol=1e-5)


def test_shipped_models_total_under_15_mb():
    assert sum(path.stat().st_size for path in SHIPPED_MODELS_DIRECTORY.rglob("*") if path.is_file()) < 15e6


@pytest.mark.parametrize("text", ["=1+1", " @x", "+1", "-1+1", '"=1"'])
def test_escape_spreadsheet_cell_disables_formulas(text):
    assert escape_spreadsheet_cell(text) == f"'{text}"
    assert escape_spreadsheet_cell(f"a\t{text}\n") == f"a\\t{text}\\n"


def test_moved_output_directory_keeps_embeddings_readable(tmp_path):
    write_audio(tmp_path / "in/a[1].wav", synthesize_samples())
    run_command("fishervoice", "embed", "in", "--out", "first")
    vectors = load_table("scp:first/vectors.scp")
    Path("first").rename("moved")
    run_command("fishervoice", "cluster", "in", "--out", "moved")
    np.testing.assert_equal(dict(kaldiio.load_scp("moved/vectors.scp")), vectors)


@pytest.mark.parametrize("command", ["embed", "diarize", "cluster"])
def test_commands_accept_maximum_length_file_name(speakers, tmp_path, command):
    for name, path in zip(("\u738b" * 83 + "a.opus", "b.opus"), next(iter(speakers.values())), strict=False):
        write_file(tmp_path / "audio" / name, path.read_bytes())
    assert "0 skipped" in run_command("fishervoice", command, "audio", "--out", "out").stderr


@pytest.mark.parametrize("model_set", ["offline", "networks"], indirect=True)
def test_results_are_independent_of_job_count(model_set, speakers, tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "CHUNK_SECONDS", 30)
    monkeypatch.setattr(embedding, "_BYTES_PER_TASK", 50_000)
    paths = [speaker_paths[0] for speaker_paths in speakers.values()]
    speech = np.concatenate([soundfile.read(path)[0] for path in next(iter(speakers.values()))])
    audio = [
        *paths,
        write_file(tmp_path / "bad.mp3", "x"),
        write_audio(tmp_path / "long.wav", np.resize(speech, 70 * 16000)),
    ]
    one, three = (fishervoice.embed(audio, nj=nj) for nj in (1, 3))
    np.testing.assert_array_equal(one.vectors, three.vectors)
    assert one.skipped == three.skipped != []
    assert one.speech_seconds[-1] > 45
    assert np.linalg.norm(one.vectors[-1]) == pytest.approx(1)
    assert (one.vectors[:-1] @ one.vectors[-1]).argmax() == 0
    one, three = (fishervoice.diarize(audio, nj=nj) for nj in (1, 3))
    assert (one.turns, one.skipped) == (three.turns, three.skipped)


def test_out_of_memory_skips_only_its_recording(speakers, tmp_path, monkeypatch):
    def requantize_samples(model, samples):
        return np.empty(1 << 50) if len(samples) > 16000 * 40 else samples

    monkeypatch.setattr(Model, "requantize_samples", requantize_samples)
    audio = [
        write_audio(tmp_path / "large.wav", np.resize(synthesize_samples(), 16000 * 50)),
        *next(iter(speakers.values())),
    ]
    for actual in fishervoice.embed(audio), fishervoice.diarize(audio):
        assert actual.skipped == [(str(audio[0]), "there is not enough memory for it; cut it into parts")]


@pytest.mark.parametrize("function", [fishervoice.embed, fishervoice.diarize])
def test_worker_crash_skips_only_its_recording_and_names_the_signal(function, monkeypatch):
    def crash_on_long_recording(model, samples):
        return os.kill(os.getpid(), signal.SIGSEGV) if len(samples) > 16000 * 3 else samples

    monkeypatch.setattr(Model, "requantize_samples", crash_on_long_recording)
    monkeypatch.setattr(embedding, "_BYTES_PER_TASK", 500_000)
    paths = [write_audio(Path(f"{n}.wav"), synthesize_samples(seconds=4 if n == 2 else 2)) for n in range(12)]
    expected_reason = "a worker process was killed by signal 11 (Segmentation fault)"
    assert function(paths, nj=2).skipped == [("2.wav", expected_reason)]

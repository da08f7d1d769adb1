"""--channel and --track, and audio that a command must skip."""

import os
from pathlib import Path

import numpy as np
import pytest

import fishervoice
from helpers import run_command, run_expecting_failure, synthesize_samples, write_audio, write_file
from media import RATE, Track, encode_container

FIRST, SECOND = (synthesize_samples(speaker, seconds=5)[: 4 * RATE] for speaker in (0, 1))


def embed_samples(*recordings):
    return fishervoice.embed([(samples, RATE) for samples in recordings]).vectors


@pytest.fixture
def two_tracks():
    return write_file(Path("call.mkv"), encode_container("matroska", Track(FIRST), Track(SECOND)))


@pytest.mark.parametrize("selection", [{"channel": 1}, {"track": 1}])
def test_embed_selects_second_track(two_tracks, selection):
    np.testing.assert_allclose(fishervoice.embed(two_tracks, **selection).vectors, embed_samples(SECOND), atol=1e-5)


def test_embed_each_channel_gives_row_per_track(two_tracks):
    embeddings = fishervoice.embed(two_tracks, channel="each")
    assert embeddings.names == ["call.mkv:0", "call.mkv:1"]
    np.testing.assert_allclose(embeddings.vectors, embed_samples(FIRST, SECOND), atol=1e-5)


def test_verify_selects_track_of_test_and_reads_single_track_enrollment(two_tracks):
    (actual,) = fishervoice.verify((SECOND, RATE), two_tracks, track=1).verdicts
    (expected,) = fishervoice.verify((SECOND, RATE), (SECOND, RATE)).verdicts
    assert actual.llr == pytest.approx(expected.llr, abs=1e-3)


def test_diarize_exports_audio_of_selected_track(two_tracks):
    run_command("fishervoice", "diarize", two_tracks, "--track", 1, "--export-audio", "--out", "out")
    similarities = fishervoice.embed("out/call").vectors @ embed_samples(FIRST, SECOND).T
    assert similarities[0, 1] > 0.9 > similarities[0, 0]


def test_diarize_reports_times_of_late_audio_on_video_timeline():
    late_track = Track(FIRST, "aac", lambda seconds: seconds + 4)
    write_file(Path("film.mp4"), encode_container("mp4", late_track, video_seconds=8))
    (expected_turns,) = fishervoice.diarize((FIRST, RATE)).turns.values()
    actual_turns = fishervoice.diarize("film.mp4").turns["film.mp4"]
    assert actual_turns[-1].end == pytest.approx(expected_turns[-1].end + 4, abs=0.2)


@pytest.mark.parametrize("function", [fishervoice.embed, fishervoice.diarize])
def test_later_channel_of_mono_file_logs_warning(function, caplog):
    function(write_audio(Path("mono.wav"), FIRST), channel=5)
    assert "(mono.wav) have no channel 5, and their only channel is read" in caplog.text


@pytest.mark.parametrize("option", ["--channel", "--track"])
def test_cluster_rejects_selection_for_stored_vectors(option):
    run_command("fishervoice", "embed", write_audio(Path("a.wav"), FIRST), "--out", "vectors")
    assert "input is stored vectors" in run_expecting_failure(
        "fishervoice", "cluster", "vectors", option, 1, "--out", "out"
    )


def test_verify_accepts_channel_with_stored_enrollment(two_tracks):
    (verdict,) = fishervoice.verify(fishervoice.embed((SECOND, RATE)), two_tracks, channel=1).verdicts
    assert verdict.decision == "same"


@pytest.mark.parametrize(("gain", "suffix"), [(1, "wav"), (-0.5, "wav"), (0.8, "mp3")])
def test_each_channel_counts_dual_mono_as_one_speaker(gain, suffix):
    path = str(write_audio(Path(f"dual.{suffix}"), np.outer(FIRST / 32768, [1, gain])))
    assert fishervoice.embed(path, channel="each").names == [path]
    assert {turn.speaker for turn in fishervoice.diarize(path, channel="each").turns[path]} == {1}


def test_embed_skips_fifo_with_reason():
    write_audio(Path("audio/a.wav"), FIRST)
    os.mkfifo("audio/pipe.wav")
    run_command("fishervoice", "embed", "audio", "--out", "out", timeout=60)
    assert "audio/pipe.wav is a named pipe" in Path("out/skipped.tsv").read_text()


@pytest.fixture
def overshooting_data():
    write_file(Path("data/wav.scp"), f"r {write_audio(Path('r.wav'), FIRST)}\n")
    write_file(Path("data/segments"), "late r 0 9000\nvalid r 0 4\n")
    return "data"


def test_embed_skips_overshooting_segment(overshooting_data):
    embeddings = fishervoice.embed(overshooting_data)
    assert embeddings.names == ["valid"]
    assert "segment late reaches 9000 s, but the audio ends at 4.00 s" in embeddings.skipped[0].reason


def test_diarize_rejects_overshooting_segment(overshooting_data):
    with pytest.raises(fishervoice.InputError, match=r"reaches 9000 s, but the audio ends at 4\.00 s"):
        fishervoice.diarize(overshooting_data)

"""Diarization's mathematics and files."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate, JaccardErrorRate

from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.data.rttm import read_rttm, read_uem, write_rttm
from fishervoice.data.transcripts import Transcript
from fishervoice.diarization.activities import Window, select_speaker_frames
from fishervoice.diarization.naming import link_speakers
from fishervoice.diarization.turns import Turn, find_nonoverlapped_turns, find_turns, merge_turns
from fishervoice.diarization.vbx import DIM, run_forward_backward, run_vbx
from fishervoice.evaluation.diarization import DerOptions, count_errors
from fishervoice.inference.loading import load_model
from fishervoice.utils.arrays import renumber_by_first_appearance
from fishervoice.utils.errors import InputError
from fishervoice.vad.segmentation import Segmentation
from helpers import add_formatting_noise, run_command, run_expecting_failure, write_file

TURNS = [Turn(0.0, 2.0, 1), Turn(1.5, 5.0, "Ann <b>")]


def sample_turns(rng, speakers):
    starts = rng.uniform(0, 60, 25)
    return merge_turns(Turn(start, start + rng.uniform(0.2, 5), str(rng.integers(speakers))) for start in starts)


def make_annotation(turns):
    result = Annotation()
    for number, (start, end, speaker) in enumerate(turns):
        result[Segment(start, end), number] = speaker
    return result


@pytest.mark.parametrize(("collar", "overlap"), list(product((0, 0.25), (True, False))))
def test_count_errors_equals_pyannote_der_and_jer(rng, collar, overlap):
    for trial in range(12):
        reference = sample_turns(rng, rng.integers(1, 5))
        hypothesis = sample_turns(rng, rng.integers(1, 6))
        regions = np.array([[3, 25], [31, 55.5]] if trial % 2 else [[0, 70]])
        errors = count_errors(reference, hypothesis, regions if trial % 4 else None, DerOptions(collar, overlap))
        given = (make_annotation(reference), make_annotation(hypothesis))
        uem = Timeline([Segment(*row) for row in regions])
        parts = DiarizationErrorRate(2 * collar, not overlap)(*given, uem=uem, detailed=True)
        assert errors[:4] == pytest.approx(
            [parts[name] for name in ("total", "missed detection", "false alarm", "confusion")], abs=1e-6
        )
        assert errors.to_percentages()[-1] == pytest.approx(
            100 * JaccardErrorRate(2 * collar, not overlap)(*given, uem=uem)
        )


@pytest.fixture
def rttm_files():
    write_rttm("ref/a.rttm", {"a": [Turn(0, 10, "x"), Turn(10, 20, "y")], "b": [Turn(0, 20, "x")]})
    write_rttm("hyp.rttm", {"a": [Turn(0, 15, 1), Turn(15, 22, 2)]})


def test_compute_der_prints_components_per_recording_and_in_total(rttm_files):
    rows = [
        line.split("\t") for line in run_command("compute-der.py", "--collar=0", "ref", "hyp.rttm").stdout.splitlines()
    ]
    assert [row[:6] for row in rows[1:]] == [
        ["a", "20.00", "35.00", "0.00", "10.00", "25.00"],
        ["b", "20.00", "100.00", "100.00", "0.00", "0.00"],
        ["all", "40.00", "67.50", "50.00", "5.00", "12.50"],
    ]


def test_compute_der_scores_only_uem_regions(rttm_files):
    uem = write_file(Path("uem"), "a 1 0 10\n")
    assert "all\t9.50\t0.00" in run_command("compute-der.py", "--uem", uem, "ref", "hyp.rttm").stdout


def test_compute_der_rejects_hypothesis_with_other_recordings(rttm_files):
    write_rttm("other.rttm", {"c": [Turn(0, 1, 1)]})
    assert "use the same ids" in run_expecting_failure("compute-der.py", "ref", "other.rttm")


def test_read_rttm_accepts_untidy_file_with_other_line_types():
    write_rttm("clean", {"a": TURNS, "b": TURNS[:1]})
    text = Path("clean").read_text().replace("SPEAKER", "Speaker")
    text += "SPKR-INFO a 1 <NA> <NA> <NA> unknown x <NA>\n;; x\n"
    assert read_rttm([write_file(Path("untidy"), add_formatting_noise(text))]) == read_rttm(["clean"])


def test_read_uem_accepts_untidy_file_with_header():
    uem_path = write_file(Path("uem"), add_formatting_noise("a 1 0 5.5\nfile channel start end\n"))
    assert read_uem([uem_path])["a"].tolist() == [[0, 5.5]]


@pytest.mark.parametrize(
    ("read_files", "line"), [(read_rttm, "SPEAKER a 1 0,5 1 <NA> <NA> x <NA> <NA>"), (read_uem, "a 1 5 2")]
)
def test_rttm_and_uem_readers_name_malformed_line(read_files, line):
    with pytest.raises(InputError, match="bad:1: expected"):
        read_files([write_file(Path("bad"), line)])


def test_run_forward_backward_equals_sum_over_paths(rng):
    logs = rng.normal(size=(5, 3))
    priors = rng.dirichlet(np.ones(3))
    loops = np.append(0, rng.random(4))
    posteriors = np.zeros((5, 3))
    entries = np.zeros(3)
    for path in map(np.array, product(range(3), repeat=5)):
        entering = (1 - loops) * priors[path]
        moves = entering + loops * (path == np.roll(path, 1))
        weight = moves.prod() * np.exp(logs[range(5), path].sum())
        posteriors[range(5), path] += weight
        entries += weight * np.bincount(path, entering / moves, 3)
    for actual, expected in zip(run_forward_backward(logs, priors, loops), (posteriors, entries), strict=True):
        np.testing.assert_allclose(actual, expected / posteriors[0].sum())


def test_run_vbx_removes_redundant_speakers(rng):
    reference = np.repeat([0, 1, 0, 2, 1], 40)
    vectors = (0.5 * rng.normal(size=(3, DIM))[reference] + 0.85 * rng.normal(size=(200, DIM))).astype("f")
    actual = run_vbx(vectors, np.full(200, 0.5), 3, np.full(200, 0.8), np.arange(200) // 20)
    assert len(set(actual)) == len(set(zip(actual, reference, strict=True))) == 3


def test_find_turns_aggregates_windows_across_chunk_boundary():
    first, second = np.zeros((2, 1000, 2), "f")
    first[:700, 0] = first[600:, 1] = second[:200, 1] = second[100:900, 0] = 1
    windows = [Window(5200, first), Window(5700, second)]
    turns = find_turns(windows, np.array([4, 7, 7, 4]), 0.5)
    assert turns == [Turn(52, 59, 4), Turn(58, 66, 7)]
    assert find_nonoverlapped_turns(turns) == [Turn(52, 58, 4), Turn(59, 66, 7)]
    assert [(steps[0], steps[-1]) for steps in select_speaker_frames(windows[0])] == [(5400, 5799), (5900, 6199)]


def test_label_speakers_prefixes_srt_cues():
    srt = "\ufeff1\r\n00:00:00,100 --> 00:00:01,900\r\nHi\r\nthere\r\n\r\n2\r\n0:01.9-->0:04.5\r\n- Yes\r\n\r\n3\r\n"
    srt_path = write_file(Path("a.SRT"), srt + "00:01:00,000 --> 00:01:01,000\r\n[music]")
    lines = Transcript(srt_path).label_speakers(TURNS)
    assert [lines[row] for row in (2, 3, 7, 11)] == ["speaker1: Hi", "there", "Ann \u2039b\u203a: - Yes", "[music]"]


def test_label_speakers_replaces_vtt_voice_tags():
    vtt = write_file(Path("a.vtt"), "WEBVTT\n\nNOTE mine\n\n00:05.200 --> 00:05.900 line:0\n<v Old>Hi\n")
    assert Transcript(vtt).label_speakers(TURNS)[2:6] == [
        "NOTE mine",
        "",
        "00:05.200 --> 00:05.900 line:0",
        "<v Ann &lt;b&gt;>Hi",
    ]


def test_label_speakers_adds_speakers_to_whisper_json():
    words = [{"word": "é", "start": 0, "end": 1}, {"word": "b", "start": 3, "end": 4}]
    whisper = write_file(
        Path("a.json"), json.dumps({"language": "fr", "segments": [{"start": 0, "end": 5, "words": words}]})
    )
    document = json.loads(*Transcript(whisper).label_speakers(TURNS))
    (segment,) = document["segments"]
    assert [item["speaker"] for item in (segment, *segment["words"])] == ["Ann <b>", "speaker1", "Ann <b>"]
    assert document["language"] == "fr"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("b.srt", "1\n00:01 --> x\n", "b.srt:2"), ("b.json", "[]", "Whisper"), ("b.vtt", "x", "no line")],
)
def test_transcript_rejects_malformed_file(name, text, message):
    with pytest.raises(InputError, match=message):
        Transcript(write_file(Path(name), text))


@pytest.mark.parametrize("batch_size", [1, 4])
def test_compute_activities_keeps_window_order_in_batches(batch_size):
    """The mock network outputs the class that a window's first sample names."""

    def run_mock_network(windows):
        assert len(windows) <= batch_size
        classes = np.rint(windows[:, 0, :1] * 32768) == np.arange(7)
        return np.where(classes, 0, -np.inf)[:, None].repeat(5, axis=1)

    windows = [
        (np.full(160 * frame_count, value, "f"), frame_count)
        for value, frame_count in enumerate([300] * 5 + [120, 300])
    ]
    actual = list(Segmentation(run_mock_network, batch_size).compute_activities(windows, 16000))
    assert [len(value) for value in actual] == [frame_count for _, frame_count in windows]
    speakers = [np.flatnonzero(value.mean(0)).tolist() for value in actual]
    assert speakers == [[], [0], [1], [2], [0, 1], [0, 2], [1, 2]]


def test_link_speakers_tracks_speakers_across_recordings(rng):
    model = load_model("wideband")
    centers = rng.normal(size=(6, 300))
    reference = [rng.permutation(6)[:count] for count in (2, 0, 3, 1, 4, 0, 2, 5)]
    recordings = [
        EmbeddingBatch.from_recordings(
            (centers[speakers] + rng.normal(0, 0.5, (len(speakers), 300))).astype("f"),
            np.tile([5.0, 8000, 30, 12], (len(speakers), 1)),
        )
        for speakers in reference
    ]
    links = link_speakers(recordings, model.scorer, model.calibration, model.calibration.llr_bias)
    assert list(map(len, links)) == list(map(len, reference))
    np.testing.assert_array_equal(np.concatenate(links), renumber_by_first_appearance(np.concatenate(reference)))
    assert list(map(len, link_speakers(recordings[1:2] * 2, model.scorer, model.calibration, 0))) == [0, 0]

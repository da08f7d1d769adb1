"""A transcript gains speakers and loses nothing."""

import json
from pathlib import Path

import av
import pytest

from fishervoice.data.subtitles import FORMATS
from fishervoice.data.transcripts import Transcript
from fishervoice.diarization.turns import Turn
from fishervoice.utils.text import write_lines
from helpers import write_file

TURNS = [Turn(0, 2, "Q&A"), Turn(2, 4, 1)]


def label_file(name, text):
    return Transcript(write_file(Path(name), text)).label_speakers(TURNS)


def test_label_speakers_keeps_youtube_cues_readable_by_ffmpeg():
    cues = "00:00:00.000 --> 00:00:02.000 align:start\n \nhello\n\n00:00:02.000 --> 00:00:04.000\n \nagain\n \n"
    write_lines("out.vtt", label_file("a.vtt", f"WEBVTT\nKind: captions\n\n{cues}"))
    with av.open("out.vtt") as container:
        payloads = [bytes(packet).decode() for packet in container.demux() if packet.size]
    assert payloads == [" \n<v Q&amp;A>hello", " \n<v speaker1>again\n "]


def test_label_speakers_does_not_label_number_after_empty_srt_cue():
    lines = label_file("a.srt", "1\n00:00:00,000 --> 00:00:01,000\n \n2\n00:00:01,000 --> 00:00:02,000\n42\n")
    assert lines[2:6] == [" ", "2", "00:00:01,000 --> 00:00:02,000", "Q&A: 42"]


def test_label_speakers_removes_stale_voice_tags():
    lines = label_file("a.vtt", "WEBVTT\n\n00:02.000 --> 00:03.000\n<v A>one</v>\n<v B>two\n")
    assert lines[3:5] == ["<v speaker1>one", "two"]


def test_srt_format_writes_ampersand_unescaped():
    _, format_turns = FORMATS["srt"]
    assert next(format_turns(TURNS)) == "1\n00:00:00,000 --> 00:00:02,000\nQ&A\n"


def test_label_speakers_replaces_all_whisperx_labels():
    words = [
        {"word": "one", "start": 0.5, "end": 1, "speaker": "SPEAKER_00"},
        {"word": "two", "start": 3, "end": 3.5, "speaker": "SPEAKER_00"},
        {"word": "2024", "speaker": "SPEAKER_00"},
    ]
    document = {"segments": [{"start": 0.5, "end": 3.2, "words": words}], "word_segments": words}
    actual = json.loads(*label_file("a.json", json.dumps(document)))
    assert [word["speaker"] for word in actual["word_segments"]] == ["Q&A", "speaker1", "speaker1"]
    assert actual["segments"][0]["words"] == actual["word_segments"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.srt", "1\n01:00:00,000 --> 01:00:02,000\nhello\n"),
        ("a.json", '{"segments": [{"start": 3600, "end": 3602}]}'),
    ],
)
def test_label_speakers_warns_when_transcript_overlaps_no_speech(name, text, caplog):
    label_file(name, text)
    (message,) = caplog.messages
    assert "1 of 1 cues or words overlap no speech" in message
    assert "from 3600 to 3602 s, and speech was found from 0 to 4 s" in message

"""Recordings to diarize, and the tables of a diarization recipe. See docs/diarization.md."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fishervoice.data.data_directory import DataDir
from fishervoice.data.utterances import list_utterances
from fishervoice.diarization.activities import Window
from fishervoice.io.tables import read_table
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.text import read_mapping
from fishervoice.vad.detector import VAD_SHIFT_SECONDS


class DiarizationInput(NamedTuple):
    name: str
    audio: Path | str | bytes
    channel: int | None = None
    speech: Array | None = None  # The oracle speech regions, as rows of (start, end) in seconds.
    num_speakers: int | None = None
    track: int | None = None


def read_speaker_counts(path: Path) -> dict[str, int]:
    """Return the entries of Kaldi's reco2num_spk; none if the file is missing."""
    counts = read_mapping(path, one_word=True) if path.exists() else {}
    for key, text in counts.items():
        require(text.isdecimal() and len(text) < 5 and int(text), f"{path}: {key} has '{text}'; write a number from 1")
    return {key: int(text) for key, text in counts.items()}


def read_diarization_inputs(directory: Path) -> list[DiarizationInput]:
    """Return a data directory's recordings. Segments are oracle speech, so a recording without any has no speech."""
    data = DataDir.read_audio(directory)
    counts = read_speaker_counts(directory / "reco2num_spk")
    require(data.wav, f"{directory / 'wav.scp'} is missing or empty; list the audio in it")
    recordings = []
    for name, group in groupby(list_utterances(data), key=lambda utterance: utterance.segment.recording):
        utterances = list(group)
        channels = {utterance.segment.channel for utterance in utterances}
        speech = np.array([(utterance.segment.start, utterance.segment.end or np.inf) for utterance in utterances])
        channel = channels.pop() if len(channels) == 1 else None
        recordings.append(
            DiarizationInput(name, utterances[0].audio, channel, speech if data.segments else None, counts.get(name))
        )
    segmented_names = {recording.name for recording in recordings}
    return recordings + [
        DiarizationInput(name, audio, None, np.zeros((0, 2)))
        for name, audio in data.wav.items()
        if name not in segmented_names
    ]


def make_window_key(recording: str, start: int) -> str:
    return f"{recording}-{start:08d}"


def make_local_speaker_keys(recording: str, windows: Iterable[Window]) -> list[str]:
    return [
        f"{make_window_key(recording, window.start)}-{index + 1}"
        for window in windows
        for index in range(window.activity.shape[1])
    ]


def read_activities(rspecifier: str) -> Iterator[tuple[str, list[Window]]]:
    """Yield each recording's name and its windows, in time order."""
    windows: dict[str, list[Window]] = {}
    for key, activity in read_table(rspecifier, "matrix"):
        recording, _, start = key.rpartition("-")
        require(start.isdecimal(), f"{rspecifier}: {key} is not RECORDING-START, with the start in 10 ms; rename it")
        windows.setdefault(recording, []).append(Window(int(start), activity[:, activity.any(0)].astype(np.float16)))
    return (
        (recording, sorted(recording_windows, key=lambda window: window.start))
        for recording, recording_windows in windows.items()
    )


def read_speaker_segments(rspecifier: str, chunk_frames: int) -> dict[tuple[str, int], dict[str, Array]]:
    """Return each local speaker's VAD frames, by recording and by the first frame of its window's chunk."""
    segments_by_chunk: dict[tuple[str, int], dict[str, Array]] = {}
    for key, times in read_table(rspecifier, "matrix"):
        match = re.fullmatch(r"(.+)-(\d+)-\d+", key)
        if not match or times.shape[1] != 2:
            raise InputError(f"{rspecifier}: {key} is not RECORDING-START-NUMBER with rows of (start, end); correct it")
        frames = np.concatenate([np.arange(*row) for row in np.rint(times / VAD_SHIFT_SECONDS).astype(int)])
        segments_by_chunk.setdefault((match[1], int(match[2]) // chunk_frames * chunk_frames), {})[key] = frames
    return segments_by_chunk

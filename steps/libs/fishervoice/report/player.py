"""The data behind an audio player with a timeline of speaker turns."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fishervoice.audio.blocks import iterate_chunks
from fishervoice.audio.reader import open_audio, read_blocks
from fishervoice.data.recordings import DiarizationInput
from fishervoice.data.rttm import format_speaker
from fishervoice.diarization.turns import Turn
from fishervoice.report.rendering import encode_data_url, get_color
from fishervoice.utils.arrays import Array
from fishervoice.utils.parallel import parallel_map

_SAMPLE_RATE = 8000  # MP3 then takes 11 MB of the page per hour.
_NORMALIZATION_SAMPLES = 60 * _SAMPLE_RATE
_MIN_NORMALIZED_PEAK = 2000  # On the 16-bit scale. It limits the gain on silence.
_HEADROOM = 1.2


class PlayerAudio(NamedTuple):
    url: str | None  # None for audio that is neither embedded nor a file.
    is_embedded: bool


class Lane(NamedTuple):
    """One speaker's row of a timeline."""

    label: str
    speaker: str
    color: str
    turns: list[Turn]

    @property
    def speech_seconds(self) -> float:
        return sum(turn.end - turn.start for turn in self.turns)


class RecordingView(NamedTuple):
    name: str
    seconds: float
    audio: PlayerAudio | None
    lanes: list[Lane]


def encode_mp3_url(chunks: Iterable[Array], rate: int) -> str:
    """Return a data URL of the audio, each chunk peak-normalized. Constant-rate MP3 seeks exactly in every browser."""
    import av  # Slow to import.

    encoded = io.BytesIO()
    with av.open(encoded, "w", "mp3") as container:
        fastest_options = {"compression_level": "9"}
        track = container.add_stream("libmp3lame", rate, fastest_options, layout="mono", bit_rate=16000 + rate)
        assert isinstance(track, av.AudioStream)
        for chunk in filter(len, chunks):
            normalized = chunk / np.float32(_HEADROOM * max(np.abs(chunk).max(), _MIN_NORMALIZED_PEAK))
            frame = av.AudioFrame.from_ndarray(normalized[None], "fltp", "mono")
            frame.sample_rate = rate
            container.mux(track.encode(frame))
        container.mux(track.encode(None))
    return encode_data_url("audio/mpeg", encoded.getvalue())


def _embed_audio(recording: DiarizationInput) -> PlayerAudio:
    with open_audio(recording.audio, recording.track) as decoder:
        blocks = read_blocks(decoder, _SAMPLE_RATE, recording.channel)
        chunks = iterate_chunks(blocks, _NORMALIZATION_SAMPLES, _NORMALIZATION_SAMPLES)
        return PlayerAudio(encode_mp3_url(chunks, _SAMPLE_RATE), is_embedded=True)


def _link_audio(recording: DiarizationInput) -> PlayerAudio:
    if isinstance(recording.audio, bytes) or not os.path.isfile(recording.audio):
        return PlayerAudio(None, is_embedded=False)
    return PlayerAudio(Path(recording.audio).resolve().as_uri(), is_embedded=False)


def prepare_audio(
    recordings: Sequence[DiarizationInput], durations: Sequence[float], max_embedded_seconds: float, nj: int | None
) -> list[PlayerAudio]:
    """Return each recording's audio: embedded while it fits in `max_embedded_seconds`, and otherwise linked."""
    embedded_indices = []
    remaining_seconds = max_embedded_seconds
    for index, seconds in enumerate(durations):
        if seconds <= remaining_seconds:
            embedded_indices.append(index)
            remaining_seconds -= seconds
    results = parallel_map(lambda index: _embed_audio(recordings[index]), embedded_indices, nj)
    embedded_audio = dict(zip(embedded_indices, results, strict=True))
    return [embedded_audio.get(index) or _link_audio(recording) for index, recording in enumerate(recordings)]


def _group_by_speaker(turns: Iterable[Turn]) -> dict[str, list[Turn]]:
    turns_by_speaker: dict[str, list[Turn]] = {}
    for turn in turns:
        turns_by_speaker.setdefault(format_speaker(turn.speaker), []).append(turn)
    return turns_by_speaker


def build_speaker_lanes(turns: Iterable[Turn]) -> list[Lane]:
    """Return one lane per speaker, each in its own color, in order of first appearance."""
    return [
        Lane(speaker, speaker, get_color(index), speaker_turns)
        for index, (speaker, speaker_turns) in enumerate(_group_by_speaker(turns).items())
    ]


def build_system_lanes(turns_by_system: Mapping[str, Iterable[Turn]]) -> list[Lane]:
    """Return one lane per system and speaker, with one color per system."""
    return [
        Lane(f"{system}: {speaker}", speaker, get_color(index), speaker_turns)
        for index, (system, turns) in enumerate(turns_by_system.items())
        for speaker, speaker_turns in _group_by_speaker(turns).items()
    ]

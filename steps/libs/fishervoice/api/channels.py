"""Apply --channel and --track to recordings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from typing import Literal, TypeVar

import numpy as np
import soundfile

from fishervoice.audio.reader import AudioSource, open_audio, read_multichannel_blocks
from fishervoice.data.utterances import Utterance
from fishervoice.utils.arrays import batched
from fishervoice.utils.errors import InputError, require, warn_about
from fishervoice.utils.parallel import parallel_map

Channel = int | str | None  # A number from 0, "each", or None for the mix.
Result = TypeVar("Result")
_DUPLICATE_CORRELATION = 0.98  # Lossy copies of one signal exceed it; crosstalk 3 dB below the speech gives 0.94.
_FILES_PER_TASK = 16


@dataclass(frozen=True)
class AudioSelection:
    channel: int | Literal["each"] | None = None
    track: int | None = None

    @staticmethod
    def parse(channel: Channel, track: int | None) -> "AudioSelection":
        """Return the validated arguments of the API or the command."""
        text = str(channel).strip().lower()
        require(text in ("none", "each") or text.isdecimal(), f"--channel is a number from 0, or each; got '{channel}'")
        is_valid_track = track is None or (isinstance(track, Integral) and track >= 0)
        require(is_valid_track, f"--track is a number from 0; got {track!r}")
        if text == "each":
            return AudioSelection("each", track)
        return AudioSelection(None if text == "none" else int(text), track)


def count_channels(audio: AudioSource, track: int | None) -> int:
    """Return the number of channels; 0 for unreadable audio, which is skipped with its reason when it is decoded."""
    try:
        with open_audio(audio, track) as sound:
            return int(sound.channels)
    except InputError:
        return 0


def _count_tracks(audio: AudioSource) -> int:
    try:
        with open_audio(audio) as sound:
            return 1 if isinstance(sound, soundfile.SoundFile) else sound.track_count
    except InputError:
        return 0


def find_duplicate_channels(audio: AudioSource, track: int | None) -> list[bool]:
    """Return, for each channel, whether it repeats an earlier one at any gain or polarity, as in dual mono."""
    try:
        with open_audio(audio, track) as sound:
            if sound.channels == 1:
                return [False]
            scatter = np.zeros((sound.channels, sound.channels))
            for block in read_multichannel_blocks(sound):
                centered = block - block.mean(0, dtype=np.float64)
                scatter += centered.T @ centered
    except InputError:
        return []
    norms = np.sqrt(np.diag(scatter))
    is_correlated = np.abs(scatter) > _DUPLICATE_CORRELATION * np.outer(norms, norms)
    return list(np.tril(is_correlated, -1).any(1).tolist())


def _probe_audio(
    probe: Callable[[AudioSource], Result], audios: Iterable[AudioSource], nj: int | None
) -> dict[AudioSource, Result]:
    """Return the result of `probe` for each distinct audio source."""
    distinct = list(dict.fromkeys(audios))
    results = parallel_map(lambda rows: [probe(distinct[row]) for row in rows], _batch_rows(len(distinct)), nj)
    return dict(zip(distinct, chain.from_iterable(results), strict=True))


def _batch_rows(row_count: int) -> Iterable[list[int]]:
    return batched(range(row_count), _FILES_PER_TASK)


def warn_about_mono(audio_by_name: dict[str, AudioSource], selection: AudioSelection, nj: int | None) -> None:
    """Log a warning about the recordings that are mono, and so are read whole although a later channel is selected."""
    if selection.channel in (None, 0, "each"):
        return
    channel_counts = _probe_audio(lambda audio: count_channels(audio, selection.track), audio_by_name.values(), nj)
    names = [name for name, audio in audio_by_name.items() if channel_counts[audio] == 1]
    warn_about(names, "recording", f"have no channel {selection.channel}, and their only channel is read")


def _split_channels(sources: Sequence[Utterance], track: int | None, nj: int | None) -> list[Utterance]:
    """Return one utterance, named NAME:CHANNEL, for each distinct channel. Mono and dual mono keep their names."""
    audios = (source.audio for source in sources if source.segment.channel is None)
    duplicate_masks = _probe_audio(lambda audio: find_duplicate_channels(audio, track), audios, nj)
    utterances = []
    names_with_duplicates = []
    for source in sources:
        is_duplicate = duplicate_masks[source.audio] if source.segment.channel is None else []
        channels = [channel for channel in range(len(is_duplicate)) if not is_duplicate[channel]]
        if any(is_duplicate):
            names_with_duplicates.append(source.name)
        if len(channels) < 2:
            utterances.append(source)
        else:
            for channel in channels:
                segment = source.segment.with_default_channel(channel)
                utterances.append(source._replace(name=f"{source.name}:{channel}", segment=segment))
    warn_about(names_with_duplicates, "recording", "have identical channels, which count as one")
    return utterances


def select_audio(sources: Sequence[Utterance], selection: AudioSelection, nj: int | None) -> list[Utterance]:
    """Return the utterances with their track and channel. A channel that a data directory names takes precedence."""
    if selection.track is not None:
        sources = [source._replace(track=selection.track) for source in sources]
    if selection.channel == "each":
        return _split_channels(sources, selection.track, nj)
    warn_about_mono({source.name: source.audio for source in sources if source.segment.channel is None}, selection, nj)
    return [source._replace(segment=source.segment.with_default_channel(selection.channel)) for source in sources]


def select_enrollment_audio(sources: Sequence[Utterance], selection: AudioSelection) -> list[Utterance]:
    """Return the utterances with the track and channel of the test audio, where they have several to choose from."""
    channel = None if selection.channel == "each" else selection.channel
    utterances = []
    for source in sources:
        track = selection.track if selection.track is not None and _count_tracks(source.audio) > 1 else None
        utterances.append(source._replace(segment=source.segment.with_default_channel(channel), track=track))
    return utterances

"""Conversion of labeled windows to speaker turns."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fishervoice.diarization.activities import CHUNK_FRAMES, Window
from fishervoice.utils.arrays import Array
from fishervoice.vad.detector import VAD_SHIFT_SECONDS

_COUNT_THRESHOLDS = 0.5, 1.4, 2.5  # The second is below 1.5, because overlap is mostly missed.
_MIN_TURN_SECONDS = 0.1


class Turn(NamedTuple):
    start: float  # In seconds.
    end: float
    speaker: Any  # A number from 1, in order of first appearance; or a name.


def find_runs(mask: Array) -> Array:
    """Return a row of (start, stop) indices for each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def merge_turns(turns: Iterable[Turn], gap: float = 0) -> list[Turn]:
    """Return the turns in time order, after merging each speaker's turns that are at most `gap` seconds apart."""
    merged_turns: list[Turn] = []
    last_index_by_speaker: dict[object, int] = {}
    for turn in sorted(turns):
        index = last_index_by_speaker.get(turn.speaker)
        if index is not None and turn.start - merged_turns[index].end <= gap + 1e-6:
            merged_turns[index] = merged_turns[index]._replace(end=max(turn.end, merged_turns[index].end))
        else:
            last_index_by_speaker[turn.speaker] = len(merged_turns)
            merged_turns.append(turn)
    return merged_turns


def _aggregate_windows(windows: Sequence[Window], labels: Sequence[Array], start: int) -> tuple[Array, Array]:
    """Return the speakers in the chunk at frame `start`, and their (frames, speakers) activity mask.

    The speaker count and each speaker's activity are averaged over the windows, with more weight on a window's center.
    """
    speakers = np.unique(np.concatenate(labels))
    speakers = speakers[speakers >= 0]
    frame_count = CHUNK_FRAMES
    votes = np.zeros((frame_count, len(speakers)))
    counts = np.zeros(frame_count)
    weights = np.full(frame_count, 1e-9)
    for window, window_labels in zip(windows, labels, strict=True):
        overlap = slice(max(start - window.start, 0), start + frame_count - window.start)
        frames = np.arange(window.start, window.stop)[overlap] - start
        taper = (np.hanning(len(window.activity)) + 0.3)[overlap]
        activity = window.activity[overlap] * taper[:, None]
        votes[frames] += activity @ (window_labels[:, None] == speakers)
        counts[frames] += activity.sum(1)
        weights[frames] += taper
    active_counts = np.searchsorted(_COUNT_THRESHOLDS, counts / weights)
    ranks = np.argsort(np.argsort(-votes, axis=1), axis=1)
    return speakers, (ranks < active_counts[:, None]) & (votes > 0.1 * weights[:, None])


def find_turns(windows: Sequence[Window], labels: Array, max_pause: float) -> list[Turn]:
    """Return the turns. `labels` has each local speaker's speaker or -1, in window order; `max_pause` is in seconds."""
    window_labels = np.split(labels, np.cumsum([window.activity.shape[1] for window in windows])[:-1])
    turns = []
    bounds = np.array([(window.start, window.stop) for window in windows]).reshape(-1, 2)
    for start in range(0, bounds.max(initial=0), CHUNK_FRAMES):
        if rows := np.flatnonzero((bounds[:, 0] < start + CHUNK_FRAMES) & (bounds[:, 1] > start)).tolist():
            speakers, activity = _aggregate_windows(
                [windows[row] for row in rows], [window_labels[row] for row in rows], start
            )
            for speaker, speaker_activity in zip(speakers.tolist(), activity.T, strict=True):
                spans = ((start + find_runs(speaker_activity)) * VAD_SHIFT_SECONDS).round(2)
                turns += [Turn(begin, end, speaker) for begin, end in spans.tolist()]
    return [
        turn for turn in merge_turns(turns, max_pause) if turn.end - turn.start >= min(_MIN_TURN_SECONDS, max_pause)
    ]


def renumber_speakers(turns: Sequence[Turn]) -> tuple[list[Turn], list[Any]]:
    """Return the turns with speakers numbered from 1 by first appearance, and the original labels in that order."""
    numbers = {speaker: number for number, speaker in enumerate(dict.fromkeys(turn.speaker for turn in turns), 1)}
    return [turn._replace(speaker=numbers[turn.speaker]) for turn in turns], list(numbers)


def find_nonoverlapped_turns(turns: Sequence[Turn], min_seconds: float = 0) -> list[Turn]:
    """Return the single-speaker parts of the turns that are longer than `min_seconds`."""
    segments = []
    active_speakers = list[Any]()
    previous_time = 0.0
    events = [
        (time, is_start, row) for row, turn in enumerate(turns) for time, is_start in ((turn.start, 1), (turn.end, 0))
    ]
    for time, is_start, row in sorted(events):
        if len(active_speakers) == 1 and time - previous_time > min_seconds:
            segments.append(Turn(previous_time, time, active_speakers[0]))
        if is_start:
            active_speakers.append(turns[row].speaker)
        else:
            active_speakers.remove(turns[row].speaker)
        previous_time = time
    return segments

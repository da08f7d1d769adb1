"""The activity of a few local speakers in overlapping windows. A local speaker's index is valid within its window."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fishervoice.utils.arrays import Array
from fishervoice.vad.detector import VAD_SHIFT_SECONDS, VoiceActivityDetector, compute_moving_average
from fishervoice.vad.segmentation import Segmentation

# A recording is processed in chunks of this many VAD frames, each extended by the overlap into the next.
CHUNK_FRAMES = 6000
OVERLAP_FRAMES = 500
_SHORT_WINDOWS = 150, 50  # Length and hop.
_MIN_SPEECH_FRACTION = 0.2
_MAX_EMBEDDED_FRAMES = 400


class Window(NamedTuple):
    start: int
    activity: Array  # (frames, local speakers), from 0 to 1.

    @property
    def stop(self) -> int:
        return self.start + len(self.activity)


def _compute_window_starts(frame_count: int, length: int, hop: int) -> range:
    """Return the windows' first frames within a chunk.

    Only the last chunk is short, and its last window is truncated.
    """
    if frame_count >= CHUNK_FRAMES + OVERLAP_FRAMES:
        return range(0, CHUNK_FRAMES, hop)
    return range(0, max(frame_count - length + hop, 1), hop)


@dataclass(frozen=True)
class Segmenter:
    """Finds the windows of a recording and their local speakers.

    The segmentation network gives windows of 10 s with up to three speakers; the VAD gives 1.5 s with one.
    """

    detector: VoiceActivityDetector
    network: Segmentation | None = None

    def __call__(self, samples: Array, rate: float, start: int, oracle_speech: Array | None = None) -> Iterator[Window]:
        """Yield the windows that begin in the chunk at frame `start`. The mask `oracle_speech` replaces the VAD."""
        speech = self.detector(samples, rate) if oracle_speech is None else oracle_speech
        length, hop = (2 * OVERLAP_FRAMES, OVERLAP_FRAMES) if self.network else _SHORT_WINDOWS
        speech_by_offset = {
            offset: speech[offset : offset + length] for offset in _compute_window_starts(len(speech), length, hop)
        }

        def get_samples(offset: int) -> Array:
            first_sample = round(offset * VAD_SHIFT_SECONDS * rate)
            stop_sample = round((offset + length) * VAD_SHIFT_SECONDS * rate)
            return samples[first_sample:stop_sample]

        network_inputs = ((get_samples(offset), len(mask)) for offset, mask in speech_by_offset.items() if mask.any())
        network_outputs = self.network.compute_activities(network_inputs, rate) if self.network else None
        for offset, mask in speech_by_offset.items():
            if network_outputs is None or not mask.any():
                activity = mask[:, None].astype(np.float32)
            elif oracle_speech is None:
                activity = _remove_nonspeech_speakers(next(network_outputs), mask)
            else:
                activity = _fit_to_oracle_speech(next(network_outputs), mask)
            if len(activity):
                yield Window(start + offset, activity[:, (activity > 0.3).any(0)].astype(np.float16))


def _remove_nonspeech_speakers(activity: Array, is_speech: Array) -> Array:
    """Return the activity without local speakers that the VAD mostly rejects, which are usually music or tones.

    The VAD misses quiet words, so local speakers of at most a second are always kept.
    """
    active = activity > 0.5
    is_nonspeech = (active.sum(0) * VAD_SHIFT_SECONDS > 1) & (
        active[is_speech].sum(0) < _MIN_SPEECH_FRACTION * active.sum(0)
    )
    return activity * ~is_nonspeech


def _fit_to_oracle_speech(activity: Array, oracle_speech: Array) -> Array:
    """Return the activity with at least one speaker in each frame of oracle speech, and none elsewhere."""
    best_speakers = np.column_stack([compute_moving_average(column, 50) + column for column in activity.T]).argmax(1)
    activity[np.arange(len(activity)), best_speakers] = 1
    return activity * oracle_speech[:, None]


def select_speaker_frames(window: Window) -> list[Array]:
    """Return, for each local speaker, the recording's frames to embed: at most 4 s of its non-overlapped speech.

    They are the most central ones, because the neighboring windows cover the rest.
    """
    active = window.activity > 0.5
    segments = []
    for is_alone in (active & (active.sum(1, keepdims=True) == 1)).T:
        frames = np.flatnonzero(is_alone)
        center_index = np.searchsorted(frames, len(is_alone) // 2)
        first = min(center_index - _MAX_EMBEDDED_FRAMES // 2, len(frames) - _MAX_EMBEDDED_FRAMES)
        segments.append(window.start + frames[max(first, 0) :][:_MAX_EMBEDDED_FRAMES])
    return segments

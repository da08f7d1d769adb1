"""Convert decoded frames to samples on the container's timeline, where sample i plays at i / rate seconds."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np

from fishervoice.utils.arrays import Array, iterate_slices
from fishervoice.utils.errors import InputError

BLOCK_SAMPLES = 1 << 16
_GAP_TOLERANCE_SECONDS = 0.008  # Above the rounding of timestamps, and below the duration of a lost packet.
_OVERLAP_TOLERANCE_SECONDS = 0.2  # Jitter within it costs no samples.


class SampleFormat(NamedTuple):
    """The format that all frames of a track are converted to."""

    rate: int
    layout: av.AudioLayout


@dataclass
class Timeline:
    """The map from a track's timestamps to seconds of output."""

    origin: float | None  # The timestamp of output time 0. None stands for that of the first frame.
    max_seconds: float
    max_gap_seconds: float = math.inf  # A longer jump is a discontinuity, and inserts no silence.
    position: float = 0  # The output time at which the previous frame ended.
    _next_timestamp: float | None = None

    def advance(self, frame: av.AudioFrame) -> float | None:
        """Return the frame's start in seconds of output, or None if it directly follows the previous frame."""
        duration = frame.samples / frame.rate
        start = None
        timestamp = frame.time if frame.time_base else None
        if timestamp is not None:
            jump = 0 if self._next_timestamp is None else timestamp - self._next_timestamp
            if self.origin is None or not -_OVERLAP_TOLERANCE_SECONDS <= jump <= self.max_gap_seconds:
                self.origin = timestamp - self.position
            # The drift is cumulative, so gaps under the tolerance add up until they are corrected.
            drift = timestamp - self.origin - self.position
            if not -_OVERLAP_TOLERANCE_SECONDS <= drift <= _GAP_TOLERANCE_SECONDS:
                start = self.position = timestamp - self.origin
            self._next_timestamp = timestamp
        if self._next_timestamp is not None:
            self._next_timestamp += duration
        self.position += duration
        if self.position > self.max_seconds:
            raise InputError(f"over {self.max_seconds / 3600:g} hours of audio; cut it into parts")
        return start


def _resample_frames(
    frames: Iterable[av.AudioFrame], timeline: Timeline, sample_format: SampleFormat
) -> Iterator[Array | float]:
    """Yield (samples, channels) blocks, and between them the start time of each run that does not follow directly."""
    resampler = None
    input_format = None
    for frame in frames:
        start = timeline.advance(frame)
        frame_format = frame.rate, frame.layout.name, frame.format.name
        if resampler is None or start is not None or frame_format != input_format:
            yield from _flush_resampler(resampler)
            resampler = av.AudioResampler("fltp", sample_format.layout, sample_format.rate, BLOCK_SAMPLES)
            input_format = frame_format
        if start is not None:
            yield start
        for block in resampler.resample(frame):
            yield block.to_ndarray().T
    yield from _flush_resampler(resampler)


def _flush_resampler(resampler: av.AudioResampler | None) -> list[Array]:
    return [block.to_ndarray().T for block in resampler.resample(None)] if resampler else []


def align_frames(frames: Iterable[av.AudioFrame], timeline: Timeline, sample_format: SampleFormat) -> Iterator[Array]:
    """Yield float32 blocks of shape (samples, channels). Gaps become silence, and accumulated overlap is trimmed."""
    output_count = 0
    overlap_count = 0
    for item in _resample_frames(frames, timeline, sample_format):
        if isinstance(item, float):
            gap_count = round(item * sample_format.rate) - output_count
            overlap_count = max(-gap_count, 0)
            for span in iterate_slices(gap_count, BLOCK_SAMPLES):
                yield np.zeros((span.stop - span.start, sample_format.layout.nb_channels), np.float32)
            output_count += max(gap_count, 0)
        else:
            block = item[overlap_count:]
            overlap_count -= len(item) - len(block)
            output_count += len(block)
            yield block

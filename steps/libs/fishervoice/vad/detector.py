"""Voice activity detection with a small TDNN on the telephone band, and the interface of all audio-based VADs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Protocol

import numpy as np

from fishervoice.features.cepstra import Fbank
from fishervoice.features.options import FbankOptions
from fishervoice.features.resampling import resample
from fishervoice.utils.arrays import Array, compute_quantiles, iterate_slices
from fishervoice.vad import tdnn

OPTIONS = FbankOptions(sample_frequency=8000, frame_length=32, frame_shift=20, num_mel_bins=48, high_freq=-200)
NUM_INPUTS = OPTIONS.num_mel_bins + 4
VAD_SHIFT_SECONDS = 0.01  # Of a VAD's output.
MAX_LABELED_PAUSE_SECONDS = 1.2  # The training labels count a shorter pause as speech, as those of meetings do.
_BLOCK_FRAMES = 2000
_DYNAMIC_RANGE = 12  # In natural log units of energy: 52 dB.
# A run of positive log odds is speech if its peak exceeds this. Short clips have fewer false alarms, so it is lowered.
_MIN_PEAK_LOG_ODDS = 3.0
_MAX_PAUSE_FRAMES = 75
_MAX_WINDOW_FRAMES = 1000
# The median log odds of falsely accepted music is below this, and that of most speech is above it.
_MIN_CONFIDENT_LOG_ODDS = 4.0


class VoiceActivityDetector(Protocol):
    def __call__(self, samples: Array, rate: float) -> Array:
        """Return a speech mask, with one value per VAD_SHIFT_SECONDS of the audio."""


def compute_frame_times(num_samples: int, rate: float) -> Array:
    """Return the center of each VAD frame, in seconds."""
    return (np.arange(int(num_samples / rate / VAD_SHIFT_SECONDS)) + 0.5) * VAD_SHIFT_SECONDS


def split_equal_windows(samples: Array, rate: float) -> Iterator[tuple[slice, Array]]:
    """Yield the VAD frames and the samples of consecutive equal windows, each at most ten seconds long."""
    frame_count = int(len(samples) / rate / VAD_SHIFT_SECONDS)
    bounds = np.linspace(0, frame_count, frame_count // _MAX_WINDOW_FRAMES + 2).astype(int).tolist()
    for start, stop in pairwise(bounds) if frame_count else ():
        yield (
            slice(start, stop),
            samples[round(start * VAD_SHIFT_SECONDS * rate) : round(stop * VAD_SHIFT_SECONDS * rate)],
        )


def resample_frames(values: Array, frame_count: int) -> Array:
    """Return `values` resampled by nearest neighbor to `frame_count` frames of the same audio."""
    if not len(values):
        return np.zeros(frame_count, values.dtype)
    return values[(2 * np.arange(frame_count) + 1) * len(values) // (2 * max(frame_count, 1))]


def apply_sliding_filter(values: Array, context: int, combine: np.ufunc) -> Array:
    """Return the reduction by `combine`, such as np.maximum, over `context` values on each side.

    Each iteration doubles the covered width, so the cost is logarithmic in `context`.
    """
    values = np.concatenate([values[:1].repeat(context), values, values[-1:].repeat(context)])
    width = 2 * context + 1
    covered_width = 1
    while (shift := min(covered_width, width - covered_width)) > 0:
        values = combine(values[:-shift], values[shift:])
        covered_width = covered_width + shift
    return values


def compute_moving_average(values: Array, context: int) -> Array:
    """Return the mean over `context` values on each side."""
    width = 2 * context + 1
    return np.convolve(np.pad(values, context, "edge"), np.full(width, 1 / width, values.dtype), "valid")


def include_pauses(speech: Array, log_energy: Array) -> Array:
    """Return a mask per feature frame: the speech, and nearby frames that are quieter than 80% of it."""
    if not (speech := resample_frames(speech > 0, len(log_energy))).any():
        return speech
    is_quiet = (log_energy > 0) & (log_energy < compute_quantiles(log_energy[speech], 0.2)[0])
    return speech | is_quiet & apply_sliding_filter(speech, _MAX_PAUSE_FRAMES, np.logical_or)


def compute_vad_inputs(fbank: Array) -> Array:
    """Return gain-invariant inputs: each frame's spectral shape, and its neighbors' levels relative to its own."""
    fbank = np.maximum(fbank, 0)
    levels = fbank.max(1)
    context_levels = np.column_stack(
        [
            compute_moving_average(levels, 1),
            apply_sliding_filter(levels, 5, np.maximum),
            apply_sliding_filter(levels, 25, np.maximum),
            apply_sliding_filter(levels, 25, np.minimum),
        ]
    )
    spectral_shapes = np.maximum(fbank - levels[:, None], -_DYNAMIC_RANGE) + _DYNAMIC_RANGE / 2
    relative_levels = np.clip(context_levels - levels[:, None], -_DYNAMIC_RANGE, _DYNAMIC_RANGE)
    return np.column_stack([spectral_shapes, relative_levels]) / 3


@dataclass(frozen=True, eq=False)
class TdnnVad:
    layers: tdnn.Layers
    fbank: Fbank = field(default_factory=lambda: Fbank(OPTIONS))

    def compute_log_odds(self, samples: Array, rate: float) -> Array:
        """Return the log odds of speech for each VAD frame; minus infinity for audio that is shorter than a window."""
        times = compute_frame_times(len(samples), rate)
        fbank = self.fbank(resample(samples, rate, OPTIONS.sample_frequency))
        if not len(fbank):
            return np.full(len(times), -np.inf)
        context = tdnn.count_context_frames(len(self.layers) - 1)
        frames = np.pad(compute_vad_inputs(fbank), ((context, context), (0, 0)))
        frame_blocks = (
            frames[block.start : block.stop + 2 * context] for block in iterate_slices(len(fbank), _BLOCK_FRAMES)
        )
        log_odds = np.concatenate([tdnn.compute_logits(self.layers, block) for block in frame_blocks])
        feature_times = (np.arange(len(log_odds)) * OPTIONS.frame_shift + OPTIONS.frame_length / 2) / 1000
        return np.interp(times, feature_times, log_odds)

    def __call__(self, samples: Array, rate: float, second_pass_vad: VoiceActivityDetector | None = None) -> Array:
        """Return the speech mask.

        In windows of low confidence, a frame must also pass `second_pass_vad`, if it is given.
        """
        log_odds = self.compute_log_odds(samples, rate)
        run_ids = np.cumsum(log_odds <= 0)
        peak_threshold = min(_MIN_PEAK_LOG_ODDS, 0.5 + np.log1p(len(samples) / rate))
        is_speech = (log_odds > 0) & np.isin(run_ids, run_ids[log_odds > peak_threshold])
        for window, window_samples in split_equal_windows(samples, rate):
            if (
                second_pass_vad
                and is_speech[window].any()
                and np.median(log_odds[window][is_speech[window]]) < _MIN_CONFIDENT_LOG_ODDS
            ):
                is_speech[window] &= resample_frames(second_pass_vad(window_samples, rate), window.stop - window.start)
        return is_speech

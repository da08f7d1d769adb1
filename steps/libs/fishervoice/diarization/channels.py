"""Crosstalk removal for a call with one speaker per channel."""

from collections.abc import Sequence

import numpy as np

from fishervoice.utils.arrays import Array
from fishervoice.vad.detector import (
    MAX_LABELED_PAUSE_SECONDS,
    VAD_SHIFT_SECONDS,
    apply_sliding_filter,
    compute_moving_average,
)

_MIN_CROSSTALK_ATTENUATION_DB = 5
_MIN_CROSSTALK_CORRELATION = 0.7
_CONTEXT_FRAMES = 40
_PAUSE_FRAMES = round(MAX_LABELED_PAUSE_SECONDS / VAD_SHIFT_SECONDS)


def remove_crosstalk(channels: Sequence[Array], speech: Sequence[Array]) -> Array:
    """Return the (channels, frames) speech mask without crosstalk.

    Crosstalk is quieter than its source channel, and its level is correlated with that channel's.
    """
    frame_count = len(speech[0])
    if not frame_count:
        return np.array(speech)
    framed_channels = (
        samples[: len(samples) // frame_count * frame_count].reshape(frame_count, -1) for samples in channels
    )
    levels = np.array([np.square(frames).mean(1) for frames in framed_channels])
    levels = 10 * np.log10(levels + 1)

    def smooth_rows(values: Array) -> Array:
        return np.array([compute_moving_average(row, _CONTEXT_FRAMES) for row in values])

    means = smooth_rows(levels)
    is_speech = np.array(speech)
    deviations = np.sqrt(np.maximum(smooth_rows(levels**2) - means**2, 1e-3))
    for channel, channel_levels in enumerate(levels):
        covariances = smooth_rows(levels * channel_levels) - means * means[channel]
        is_correlated = covariances / (deviations * deviations[channel]) > _MIN_CROSSTALK_CORRELATION
        is_crosstalk = (is_correlated & (means > means[channel] + _MIN_CROSSTALK_ATTENUATION_DB)).any(0)
        # The VAD also accepts the pauses of the crosstalk, which are quieter than the crosstalk around them.
        crosstalk_levels = np.where(is_crosstalk, means[channel], -np.inf)
        is_speech[channel] &= means[channel] > apply_sliding_filter(crosstalk_levels, _PAUSE_FRAMES, np.maximum)
    return is_speech

"""Operations on blocks of decoded samples: mixing channels, and changing the block length."""

from collections.abc import Iterator

import numpy as np

from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require

_INVERTED_CORRELATION = -0.25  # A correlation that unrelated channels do not reach.


def _detect_polarities(samples: Array) -> Array:
    """Return -1 for each channel whose polarity is inverted relative to the first, and 1 for the others."""
    means = np.ones(len(samples), np.float32) @ samples / len(samples)
    covariances = samples.T @ samples / len(samples) - np.outer(means, means)
    powers = np.maximum(np.diag(covariances), 0).astype(float)
    signs = np.where(covariances[powers.argmax()] < _INVERTED_CORRELATION * np.sqrt(powers * powers.max()), -1, 1)
    return (signs * signs[0]).astype(np.float32)


def to_mono(samples: Array, channel: int | None) -> Array:
    """Return one column of (samples, channels) or, if `channel` is None, their mean after polarity correction."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    if channel is None:
        return samples @ (_detect_polarities(samples) / samples.shape[1])
    require(channel < samples.shape[1], f"no channel {channel} in audio of {samples.shape[1]}; count from 0")
    return samples[:, channel]


def iterate_chunks(sample_blocks: Iterator[Array], hop: int, length: int) -> Iterator[Array]:
    """Yield chunks of `length` samples, one every `hop`. The last chunk is shorter, and may be empty."""
    pending_blocks = [np.zeros(0, np.float32)]
    buffered_count = 0
    for block in sample_blocks:
        pending_blocks.append(block)
        buffered_count += len(block)
        if buffered_count >= length:
            buffer = np.concatenate(pending_blocks)
            while len(buffer) >= length:
                yield buffer[:length]
                buffer = buffer[hop:]
            pending_blocks = [buffer.copy()]
            buffered_count = len(buffer)
    yield np.concatenate(pending_blocks)

"""Sample rate conversion, of an entire signal or block by block."""

from collections.abc import Iterable, Iterator

import numpy as np

from fishervoice.utils.arrays import Array


def resample_blocks(sample_blocks: Iterable[Array], rate: float, new_rate: float) -> Iterator[Array]:
    if rate == new_rate:
        yield from sample_blocks
        return
    import soxr

    resampler = soxr.ResampleStream(rate, new_rate, 1, dtype="float32")
    for samples in sample_blocks:
        yield resampler.resample_chunk(np.ascontiguousarray(samples, np.float32))
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def resample(samples: Array, rate: float, new_rate: float) -> Array:
    return samples if rate == new_rate else np.concatenate(list(resample_blocks([samples], rate, new_rate)))

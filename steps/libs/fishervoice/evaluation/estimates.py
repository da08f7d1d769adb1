"""A measured value with its interval, and a row of results.tsv."""

from typing import NamedTuple

import numpy as np

from fishervoice.utils.arrays import Array

RESAMPLES = 1000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @staticmethod
    def from_resamples(value: float, resampled: Array) -> "Estimate":
        low, high = np.percentile(resampled, [2.5, 97.5]) if len(resampled) else (value, value)
        return Estimate(float(value), float(min(low, value)), float(max(high, value)))


class Result(NamedTuple):
    task: str
    system: str
    condition: str
    metric: str
    estimate: Estimate
    size: int  # Draws, utterances or trials behind it.


def sample_bootstrap_weights(count: int, seed: int = 0, resamples: int = RESAMPLES) -> Array:
    """Return (resamples, count): how often each of `count` items is drawn in each bootstrap resample."""
    return np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), resamples)

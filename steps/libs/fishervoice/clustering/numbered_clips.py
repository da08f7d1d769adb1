"""Speaker labels for a corpus's unlabeled clips, from their embeddings and their serial numbers.

A contributor records several clips in a row, so neighbors in the numbering usually have one speaker. That prior allows
a low threshold within a run of numbers. Joining runs needs a high one.
"""

from dataclasses import dataclass

import numpy as np

from fishervoice.clustering.ahc import cluster_by_average_linkage
from fishervoice.utils.arrays import Array, compute_class_means, group_rows_by_class

MAX_NUMBER_GAP = 30
_RUN_FALSE_ALARM_RATE = 0.05
_SPEAKER_FALSE_ALARM_RATE = 0.001


@dataclass(frozen=True)
class CosineThresholds:
    within_run: float
    between_runs: float

    @staticmethod
    def from_labeled(vectors: Array, speakers: Array) -> "CosineThresholds":
        """Return the thresholds at two false-alarm rates, for unit vectors of speakers unseen in training."""
        nontarget_cosines = (vectors @ vectors.T)[speakers[:, None] < speakers]
        quantiles = np.quantile(nontarget_cosines, [1 - _RUN_FALSE_ALARM_RATE, 1 - _SPEAKER_FALSE_ALARM_RATE])
        return CosineThresholds(*quantiles.tolist())


def find_runs(numbers: Array) -> Array:
    """Return each clip's run, from 0. Within a run, consecutive numbers differ by at most MAX_NUMBER_GAP."""
    order = np.argsort(numbers)
    runs = np.empty(len(numbers), int)
    runs[order] = np.cumsum(np.diff(numbers[order], prepend=numbers.min()) > MAX_NUMBER_GAP)
    return runs


def cluster_numbered_clips(vectors: Array, numbers: Array, thresholds: CosineThresholds) -> Array:
    """Return a cluster label for each unit vector: clips are grouped within their runs, and then groups are joined."""
    groups = np.empty(len(vectors), int)
    group_count = 0
    for rows in group_rows_by_class(find_runs(numbers)):
        groups[rows] = group_count + cluster_by_average_linkage(vectors[rows] @ vectors[rows].T, thresholds.within_run)
        group_count = groups[rows].max() + 1
    group_means = compute_class_means(vectors, groups).astype(np.float32)
    return cluster_by_average_linkage(group_means @ group_means.T, thresholds.between_runs)[groups]

"""High-confidence pseudo-labels for unlabeled vectors."""

import numpy as np

from fishervoice.clustering.ahc import cluster_by_average_linkage
from fishervoice.utils.arrays import Array, normalize_rows


def find_confident_clusters(vectors: Array, deviations: float) -> Array:
    """Return average-linkage labels, cut `deviations` standard deviations above the non-target cosine.

    Most pairs are non-targets, so the median and the median absolute deviation of all cosines estimate their
    distribution, in any domain.
    """
    centered = normalize_rows(vectors - vectors.mean(0))
    cosines = centered @ centered.T
    pair_cosines = cosines[np.triu(np.ones(cosines.shape, bool), 1)]
    median = np.median(pair_cosines)
    standard_deviation = 1.4826 * np.median(np.abs(pair_cosines - median))  # For a normal distribution.
    return cluster_by_average_linkage(cosines, median + deviations * standard_deviation)

"""Nearest-neighbor averaging before Ward clustering, as in query expansion (Chum et al. 2007).

Given the number of clusters, Ward otherwise splits off a speaker's outliers before it separates similar speakers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fishervoice.utils.arrays import Array, iterate_slices

# A neighbor's cosine must exceed the non-target level by this much. That level is 0, or the median in a new domain.
_MIN_COSINE_LEAD = 0.35
_BLOCK_CELLS = 1 << 22


def build_neighbor_matrix(compute_cosines: Callable[[slice], Array], vector_count: int, neighbor_count: int) -> Any:
    """Return the sparse adjacency matrix of each vector with itself and its `neighbor_count` nearest neighbors.

    `compute_cosines` returns a slice of the rows of the matrix of all cosine similarities.
    """
    from scipy.sparse import csr_array, vstack

    row_blocks = []
    neighbor_count = min(neighbor_count + 1, vector_count)
    for block in iterate_slices(vector_count, max(1, _BLOCK_CELLS // vector_count)):
        cosines = compute_cosines(block).copy()
        row_indices = np.arange(block.start, block.stop)
        nontarget_cosines = np.maximum(np.median(cosines, axis=1), 0)
        cosines[row_indices - block.start, row_indices] = np.inf
        thresholds = np.maximum(
            np.partition(cosines, -neighbor_count, axis=1)[:, -neighbor_count], nontarget_cosines + _MIN_COSINE_LEAD
        )
        row_blocks.append(csr_array(cosines >= thresholds[:, None], dtype=np.float32))
    return vstack(row_blocks, format="csr")

"""The matrix logarithm of an utterance's feature covariance (Arsigny et al. 2006).

A fixed channel adds a constant to the cepstra, so it does not change this vector.
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np

from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require


@dataclass(frozen=True)
class CovarianceOptions:
    ridge: Annotated[float, "added to every variance, for frames that were whitened at stage 2"] = 0.2

    def __post_init__(self) -> None:
        require(self.ridge > 0, f"--ridge must be positive, got {self.ridge}")


@cache
def _index_upper_triangle(dim: int) -> tuple[Array, Array]:
    """Return the upper triangle's flat indices, and weights that make its length proportional to the Frobenius norm."""
    rows, columns = np.triu_indices(dim)
    return rows * dim + columns, np.where(rows == columns, np.sqrt(0.5), 1).astype(np.float32)


def compute_log_covariance(frames: Array, options: CovarianceOptions) -> Array:
    """Return the upper triangle of log(covariance + ridge I), for (frames, dimensions); zero if there are no frames."""
    indices, weights = _index_upper_triangle(frames.shape[1])
    if not len(frames):
        return np.zeros_like(weights)
    centered = frames - frames.mean(0, dtype=np.float64).astype(np.float32)
    eigenvalues, eigenvectors = np.linalg.eigh(centered.T @ centered / len(frames))
    matrix_logarithm = (eigenvectors * np.log(np.maximum(eigenvalues, 0) + options.ridge)) @ eigenvectors.T
    return matrix_logarithm.take(indices) * weights

"""Linear discriminant analysis (Chu, Tang and Huang, equations 13-17), for frames and for vectors."""

from dataclasses import dataclass

import numpy as np

from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require

_RELATIVE_FLOOR = 1e-6


@dataclass
class Scatter:
    """Accumulates the sums that determine both scatter matrices, without keeping the data."""

    counts: Array
    sums: Array
    products: Array

    @staticmethod
    def empty(num_classes: int, dim: int) -> "Scatter":
        return Scatter(np.zeros(num_classes), np.zeros((num_classes, dim)), np.zeros((dim, dim)))

    def add(self, rows: Array, label: int) -> None:
        mean = rows.mean(0, dtype=np.float64)
        centered = rows - mean.astype(rows.dtype)  # Keeps a float32 product exact under a large offset.
        self.counts[label] += len(rows)
        self.sums[label] += len(rows) * mean
        self.products += centered.T @ centered + len(rows) * np.outer(mean, mean)

    def compute_covariances(self) -> tuple[Array, Array, Array]:
        """Return the mean, and the within- and between-class scatter (equations 13 and 14) per example."""
        has_examples = self.counts > 0
        require(has_examples.sum() > 1, "training needs at least two speakers with speech; add speakers")
        counts = self.counts[has_examples, None]
        example_count = self.counts.sum()
        means = self.sums[has_examples] / counts
        mean = self.sums.sum(0) / example_count
        between = (counts * (means - mean)).T @ (means - mean) / example_count
        return mean, (self.products - (counts * means).T @ means) / example_count, between


def compute_whitening(covariance: Array, floor: float) -> Array:
    """Return W with W' C W = I, after flooring the eigenvalues of the covariance C."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return eigenvectors / np.sqrt(np.maximum(eigenvalues, floor))


def fix_signs(rows: Array) -> Array:
    """Return the rows with signs that make each one's largest entry positive; an eigenvector's sign is arbitrary."""
    return rows * np.where(rows.max(1) >= -rows.min(1), 1, -1).astype(rows.dtype)[:, None]


def compute_discriminants(within: Array, between: Array, dim: int) -> tuple[Array, Array]:
    """Return the `dim` most discriminant directions (equation 17) and their eigenvalues.

    The directions are rows of unit within-class variance.

    A singular within-class scatter is floored relative to the total scatter, so constant or repeated dimensions and
    speakers with one utterance are safe.
    """
    total_variances = np.diag(within + between)
    require(total_variances.max() > 0, "all training data is identical; check the features")
    # This scaling makes the floor independent of the units.
    scale = 1 / np.sqrt(np.maximum(total_variances, 1e-10 * total_variances.max()))
    whitening = scale[:, None] * compute_whitening(within * np.outer(scale, scale), _RELATIVE_FLOOR)
    eigenvalues, eigenvectors = np.linalg.eigh(whitening.T @ between @ whitening)
    return fix_signs((whitening @ eigenvectors[:, ::-1][:, :dim]).T), np.maximum(eigenvalues[::-1][:dim], 0)

"""A diagonal-covariance GMM and its sufficient statistics (Chu, Tang and Huang, equations 1-2 and 4-6)."""

from dataclasses import dataclass

import numpy as np

from fishervoice.utils.arrays import Array


@dataclass(frozen=True)
class DiagGmm:
    """The weights are (Gaussians,); the means and variances are (Gaussians, dimensions)."""

    weights: Array
    means: Array
    variances: Array

    @property
    def num_gauss(self) -> int:
        return len(self.weights)

    @property
    def dim(self) -> int:
        return int(self.means.shape[1])

    def compute_log_density_coefficients(self, origin: Array | float = 0.0) -> Array:
        """Return a row c per Gaussian, with c . [1, x, x^2] = log(w N(x + origin))."""
        means = self.means - origin
        log_weights = np.log(np.maximum(self.weights, 1e-30))
        constants = log_weights - 0.5 * (np.log(2 * np.pi * self.variances) + means**2 / self.variances).sum(1)
        return np.column_stack([constants, means / self.variances, -0.5 / self.variances])


@dataclass(frozen=True)
class Stats:
    """Per Gaussian: the occupancy n of equation 4, and n times the moments of equations 5 and 6."""

    counts: Array
    sums: Array
    squares: Array | None = None

    def __add__(self, other: "Stats") -> "Stats":
        squares = None if self.squares is None or other.squares is None else self.squares + other.squares
        return Stats(self.counts + other.counts, self.sums + other.sums, squares)

    def to_matrix(self) -> Array:
        """Return a row per Gaussian: the count, the sums and any sums of squares."""
        return np.column_stack([self.counts, self.sums, *([] if self.squares is None else [self.squares])])

    @staticmethod
    def from_matrix(matrix: Array, dim: int) -> "Stats":
        return Stats(matrix[:, 0], matrix[:, 1 : dim + 1], matrix[:, dim + 1 :] if matrix.shape[1] > dim + 1 else None)

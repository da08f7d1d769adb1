"""MAP adaptation of a GMM (Chu, Tang and Huang, equations 7-10)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fishervoice.gmm.model import DiagGmm, Stats
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, require

_MIN_VARIANCE_RATIO = 1e-3


@dataclass(frozen=True)
class MapOptions:
    update_flags: Annotated[str, "what to adapt: any of m (means), v (variances), w (weights)"] = "m"
    mean_relevance: Annotated[float, "relevance factor of the means"] = 16
    variance_relevance: Annotated[float, "relevance factor of the variances"] = 16
    weight_relevance: Annotated[float, "relevance factor of the weights"] = 16

    def __post_init__(self) -> None:
        require(
            self.update_flags and set(self.update_flags) <= set("mvw"),
            f"--update-flags takes the letters m, v, w, got '{self.update_flags}'",
        )
        min_relevance = min(self.mean_relevance, self.variance_relevance, self.weight_relevance)
        require(min_relevance > 0, f"relevance factors must be positive, got {min_relevance}")


def compute_mean_shifts(ubm: DiagGmm, stats: Stats, relevance: float) -> Array:
    """Return the adapted means (equation 8) minus the UBM's, as (Gaussians, dimensions). A zero count is safe."""
    counts = stats.counts[:, None]
    return (stats.sums - counts * ubm.means) / (counts + relevance)


def adapt_gmm(ubm: DiagGmm, stats: Stats, options: MapOptions) -> DiagGmm:
    """Return the UBM with the parameters that `options.update_flags` names adapted to the statistics."""
    weights = ubm.weights
    means = ubm.means
    variances = ubm.variances
    counts = stats.counts
    if counts.sum() == 0:
        return ubm
    if "w" in options.update_flags:
        alpha = counts / (counts + options.weight_relevance)  # Equation 10.
        weights = alpha * counts / counts.sum() + (1 - alpha) * weights  # Equation 7.
        weights = weights / weights.sum()
    if "m" in options.update_flags:
        means = means + compute_mean_shifts(ubm, stats, options.mean_relevance)
    if "v" in options.update_flags:
        if stats.squares is None:
            raise InputError("adapting variances needs sums of squares; rerun stage 4 with --squares true")
        relevance = options.variance_relevance
        second_moments = (stats.squares + relevance * (variances + ubm.means**2)) / (counts[:, None] + relevance)
        # Equation 9, floored: it can go negative when the two relevance factors differ.
        variances = np.maximum(second_moments - means**2, _MIN_VARIANCE_RATIO * variances)
    return DiagGmm(weights, means, variances)

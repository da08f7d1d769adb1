"""Supervectors (Chu, Tang and Huang, equations 11-12)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fishervoice.gmm.adapt import MapOptions, adapt_gmm, compute_mean_shifts
from fishervoice.gmm.model import DiagGmm, Stats
from fishervoice.utils.arrays import Array


@dataclass(frozen=True)
class SupervectorOptions(MapOptions):
    scale: Annotated[bool, "multiply by sqrt(weight) / deviation, so that distance bounds the KL divergence"] = False


def compute_supervector(ubm: DiagGmm, stats: Stats, options: SupervectorOptions) -> Array:
    """Return the adapted parameters minus the UBM's: the means, then any adapted log deviations and weights."""
    root_weights = np.sqrt(ubm.weights)[:, None]
    parts = []
    if "m" in options.update_flags:
        shifts = compute_mean_shifts(ubm, stats, options.mean_relevance)
        parts.append(shifts * (root_weights / np.sqrt(ubm.variances)) if options.scale else shifts)
    if options.update_flags != "m":
        adapted = adapt_gmm(ubm, stats, options)
        if "v" in options.update_flags:
            log_ratios = np.log(adapted.variances / ubm.variances) / 2
            parts.append(log_ratios * root_weights * np.sqrt(2) if options.scale else log_ratios)
        if "w" in options.update_flags:
            shifts = adapted.weights - ubm.weights
            parts.append(shifts / np.maximum(root_weights[:, 0], 1e-15) if options.scale else shifts)
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)

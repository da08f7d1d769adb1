"""Maximum-likelihood training of a GMM: the M step, Gaussian splitting, and EM on frames in memory."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fishervoice.gmm.align import Aligner
from fishervoice.gmm.model import DiagGmm, Stats
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, require

_SPLIT_DEVIATIONS = 0.2
_BEAM = 7  # Posteriors below 0.001 of the largest have a negligible effect on the update.


@dataclass(frozen=True)
class UpdateOptions:
    min_variance: Annotated[float, "floor on every variance"] = 0.001
    min_gaussian_occupancy: Annotated[float, "frames that a Gaussian needs to be estimated"] = 10
    min_gaussian_weight: Annotated[float, "weight that a Gaussian needs to be estimated"] = 1e-5

    def __post_init__(self) -> None:
        require(self.min_variance > 0, f"--min-variance must be positive, got {self.min_variance}")


def split_gaussians(gmm: DiagGmm, num_gauss: int, rng: np.random.Generator) -> DiagGmm:
    """Return the GMM with its heaviest Gaussians split in two, repeatedly, until it has `num_gauss`."""
    while (missing_count := num_gauss - gmm.num_gauss) > 0:
        order = np.argsort(-gmm.weights, kind="stable")[:missing_count]
        split_indices = order[gmm.weights[order] >= gmm.weights.max() / 2]
        shift_scales = _SPLIT_DEVIATIONS * np.sqrt(gmm.variances[split_indices])
        shifts = shift_scales * rng.standard_normal((len(split_indices), gmm.dim))
        weights = gmm.weights.copy()
        means = gmm.means.copy()
        weights[split_indices] /= 2
        means[split_indices] -= shifts
        gmm = DiagGmm(
            np.concatenate([weights, weights[split_indices]]),
            np.vstack([means, gmm.means[split_indices] + shifts]),
            np.vstack([gmm.variances, gmm.variances[split_indices]]),
        )
    return gmm


def reestimate_gmm(stats: Stats, options: UpdateOptions, rng: np.random.Generator) -> DiagGmm:
    """Return the M step's GMM. A Gaussian with too low an occupancy is replaced by splitting a heavy one."""
    if stats.squares is None:
        raise InputError("the statistics have no squares; accumulate them with --update-flags=mvw")
    counts = stats.counts
    require(counts.sum() > 0, "the statistics hold no frames; check that the VAD finds speech")
    min_occupancy = max(options.min_gaussian_occupancy, options.min_gaussian_weight * counts.sum())
    is_estimable = (counts > min_occupancy) | (counts == counts.max())
    if not is_estimable.all():
        logging.info("replacing %d Gaussian(s) that had under %g frames", np.sum(~is_estimable), min_occupancy)
    means = stats.sums[is_estimable] / counts[is_estimable, None]
    variances = np.maximum(stats.squares[is_estimable] / counts[is_estimable, None] - means**2, options.min_variance)
    priors = counts[is_estimable] / counts[is_estimable].sum()
    return split_gaussians(DiagGmm(priors, means, variances), len(counts), rng)


def sample_frames(utterances: Iterable[Array], limit: int, rng: np.random.Generator) -> Array:
    """Return a uniform sample of at most `limit` frames, from a stream of any length (Vitter's algorithm R)."""
    sample = np.zeros((0, 0), np.float32)
    seen_count = 0
    for frames in filter(len, utterances):
        if not seen_count:
            sample = np.empty((limit, frames.shape[1]), np.float32)
        direct_count = min(max(limit - seen_count, 0), len(frames))
        sample[seen_count : seen_count + direct_count] = frames[:direct_count]
        stream_lengths = np.arange(seen_count + direct_count + 1, seen_count + len(frames) + 1)
        slots = (rng.random(len(stream_lengths)) * stream_lengths).astype(int)
        sample[slots[slots < limit]] = frames[direct_count:][slots < limit]
        seen_count += len(frames)
    return sample[:seen_count]


def train_gmm(
    frames: Array, num_gauss: int, num_gauss_init: int, num_iters: int, options: UpdateOptions, rng: np.random.Generator
) -> DiagGmm:
    """Return a GMM trained by EM, from random frames as means.

    It grows to `num_gauss` in the first half of the iterations.
    """
    require(
        num_gauss >= 1 and num_iters >= 1,
        f"--num-gauss and --num-iters must be positive, got {num_gauss} and {num_iters}",
    )
    require(
        len(frames) >= num_gauss,
        f"{len(frames)} speech frames cannot train {num_gauss} Gaussians; add audio or lower --num-gauss",
    )
    initial_count = num_gauss_init if 0 < num_gauss_init < num_gauss and num_iters > 1 else num_gauss
    # With half the data's variance at the start, the Gaussians separate in fewer iterations.
    variance = np.maximum(frames[:: len(frames) // 20000 + 1].var(0, dtype=np.float64) / 2, options.min_variance)
    means = frames[rng.choice(len(frames), initial_count, replace=False)].astype(np.float64)
    gmm = DiagGmm(np.full(initial_count, 1 / initial_count), means, np.tile(variance, (initial_count, 1)))
    for iteration in range(1, num_iters + 1):
        stats, log_likelihood = Aligner(gmm).accumulate(frames, beam=_BEAM)
        logging.info(
            "iteration %d, %d Gaussians: %.4f per frame", iteration, gmm.num_gauss, log_likelihood / len(frames)
        )
        target_count = min(num_gauss, initial_count + (num_gauss - initial_count) * iteration // max(num_iters // 2, 1))
        gmm = split_gaussians(reestimate_gmm(stats, options, rng), target_count, rng)
    return gmm

"""Frame-level GMM computations: posteriors, statistics, log-likelihoods and tokens.

Each block of frames costs one float32 matrix product with all Gaussians of all models. Frames are centered first, so
that a large offset in the features costs no precision.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from fishervoice.gmm.model import DiagGmm, Stats
from fishervoice.utils.arrays import Array, batch_by_size, disable_ufunc_buffering, iterate_slices
from fishervoice.utils.errors import require

_BLOCK_CELLS = 1 << 19  # Frames times Gaussians; this fits in the CPU cache.
_MIN_GAUSSIANS_TO_PRUNE = 256  # With this many Gaussians, most posteriors are negligible.
_MAX_SPARSE_DENSITY = 1 / 6  # Above this fraction of nonzeros, a dense product is faster.
_MIN_EXPONENT = -50.0  # Smaller densities vanish in the sum, and would be slow denormals.


@dataclass(frozen=True)
class StatsOptions:
    squares: Annotated[bool, "also sum the squares"] = False
    posterior_scale: Annotated[float, "factor on log densities; under 1 it flattens the posteriors"] = 1.0


def _pad_row_count(row_count: int) -> int:
    """Return `row_count` rounded up to a multiple of 8, which fills the SIMD registers and is about 10% faster."""
    return -(-row_count // 8) * 8


class _Expansion:
    """The expansion [1, x, x^2] of blocks of frames, and the coefficients that map it to log densities."""

    def __init__(self, models: Sequence[DiagGmm]) -> None:
        self.dim = models[0].dim
        self.origin = (models[0].weights @ models[0].means).astype(np.float32)
        self.coefficients = np.vstack([model.compute_log_density_coefficients(self.origin) for model in models]).astype(
            np.float32
        )
        self.block_frames = 1 << int(np.clip(np.log2(_BLOCK_CELLS / len(self.coefficients)), 9, 10))
        # A width that is a power of two would map all rows to the same cache sets.
        self._buffer = np.zeros((_pad_row_count(2 * self.dim + 1), self.block_frames + 16), np.float32)

    def __call__(self, frames: Array) -> Iterator[tuple[slice, Array]]:
        """Yield each block's slice and its expansion, with a column per frame and zero rows as padding."""
        dim = self.dim
        require(
            not len(frames) or frames.shape[1] == dim,
            f"the model has {dim} dimensions, the frames {frames.shape[-1]}; use the front end it was trained with",
        )
        for block in iterate_slices(len(frames), self.block_frames):
            expanded = self._buffer[:, : block.stop - block.start]
            expanded[0] = 1
            expanded[1 : dim + 1] = frames[block].T
            expanded[1 : dim + 1] -= self.origin[:, None]
            np.square(expanded[1 : dim + 1], out=expanded[dim + 1 : 2 * dim + 1])
            yield block, expanded


class Aligner(threading.local):
    """Computes posteriors (equation 3) and statistics under one GMM. Each thread has its own buffers."""

    def __init__(self, gmm: DiagGmm, options: StatsOptions = StatsOptions()) -> None:
        require(options.posterior_scale > 0, f"--posterior-scale must be positive, got {options.posterior_scale}")
        self.gmm = gmm
        self._squares = options.squares
        self._expand = _Expansion([gmm])
        self._coefficients = self._expand.coefficients * np.float32(options.posterior_scale)
        self._buffer = np.empty(gmm.num_gauss * self._expand.block_frames, np.float32)
        self._ones = np.ones(gmm.num_gauss, np.float32)

    def _compute_densities(self, expanded: Array, beam: float = np.inf) -> tuple[Any, Array, Array]:
        """Return the (Gaussians, frames) densities, their sums, and the log-likelihoods.

        The densities are relative to each frame's largest.

        For a large model the densities are a sparse matrix, without those whose logarithm is below -`beam`.
        """
        num_gauss = self.gmm.num_gauss
        frame_count = expanded.shape[1]
        densities = np.matmul(
            self._coefficients,
            expanded[: self._coefficients.shape[1]],
            out=self._buffer[: num_gauss * frame_count].reshape(num_gauss, frame_count),
        )
        peaks = densities.max(axis=0)
        retained_indices = (
            np.flatnonzero(densities >= peaks - beam)
            if num_gauss >= _MIN_GAUSSIANS_TO_PRUNE and beam < np.inf
            else None
        )
        if retained_indices is not None and len(retained_indices) < _MAX_SPARSE_DENSITY * densities.size:
            from scipy.sparse import csr_array

            row_starts = np.searchsorted(retained_indices, np.arange(num_gauss + 1) * frame_count)
            # Several times faster than the remainder.
            frame_indices = retained_indices - retained_indices // frame_count * frame_count
            values = np.exp(densities.take(retained_indices) - peaks.take(frame_indices))
            totals = np.bincount(frame_indices, values, frame_count).astype(np.float32)
            return (
                csr_array((values, frame_indices, row_starts), (num_gauss, frame_count)),
                totals,
                peaks + np.log(totals),
            )
        densities -= peaks
        np.exp(np.clip(densities, _MIN_EXPONENT, 0, out=densities), out=densities)
        totals = self._ones @ densities
        return densities, totals, peaks + np.log(totals)

    def compute_log_likelihoods(self, frames: Array) -> Array:
        """Return the log-likelihood of each frame."""
        result = np.empty(len(frames), np.float32)
        for block, expanded in self._expand(frames):
            result[block] = self._compute_densities(expanded)[2]
        return result

    @disable_ufunc_buffering()
    def accumulate(self, frames: Array, *, squares: bool = True, beam: float = np.inf) -> tuple[Stats, float]:
        """Return the statistics (equations 3-6) and the total log-likelihood.

        Only a `beam` below about 10 saves time.
        """
        dim = self.gmm.dim
        origin = self._expand.origin.astype(np.float64)
        moments = np.zeros((self.gmm.num_gauss, _pad_row_count(2 * dim + 1 if squares else dim + 1)))
        log_likelihood = 0.0
        for _, expanded in self._expand(frames):
            densities, totals, frame_log_likelihoods = self._compute_densities(expanded, beam)
            scaled_moments = expanded[: moments.shape[1]]
            scaled_moments *= 1 / totals  # Cheaper than normalizing the posteriors.
            moments += densities @ scaled_moments.T
            log_likelihood += float(frame_log_likelihoods.sum(dtype=np.float64))
        counts = moments[:, 0]
        centered = moments[:, 1 : dim + 1]
        sums = centered + counts[:, None] * origin
        sums_of_squares = moments[:, dim + 1 : 2 * dim + 1] + (centered + sums) * origin if squares else None
        return Stats(counts, sums, sums_of_squares), log_likelihood

    def compute_utterance_stats(self, frames: Array) -> Stats:
        """Return one utterance's statistics, with sums of squares if the options ask for them."""
        return self.accumulate(frames, squares=self._squares)[0]

    def accumulate_all(self, utterances: Iterable[Array], *, squares: bool = True) -> tuple[Stats, float]:
        """Return the statistics and the log-likelihood, summed over all utterances."""
        total_stats, log_likelihood = self.accumulate(np.zeros((0, 0), np.float32), squares=squares)
        for frames in concatenate_short_utterances(utterances):
            stats, batch_log_likelihood = self.accumulate(frames, squares=squares)
            total_stats = total_stats + stats
            log_likelihood = log_likelihood + batch_log_likelihood
        return total_stats, log_likelihood


class Tokenizer:
    """Finds each frame's most likely Gaussian under each of several models, in one pass."""

    def __init__(self, models: Sequence[DiagGmm]) -> None:
        require(len({model.means.shape for model in models}) == 1, "the tokenizers differ in size; train them together")
        self._expand = _Expansion(models)
        self._coefficients = np.array(
            [model_coefficients.T for model_coefficients in np.split(self._expand.coefficients, len(models))], order="C"
        )
        self._buffer = np.empty((self._expand.block_frames, models[0].num_gauss), np.float32)
        self._shared_coefficients = None
        # Models that were adapted in their means alone share the coefficients of x^2, which are half of the work.
        if len(models) > 1 and all(np.array_equal(model.variances, models[0].variances) for model in models):
            self._coefficients, (self._shared_coefficients, *_) = np.split(
                self._coefficients, [self._expand.dim + 1], axis=1
            )

    def __call__(self, frames: Array) -> Array:
        """Return the tokens, as (models, frames) of Gaussian indices."""
        tokens = np.empty((len(self._coefficients), len(frames)), np.int32)
        row_count = self._coefficients.shape[1]
        for block, expanded in self._expand(frames):
            shared_densities = (
                None
                if self._shared_coefficients is None
                else expanded[row_count : row_count + len(self._shared_coefficients)].T @ self._shared_coefficients
            )
            for model_tokens, coefficients in zip(tokens, self._coefficients, strict=True):
                densities = np.matmul(expanded[:row_count].T, coefficients, out=self._buffer[: expanded.shape[1]])
                if shared_densities is not None:
                    densities += shared_densities
                model_tokens[block] = densities.argmax(axis=1)
        return tokens


def concatenate_short_utterances(utterances: Iterable[Array], min_frames: int = 8192) -> Iterator[Array]:
    """Concatenate utterances into matrices of at least `min_frames`, for callers that need only their total."""
    return map(np.concatenate, batch_by_size(filter(len, utterances), len, min_frames))

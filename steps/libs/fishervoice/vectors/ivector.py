"""I-vectors (Dehak et al. 2011): the supervector is m + T w, with w standard normal.

T is held in the UBM's whitened space, as a (Gaussians x dimensions, rank) matrix.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from fishervoice.gmm.model import DiagGmm, Stats
from fishervoice.utils.arrays import Array, batched
from fishervoice.utils.errors import require

_BATCH_SIZE = 128


class IvectorExtractor:
    def __init__(self, ubm: DiagGmm, loadings: Array) -> None:
        require(len(loadings) == ubm.means.size, "the extractor was trained with another UBM; rerun stage 5")
        self.ubm = ubm
        self.loadings = loadings.astype(np.float32)
        self.rank = loadings.shape[1]
        per_gaussian = self.loadings.reshape(ubm.num_gauss, ubm.dim, self.rank)
        self._products = (per_gaussian.transpose(0, 2, 1) @ per_gaussian).reshape(ubm.num_gauss, -1)

    def _compute_posterior_terms(self, batch: Sequence[Stats]) -> tuple[Array, Array, Array]:
        """Return the counts, the whitened and centered first-order statistics, and the precisions of w (equation 6)."""
        counts = np.array([stats.counts for stats in batch])
        sums = np.array([stats.sums for stats in batch])
        centered = (sums - counts[..., None] * self.ubm.means) / np.sqrt(self.ubm.variances)
        precisions = (counts.astype(np.float32) @ self._products).reshape(-1, self.rank, self.rank) + np.eye(self.rank)
        return counts, centered.reshape(len(batch), -1).astype(np.float32), precisions

    def __call__(self, batch: Sequence[Stats]) -> Array:
        """Return the posterior means of w, as (utterances, rank)."""
        _, centered, precisions = self._compute_posterior_terms(batch)
        return np.linalg.solve(precisions, (centered @ self.loadings)[..., None])[..., 0].astype(np.float32)

    def run_em_iteration(self, utterances: Iterable[Stats]) -> "IvectorExtractor":
        """Return the extractor after one EM iteration and a minimum-divergence step, which keeps w standard normal."""
        num_gauss = self.ubm.num_gauss
        rank = self.rank
        utterance_count = 0
        weighted_moments = np.zeros((num_gauss, rank * rank))
        cross_moments = np.zeros(self.loadings.shape)
        total_moments = np.zeros((rank, rank))
        for batch in batched((stats for stats in utterances if stats.counts.any()), _BATCH_SIZE):
            counts, centered, precisions = self._compute_posterior_terms(batch)
            moments = np.linalg.inv(precisions).astype(np.float32)
            means = (moments @ (centered @ self.loadings)[..., None])[..., 0]
            moments += means[:, :, None] * means[:, None, :]
            weighted_moments += counts.T.astype(np.float32) @ moments.reshape(len(batch), -1)
            cross_moments += centered.T @ means
            total_moments = total_moments + moments.sum(0)
            utterance_count = utterance_count + len(batch)
        require(utterance_count, "no training utterance has speech; check the audio and the VAD")
        normal_matrices = weighted_moments.reshape(num_gauss, rank, rank) + 1e-6 * np.eye(rank)
        loadings = np.linalg.solve(normal_matrices, cross_moments.reshape(num_gauss, -1, rank).transpose(0, 2, 1))
        return IvectorExtractor(
            self.ubm,
            loadings.transpose(0, 2, 1).reshape(-1, rank) @ np.linalg.cholesky(total_moments / utterance_count),
        )

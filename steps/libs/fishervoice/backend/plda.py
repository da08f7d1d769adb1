"""Two-covariance PLDA (Ioffe 2006), in the form that Kaldi stores and scores."""

from dataclasses import dataclass

import numpy as np

from fishervoice.backend.lda import compute_discriminants
from fishervoice.backend.subspace import require_within_class_pairs, subtract_class_means
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require


@dataclass(frozen=True)
class Plda:
    """After `transform`, within-speaker covariance is the identity and between-speaker covariance is diag(psi)."""

    mean: Array
    transform: Array
    psi: Array
    normalize_length: bool = True

    def _transform_vectors(self, vectors: Array, counts: Array) -> Array:
        """Return the vectors in the diagonalized space, with Kaldi's length normalization.

        Each vector is a mean of `counts` examples.
        """
        require(
            vectors.shape[1] == len(self.mean),
            f"the PLDA model takes {len(self.mean)} dimensions, the vectors have {vectors.shape[1]}; rerun stage 6",
        )
        latent = (vectors - self.mean) @ self.transform.T
        if not self.normalize_length:
            return latent
        squared_lengths = (latent**2 / (self.psi + 1 / counts)).sum(1, keepdims=True)
        return latent * np.sqrt(len(self.psi) / np.maximum(squared_lengths, 1e-300))

    def compute_enroll_factors(self, means: Array, counts: Array) -> Array:
        """Return each enrollment's coefficients of [1, x, x^2]; the LLR is quadratic in the test vector x."""
        counts = counts[:, None]
        target_means = counts * self.psi / (counts * self.psi + 1) * self._transform_vectors(means, counts)
        target_variances = 1 + self.psi / (counts * self.psi + 1)
        nontarget_variances = 1 + self.psi
        constants = -0.5 * (np.log(target_variances / nontarget_variances) + target_means**2 / target_variances).sum(1)
        return np.column_stack(
            [constants, target_means / target_variances, 0.5 * (1 / nontarget_variances - 1 / target_variances)]
        )

    def compute_test_factors(self, vectors: Array) -> Array:
        """Return [1, x, x^2] for each test vector x in the diagonalized space."""
        latent = self._transform_vectors(vectors, np.ones(1))
        return np.column_stack([np.ones(len(latent)), latent, latent**2])


def _require_within_speaker_variance(within: Array, total: Array, degrees_of_freedom: int) -> None:
    """Reject data with between-speaker but no within-speaker variance in some direction: psi would be infinite."""
    scale = 1 / np.sqrt(np.maximum(np.diag(total), 1e-300))
    within_rank = np.linalg.matrix_rank(within * np.outer(scale, scale), 1e-9, hermitian=True)
    total_rank = np.linalg.matrix_rank(total * np.outer(scale, scale), 1e-9, hermitian=True)
    require(
        within_rank >= total_rank,
        f"the vectors span {total_rank} dimensions, but vary within speakers in only {within_rank} "
        f"({degrees_of_freedom} more vectors than speakers); add utterances, "
        f"or reduce them to {max(within_rank // 2, 1)} dimensions first",
    )


def train_plda(vectors: Array, speakers: Array, num_iters: int = 10) -> Plda:
    """Return a model trained by EM. Each iteration works in the space where both covariances are diagonal."""
    require_within_class_pairs(speakers)
    residuals = vectors.astype(np.float64)
    counts = np.bincount(speakers)[:, None]
    dim = vectors.shape[1]
    means = subtract_class_means(residuals, speakers)
    mean = means.mean(0)
    scatter = residuals.T @ residuals
    means -= mean
    _require_within_speaker_variance(scatter, scatter + means.T @ means, len(vectors) - len(means))
    transform, psi = compute_discriminants(scatter / (len(vectors) - len(means)), means.T @ means / len(means), dim)
    for _ in range(num_iters):
        observed = means @ transform.T
        posterior_variances = psi / (counts * psi + 1)
        posterior_means = counts * posterior_variances * observed
        mean_residuals = (observed - posterior_means) * np.sqrt(counts)
        between = (posterior_means.T @ posterior_means + np.diag(posterior_variances.sum(0))) / len(means)
        residual_scatter = transform @ scatter @ transform.T + mean_residuals.T @ mean_residuals
        within = residual_scatter + np.diag((counts * posterior_variances).sum(0))
        rotation, psi = compute_discriminants(within / len(vectors), between, dim)
        transform = rotation @ transform
    return Plda(mean, transform, psi)

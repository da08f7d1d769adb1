"""Linear projections of vectors: eigenvoices, fishervoices, and the removal of within-speaker variation.

No matrix of the vectors' dimension squared is ever formed.
"""

from dataclasses import dataclass

import numpy as np

from fishervoice.backend.lda import compute_discriminants, fix_signs
from fishervoice.utils.arrays import Array, compute_class_means, has_speech, iterate_slices, normalize_rows
from fishervoice.utils.errors import require, warn_if_lowered

_OVERSAMPLING = 20


@dataclass(frozen=True)
class Subspace:
    """The projection y = B (x - mean) or, if B is a nuisance basis, y = (I - B'B)(x - mean)."""

    mean: Array
    basis: Array
    is_nuisance: bool = False

    def __call__(self, vectors: Array, *, normalize: bool = False) -> Array:
        require(
            vectors.shape[1] == len(self.mean),
            f"the model takes {len(self.mean)} dimensions, the vectors have {vectors.shape[1]}; rerun stage 6",
        )
        centered = vectors - self.mean
        centered[~has_speech(vectors)] = 0
        projected = centered @ self.basis.T
        if self.is_nuisance:
            projected = np.subtract(centered, projected @ self.basis, out=centered)
        return normalize_rows(projected) if normalize else projected


def _orthonormalize_rows(rows: Array) -> Array:
    """Return an orthonormal basis of the rows' span, from their small Gram matrix, which is far faster than QR."""
    double_rows = rows.astype(np.float64)
    eigenvalues, eigenvectors = np.linalg.eigh(double_rows @ double_rows.T)
    is_nonzero = eigenvalues > 1e-13 * eigenvalues[-1]
    return ((eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])).T @ double_rows).astype(np.float32)


def compute_principal_axes(centered: Array, dim: int, seed: int = 0, num_iterations: int = 4) -> tuple[Array, Array]:
    """Return at most `dim` principal axes, as rows, and their variances.

    It uses randomized subspace iteration (Halko, Martinsson and Tropp 2011, algorithm 4.4).
    """
    require(centered.any(), "all training vectors are identical; check the earlier stages")
    probe_count = min(dim + _OVERSAMPLING, *centered.shape)
    probes = np.random.default_rng(seed).standard_normal((probe_count, len(centered)), np.float32)
    axes = _orthonormalize_rows(probes @ centered)
    for _ in range(num_iterations if probe_count < min(centered.shape) else 0):
        axes = _orthonormalize_rows(normalize_rows(axes @ centered.T) @ centered)
    coordinates = (centered @ axes.T).astype(np.float64)
    variances, rotation = np.linalg.eigh(coordinates.T @ coordinates / len(centered))
    top_indices = np.flatnonzero(variances > 1e-10 * variances[-1])[::-1][:dim]
    return fix_signs(rotation[:, top_indices].T.astype(np.float32) @ axes), variances[top_indices]


def subtract_mean(vectors: Array) -> Array:
    """Subtract the mean in place, and return it."""
    mean = vectors.mean(0, dtype=np.float64).astype(np.float32)
    vectors -= mean
    return mean


def subtract_class_means(vectors: Array, classes: Array) -> Array:
    """Subtract each vector's class mean in place, and return the class means."""
    means = compute_class_means(vectors, classes).astype(vectors.dtype)
    for block in iterate_slices(len(vectors), 1024):
        vectors[block] -= means[classes[block]]
    return means


def require_within_class_pairs(classes: Array) -> None:
    require(classes.max() >= 1, "training needs at least two speakers with speech; add speakers")
    require(len(classes) > classes.max() + 1, "every training speaker has one utterance; some need two or more")


def compute_class_covariances(vectors: Array, classes: Array) -> tuple[Array, Array]:
    """Return the within- and between-class covariance (equations 13 and 14), for centered vectors of low dimension."""
    residuals = vectors.astype(np.float64)
    means = subtract_class_means(residuals, classes)
    return residuals.T @ residuals / len(vectors), (means.T * np.bincount(classes)) @ means / len(vectors)


def train_centering(vectors: Array) -> Subspace:
    """Return a projection that only subtracts the mean."""
    mean = subtract_mean(vectors)
    return Subspace(mean, np.zeros_like(mean)[None], is_nuisance=True)


def train_eigenvoices(vectors: Array, dim: int, seed: int = 0) -> Subspace:
    """Return the PCA projection. Like all trainers here, it overwrites `vectors`, to save memory."""
    mean = subtract_mean(vectors)
    return Subspace(mean, compute_principal_axes(vectors, dim, seed)[0])


def train_fishervoices(vectors: Array, classes: Array, pca_dim: int, dim: int | None, seed: int = 0) -> Subspace:
    """Return PCA to at most (n - C) / 2 dimensions, followed by LDA to at most C - 1, for n vectors of C classes."""
    require_within_class_pairs(classes)
    num_classes = classes.max() + 1
    # At n - C itself the within-class scatter is barely invertible, and LDA fits its noise.
    pca = train_eigenvoices(vectors, min(pca_dim, max(1, (len(vectors) - num_classes) // 2)), seed)
    warn_if_lowered("--pca-dim", pca_dim, len(pca.basis))
    within, between = compute_class_covariances(vectors @ pca.basis.T, classes)
    directions, _ = compute_discriminants(within, between, min(dim or num_classes, num_classes - 1))
    return Subspace(pca.mean, directions.astype(np.float32) @ pca.basis)


def train_nuisance(vectors: Array, classes: Array, dim: int, power: float | None, seed: int = 0) -> Subspace:
    """Return a projection that attenuates the `dim` directions of most within-speaker variance; 0 is the default.

    Without `power` they are removed (NAP; Solomonoff et al. 2005). With it, each is scaled by
    (v_last / v) ** power: WCCN (Hatch et al. 2006), with all smaller variances taken as v_last.
    Unlike LDA, both keep the directions in which the training speakers have no between-speaker variance.
    """
    require_within_class_pairs(classes)
    mean = subtract_mean(vectors)
    subtract_class_means(vectors, classes)
    degrees_of_freedom = len(vectors) - classes.max() - 1
    if power is not None:
        return _attenuate_principal_axes(mean, vectors, max(1, min(dim or 300, degrees_of_freedom // 2)), power, seed)
    max_dim = min(degrees_of_freedom // 2, len(mean) // (2 if dim else 8))
    axes, _ = compute_principal_axes(vectors, max(1, min(dim or 100, max_dim)), seed, num_iterations=2)
    return Subspace(mean, axes, is_nuisance=True)


def train_whitening(vectors: Array, dim: int, power: float, seed: int = 0) -> Subspace:
    """Return a projection that attenuates the `dim` directions of most total variance. It needs no labels."""
    axis_count = max(1, min(dim or 20, len(vectors) // 2))
    return _attenuate_principal_axes(subtract_mean(vectors), vectors, axis_count, power, seed)


def _attenuate_principal_axes(mean: Array, deviations: Array, dim: int, power: float, seed: int) -> Subspace:
    """Return the projection that scales each principal axis of `deviations` by (v_last / v) ** power."""
    axes, variances = compute_principal_axes(deviations, dim, seed, 2)
    attenuations = 1 - (variances[-1] / variances) ** power
    return Subspace(mean, np.sqrt(attenuations).astype(np.float32)[:, None] * axes, is_nuisance=True)


def _project_in_place(nuisance: Subspace, vectors: Array) -> Array:
    for block in iterate_slices(len(vectors), 1024):
        vectors[block] = nuisance(vectors[block])
    return vectors


def _compose_projections(nuisance: Subspace, axes: Array) -> Subspace:
    """Return the nuisance projection followed by the projection P onto `axes`, as one matrix: P (I - B'B)."""
    return Subspace(nuisance.mean, axes - (axes @ nuisance.basis.T) @ nuisance.basis)


def append_pca(nuisance: Subspace, vectors: Array, dim: int, seed: int = 0) -> Subspace:
    """Return the nuisance projection followed by PCA. It overwrites `vectors`."""
    return _compose_projections(nuisance, compute_principal_axes(_project_in_place(nuisance, vectors), dim, seed)[0])


def append_lda(nuisance: Subspace, vectors: Array, classes: Array, dim: int, seed: int = 0) -> Subspace:
    """Return the nuisance projection followed by LDA, in the span of the class means and on length-normalized vectors.

    The within-speaker covariance is shrunk by three quarters toward a sphere, since LDA overfits so few speakers
    otherwise.
    """
    means = compute_class_means(_project_in_place(nuisance, vectors), classes) * np.sqrt(np.bincount(classes))[:, None]
    axes = compute_principal_axes(means.astype(np.float32), 5 * dim, seed, 1)[0]
    within, between = compute_class_covariances(normalize_rows(vectors @ axes.T), classes)
    within += 3 * np.trace(within) / len(within) * np.eye(len(within))
    return _compose_projections(nuisance, compute_discriminants(within, between, dim)[0].astype(np.float32) @ axes)


def project_pca_2d(vectors: Array) -> Array:
    """Return the first two principal components, as (vectors, 2)."""
    points = np.zeros((len(vectors), 2))
    if len(vectors) and (centered := vectors - vectors.mean(0)).any():
        axes = compute_principal_axes(centered, 2)[0]
        points[:, : len(axes)] = centered @ axes.T
    return points

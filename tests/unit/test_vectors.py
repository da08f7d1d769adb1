"""I-vectors and covariance vectors against their definitions."""

import numpy as np
import pytest
from scipy.linalg import logm, subspace_angles

from fishervoice.gmm.model import Stats
from fishervoice.vectors.concatenation import concatenate_vectors
from fishervoice.vectors.covariance import CovarianceOptions, compute_log_covariance
from fishervoice.vectors.ivector import IvectorExtractor
from helpers import sample_gmm


def test_ivector_training_recovers_injected_subspace(rng):
    ubm = sample_gmm(rng)
    true_loadings = rng.normal(0, 0.5, (24, 2))
    utterances = []
    for _ in range(300):
        counts = rng.uniform(5, 30, (6, 1))
        shifts = (true_loadings @ rng.normal(size=2)).reshape(6, 4) + rng.normal(size=(6, 4)) / np.sqrt(counts)
        utterances.append(Stats(counts[:, 0], counts * (ubm.means + shifts * np.sqrt(ubm.variances))))
    extractor = IvectorExtractor(ubm, rng.normal(0, 0.03, (24, 2)))
    for _ in range(8):
        extractor = extractor.run_em_iteration(utterances)
    assert subspace_angles(extractor.loadings, true_loadings).max() < 0.06
    np.testing.assert_allclose(np.cov(extractor(utterances).T), np.eye(2), atol=0.1)

    loadings = extractor.loadings * np.sqrt(ubm.variances).reshape(-1, 1)
    stats = utterances[0]
    weighted = loadings.T / ubm.variances.ravel()
    precision = np.eye(2) + weighted @ np.diag(np.repeat(stats.counts, 4)) @ loadings
    expected = np.linalg.inv(precision) @ weighted @ (stats.sums - stats.counts[:, None] * ubm.means).ravel()
    np.testing.assert_allclose(extractor([stats])[0], expected, atol=1e-4)


def test_log_covariance_preserves_log_euclidean_distance(rng):
    first, second = ((rng.normal(size=(50, 5)) @ rng.normal(size=(5, 5))).astype("f") for _ in range(2))
    logs = [logm(np.cov(frames.T, bias=True) + 0.2 * np.eye(5)) for frames in (first, second)]
    gap = compute_log_covariance(first + 40, CovarianceOptions()) - compute_log_covariance(second, CovarianceOptions())
    assert 2 * gap @ gap == pytest.approx(np.sum((logs[0] - logs[1]) ** 2), rel=1e-4)


def test_concatenate_vectors_is_zero_if_any_part_lacks_speech():
    assert concatenate_vectors([np.ones(1), np.ones(2)], [2, 3]).tolist() == [2, 3, 3]
    assert not concatenate_vectors([np.ones(1), np.zeros(2)], [2, 3]).any()

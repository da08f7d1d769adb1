"""Subspaces against scikit-learn and SciPy, and on degenerate data."""

import tracemalloc

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power, subspace_angles
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from fishervoice.backend.lda import Scatter
from fishervoice.backend.subspace import (
    train_centering,
    train_eigenvoices,
    train_fishervoices,
    train_nuisance,
    train_whitening,
)
from fishervoice.clustering.ahc import cut_tree
from fishervoice.clustering.ward import build_ward_tree
from fishervoice.utils.arrays import normalize_rows
from helpers import sample_speaker_vectors

TRAINERS = [
    lambda vectors, labels: train_eigenvoices(vectors, 20),
    lambda vectors, labels: train_fishervoices(vectors, labels, 20, None),
    lambda vectors, labels: train_nuisance(vectors, labels, 0, None),
    lambda vectors, labels: train_nuisance(vectors, labels, 0, 0.5),
]


def test_train_eigenvoices_equals_scikit_learn_pca(rng):
    vectors = (rng.normal(size=(300, 120)) * 0.9 ** np.arange(120) + 7).astype("f")
    cosines = np.vecdot(
        train_eigenvoices(vectors.copy(), 10).basis, PCA(10, svd_solver="full").fit(vectors).components_
    )
    np.testing.assert_allclose(np.abs(cosines), 1, atol=1e-3)


def test_train_fishervoices_solves_equation_17(rng):
    vectors, labels = sample_speaker_vectors(rng, speakers=5, each=30)
    actual = train_fishervoices(vectors.copy(), labels, 8, None)(vectors)
    assert actual.shape == (150, 4)
    expected = pdist(LinearDiscriminantAnalysis().fit_transform(vectors.astype(float), labels))
    np.testing.assert_allclose(pdist(actual) / pdist(actual).mean(), expected / expected.mean(), atol=1e-3)


def test_scatter_accumulates_equations_13_and_14(rng):
    vectors, labels = sample_speaker_vectors(rng)
    scatter = Scatter.empty(12, 8)
    for start in range(0, 120, 5):
        scatter.add(vectors[start : start + 5] + 1e3, labels[start])
    _, within, between = scatter.compute_covariances()
    np.testing.assert_allclose(within + between, np.cov(vectors.T, bias=True), atol=1e-3)
    np.testing.assert_allclose(between, np.cov(vectors.reshape(12, 10, 8).mean(1).T, bias=True), atol=1e-3)


def test_nap_removes_injected_channel_subspace(rng):
    vectors, labels = sample_speaker_vectors(rng, dim=30)
    channel = rng.normal(size=(2, 30))
    vectors += (rng.normal(0, 3, (120, 2)) @ channel).astype("f")
    nap = train_nuisance(vectors.copy(), labels, 2, None)
    assert subspace_angles(nap.basis.T, channel.T).max() < 0.03
    assert np.abs(nap(vectors) @ nap.basis.T).max() < 1e-3


def test_wccn_at_full_rank_whitens_within_speaker_covariance(rng):
    vectors, labels = sample_speaker_vectors(rng)
    vectors = vectors @ rng.normal(size=(8, 8)).astype("f")
    within = np.cov((vectors - vectors.reshape(12, 10, 8).mean(1)[labels]).T)
    expected = normalize_rows((vectors - vectors.mean(0)) @ fractional_matrix_power(within, -0.5))
    np.testing.assert_allclose(
        train_nuisance(vectors.copy(), labels, 8, 0.5)(vectors, normalize=True), expected, atol=2e-3
    )


@pytest.mark.parametrize("train", TRAINERS)
@pytest.mark.parametrize("trouble", ["constant", "repeated", "singletons", "duplicates", "offset", "wide"])
def test_subspace_trainers_separate_speakers_in_degenerate_data(rng, train, trouble):
    vectors, labels = sample_speaker_vectors(
        rng, speakers=6, each=6, dim=20_000 if trouble == "wide" else 12, spread=0.1
    )
    vectors = {
        "constant": np.column_stack([vectors, np.ones(36, "f")]),
        "repeated": np.hstack([vectors, vectors]),
        "duplicates": vectors[np.arange(36) // 2 * 2],
        "offset": vectors + 1e4,
    }.get(trouble, vectors)
    training_labels = np.append(labels[:30], np.arange(5, 11)) if trouble == "singletons" else labels
    tracemalloc.start()
    projected = train(vectors.copy(), training_labels)(vectors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8  # A matrix of the dimension squared would take 1.6 GB.
    np.testing.assert_array_equal(cut_tree(build_ward_tree(projected), 6), labels)


@pytest.mark.parametrize("train", TRAINERS)
def test_subspace_keeps_no_speech_vector_zero(rng, train):
    assert not train(*sample_speaker_vectors(rng))(np.zeros((1, 8), "f"), normalize=True).any()


def test_train_whitening_equalizes_only_largest_variances(rng):
    vectors = (rng.normal(size=(500, 6)) * [9, 7, 5, 3, 2, 1] + 4).astype("f")
    before = np.linalg.eigvalsh(np.cov(vectors.T))
    projected = train_whitening(vectors.copy(), 3, 0.5)(vectors)
    np.testing.assert_allclose(np.linalg.eigvalsh(np.cov(projected.T)), np.minimum(before, before[-3]), rtol=1e-3)
    np.testing.assert_allclose(train_centering(vectors.copy())(vectors), vectors - vectors.mean(0), atol=1e-4)

"""QMF calibration, and clustering on its LLRs."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.special import expit

from fishervoice.backend.embedding_batch import EmbeddingBatch, find_duplicate_indices
from fishervoice.backend.scoring import Cosine, NormalizationOptions, Scorer
from fishervoice.backend.subspace import append_lda, train_nuisance
from fishervoice.calibration.duration import DurationCalibration
from fishervoice.calibration.qmf import QmfCalibration, fit_qmf_calibration
from fishervoice.clustering import llr_ahc
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.inference.loading import load_model
from fishervoice.utils.arrays import normalize_rows, renumber_by_first_appearance
from helpers import sample_speaker_vectors


def sample_quality(rng, count):
    return rng.uniform((0.5, 3000, 5, 5), (20, 8000, 50, 20), (count, 4))


def cluster_vectors(vectors, seconds=5.0, bounds=None):
    """Return the labels for an LLR of 20 (cosine - 0.45)."""
    unit = normalize_rows(vectors)
    ones = np.ones((len(vectors), 1), "f")
    embeddings = EmbeddingBatch.from_recordings(unit, np.column_stack([ones[:, 0] * seconds, ones * [8000, 40, 15]]))
    return llr_ahc.cluster_by_llr(
        embeddings, (np.hstack([20 * unit, -9 * ones]), np.hstack([unit, ones])), bounds or SpeakerCountRange()
    )


def sample_clusters(rng, sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return (rng.normal(size=(len(sizes), 150))[labels] + rng.normal(0, 0.6, (len(labels), 150))).astype("f"), labels


@pytest.mark.parametrize("scale", [True, False])
def test_compute_factors_gives_calibrated_llrs_as_inner_products(rng, scale):
    embeddings = EmbeddingBatch.from_recordings(rng.normal(size=(9, 6)).astype("f"), sample_quality(rng, 9))
    scorer = Scorer(Cosine(), rng.normal(size=(20, 6)).astype("f"), NormalizationOptions(5, scale))
    weights = rng.normal(0, 0.3, (9, 7))
    weights[1:-1] += weights[1:-1].T
    first, second = np.indices((9, 9)).reshape(2, -1)
    scores = scorer(embeddings.enrolled, embeddings.vectors, first, second)
    constant_quality = embeddings.quality[[0] * 9]
    for calibration, quality in (
        (QmfCalibration(weights), embeddings.quality),
        (DurationCalibration(weights[0, :4]), constant_quality),
    ):
        left, right = calibration.compute_factors(
            *scorer.compute_factors(embeddings.enrolled, embeddings.vectors), quality
        )
        expected = calibration(scores, quality[first], quality[second])
        np.testing.assert_allclose((left @ right.T).ravel(), expected, rtol=1e-3, atol=1e-3)
        np.testing.assert_allclose(left @ right.T, right @ left.T, rtol=1e-3, atol=1e-3)


def test_fit_qmf_calibration_recovers_true_llrs(rng):
    count = 40_000
    first = sample_quality(rng, count)
    second = sample_quality(rng, count)
    same = rng.random(count) < 0.5
    narrow = [np.interp(side[:, 1], (3000, 7500), (1, 0)) for side in (first, second)]
    offset = 1.5 * narrow[0] * narrow[1]
    scores = offset + np.where(same, 1.5, -1.5) + rng.normal(size=count)
    calibration = fit_qmf_calibration(scores, first, second, same)
    llrs = calibration(scores, first, second)
    assert np.abs(expit(llrs) - expit(3 * (scores - offset))).mean() < 0.02
    clean = np.array([30, 8000, 50, 20])
    lowered = calibration(scores, clean, clean) - calibration.with_llr_bias(1)(scores, clean, clean)
    assert 1 < lowered.min() <= lowered.max() < 1.3


def test_dendrogram_equals_scipy_average_linkage(rng):
    vectors = rng.normal(size=(200, 10)).astype("f")
    products = (vectors @ vectors.T)[np.triu_indices(200, 1)]
    expected = products.max() - linkage(products.max() - products, "average")[:, 2]
    np.testing.assert_allclose(np.sort(llr_ahc._Dendrogram((vectors, vectors)).llrs), np.sort(expected), atol=1e-4)


@pytest.mark.parametrize("sizes", [[1], [1, 1], [1] * 40, [300], [200, 40, 9, 3, 2, 1, 1]])
def test_cluster_by_llr_recovers_unbalanced_clusters_despite_duplicates(rng, sizes):
    vectors, labels = sample_clusters(rng, sizes)
    for bounds in (SpeakerCountRange(), SpeakerCountRange(len(sizes), len(sizes))):
        np.testing.assert_array_equal(cluster_vectors(vectors, bounds=bounds), labels)
        np.testing.assert_array_equal(cluster_vectors(np.tile(vectors, (3, 1)), bounds=bounds), np.tile(labels, 3))


def test_cluster_by_llr_returns_any_requested_count(rng):
    vectors, _ = sample_clusters(rng, [9, 5, 2, 1])
    for count in range(1, 18):
        actual = cluster_vectors(vectors, bounds=SpeakerCountRange(count, count))
        assert actual.max() + 1 == count
        np.testing.assert_array_equal(actual, renumber_by_first_appearance(actual))


def test_cluster_by_llr_assigns_short_clip_only_to_existing_cluster(rng):
    vectors, _ = sample_clusters(rng, [4, 4, 3])
    seconds = np.array([5, 5, 5, 0.4, 5, 5, 5, 0.4, 0.4, 0.4, 0.4])
    assert cluster_vectors(vectors, seconds).tolist() == [0] * 4 + [1] * 4 + [-1] * 3


def test_cluster_by_llr_assigns_nothing_when_all_clips_are_short(rng):
    vectors, _ = sample_clusters(rng, [4, 4, 3])
    assert cluster_vectors(vectors, 0.4).tolist() == [-1] * 11


def test_pool_groups_counts_duplicates_once(rng):
    vectors = rng.normal(size=(2, 30)).astype("f")
    quality = sample_quality(rng, 2)
    embeddings = EmbeddingBatch.from_recordings(vectors[[0, 0, 1, 0]], quality[[0, 0, 1, 0]])
    assert find_duplicate_indices(embeddings).tolist() == [0, 0, 2, 0]
    pool = embeddings.pool_groups([np.arange(4)])
    np.testing.assert_allclose(pool.vectors[0], vectors.mean(0))
    assert (pool.counts[0], pool.seconds[0]) == (2, pytest.approx(quality[:, 0].sum()))


def test_similar_embeddings_are_duplicates_only_with_equal_durations():
    quality = np.array([[seconds, 8000, 40, 15] for seconds in (4, 3, 4.1)])
    embeddings = EmbeddingBatch.from_recordings(np.ones((3, 8), "f"), quality)
    assert find_duplicate_indices(embeddings).tolist() == [0, 1, 0]


def test_append_lda_keeps_discriminant_directions(rng):
    vectors, labels = sample_speaker_vectors(rng, 40, 10, 4)
    vectors = np.hstack([vectors, rng.normal(0, 0.6, (400, 60)).astype("f")])
    subspace = append_lda(train_nuisance(vectors.copy(), labels, 5, 0.5), vectors.copy(), labels, 4)
    assert np.square(normalize_rows(subspace.basis)[:, :4]).sum(1).min() > 0.8


def test_find_clusters_with_given_count_keeps_similar_speakers_apart():
    sizes = [40, 30, 20, 20, 15, 10, 6, 6]
    speakers = np.repeat(np.arange(8), sizes)
    llrs = np.where(speakers[:, None] == speakers, 9, np.where(speakers[:, None] // 2 == speakers // 2, 1.5, -5))
    outlier_rows = np.cumsum(sizes)[:6] - 1
    for row in outlier_rows:
        llrs[row] = llrs[:, row] = np.where(speakers == speakers[row], -1, -6)
    factors = llrs.astype("f"), np.eye(len(llrs), dtype="f")
    assert llr_ahc.find_clusters(factors, SpeakerCountRange()).max() + 1 == 8
    labels = llr_ahc.find_clusters(factors, SpeakerCountRange(9, 9))
    assert all(len(set(speakers[labels == label])) == 1 for label in range(9))


def test_iterate_group_llrs_equals_pairwise_comparison(rng):
    model = load_model("wideband")
    sizes = [2, 1500, 3, 900, 5]
    groups = [
        EmbeddingBatch.from_recordings(rng.normal(size=(size, model.dim)).astype("f"), sample_quality(rng, size))
        for size in sizes
    ]
    for group, llrs in zip(groups, model.iterate_group_llrs(groups), strict=True):
        first, second = rng.integers(0, len(group.counts), (2, 50))
        np.testing.assert_allclose(llrs[second, first], model.compare(group, group, first, second).llrs, atol=1e-3)

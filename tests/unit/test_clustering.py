"""Ward against SciPy, and the clustering metrics against scikit-learn and brute force."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster.hierarchy import is_valid_linkage, linkage
from sklearn.metrics import normalized_mutual_info_score, silhouette_score
from sklearn.metrics.cluster import contingency_matrix

from fishervoice.clustering.pseudo_labels import find_confident_clusters
from fishervoice.clustering.refinement import refine_clusters
from fishervoice.clustering.stopping import SpeakerCountRange, count_speakers, train_stopping_rule
from fishervoice.clustering.subsets import ClusteringInput, cluster_subsets, make_draws
from fishervoice.clustering.ward import build_ward_tree
from fishervoice.evaluation.clustering import Contingency, evaluate_clusterings
from fishervoice.report.embedding_map import build_embedding_map
from fishervoice.utils.arrays import normalize_rows
from helpers import run_command, run_expecting_failure, sample_speaker_vectors, save_table


@pytest.mark.parametrize("shape", [(2, 3), (700, 1), (900, 30), (60, 500)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e6), (1e-25, 0), (1e25, 0)])
def test_build_ward_tree_equals_scipy(rng, shape, scale, offset):
    vectors = rng.normal(offset, scale, shape)
    np.testing.assert_allclose(build_ward_tree(vectors), linkage(vectors, "ward"), rtol=1e-6)


def test_build_ward_tree_resolves_differences_below_float32_precision(rng):
    vectors = np.repeat(rng.normal(size=(5, 20)), 40, axis=0) + rng.normal(0, 1e-6, (200, 20))
    np.testing.assert_allclose(build_ward_tree(vectors), linkage(vectors, "ward"), rtol=1e-6)


@given(arrays(float, st.tuples(st.integers(2, 25), st.integers(1, 3)), elements=st.integers(0, 3)))
def test_build_ward_tree_makes_cheapest_merge_among_ties(points):
    tree = build_ward_tree(points)
    assert is_valid_linkage(tree)
    clusters = {number: points[[number]] for number in range(len(points))}

    def compute_merge_height(a, b):
        return np.linalg.norm(a.mean(0) - b.mean(0)) * np.sqrt(2 / (1 / len(a) + 1 / len(b)))

    for number, (left, right, actual, _) in enumerate(tree, len(points)):
        cheapest = min(compute_merge_height(a, b) for a, b in permutations(clusters.values(), 2))
        a = clusters.pop(left)
        b = clusters.pop(right)
        assert (actual, actual) == pytest.approx((compute_merge_height(a, b), cheapest), abs=1e-9)
        clusters[number] = np.vstack([a, b])


def test_cluster_subsets_with_shared_products_equals_scipy(rng):
    vectors, speakers = sample_speaker_vectors(rng)
    draws = make_draws(speakers, [2, 10, 12, 50], 5, seed=1)
    assert [len(set(speakers[draw.rows])) for draw in draws] == [2] * 5 + [10] * 5
    assert len({tuple(draw.rows) for draw in draws}) > 7
    for draw, subset in zip(draws, cluster_subsets(vectors, [draw.rows for draw in draws]), strict=True):
        subset_vectors = vectors[draw.rows]
        members = rng.random((len(draw.rows), 3))
        np.testing.assert_allclose(subset.tree, linkage(subset_vectors, "ward"), rtol=1e-4)
        np.testing.assert_allclose(subset.affinities(members), subset_vectors @ subset_vectors.T @ members, atol=1e-3)
        np.testing.assert_allclose(subset.squared_lengths, np.square(subset_vectors).sum(1), rtol=1e-4)


def test_refine_clusters_reassigns_outliers(rng):
    vectors, speakers = sample_speaker_vectors(rng, dim=40)
    labels = speakers.copy()
    labels[[5, 37]] = 9, 2
    np.testing.assert_array_equal(refine_clusters(labels, *ClusteringInput.from_vectors(vectors)[1:]), speakers)


def test_refine_clusters_keeps_cluster_count(rng):
    vectors, labels = sample_speaker_vectors(rng, dim=40)
    labels[[1, 11]] = 12
    assert refine_clusters(labels, *ClusteringInput.from_vectors(vectors)[1:]).max() == 12


@pytest.mark.parametrize("each", [3, 40])
@pytest.mark.parametrize("count", [1, 2, 7, 30])
def test_count_speakers_generalizes_to_unseen_speakers(rng, count, each):
    rule = train_stopping_rule(*sample_speaker_vectors(rng, speakers=8, dim=100, spread=0.8))
    tree = build_ward_tree(sample_speaker_vectors(rng, count, each, dim=100, spread=0.8)[0])
    assert count_speakers(tree, rule, SpeakerCountRange()) == count
    assert count_speakers(tree, rule, SpeakerCountRange(2, 3)) == np.clip(count, 2, 3)


@given(arrays(int, st.tuples(st.just(2), st.integers(1, 30)), elements=st.integers(0, 4)))
def test_contingency_metrics_equal_brute_force_and_scikit_learn(labels):
    speakers, clusters = labels
    best = max(np.mean(np.array(mapping)[clusters] == speakers) for mapping in permutations(range(5)))
    purity = contingency_matrix(speakers, clusters).max(0).sum() / len(speakers)
    expected = np.array([best, purity, normalized_mutual_info_score(speakers, clusters)])
    np.testing.assert_allclose(Contingency(speakers, clusters).compute_metrics(), 100 * expected, atol=1e-6)


def test_contingency_counts_no_speech_as_error():
    assert list(Contingency(np.array([0, 0, 1, 1]), np.array([0, 0, -1, -1])).compute_metrics()[:2]) == [50, 50]


def test_evaluate_clusterings_interval_matches_standard_error(rng):
    tables = [Contingency(np.arange(40) % 2, rng.integers(2, size=40)) for _ in range(100)]
    value, low, high = evaluate_clusterings(tables)["accuracy"]
    margin = 1.96 * np.std([table.compute_metrics()[0] for table in tables]) / 10
    assert (value - low, high - value) == pytest.approx((margin, margin), rel=0.2)


def test_cluster_vectors_binary_labels_zero_vector_as_no_speech(tmp_path):
    table = save_table(tmp_path / "v", a=np.array([1.0]), b=np.array([9.0]), c=np.zeros(1), d=np.array([2.0]))
    assert run_command("cluster-vectors.py", "--num-clusters=2", table, "-").stdout == "a 1\nb 2\nc no-speech\nd 1\n"
    assert "between 1 and 4" in run_expecting_failure("cluster-vectors.py", "--num-clusters=5", table, "-")


@pytest.mark.parametrize("count", [1, 4, 200])
def test_neighbor_averaging_equals_naive_implementation(rng, count):
    vectors = normalize_rows(sample_speaker_vectors(rng, dim=30, spread=0.8)[0])
    cosines = vectors @ vectors.T
    nearest = [
        [
            row
            for row in np.argsort(-row_cosines)[: count + 1]
            if row_cosines[row] >= 0.35 + max(np.median(row_cosines), 0)
        ]
        for row_cosines in cosines
    ]
    expected = np.sort(build_ward_tree(normalize_rows(np.array([vectors[rows].sum(0) for rows in nearest])))[:, 2])[
        -11:
    ]
    for subset in (
        ClusteringInput.from_vectors(vectors, count),
        *cluster_subsets(vectors, [np.arange(len(vectors))] * 2, count),
    ):
        np.testing.assert_allclose(np.sort(subset.tree[:, 2])[-11:], expected, rtol=1e-3)


def test_find_confident_clusters_is_pure_under_domain_offset(rng):
    vectors, speakers = sample_speaker_vectors(rng, speakers=30, each=4, dim=100, spread=0.7)
    for offset in (0, 5):
        clusters = find_confident_clusters(np.vstack([vectors, rng.normal(size=(20, 100))]) + offset, 3.5)
        assert len(set(zip(clusters[:120], speakers, strict=True))) == len(set(clusters[:120])) == 30
        assert len(set(clusters)) >= 48


def test_low_memory_paths_give_same_dendrograms(rng, monkeypatch):
    vectors = sample_speaker_vectors(rng, dim=200, spread=3)[0] + 50
    choices = [np.sort(rng.choice(len(vectors), 60, replace=False)) for _ in range(9)]
    expected = [build_ward_tree(vectors[rows]) for rows in choices]
    monkeypatch.setattr("fishervoice.clustering.ward._MAX_FLOAT64_VALUES", 0)
    monkeypatch.setattr("fishervoice.clustering.subsets._MAX_SHARED_BYTES", 0)
    for rows, subset, tree in zip(choices, cluster_subsets(vectors, choices), expected, strict=True):
        np.testing.assert_allclose(build_ward_tree(vectors[rows]), tree, rtol=1e-5)
        np.testing.assert_allclose(subset.tree, tree, rtol=1e-4)


@pytest.mark.parametrize("speaker_count", [3, 20], ids=["pca", "tsne"])
def test_build_embedding_map_separates_clusters(rng, speaker_count):
    vectors, speakers = sample_speaker_vectors(rng, speakers=speaker_count, dim=30)
    groups = build_embedding_map(normalize_rows(vectors), speakers + 1).groups
    assert [group.cluster for group in groups] == list(range(1, speaker_count + 1))
    assert silhouette_score(np.concatenate([group.points for group in groups]), speakers) > 0.6


@pytest.mark.parametrize("copies", [0, 200])
def test_build_ward_tree_equals_scipy_over_many_search_rounds(rng, copies):
    vectors = sample_speaker_vectors(rng, speakers=130, spread=1)[0]
    vectors[rng.choice(len(vectors), copies)] = vectors[rng.choice(20, copies)]
    actual = build_ward_tree(vectors)
    expected = linkage(vectors.astype(float), "ward")
    np.testing.assert_allclose(actual[:, 2], expected[:, 2], atol=1e-9)
    np.testing.assert_array_equal(actual[copies:, 3], expected[copies:, 3])

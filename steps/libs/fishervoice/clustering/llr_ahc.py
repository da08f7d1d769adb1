"""Average-linkage agglomerative hierarchical clustering (AHC) on calibrated log-likelihood ratios (LLRs).

Two clusters are one speaker if their mean LLR exceeds a threshold. For singletons the threshold grows with the number
of competing singletons, as that of `identify` does, and equals that of `verify` if there are two. For large clusters it
lies between the set's non-target LLR and its within-cluster LLR. See docs/methods.md.
"""

import heapq

import numpy as np

from fishervoice.backend.embedding_batch import EmbeddingBatch, find_duplicate_indices
from fishervoice.clustering.ahc import Clusters, agglomerate, cut_tree
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.clustering.ward import build_ward_tree
from fishervoice.utils.arrays import (
    Array,
    compute_class_means,
    find_nearest_rows,
    group_rows_by_class,
    normalize_rows,
    renumber_by_first_appearance,
)

LlrFactors = tuple[Array, Array]  # Enrollment and test factors: the LLR of recordings i and j is enroll[i] . test[j].
_MIN_SEED_SECONDS = 0.75  # A shorter recording can join a cluster, but cannot form one.
_PRIOR_WEIGHT = 0.5  # Merges are ordered by LLR, so the full prior would count the competitors twice.
# The large-cluster threshold is this fraction of the way from the non-target to the within-cluster LLR.
_THRESHOLD_FRACTION = 0.82
_THRESHOLD_RANGE = (-2, 3)
_MAX_CLUSTERS_FOR_THRESHOLD = 200
_MAX_FRAGMENT_FRACTION = 1 / 3
_MIN_FRAGMENT_LLR = -2
_MIN_LLR_LEAD = 0.1  # Over the second-best cluster; the LLRs of short clips are close together.
_MAX_IMBALANCE_NATS = 0.2  # The KL divergence of the cluster sizes from uniform.
_NUM_ITERATIONS = 3


class _AverageLinkage(Clusters):
    def __init__(self, enroll_factors: Array, test_factors: Array) -> None:
        self._enroll_factors = enroll_factors.copy()
        self._test_factors = test_factors.copy()
        super().__init__(
            np.ones(len(enroll_factors)), np.arange(len(enroll_factors)), self._enroll_factors, self._test_factors
        )

    def find_neighbors(self, rows: Array) -> None:
        self.neighbor[rows], llrs = find_nearest_rows(self._enroll_factors[rows], self._test_factors[: self.size], rows)
        self.cost[rows] = -llrs

    def merge_rows(self, target_rows: Array, source_rows: Array, source_weights: Array) -> None:
        for factors in (self._enroll_factors, self._test_factors):
            factors[target_rows] += source_weights[:, None] * (factors[source_rows] - factors[target_rows])


def compute_mean_factors(factors: Array, labels: Array) -> Array:
    """Return the mean factor of each cluster, in float32."""
    return compute_class_means(factors, labels).astype(np.float32)


def _find_nearest_clusters(factors: LlrFactors, labels: Array) -> tuple[Array, Array]:
    """Return, for each cluster, the other cluster with the highest mean LLR, and that LLR."""
    enroll_means, test_means = (compute_mean_factors(side_factors, labels) for side_factors in factors)
    return find_nearest_rows(enroll_means, test_means, np.arange(labels.max() + 1))


def _compute_merge_thresholds(
    first_sizes: Array,
    second_sizes: Array,
    singleton_count: int,
    large_cluster_threshold: float = 0,
    llr_bias: float = 0,
) -> Array:
    """Return the LLR threshold for merging clusters of these sizes.

    It interpolates from the log prior odds against a merge, for two singletons, to `large_cluster_threshold`.
    Part of `llr_bias` is subtracted from the prior, because the calibration has already lowered the LLRs by it.
    """
    smaller_sizes = np.minimum(first_sizes, second_sizes)
    larger_sizes = np.maximum(first_sizes, second_sizes)
    size_weights = (smaller_sizes * larger_sizes) ** -0.5
    log_prior_odds = _PRIOR_WEIGHT * np.log(np.maximum((singleton_count - 1) * smaller_sizes / larger_sizes, 1))
    return size_weights * np.maximum(log_prior_odds - 0.6 * llr_bias, 0) + (1 - size_weights) * large_cluster_threshold


class _Dendrogram:
    """The average-linkage dendrogram. Nodes below `size` are leaves, and node size + i is merge i."""

    def __init__(self, factors: LlrFactors) -> None:
        self.size = len(factors[0])
        merges = agglomerate(_AverageLinkage(*factors), self.size)
        self.children = merges[:, :2].astype(int)
        self.llrs = -merges[:, 2]
        self.sizes = np.append(np.ones(self.size), merges[:, 3])[self.children].T

    def find_best_cut(self, thresholds: Array | float) -> list[int]:
        """Return the nodes of the cut that maximizes the merges' total gain.

        A merge's gain is its LLR above the threshold, times the size of its smaller cluster.
        """
        gains = self.sizes.min(0) * (self.llrs - thresholds)
        merged_gains = [0.0] * self.size
        best_gains = [0.0] * self.size
        for (first, second), gain in zip(self.children.tolist(), gains.tolist(), strict=True):
            merged_gains.append(merged_gains[first] + merged_gains[second] + gain)
            best_gains.append(max(merged_gains[-1], best_gains[first] + best_gains[second]))
        nodes = []
        pending_nodes = [len(merged_gains) - 1]
        while pending_nodes:
            node = pending_nodes.pop()
            if merged_gains[node] == best_gains[node]:
                nodes.append(node)
            else:
                pending_nodes += self.children[node - self.size].tolist()
        return nodes

    def split(self, nodes: list[int], count: int) -> list[int]:
        """Return the nodes after undoing the weakest merges, until there are `count` clusters.

        A merge is weaker if its smaller cluster's size is within a factor of 2 of many existing clusters' sizes.
        """
        cluster_sizes = np.sort(np.append(np.ones(self.size), self.sizes.sum(0))[nodes])
        smaller_sizes = self.sizes.min(0)
        similar_size_counts = np.searchsorted(cluster_sizes, 2 * smaller_sizes, "right") - np.searchsorted(
            cluster_sizes, smaller_sizes / 2
        )
        strengths = np.append(np.full(self.size, np.inf), self.llrs - np.log1p(similar_size_counts)).tolist()
        heap = sorted((strengths[node], node) for node in nodes)
        while len(heap) < count:
            for child in self.children[heapq.heappop(heap)[1] - self.size].tolist():
                heapq.heappush(heap, (strengths[child], child))
        return [node for _, node in heap]

    def assign_labels(self, nodes: list[int]) -> Array:
        """Return each leaf's index in `nodes`, the clusters of a cut."""
        labels = np.full(2 * self.size - 1, -1)
        labels[nodes] = np.arange(len(nodes))
        for node, children in reversed(list(enumerate(self.children, self.size))):
            if labels[node] >= 0:
                labels[children] = labels[node]
        return labels[: self.size]


def reduce_cluster_count(factors: LlrFactors, labels: Array, count: int, large_cluster_threshold: float = 0) -> Array:
    """Return the labels after merging clusters into their nearest, lowest loss first, until there are `count`."""
    while (excess_count := labels.max() + 1 - count) > 0:
        new_labels = np.arange(labels.max() + 1)
        sizes = np.bincount(labels)
        closest, llrs = _find_nearest_clusters(factors, labels)
        losses = np.minimum(sizes, sizes[closest]) * (
            _compute_merge_thresholds(sizes, sizes[closest], len(sizes), max(large_cluster_threshold, 0)) - llrs
        )
        is_merged = np.zeros(len(sizes), bool)
        for cluster in np.argsort(losses, kind="stable")[: (excess_count + 1) // 2]:
            if not (is_merged[cluster] or is_merged[closest[cluster]]):
                new_labels[cluster] = closest[cluster]
                is_merged[[cluster, closest[cluster]]] = True
        labels = renumber_by_first_appearance(new_labels[labels])
    return labels


def _reassign_recordings(factors: LlrFactors, labels: Array) -> Array:
    """Return the labels after moving each recording to the cluster of highest mean LLR. No cluster is emptied.

    AHC never undoes a merge, and this corrects its early errors.
    """
    enroll_factors, test_factors = factors
    for _ in range(_NUM_ITERATIONS if labels.any() else 0):
        means = compute_mean_factors(test_factors, labels)
        sizes = np.bincount(labels)
        leave_one_out_sums = np.vecdot(enroll_factors, means[labels]) * sizes[labels] - np.vecdot(
            enroll_factors, test_factors
        )
        current_llrs = leave_one_out_sums / np.maximum(sizes[labels] - 1, 1)
        closest, llrs = find_nearest_rows(enroll_factors, means, labels)
        new_labels = np.where((llrs > current_llrs) & (sizes[labels] > 1) & (sizes[closest] > 1), closest, labels)
        is_emptied = np.bincount(labels[new_labels == labels], minlength=len(sizes)) == 0
        previous_labels = labels
        labels = np.where(is_emptied[labels], labels, new_labels)
        if np.array_equal(labels, previous_labels):
            break
    return labels


def _absorb_fragments(factors: LlrFactors, labels: Array) -> Array:
    """Return the labels after merging small clusters into much larger neighbors, whose outliers they usually are."""
    for _ in range(_NUM_ITERATIONS):
        clusters = np.arange(labels.max() + 1)
        sizes = np.bincount(labels)
        closest, llrs = _find_nearest_clusters(factors, labels)
        is_fragment = (llrs > _MIN_FRAGMENT_LLR) & (sizes <= _MAX_FRAGMENT_FRACTION * sizes[closest])
        labels = renumber_by_first_appearance(np.where(is_fragment & ~is_fragment[closest], closest, clusters)[labels])
    return labels


def _estimate_large_cluster_threshold(factors: LlrFactors, labels: Array, llr_bias: float) -> float:
    """Return the threshold for large clusters, between the median non-target LLR and the mean within-cluster LLR."""
    sizes = np.bincount(labels)
    if len(sizes) < 5 or sizes.max() == 1:
        return -llr_bias
    enroll_means, test_means = (compute_mean_factors(side_factors, labels) for side_factors in factors)
    self_llr_sums = np.bincount(labels, np.vecdot(*factors))
    within_llr = np.sum(np.vecdot(enroll_means, test_means) * sizes - self_llr_sums / sizes) / np.sum(sizes - 1)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_CLUSTERS_FOR_THRESHOLD]
    nontarget_llr = np.median((enroll_means[largest] @ test_means[largest].T)[~np.eye(len(largest), dtype=bool)])
    return float(np.clip(nontarget_llr + _THRESHOLD_FRACTION * (within_llr - nontarget_llr), *_THRESHOLD_RANGE))


def find_clusters(
    factors: LlrFactors, bounds: SpeakerCountRange, llr_bias: float = 0, threshold: float | None = None
) -> Array:
    """Return a label per recording. Without a fixed `threshold`, the thresholds and the cut are estimated in turn."""
    tree = _Dendrogram(factors)
    large_cluster_threshold = 0.0
    if threshold is not None:
        nodes = tree.find_best_cut(threshold)
        labels = tree.assign_labels(nodes)
    else:
        singleton_count = 1
        for _ in range(_NUM_ITERATIONS):
            thresholds = _compute_merge_thresholds(
                tree.sizes[0], tree.sizes[1], singleton_count, large_cluster_threshold, llr_bias
            )
            nodes = tree.find_best_cut(thresholds)
            labels = _absorb_fragments(factors, tree.assign_labels(nodes))
            singleton_count = int((np.bincount(labels) == 1).sum())
            large_cluster_threshold = _estimate_large_cluster_threshold(factors, labels, llr_bias)
    min_count = min(bounds.min_clusters, tree.size)
    if labels.max() + 1 < min_count:
        labels = tree.assign_labels(tree.split(nodes, min_count))
        labels = reduce_cluster_count(factors, labels, min_count, large_cluster_threshold)
    labels = reduce_cluster_count(factors, labels, bounds.max_clusters or tree.size, large_cluster_threshold)
    return _reassign_recordings(factors, labels)


def _use_ward_if_balanced(vectors: Array, factors: LlrFactors, labels: Array) -> Array:
    """Return Ward's labels for the same count if the clusters are balanced, where Ward is more accurate."""
    cluster_count = labels.max() + 1
    imbalance = np.log(np.bincount(labels)[labels] * cluster_count / len(labels)).mean()
    if imbalance >= _MAX_IMBALANCE_NATS:
        return labels
    return _reassign_recordings(factors, cut_tree(build_ward_tree(normalize_rows(vectors)), cluster_count))


def _assign_short_clips(clip_factors: Array, cluster_factors: Array, min_llr: float) -> Array:
    """Return each short clip's best cluster, or -1 if its LLR is at most `min_llr` or close to the second best."""
    # The index -1 excludes the repeated last row, and so no cluster.
    padded_factors = np.vstack([cluster_factors, cluster_factors[:1]])
    best_indices, best_llrs = find_nearest_rows(clip_factors, padded_factors, np.full(len(clip_factors), -1))
    best_indices %= len(cluster_factors)
    _, second_llrs = find_nearest_rows(clip_factors, cluster_factors, best_indices)
    return np.where((best_llrs > min_llr) & (best_llrs > second_llrs + _MIN_LLR_LEAD), best_indices, -1)


def cluster_by_llr(
    embeddings: EmbeddingBatch, factors: LlrFactors, bounds: SpeakerCountRange, llr_bias: float = 0
) -> Array:
    """Return labels from 0, in order of first appearance, with -1 for a short clip that fits no cluster.

    `llr_bias` is the calibration's, which lowers the LLRs of short clips by about three times as much.
    """
    original_indices = find_duplicate_indices(embeddings)
    is_short = embeddings.seconds < _MIN_SEED_SECONDS
    is_seed = (original_indices == np.arange(len(original_indices))) & ~is_short
    labels = np.full(len(original_indices), -1)
    if is_seed.any():
        enroll_factors, test_factors = factors
        seed_factors = enroll_factors[is_seed], test_factors[is_seed]
        seed_labels = find_clusters(seed_factors, bounds, llr_bias)
        if 1 < bounds.min_clusters == bounds.max_clusters and is_seed.sum() > bounds.min_clusters:
            seed_labels = _use_ward_if_balanced(embeddings.vectors[is_seed], seed_factors, seed_labels)
        labels[is_seed] = seed_labels
        cluster_factors = compute_mean_factors(test_factors[is_seed], seed_labels)
        labels[is_short] = _assign_short_clips(enroll_factors[is_short], cluster_factors, -1 - 3 * llr_bias)
    labels = labels[original_indices]
    labels[labels >= 0] = renumber_by_first_appearance(labels[labels >= 0])
    return labels


def compute_identification_threshold(enrolled_count: int, llr_bias: float) -> float:
    """Return the open-set LLR threshold, max(log(enrolled_count) - llr_bias, 0).

    It gives an unenrolled speaker a prior of 0.5. `llr_bias` is the offset, in nats, already subtracted from each LLR.
    """
    return max(float(np.log(enrolled_count)) - llr_bias, 0)


def split_inconsistent_enrollment(llrs: Array, enrolled_count: int, llr_bias: float = 0) -> tuple[Array, Array] | None:
    """Return the rows of the smaller and the larger of two different speakers within one enrollment, or None.

    `llrs` has all pairs of the enrollment's recordings. The threshold falls with the number of enrollments and
    recordings that are checked, as a correction for multiple comparisons.
    """
    from scipy.cluster.hierarchy import linkage

    pair_llrs = llrs[np.triu_indices(len(llrs), 1)]
    tree = linkage(pair_llrs.max() - pair_llrs, "average")
    smaller, larger = sorted(group_rows_by_class(cut_tree(tree, 2)), key=len)
    between_llr = pair_llrs.max() - tree[-1, 2]
    comparison_count = enrolled_count * np.sqrt(len(larger) / len(smaller))
    return (smaller, larger) if between_llr < -np.log(10 * comparison_count) - llr_bias else None

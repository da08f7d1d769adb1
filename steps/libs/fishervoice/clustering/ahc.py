"""Agglomerative hierarchical clustering in linear memory, for any reducible merge cost.

With a reducible cost, a merged cluster is never closer to a third than the nearer of its parts was. So each round can
merge all pairs of reciprocal nearest neighbors, and a cluster's neighbor stays valid until that neighbor merges.
"""

from abc import ABC, abstractmethod

import numpy as np

from fishervoice.utils.arrays import Array, iterate_slices, renumber_by_first_appearance

_UNKNOWN = -1


class Clusters(ABC):
    """The active clusters, in the first `size` rows of each array, including the subclass's `tables`."""

    def __init__(self, counts: Array, nodes: Array, *tables: Array) -> None:
        self.size = len(counts)
        self.inverse_counts = 1 / counts
        self.nodes = nodes
        self._tables = tables
        self.neighbor = np.full(self.size, _UNKNOWN)
        # The cost of merging with the neighbor, or the search priority while that is unknown. Initial priorities follow
        # the golden ratio sequence: rows are sorted by speaker, and searches within one speaker invalidate each other.
        self.cost = -(np.arange(self.size) * 0.618034 % 1)

    @abstractmethod
    def find_neighbors(self, rows: Array) -> None:
        """Set `neighbor` and `cost` at these rows."""

    @abstractmethod
    def merge_rows(self, target_rows: Array, source_rows: Array, source_weights: Array) -> None:
        """Merge `source_rows` into `target_rows` in the tables.

        `source_weights` is the sources' fraction of the members.
        """

    def select_search_rows(self) -> Array:
        """Return the rows with an unknown neighbor that are another's neighbor, or that are likely to merge soon."""
        neighbor = self.neighbor[: self.size]
        unknown_rows = np.flatnonzero(neighbor == _UNKNOWN)
        is_selected = np.zeros(self.size + 1, bool)
        is_selected[neighbor] = True
        lowest_cost_indices = np.argsort(self.cost[unknown_rows], kind="stable")[: max(96, len(unknown_rows) // 128)]
        is_selected[unknown_rows[lowest_cost_indices]] = True
        return unknown_rows[is_selected[unknown_rows]]

    def find_reciprocal_pairs(self) -> tuple[Array, Array]:
        """Return the rows of each pair of reciprocal nearest neighbors, as two arrays."""
        rows = np.arange(self.size)
        neighbor = self.neighbor[: self.size]
        first = rows[(neighbor > rows) & (neighbor[neighbor] == rows)]
        if not len(first) and (neighbor != _UNKNOWN).all():  # Exact ties can form a longer cycle.
            first = np.array([self.cost[: self.size].argmin()])
        return first, neighbor[first]

    def merge(self, first: Array, second: Array, new_nodes: Array) -> Array:
        """Merge each of `second` into `first`, and return, for each former row, the row that now holds its members."""
        for block in iterate_slices(len(first), 256):
            target_rows = first[block]
            source_rows = second[block]
            source_weights = self.inverse_counts[target_rows] / (
                self.inverse_counts[target_rows] + self.inverse_counts[source_rows]
            )
            self.inverse_counts[target_rows] = source_weights * self.inverse_counts[source_rows]
            self.merge_rows(target_rows, source_rows, source_weights)
        self.nodes[first] = new_nodes
        # Compact the arrays by moving the last rows into the vacant ones.
        size = self.size - len(second)
        moved_rows = np.setdiff1d(np.arange(size, self.size), second, assume_unique=True)
        vacant_rows = second[second < size]
        new_row = np.arange(self.size)
        new_row[moved_rows] = vacant_rows
        new_row[second] = new_row[first]
        new_neighbor = np.append(new_row, _UNKNOWN)  # The extra entry maps _UNKNOWN to itself.
        new_neighbor[first] = new_neighbor[second] = _UNKNOWN
        for array in (*self._tables, self.inverse_counts, self.nodes, self.neighbor, self.cost):
            for block in iterate_slices(len(vacant_rows), 1024):
                array[vacant_rows[block]] = array[moved_rows[block]]
        self.size = size
        self.neighbor[:size] = new_neighbor[self.neighbor[:size]]
        return new_row


def agglomerate(clusters: Clusters, next_node: int) -> Array:
    """Merge until one cluster is left. Return rows of (node, node, cost, size), in the order of the merges."""
    rounds = [np.zeros((0, 4))]
    while clusters.size > 1:
        clusters.find_neighbors(clusters.select_search_rows())
        first, second = clusters.find_reciprocal_pairs()
        sizes = np.rint(1 / clusters.inverse_counts[first] + 1 / clusters.inverse_counts[second])
        rounds.append(np.column_stack([clusters.nodes[first], clusters.nodes[second], clusters.cost[first], sizes]))
        clusters.merge(first, second, next_node + np.arange(len(first)))
        next_node += len(first)
    return np.concatenate(rounds)


def cluster_by_average_linkage(similarities: Array, threshold: float) -> Array:
    """Return labels from 0, after merging while two clusters' mean similarity exceeds the threshold.

    `similarities` is a square matrix of values up to 1, so this is for sets that fit in memory.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(similarities) == 1:
        return np.zeros(1, int)
    distances = np.maximum(1 - squareform(similarities, checks=False), 0)
    return fcluster(linkage(distances, "average"), 1 - threshold, "distance") - 1


def sort_merges_by_height(tree: Array) -> Array:
    """Return the merges sorted by height, with the nodes renumbered as in scipy.cluster.hierarchy.linkage."""
    count = len(tree) + 1
    heights = [-np.inf] * (len(tree) + 1)
    for left, right, height, _ in tree.tolist():  # Rounding must not put a merge below its children.
        heights.append(max(height, heights[int(left)], heights[int(right)]))
    tree[:, 2] = heights[count:]
    order = np.argsort(tree[:, 2], kind="stable")
    renumbered = np.arange(2 * count - 1)
    renumbered[count + order] = np.arange(count, 2 * count - 1)
    tree[:, :2] = np.sort(renumbered[tree[:, :2].astype(int)], axis=1)
    return tree[order]


def cut_tree(tree: Array, num_clusters: int) -> Array:
    """Return each leaf's label after cutting the dendrogram into `num_clusters` clusters."""
    leaf_count = len(tree) + 1
    merges = np.arange(max(leaf_count - num_clusters, 0))
    root = np.arange(2 * leaf_count - 1)
    root[tree[merges, :2].astype(int)] = leaf_count + merges[:, None]
    while not np.array_equal(root, ancestors := root[root]):
        root = ancestors
    return renumber_by_first_appearance(root[:leaf_count])

"""Exact Ward clustering in linear memory.

Ward's merge cost is |a - b|^2 / (1/n_a + 1/n_b). Neighbors are searched by float32 matrix products; near ties and all
heights are recomputed in float64. A search also caches the second-nearest cluster, which often avoids the next search.
"""

import numpy as np

from fishervoice.clustering.ahc import Clusters, agglomerate, sort_merges_by_height
from fishervoice.utils.arrays import Array, iterate_slices

_BLOCK_CELLS = 1 << 22
_MAX_FLOAT64_VALUES = 1 << 25  # Above this size, the centroids have no float64 copy, to save memory.


class _WardClusters(Clusters):
    def __init__(self, vectors: Array, rows: Array, counts: Array, nodes: Array) -> None:
        dim = vectors.shape[1]
        self._table = np.ones((len(rows), dim + 2), np.float32)  # [c, -|c|^2 / 2, 1]
        is_small = len(rows) * dim <= _MAX_FLOAT64_VALUES
        self.centroids = np.empty((len(rows), dim)) if is_small else self._table[:, :-2]
        self._candidates = np.zeros((len(rows), 2), int)  # The current rows of the last search's two nearest.
        # The last search's third-lowest cost. By reducibility, it bounds the cost to all other clusters from below.
        self._lower_bounds = np.full(len(rows), -np.inf, np.float32)
        tables = [self._table, self._candidates, self._lower_bounds]
        if is_small:
            tables.append(self.centroids)
        super().__init__(counts, nodes, *tables)
        self._buffer = np.empty(max(_BLOCK_CELLS, 64 * self.size, min(512, dim) * self.size // 2), np.float32)
        self._rounding = 8 * np.finfo(np.float32).eps * np.sqrt(dim + 2)
        mean = vectors.mean(0, dtype=np.float64)
        self.scale = max((vectors.max(0) - mean).max(), (mean - vectors.min(0)).max()) or 1.0  # For float32's range.
        for block in iterate_slices(self.size, 256):
            self._store_centroids(block, (vectors[rows[block]] - mean) / self.scale)

    def _store_centroids(self, rows: Array | slice, centroids: Array) -> None:
        self.centroids[rows] = self._table[rows, :-2] = centroids
        self._table[rows, -2] = np.vecdot(centroids, centroids) / -2

    def _compute_exact_costs(self, first: Array, second: Array) -> Array:
        differences = self.centroids[second].astype(np.float64, copy=False)
        differences -= self.centroids[first]
        return np.vecdot(differences, differences) / (self.inverse_counts[first] + self.inverse_counts[second])

    def _compute_float32_costs(self, queries: Array) -> Array:
        """Return the float32 costs from each query to all clusters, with infinity for itself.

        Queries are sorted by size.
        """
        query_table = self._table[queries]
        inverse_counts = self.inverse_counts[: self.size].astype(np.float32)
        probes = -2 * np.column_stack([query_table[:, :-2], query_table[:, -1], query_table[:, -2]])
        costs = self._buffer[: len(query_table) * self.size].reshape(len(query_table), -1)
        np.matmul(probes, self._table[: self.size].T, out=costs)
        values, starts = np.unique(inverse_counts[queries], return_index=True)
        for value, start, stop in zip(values, starts, [*starts[1:], len(query_table)], strict=True):
            costs[start:stop] *= 1 / (value + inverse_counts)
        costs[np.arange(len(query_table)), queries] = np.inf
        return costs

    def _add_rounding_bound(self, queries: Array, costs: Array) -> Array:
        """Return the costs plus a bound on the rounding error of any competitor with such a cost.

        The bound follows from |r|^2 <= 2 |q|^2 + 2 |q - r|^2, for the query q and the competitor r.
        """
        return costs + self._rounding * (-6 * self._table[queries, -2] / self.inverse_counts[queries] + 2 * costs)

    def _search_neighbors(self, queries: Array) -> None:
        costs = self._compute_float32_costs(queries)
        query_indices = np.arange(len(queries))
        nearest = costs.argmin(axis=1)
        exact_costs = self._compute_exact_costs(queries, nearest)
        upper_bounds = self._add_rounding_bound(queries, exact_costs)
        costs[query_indices, nearest] = np.inf
        second = costs.argmin(axis=1)
        self._candidates[queries] = np.column_stack([nearest, second])
        for query_index in np.flatnonzero(costs[query_indices, second] <= upper_bounds):
            competitors = np.append(
                np.flatnonzero(costs[query_index] <= upper_bounds[query_index]), nearest[query_index]
            )
            # In this order, tied clusters form reciprocal pairs instead of all choosing one row.
            competitors = competitors[np.argsort(competitors ^ queries[query_index])]
            competitor_blocks = (competitors[block] for block in iterate_slices(len(competitors), 256))
            competitor_costs = np.concatenate(
                [self._compute_exact_costs(queries[query_index], block) for block in competitor_blocks]
            )
            nearest[query_index] = competitors[competitor_costs.argmin()]
            exact_costs[query_index] = competitor_costs.min()
        costs[query_indices, second] = np.inf
        self.neighbor[queries] = nearest
        self.cost[queries] = exact_costs
        self._lower_bounds[queries] = costs.min(axis=1)

    def _try_candidates(self, rows: Array) -> Array:
        """Set the neighbor of each row whose best cached candidate is provably nearest; return those rows' mask."""
        candidates = self._candidates[rows]
        costs = self._compute_exact_costs(rows[:, None], candidates)
        best = candidates[np.arange(len(rows)), costs.argmin(axis=1)]
        min_costs = costs.min(axis=1)
        is_resolved = self._add_rounding_bound(rows, min_costs) < self._lower_bounds[rows]
        self.neighbor[rows[is_resolved]] = best[is_resolved]
        self.cost[rows[is_resolved]] = min_costs[is_resolved]
        return is_resolved

    def find_neighbors(self, rows: Array) -> None:
        is_resolved = np.isfinite(self._lower_bounds[rows])
        is_resolved[is_resolved] = self._try_candidates(rows[is_resolved])
        rows = rows[~is_resolved]
        rows = rows[np.argsort(self.inverse_counts[rows], kind="stable")]
        for block in iterate_slices(len(rows), min(len(self._buffer) // self.size, 512)):
            self._search_neighbors(rows[block])

    def merge(self, first: Array, second: Array, new_nodes: Array) -> Array:
        self._lower_bounds[first] = -np.inf
        new_row = super().merge(first, second, new_nodes)
        self._candidates[: self.size] = new_row[self._candidates[: self.size]]
        return new_row

    def merge_rows(self, target_rows: Array, source_rows: Array, source_weights: Array) -> None:
        centroid_shifts = source_weights[:, None] * (self.centroids[source_rows] - self.centroids[target_rows])
        self._store_centroids(target_rows, self.centroids[target_rows] + centroid_shifts)


def _merge_duplicates(vectors: Array) -> tuple[list[tuple[int, int, float, float]], Array, Array, Array]:
    """Return the merges of identical vectors, and the distinct rows with their counts and nodes.

    Identical vectors all tie, so the main loop would merge only one pair of them per round.
    """
    merges: list[tuple[int, int, float, float]] = []
    counts = np.ones(len(vectors))
    nodes = np.arange(len(vectors))
    first_row_by_hash: dict[int, int] = {}
    for row, vector in enumerate(vectors):
        first = first_row_by_hash.setdefault(hash(vector.tobytes()), row)
        if first != row and np.array_equal(vector, vectors[first]):
            counts[first] = counts[first] + 1
            counts[row] = 0
            merges.append((nodes[first], row, 0.0, counts[first]))
            nodes[first] = len(vectors) + len(merges) - 1
    distinct = np.flatnonzero(counts)
    return merges, distinct, counts[distinct], nodes[distinct]


def build_ward_tree(vectors: Array) -> Array:
    """Return the dendrogram, in the form of scipy.cluster.hierarchy.linkage."""
    duplicates, distinct, counts, nodes = _merge_duplicates(vectors)
    clusters = _WardClusters(vectors, distinct, counts, nodes)
    tree = agglomerate(clusters, len(vectors) + len(duplicates))
    tree[:, 2] = clusters.scale * np.sqrt(2 * tree[:, 2])
    return sort_merges_by_height(np.vstack([np.array(duplicates).reshape(-1, 4), tree]))

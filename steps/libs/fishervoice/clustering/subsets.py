"""The fishervoice paper's protocol: cluster all utterances of many random subsets of speakers, called draws."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fishervoice.clustering.neighbors import build_neighbor_matrix
from fishervoice.clustering.refinement import Affinities, make_affinity_function
from fishervoice.clustering.ward import build_ward_tree
from fishervoice.utils.arrays import Array, group_rows_by_class, normalize_rows

_MAX_SHARED_BYTES = 1.4e9  # Of the vectors, a centered copy and their inner products.
_MAX_DRAW_VECTORS = 6_000


class Draw(NamedTuple):
    name: str
    num_speakers: int
    rows: Array


def make_draws(speakers: Array, counts: Sequence[int], repeats: int, seed: int) -> list[Draw]:
    """Return `repeats` draws of each size.

    A draw depends only on the seed, its size and its index, not on the system.
    """
    members = group_rows_by_class(speakers)
    draws = []
    for count in sorted({count for count in counts if count < len(members)}):
        for repeat in range(1, repeats + 1):
            chosen = np.random.default_rng([seed, count, repeat]).choice(len(members), count, replace=False)
            draw_rows = np.sort(np.concatenate([members[speaker] for speaker in chosen]))
            draws.append(Draw(f"{count}-{repeat}", count, draw_rows))
    return draws


class ClusteringInput(NamedTuple):
    """Ward's dendrogram of some vectors, and what refinement needs."""

    tree: Array
    squared_lengths: Array
    affinities: Affinities

    @staticmethod
    def from_vectors(vectors: Array, neighbor_count: int = 0) -> "ClusteringInput":
        if neighbor_count:
            unit = normalize_rows(vectors)
            neighbor_matrix = build_neighbor_matrix(lambda rows: unit[rows] @ unit.T, len(unit), neighbor_count)
            vectors = normalize_rows(neighbor_matrix @ unit)
        tree = build_ward_tree(vectors) if len(vectors) > 1 else np.zeros((0, 4))
        return ClusteringInput(tree, np.vecdot(vectors, vectors), make_affinity_function(vectors))


def _cluster_from_products(products: Array, offsets: Array) -> ClusteringInput:
    """Return the input for inner products of centered vectors. Adding offsets[i] + offsets[j] undoes the centering."""
    from scipy.cluster.hierarchy import linkage

    half_squared_lengths = products.diagonal() / 2
    half_squared_distances = np.concatenate(
        [
            half_squared_lengths[i + 1 :] + (half_squared_lengths[i] - products[i, i + 1 :])
            for i in range(len(half_squared_lengths) - 1)
        ]
    )
    tree = linkage(np.sqrt(2 * np.maximum(half_squared_distances, 0)), "ward")

    def affinities(members: Array) -> Array:
        return products @ members + np.outer(offsets, members.sum(0)) + offsets @ members

    return ClusteringInput(tree, 2 * (half_squared_lengths + offsets), affinities)


def _cluster_neighbor_averages(products: Array, offsets: Array, neighbor_count: int) -> ClusteringInput:
    """Return what ClusteringInput.from_vectors does with neighbor averaging, from the inner products alone."""

    def normalize_products(matrix: Array) -> Array:
        scales = 1 / np.sqrt(matrix.diagonal())
        return matrix * scales * scales[:, None]

    cosines = normalize_products(products + offsets + offsets[:, None])
    weights = build_neighbor_matrix(cosines.__getitem__, len(cosines), neighbor_count)
    return _cluster_from_products(normalize_products(weights @ (weights @ cosines).T), np.zeros_like(offsets))


def _compute_centered_products(vectors: Array) -> tuple[Array, Array]:
    """Return the inner products of the centered vectors, which are more precise, and the offsets that undo it."""
    mean = vectors.mean(0, dtype=np.float64).astype(vectors.dtype)
    centered = vectors - mean
    return centered @ centered.T, centered @ mean + mean @ mean / 2


def cluster_subsets(vectors: Array, row_subsets: Sequence[Array], neighbor_count: int = 0) -> Iterator[ClusteringInput]:
    """Yield the input for each array of row indices. Subsets that overlap much share one matrix of inner products."""
    sizes = np.array([len(rows) for rows in row_subsets], float)
    # Clustering one subset from its vectors costs about three searches of all its pairs.
    is_sharing_faster = 3 * np.sum(sizes[sizes <= _MAX_DRAW_VECTORS] ** 2) > len(vectors) ** 2 / 2
    fits_in_memory = 2 * vectors.nbytes + 4 * len(vectors) ** 2 <= _MAX_SHARED_BYTES
    shared_products = None
    for rows in row_subsets:
        is_all = np.array_equal(rows, np.arange(len(vectors)))
        if not (
            is_sharing_faster
            and 1 < len(rows) <= _MAX_DRAW_VECTORS
            and (fits_in_memory or len(rows) < vectors.shape[1])
        ):
            yield ClusteringInput.from_vectors(vectors if is_all else vectors[rows], neighbor_count)
            continue
        if fits_in_memory:
            products, offsets = shared_products = shared_products or _compute_centered_products(vectors)
            subset_products = np.array([products[row].take(rows) for row in rows]), offsets[rows]
        else:
            subset_products = _compute_centered_products(vectors[rows])
        yield (
            _cluster_neighbor_averages(*subset_products, neighbor_count)
            if neighbor_count
            else _cluster_from_products(*subset_products)
        )

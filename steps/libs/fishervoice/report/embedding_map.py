"""A two-dimensional map of embeddings, by PCA or t-SNE."""

from typing import NamedTuple

import numpy as np

from fishervoice.backend.subspace import project_pca_2d
from fishervoice.report.rendering import get_color
from fishervoice.utils.arrays import Array

_WIDTH_PIXELS = 800
_HEIGHT_PIXELS = 500
_BORDER_PIXELS = 30
_MAX_PCA_CLUSTERS = 3  # Two principal axes cannot separate more speakers.
_MIN_TSNE_POINTS = 30
_MAX_PERPLEXITY = 20
_TSNE_ITERATIONS = 300


class PointGroup(NamedTuple):
    cluster: int
    color: str
    points: list[list[int]]  # (x, y) in pixels.
    center: list[int]


class EmbeddingMap(NamedTuple):
    groups: list[PointGroup]
    width: int = _WIDTH_PIXELS
    height: int = _HEIGHT_PIXELS


def _project_embeddings(embeddings: Array, cluster_count: int) -> Array:
    """Return points of shape (embeddings, 2)."""
    points = project_pca_2d(embeddings)
    if cluster_count <= _MAX_PCA_CLUSTERS or len(points) < _MIN_TSNE_POINTS or not points.any():
        return points
    from sklearn.manifold import TSNE  # Slow to import.

    perplexity = min(_MAX_PERPLEXITY, len(points) / 4)
    return TSNE(perplexity=perplexity, max_iter=_TSNE_ITERATIONS, random_state=0).fit_transform(embeddings)


def build_embedding_map(embeddings: Array, clusters: Array) -> EmbeddingMap:
    """Return the pixel positions of unit-length embeddings, grouped by their clusters, which count from 1."""
    cluster_numbers = np.unique(clusters).tolist()
    points = _project_embeddings(embeddings, len(cluster_numbers))
    fractions = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    pixels = _BORDER_PIXELS + fractions * (np.array([_WIDTH_PIXELS, _HEIGHT_PIXELS]) - 2 * _BORDER_PIXELS)
    groups = []
    for cluster in cluster_numbers:
        cluster_pixels = np.rint(pixels[clusters == cluster]).astype(int)
        center = np.median(cluster_pixels, axis=0).astype(int)
        groups.append(PointGroup(cluster, get_color(cluster - 1), cluster_pixels.tolist(), center.tolist()))
    return EmbeddingMap(groups)

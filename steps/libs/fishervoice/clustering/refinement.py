"""Refinement after Ward clustering, which never undoes a merge: move each vector to its most similar cluster."""

from collections.abc import Callable

import numpy as np

from fishervoice.utils.arrays import Array, renumber_by_first_appearance

_MAX_ITERATIONS = 3
# From a membership matrix (vectors x clusters) to each vector's inner product with each cluster's sum.
Affinities = Callable[[Array], Array]


def make_affinity_function(vectors: Array) -> Affinities:
    return lambda members: vectors @ (vectors.T @ members)


def refine_clusters(labels: Array, squared_lengths: Array, affinities: Affinities) -> Array:
    """Return the labels after reassignment by leave-one-out cosine similarity. The number of clusters is unchanged."""
    rows = np.arange(len(labels))
    cluster_count = int(labels.max(initial=0)) + 1
    for _ in range(_MAX_ITERATIONS if 1 < cluster_count < len(labels) else 0):
        membership = np.zeros((len(labels), cluster_count), np.float32)
        membership[rows, labels] = 1
        products = affinities(membership)
        current_products = products[rows, labels]
        squared_sums = np.bincount(labels, current_products, cluster_count)
        products /= np.sqrt(np.maximum(squared_sums, 1e-12))
        leave_one_out_squared_norms = squared_sums[labels] - 2 * current_products + squared_lengths
        leave_one_out_norms = np.sqrt(np.maximum(leave_one_out_squared_norms, 1e-12))
        products[rows, labels] = (current_products - squared_lengths) / leave_one_out_norms
        new_labels = np.where(np.bincount(labels)[labels] > 1, products.argmax(1), labels)
        is_emptied = np.bincount(labels[new_labels == labels], minlength=cluster_count) == 0
        new_labels = np.where(is_emptied[labels], labels, new_labels)
        if np.array_equal(new_labels, labels):
            break
        labels = new_labels
    return renumber_by_first_appearance(labels)

"""Speaker count estimation: a stopping criterion for Ward's dendrogram, trained on labeled speakers.

Ward's merge height grows with cluster size, so no threshold on it suits both small and large sets. Logistic regression
instead gives each merge the log odds that it joins two speakers, from distances that do not grow with size. The cut
maximizes the sum of the log odds of the undone merges.
"""

from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np

from fishervoice.backend.logistic import compute_log_odds, fit_log_odds
from fishervoice.backend.subspace import require_within_class_pairs
from fishervoice.clustering.subsets import cluster_subsets
from fishervoice.utils.arrays import Array, encode_labels, group_rows_by_class
from fishervoice.utils.errors import require

_SPEAKERS_PER_DRAW = 1, 2, 3, 5, 10, 20, 50
_UTTERANCES_PER_SPEAKER = 2, 4, 8, 20, 60, 200
_REPEATS = 3
_MAX_DRAW_VECTORS = 1500


@dataclass(frozen=True)
class SpeakerCountRange:
    min_clusters: Annotated[int, "with a stopping criterion, the minimum number of clusters"] = 1
    max_clusters: Annotated[int | None, "with a stopping criterion, the maximum number of clusters"] = None

    def __post_init__(self) -> None:
        require(
            self.min_clusters >= 1 and (self.max_clusters is None or self.max_clusters >= self.min_clusters),
            f"expected 1 <= minimum <= maximum number of speakers, got {self.min_clusters} and {self.max_clusters}",
        )


def _compute_merge_features(tree: Array) -> Array:
    """Return six features per merge, all computed from the dendrogram without the vectors."""
    leaf_count = len(tree) + 1
    children = tree[:, :2].astype(int)
    costs = tree[:, 2] ** 2 / 2
    scatter = [0.0] * leaf_count  # A node's sum of squares about its centroid.
    for (left, right), cost in zip(children.tolist(), costs.tolist(), strict=True):
        scatter.append(scatter[left] + scatter[right] + cost)
    sizes = np.append(np.ones(leaf_count), tree[:, 3])[children]
    inverse_sizes = (1 / sizes).sum(1)
    between_centroids = costs * inverse_sizes
    between_members = between_centroids + (np.array(scatter)[children] / sizes).sum(1)
    standard_errors = np.sqrt(inverse_sizes)  # Of the distance between centroids, up to a factor.
    return np.column_stack(
        [
            between_centroids,
            between_members,
            standard_errors,
            between_centroids * standard_errors,
            between_members * standard_errors,
            inverse_sizes,
        ]
    )


def count_speakers(tree: Array, weights: Array, bounds: SpeakerCountRange) -> int:
    """Return the number of clusters, within `bounds`, that maximizes the total log odds of the undone merges."""
    gains = np.append(0, np.cumsum(compute_log_odds(_compute_merge_features(tree), weights)[::-1]))
    min_count = min(bounds.min_clusters, len(gains))
    return min_count + int(gains[min_count - 1 : bounds.max_clusters].argmax())


def _label_merges(tree: Array, speakers: Array) -> tuple[Array, Array]:
    """Return, per merge, whether its clusters have different majority speakers, and its weight.

    The weight is the fraction of the set that a wrong decision would mislabel.
    """
    speaker_counts = np.zeros((2 * len(speakers) - 1, speakers.max() + 1), np.int32)
    speaker_counts[np.arange(len(speakers)), speakers] = 1
    left, right = tree[:, :2].astype(int).T
    for merge in range(len(tree)):
        speaker_counts[len(speakers) + merge] = speaker_counts[left[merge]] + speaker_counts[right[merge]]
    majority_speakers = speaker_counts.argmax(1)
    sizes = speaker_counts.sum(1)
    return majority_speakers[left] != majority_speakers[right], np.minimum(sizes[left], sizes[right]) / len(speakers)


def make_stopping_examples(vectors: Array, speakers: Array, seed: int) -> tuple[Array, ...]:
    """Return the features, labels and weights of the merges in random subsets of 1 to 50 speakers."""
    require_within_class_pairs(speakers)
    rng = np.random.default_rng(seed)
    members = group_rows_by_class(speakers)
    draws = []
    for speaker_count, utterance_count, _ in product(_SPEAKERS_PER_DRAW, _UTTERANCES_PER_SPEAKER, range(_REPEATS)):
        chosen_speakers = rng.permutation(len(members))[:speaker_count]
        rows_per_speaker = min(utterance_count, _MAX_DRAW_VECTORS // len(chosen_speakers))
        rows = np.concatenate([rng.permutation(members[speaker])[:rows_per_speaker] for speaker in chosen_speakers])
        if len(rows) > 1:
            draws.append(rows)
    examples = [
        (_compute_merge_features(subset.tree), *_label_merges(subset.tree, encode_labels(speakers[rows])))
        for rows, subset in zip(draws, cluster_subsets(vectors, draws), strict=True)
    ]
    return tuple(map(np.concatenate, zip(*examples, strict=True)))


def train_stopping_rule(vectors: Array, speakers: Array, seed: int = 0) -> Array:
    return fit_log_odds(*make_stopping_examples(vectors, speakers, seed))

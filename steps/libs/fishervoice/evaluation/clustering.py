"""Accuracy, purity and normalized mutual information of a clustering, in percent."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from fishervoice.evaluation.estimates import Estimate, sample_bootstrap_weights
from fishervoice.utils.arrays import Array, encode_labels

METRICS = ("accuracy", "purity", "nmi")


def _compute_entropy(counts: Array) -> float:
    probabilities = counts[counts > 0] / counts.sum()
    return float(-probabilities @ np.log(probabilities))


class Contingency:
    """The nonzero cells of the contingency table of speakers against clusters.

    An utterance in no cluster (a negative label, for no speech) is an error in accuracy and purity; for NMI such
    utterances form one more cluster.
    """

    def __init__(self, speakers: Array, clusters: Array) -> None:
        speakers = encode_labels(speakers)
        columns = encode_labels(clusters)
        self.num_speakers = int(speakers.max()) + 1
        width = int(columns.max()) + 1
        self.num_clusters = len(np.unique(clusters[clusters >= 0]))
        cells, first, self._counts = np.unique(speakers * width + columns, return_index=True, return_counts=True)
        self._rows, self._columns = np.divmod(cells, width)
        self._clustered_counts = np.where(clusters[first] >= 0, self._counts, 0)
        self._matched = self._match_speakers_to_clusters(width)
        order = np.lexsort((-self._clustered_counts, self._columns))
        self._majority = order[np.unique(self._columns[order], return_index=True)[1]]

    def _match_speakers_to_clusters(self, width: int) -> Array:
        """Return a mask of the cells on the best one-to-one mapping of speakers to clusters."""
        # A dummy column per speaker lets it stay unmatched. Adding 1 to all gains keeps the zero cells as edges.
        dummy_columns = np.arange(self.num_speakers)
        gains = np.append(self._clustered_counts, np.zeros_like(dummy_columns)) + 1
        rows = np.append(self._rows, dummy_columns)
        columns = np.append(self._columns, width + dummy_columns)
        graph = csr_array((gains, (rows.astype(np.int32), columns.astype(np.int32))))
        matched_columns = min_weight_full_bipartite_matching(graph, maximize=True)[1]
        return matched_columns[self._rows] == self._columns

    def compute_metrics(self, speaker_weights: Array | None = None) -> Array:
        """Return the METRICS in percent.

        Bootstrap weights, if given, apply to each speaker's utterances.
        """
        weights = np.ones(len(self._rows)) if speaker_weights is None else speaker_weights[self._rows]
        counts = self._counts * weights
        clustered_counts = self._clustered_counts * weights
        marginal_entropies = _compute_entropy(np.bincount(self._rows, counts)) + _compute_entropy(
            np.bincount(self._columns, counts)
        )
        mutual_information = marginal_entropies - _compute_entropy(counts)
        nmi = 2 * mutual_information / marginal_entropies if marginal_entropies > 0 else 1.0
        accuracy = clustered_counts[self._matched].sum() / counts.sum()
        purity = clustered_counts[self._majority].sum() / counts.sum()
        return 100 * np.array([accuracy, purity, nmi])


def evaluate_clusterings(tables: Sequence[Contingency]) -> dict[str, Estimate]:
    """Return each metric's mean, with a bootstrap interval over the tables or, for one table, over its speakers."""
    values = np.array([[*table.compute_metrics(), table.num_clusters] for table in tables])
    if len(tables) > 1:
        resampled = sample_bootstrap_weights(len(tables)) @ values / len(tables)
    else:
        (table,) = tables
        resampled = np.array(
            [
                [*table.compute_metrics(weights), table.num_clusters]
                for weights in sample_bootstrap_weights(table.num_speakers)
            ]
        )
    return {
        name: Estimate.from_resamples(values[:, column].mean(), resampled[:, column])
        for column, name in enumerate((*METRICS, "clusters"))
    }

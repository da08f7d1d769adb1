"""Embeddings with their quality measures and utterance counts: all that a verification decision uses."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fishervoice.backend.scoring import Enrollments
from fishervoice.utils.arrays import Array, iterate_slices, normalize_rows

MIN_SPEECH_SECONDS = 1.0  # With less speech, no decision is made.
# Copies of one recording, in any encoding, are this similar. With a small embedding, so are different recordings of
# one speaker, so the speech durations must agree too.
_DUPLICATE_COSINE = 0.98
_DUPLICATE_DURATION_TOLERANCE = 0.05
_MAX_ROWS_TO_DEDUPLICATE = 2000  # A larger pool saturates the duration feature, with or without its duplicates.
_BLOCK_CELLS = 1 << 22


class QualityMeasures(NamedTuple):
    """The columns of a quality array, by name."""

    speech_seconds: Array
    bandwidth_hertz: Array
    snr_db: Array
    decay_db: Array

    @staticmethod
    def from_array(quality: Array) -> "QualityMeasures":
        """Return views of the last axis of a (..., 4) array."""
        return QualityMeasures(*np.moveaxis(quality, -1, 0))


class EmbeddingBatch(NamedTuple):
    """A row for each recording, or for each pool of one speaker's recordings."""

    vectors: Array
    quality: Array  # (rows, 4): the columns of QualityMeasures.
    counts: Array  # The number of recordings in each row's pool.

    @staticmethod
    def from_recordings(vectors: Array, quality: Array) -> "EmbeddingBatch":
        """Return a batch in which each row is one recording."""
        return EmbeddingBatch(vectors, quality, np.ones(len(vectors), int))

    @staticmethod
    def concatenate(batches: Iterable["EmbeddingBatch"]) -> "EmbeddingBatch":
        nonempty_batches = [batch for batch in batches if len(batch.counts)]
        if not nonempty_batches:
            return EmbeddingBatch.from_recordings(np.zeros((0, 0)), np.zeros((0, len(QualityMeasures._fields))))
        return EmbeddingBatch(*map(np.concatenate, zip(*nonempty_batches, strict=True)))

    @property
    def seconds(self) -> Array:
        """The speech duration of each row."""
        return QualityMeasures.from_array(self.quality).speech_seconds

    @property
    def enrolled(self) -> Enrollments:
        return Enrollments(self.vectors, self.counts)

    def subset(self, rows: Array | slice | list[int]) -> "EmbeddingBatch":
        return EmbeddingBatch(self.vectors[rows], self.quality[rows], self.counts[rows])

    def pool_groups(self, groups: Iterable[Array | list[int]]) -> "EmbeddingBatch":
        """Return a row per group of row indices, with the mean embedding. Duplicate recordings count once."""
        pools = [self.subset(rows)._drop_duplicates() for rows in groups]
        means, counts = Enrollments.from_groups(pool.vectors for pool in pools)
        return EmbeddingBatch(means, np.array([pool_quality(pool.quality) for pool in pools]), counts)

    def _drop_duplicates(self) -> "EmbeddingBatch":
        if len(self.counts) > _MAX_ROWS_TO_DEDUPLICATE:
            return self
        return self.subset(np.unique(find_duplicate_indices(self)))


def pool_quality(quality: Array) -> Array:
    """Return one row for (recordings, 4): the total speech duration, and the duration-weighted means of the rest."""
    speech_seconds = QualityMeasures.from_array(quality).speech_seconds
    weights = speech_seconds + 1e-9
    return np.append(speech_seconds.sum(), weights / weights.sum() @ quality[:, 1:])


def find_duplicate_indices(embeddings: EmbeddingBatch) -> Array:
    """Return, for each row, the index of the first row with the same audio: its own, unless it is a duplicate."""
    unit_vectors = normalize_rows(embeddings.vectors)
    seconds = embeddings.seconds
    first_indices = np.arange(len(unit_vectors))
    for block in iterate_slices(len(unit_vectors), max(64, _BLOCK_CELLS // len(unit_vectors))):
        is_duplicate = unit_vectors[block] @ unit_vectors[: block.stop].T > _DUPLICATE_COSINE
        rows, columns = np.nonzero(is_duplicate)
        is_duplicate[rows, columns] = np.isclose(seconds[block][rows], seconds[columns], _DUPLICATE_DURATION_TOLERANCE)
        is_duplicate[np.arange(len(is_duplicate)), first_indices[block]] = True
        first_indices[block] = is_duplicate.argmax(1)
    while not np.array_equal(first_indices, earlier_indices := first_indices[first_indices]):
        first_indices = earlier_indices
    return first_indices

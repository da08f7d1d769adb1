"""Speaker identities across recordings: matching enrolled speakers, and linking speakers between files."""

from collections.abc import Callable, Sequence

import numpy as np

from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.backend.scoring import Scorer
from fishervoice.clustering.llr_ahc import compute_identification_threshold
from fishervoice.diarization.labels import solve_assignment
from fishervoice.utils.arrays import Array

Calibration = Callable[[Array, Array, Array], Array]  # (scores, enrollment quality, test quality) to LLRs.


def match_enrolled_speakers(llrs: Array, llr_bias: float) -> Array:
    """Return the enrolled speaker, or -1, for each row of the (recording's speakers, enrolled speakers) LLRs.

    The matching is one to one, at the threshold that `identify` uses.
    """
    gains = llrs - compute_identification_threshold(max(llrs.shape[1], 1), llr_bias)
    matches = np.full(len(gains), -1)
    rows, columns = solve_assignment(np.maximum(gains, 0))
    matches[rows] = np.where(gains[rows, columns] > 0, columns, -1)
    return matches


def link_speakers(
    recordings: Sequence[EmbeddingBatch], scorer: Scorer, calibration: Calibration, llr_bias: float
) -> list[Array]:
    """Return, for each recording, its speakers' global indices, from 0 in order of first appearance."""
    embeddings = EmbeddingBatch.concatenate(recordings)
    members = list[list[int]]()
    global_indices = np.zeros(len(embeddings.counts), int)
    ends = np.cumsum([len(batch.counts) for batch in recordings])[:-1]
    if not len(global_indices):
        return np.split(global_indices, ends)
    test_factors = scorer.compute_factors(embeddings.enrolled, embeddings.vectors)[1]
    # Per global speaker; each recording updates only the rows of its speakers.
    enroll_factors = np.empty_like(test_factors)
    quality = np.empty_like(embeddings.quality)
    for rows in filter(len, np.split(np.arange(len(global_indices)), ends)):
        enrolled_rows = slice(len(members))
        llrs = calibration(
            test_factors[rows] @ enroll_factors[enrolled_rows].T, quality[enrolled_rows], embeddings.quality[rows, None]
        )
        for row, speaker in zip(rows, match_enrolled_speakers(llrs, llr_bias), strict=True):
            if speaker < 0:
                speaker = len(members)
                members.append([])
            members[speaker].append(row)
            global_indices[row] = speaker
        pools = embeddings.pool_groups(members[speaker] for speaker in global_indices[rows])
        enroll_factors[global_indices[rows]] = scorer.compute_factors(pools.enrolled, pools.vectors)[0]
        quality[global_indices[rows]] = pools.quality
    return np.split(global_indices, ends)

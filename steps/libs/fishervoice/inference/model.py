"""A loaded model: an embedding extractor, a scorer, a calibration and a clusterer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.backend.scoring import Scorer
from fishervoice.calibration.duration import DurationCalibration
from fishervoice.calibration.qmf import QmfCalibration
from fishervoice.clustering.clusterer import Clusterer
from fishervoice.clustering.llr_ahc import cluster_by_llr
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.inference.extractors import Extractor, NetworkExtractor
from fishervoice.inference.recording import Recording
from fishervoice.utils.arrays import Array, batch_by_size, iterate_slices
from fishervoice.utils.errors import InputError

_BLOCK_CELLS = 1 << 20
_TYPICAL_PEAK = 10000


class Comparison(NamedTuple):
    scores: Array  # The scores that the recipe writes.
    llrs: Array


@dataclass(frozen=True)
class Model:
    name: str
    identity: str  # Models with equal identities give comparable embeddings.
    extractor: Extractor
    scorer: Scorer
    clusterer: Clusterer | None  # Ward's method; None for AHC on LLRs.
    calibration: QmfCalibration | DurationCalibration | None = None
    recipe_calibration: DurationCalibration | None = None
    accepts_narrowband: bool = False  # Whether its calibration covers audio from 8 kHz up.

    @property
    def rate(self) -> int:
        return int(self.extractor.pipelines[0].rate)

    @property
    def dim(self) -> int:
        return self.extractor([Recording.from_samples(np.zeros(0, np.float32), self.extractor.pipelines)]).shape[1]

    @property
    def min_rate(self) -> int:
        return 8000 if self.accepts_narrowband else self.rate

    def requantize_samples(self, samples: Array) -> Array:
        """Return the samples requantized to about 16 bits, for a GMM-based model that accepts narrowband audio.

        Its training audio was 16-bit, so the empty bands held quantization noise. Resampled or lossily decoded audio
        has none, which would make the embeddings of all such audio similar.
        """
        if not self.accepts_narrowband or isinstance(self.extractor, NetworkExtractor) or not samples.any():
            return samples
        step = min(1, max(samples.max(), -samples.min()) / np.float32(_TYPICAL_PEAK))
        return np.rint(samples / step) * step

    def require_back_end(self) -> QmfCalibration | DurationCalibration:
        """Return the calibration, or raise InputError if the model has none."""
        if self.calibration is None:
            raise InputError(
                f"{self.name} gives embeddings, but decisions need a back end; fit one with "
                f"`run.sh --systems neural --network {self.name} --export-dir DIR`, or for CAM++ use --model neural"
            )
        return self.calibration

    def compare(
        self, enrollments: EmbeddingBatch, tests: EmbeddingBatch, enroll_rows: Array, test_rows: Array
    ) -> Comparison:
        """Return the score and LLR of each trial i: row `enroll_rows[i]` against row `test_rows[i]`."""
        scores = self.scorer(enrollments.enrolled, tests.vectors, enroll_rows, test_rows)
        qualities = enrollments.quality[enroll_rows], tests.quality[test_rows]
        llrs = self.require_back_end()(scores, *qualities)
        return Comparison(self.recipe_calibration(scores, *qualities) if self.recipe_calibration else scores, llrs)

    def iterate_llr_blocks(self, enrollments: EmbeddingBatch, tests: EmbeddingBatch) -> Iterator[Array]:
        """Yield the LLRs of all pairs in blocks of tests, each as (tests, enrollments)."""
        enroll_factors, test_factors = self.scorer.compute_factors(enrollments.enrolled, tests.vectors)
        for block in iterate_slices(len(test_factors), max(1, _BLOCK_CELLS // len(enroll_factors))):
            yield self.require_back_end()(
                test_factors[block] @ enroll_factors.T, enrollments.quality, tests.quality[block, None]
            )

    def compute_llr_matrix(self, enrollments: EmbeddingBatch, tests: EmbeddingBatch) -> Array:
        """Return the LLRs of all pairs, as (tests, enrollments)."""
        return np.concatenate(list(self.iterate_llr_blocks(enrollments, tests)))

    def iterate_group_llrs(self, groups: Iterable[EmbeddingBatch]) -> Iterator[Array]:
        """Yield the square LLR matrix of each group. Small groups are scored against the cohort together."""
        calibration = self.require_back_end()
        for batch in batch_by_size(groups, lambda group: len(group.counts), 2048):
            embeddings = EmbeddingBatch.concatenate(batch)
            enroll_factors, test_factors = self.scorer.compute_factors(embeddings.enrolled, embeddings.vectors)
            start = 0
            for group in batch:
                rows = slice(start, start + len(group.counts))
                yield calibration(test_factors[rows] @ enroll_factors[rows].T, group.quality, group.quality[:, None])
                start = rows.stop

    def compute_llr_factors(self, embeddings: EmbeddingBatch) -> tuple[Array, Array]:
        """Return an enrollment and a test factor per row, whose inner products are the LLRs."""
        return self.require_back_end().compute_factors(
            *self.scorer.compute_factors(embeddings.enrolled, embeddings.vectors), embeddings.quality
        )

    def cluster(self, embeddings: EmbeddingBatch, bounds: SpeakerCountRange) -> Array:
        """Return labels from 0, with -1 for a short clip that fits no cluster."""
        if self.clusterer:
            count = bounds.min_clusters if bounds.min_clusters == bounds.max_clusters else None
            return replace(self.clusterer, bounds=bounds)(embeddings.vectors, count)
        return cluster_by_llr(
            embeddings, self.compute_llr_factors(embeddings), bounds, self.require_back_end().llr_bias
        )

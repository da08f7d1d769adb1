"""Trial scores from dense vectors, with adaptive symmetric score normalization (AS-norm; Matejka et al. 2017).

Cosine and PLDA scores are both inner products of an enrollment factor and a test factor.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from fishervoice.backend.plda import Plda
from fishervoice.utils.arrays import Array, has_speech, iterate_slices, normalize_rows, stack_columns
from fishervoice.utils.errors import require

_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class NormalizationOptions:
    cohort_top: Annotated[int, "number of highest-scoring cohort members to use"] = 30
    cohort_scale: Annotated[bool, "divide by their scores' standard deviation, after subtracting the mean"] = True


class Cosine:
    def compute_enroll_factors(self, means: Array, counts: Array) -> Array:
        return normalize_rows(means)

    def compute_test_factors(self, vectors: Array) -> Array:
        return normalize_rows(vectors)


class _CohortStats(NamedTuple):
    """The mean and standard deviation of each row's highest scores against the cohort."""

    means: Array
    deviations: Array


class Enrollments(NamedTuple):
    """For each enrollment: the mean of its vectors that have speech, and their number."""

    means: Array
    counts: Array

    @staticmethod
    def from_groups(groups: Iterable[Array]) -> "Enrollments":
        sums, counts = zip(*((vectors.sum(0), has_speech(vectors).sum()) for vectors in groups), strict=True)
        floored_counts = np.maximum(counts, 1)
        return Enrollments((np.array(sums) / floored_counts[:, None]).astype(np.float32), floored_counts)


def compute_paired_products(
    enroll_factors: Array, test_factors: Array, enroll_indices: Array, test_indices: Array
) -> Array:
    """Return enroll_factors[enroll_indices[i]] . test_factors[test_indices[i]] for each trial i."""
    scores = np.empty(len(enroll_indices))
    if 64 * len(enroll_indices) < len(enroll_factors) * len(test_factors):  # Too sparse for a matrix product.
        for block in iterate_slices(len(scores), max(1, _BLOCK_CELLS // enroll_factors.shape[1] // 16)):
            scores[block] = np.vecdot(enroll_factors[enroll_indices[block]], test_factors[test_indices[block]])
        return scores
    order = np.argsort(enroll_indices, kind="stable")
    starts = np.searchsorted(enroll_indices[order], np.arange(len(enroll_factors) + 1))
    for block in iterate_slices(len(enroll_factors), max(1, _BLOCK_CELLS // len(test_factors))):
        trial_indices = order[starts[block.start] : starts[block.stop]]
        block_scores = enroll_factors[block] @ test_factors.T
        scores[trial_indices] = block_scores[enroll_indices[trial_indices] - block.start, test_indices[trial_indices]]
    return scores


def _compute_cohort_stats(factors: Array, cohort_factors: Array, options: NormalizationOptions) -> _CohortStats:
    means = np.empty(len(factors))
    deviations = np.empty(len(factors))
    top_count = min(options.cohort_top, len(cohort_factors))
    for block in iterate_slices(len(factors), max(1, _BLOCK_CELLS // len(cohort_factors))):
        scores = factors[block] @ cohort_factors.T
        top_scores = np.partition(scores, -top_count, axis=1)[:, -top_count:]
        means[block] = top_scores.mean(1)
        deviations[block] = top_scores.std(1)
    return _CohortStats(means, np.maximum(deviations, 1e-6) if options.cohort_scale else np.ones(len(factors)))


@dataclass(frozen=True)
class Scorer:
    backend: Cosine | Plda
    cohort: Array | None = None  # A row per impostor.
    options: NormalizationOptions = NormalizationOptions()

    @cached_property
    def _cohort_factors(self) -> tuple[Array, Array]:
        assert self.cohort is not None
        return self.backend.compute_test_factors(self.cohort), self.backend.compute_enroll_factors(
            self.cohort, np.ones(len(self.cohort))
        )

    def _score_cohort(self, enroll_factors: Array, test_factors: Array) -> tuple[_CohortStats, _CohortStats]:
        """Return the cohort statistics of the enrollments and of the tests."""
        cohort_as_tests, cohort_as_enrollments = self._cohort_factors
        require(
            cohort_as_tests.shape[1] == test_factors.shape[1],
            f"the cohort has another dimension ({cohort_as_tests.shape[1]}) than the vectors; rerun stage 6",
        )
        top_count = min(self.options.cohort_top, len(cohort_as_tests))
        require(top_count >= 2, f"normalization needs a cohort of two or more, got {top_count}")
        return (
            _compute_cohort_stats(enroll_factors, cohort_as_tests, self.options),
            _compute_cohort_stats(test_factors, cohort_as_enrollments, self.options),
        )

    def __call__(self, enrollments: Enrollments, tests: Array, enroll_indices: Array, test_indices: Array) -> Array:
        """Return the score of each trial i: enrollment `enroll_indices[i]` against test `test_indices[i]`."""
        enroll_factors = self.backend.compute_enroll_factors(*enrollments)
        test_factors = self.backend.compute_test_factors(tests)
        scores = compute_paired_products(enroll_factors, test_factors, enroll_indices, test_indices)
        if self.cohort is None:
            return scores
        enroll_stats, test_stats = self._score_cohort(enroll_factors, test_factors)
        z_scores = (scores - enroll_stats.means[enroll_indices]) / enroll_stats.deviations[enroll_indices]
        t_scores = (scores - test_stats.means[test_indices]) / test_stats.deviations[test_indices]
        return (z_scores + t_scores) / 2

    def compute_factors(self, enrollments: Enrollments, tests: Array) -> tuple[Array, Array]:
        """Return a row per enrollment and a row per test, whose inner products are the normalized scores."""
        enroll_factors = self.backend.compute_enroll_factors(*enrollments)
        test_factors = self.backend.compute_test_factors(tests)
        if self.cohort is None:
            return enroll_factors, test_factors
        enroll_stats, test_stats = self._score_cohort(enroll_factors, test_factors)
        enroll_columns = [enroll_factors]
        test_columns = [test_factors]
        if self.options.cohort_scale:
            enroll_scales = (0.5 / enroll_stats.deviations[:, None]).astype(enroll_factors.dtype)
            test_scales = (0.5 / test_stats.deviations[:, None]).astype(enroll_factors.dtype)
            enroll_columns = [enroll_factors * enroll_scales, enroll_factors]
            test_columns = [test_factors, test_factors * test_scales]
        enroll_columns += [-enroll_stats.means / enroll_stats.deviations / 2, np.ones(len(enroll_factors))]
        test_columns += [np.ones(len(test_factors)), -test_stats.means / test_stats.deviations / 2]
        return stack_columns(enroll_columns), stack_columns(test_columns)

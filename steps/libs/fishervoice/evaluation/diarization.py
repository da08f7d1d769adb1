"""Diarization error rate and Jaccard error rate (Ryant et al. 2019), equal to those of pyannote.metrics."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from fishervoice.diarization.turns import Turn
from fishervoice.utils.arrays import Array, encode_labels
from fishervoice.utils.errors import require, warn_about

METRICS = "der", "missed", "false_alarm", "confusion", "jer"


@dataclass(frozen=True)
class DerOptions:
    collar: Annotated[float, "seconds that are not scored on each side of a reference boundary"] = 0.25
    score_overlap: Annotated[bool, "also score where the reference has several speakers at once"] = True

    def __post_init__(self) -> None:
        require(self.collar >= 0, f"--collar cannot be negative, got {self.collar}")


class DerComponents(NamedTuple):
    """The totals behind DER and JER, which add up over recordings."""

    speech: float  # This and the next three are in seconds, counted once per active speaker.
    missed: float
    false_alarm: float
    confusion: float
    speakers: int
    jaccard: float  # The sum over those speakers.

    def to_percentages(self) -> Array:
        """Return the METRICS in percent. If the reference has no speech, any false alarm counts as 100."""
        components = [self.missed, self.false_alarm, self.confusion]
        seconds = np.array([sum(components), *components])
        rates = seconds / self.speech if self.speech else seconds > 0
        return 100 * np.append(rates, self.jaccard / max(self.speakers, 1))


def _count_covering_spans(spans: Array, labels: Array, times: Array) -> Array:
    """Return (intervals between `times`, labels): the number of each label's spans that cover each interval."""
    changes = np.zeros((len(times), labels.max(initial=0) + 1), np.int32)
    for column, change in (0, 1), (1, -1):
        np.add.at(changes, (np.searchsorted(times, spans[:, column]), labels), change)
    return changes.cumsum(0, dtype=np.int32)[:-1]


def _get_spans(turns: Sequence[Turn]) -> Array:
    return np.array([(turn.start, turn.end) for turn in turns]).reshape(-1, 2)


def _compute_activity(turns: Sequence[Turn], times: Array) -> Array:
    """Return an (intervals, speakers) mask. A speaker's overlapping turns count once."""
    return _count_covering_spans(_get_spans(turns), encode_labels([str(turn.speaker) for turn in turns]), times) > 0


def _is_covered(spans: Array, times: Array) -> Array:
    return _count_covering_spans(spans, np.zeros(len(spans), int), times)[:, 0] > 0


def count_errors(
    reference: Sequence[Turn], hypothesis: Sequence[Turn], uem: Array | None, options: DerOptions
) -> DerComponents:
    """Return one recording's errors. `uem` has rows of (start, end) to score; without it, all is scored."""
    reference = [turn for turn in reference if turn.end > turn.start]
    hypothesis = [turn for turn in hypothesis if turn.end > turn.start]
    spans = np.vstack([_get_spans(reference), _get_spans(hypothesis)])
    collars = _get_spans(reference).reshape(-1, 1) + np.array([-options.collar, options.collar])
    if uem is None:
        uem = np.array([[0, spans.max(initial=0)]])
    times = np.unique(np.vstack([spans, collars, uem]))

    reference_activity = _compute_activity(reference, times)
    hypothesis_activity = _compute_activity(hypothesis, times)
    reference_counts = reference_activity.sum(1)
    hypothesis_counts = hypothesis_activity.sum(1)
    is_scored = _is_covered(uem, times) & ~_is_covered(collars, times)
    durations = np.diff(times) * (is_scored & (options.score_overlap | (reference_counts < 2)))

    overlaps = (reference_activity.T * durations) @ hypothesis_activity
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    intersections = overlaps[rows, columns]
    reference_durations = durations @ reference_activity
    unions = reference_durations[rows] + (durations @ hypothesis_activity)[columns] - intersections
    speaker_count = int((reference_durations > 1e-6).sum())
    return DerComponents(
        speech=float(durations @ reference_counts),
        missed=float(durations @ np.maximum(reference_counts - hypothesis_counts, 0)),
        false_alarm=float(durations @ np.maximum(hypothesis_counts - reference_counts, 0)),
        confusion=max(float(durations @ np.minimum(hypothesis_counts, reference_counts) - intersections.sum()), 0),
        speakers=speaker_count,
        jaccard=speaker_count - float((intersections / np.maximum(unions, 1e-9)).sum()),
    )


def score_recordings(
    reference: Mapping[str, Sequence[Turn]],
    hypothesis: Mapping[str, Sequence[Turn]],
    regions: Mapping[str, Array] | None,
    options: DerOptions,
) -> dict[str, DerComponents]:
    """Return the errors of each recording in `regions`, or else of each in the reference."""
    names = sorted(regions or reference)
    require(names, "the reference has no turns; check the path")
    require(
        not hypothesis or hypothesis.keys() & names,
        "no recording of the hypothesis is in the reference; use the same ids",
    )
    warn_about(hypothesis.keys() - names, "recording", "are not in the reference or its UEM, and are not scored")
    return {
        name: count_errors(
            reference.get(name, []), hypothesis.get(name, []), regions[name] if regions else None, options
        )
        for name in names
    }


def sum_errors(errors: Iterable[DerComponents]) -> DerComponents:
    return DerComponents(*np.sum(list(errors), axis=0))

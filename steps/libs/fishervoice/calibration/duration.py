"""Calibration by the enrollment and test durations, and the trials on which calibrations are trained."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fishervoice.backend.embedding_batch import MIN_SPEECH_SECONDS, EmbeddingBatch, QualityMeasures
from fishervoice.backend.logistic import compute_log_odds
from fishervoice.backend.scoring import Scorer
from fishervoice.utils.arrays import Array, batched

_SATURATION_SECONDS = 60.0
_ENROLLMENT_COUNT = 1200
_TESTS_PER_ENROLLMENT = 8
_GROUP_SIZES = 1, 1, 1, 2, 4, 8, 16
Sessions = Mapping[str, list[list[int]]]  # By speaker, the rows of each session.
Examples = tuple[Array, ...]  # Per trial: the score, the enrollment and test quality, and the target flag.


def add_duration_features(scores: Array, enroll_seconds: Array, test_seconds: Array) -> Array:
    """Return the calibration features: the scores, their products with a duration term, and that term.

    `scores` has a column per system. The duration term is sqrt(1 / enroll_seconds + 1 / test_seconds).
    """
    durations = np.clip(np.broadcast_arrays(enroll_seconds, test_seconds), MIN_SPEECH_SECONDS, _SATURATION_SECONDS)
    duration_term = np.sqrt((1 / durations).sum(0))[:, None]
    return np.hstack([scores, scores * duration_term, duration_term])


@dataclass(frozen=True)
class DurationCalibration:
    """A linear calibration of the score, optionally with the durations, as in stage 7 and model formats 1 and 2."""

    weights: Array
    llr_bias = 0.0

    def __call__(self, scores: Array, enroll_quality: Array, test_quality: Array) -> Array:
        """Return the LLRs. The (..., 4) quality arrays broadcast against the scores."""
        seconds = (
            np.broadcast_to(QualityMeasures.from_array(quality).speech_seconds, scores.shape).ravel()
            for quality in (enroll_quality, test_quality)
        )
        features = add_duration_features(scores.reshape(-1, 1), *seconds)
        return compute_log_odds(features[:, : len(self.weights) - 1], self.weights).reshape(scores.shape)

    def compute_factors(self, enroll_factors: Array, test_factors: Array, quality: Array) -> tuple[Array, Array]:
        """Return the LLR factors for these score factors, taking all recordings to have the median duration."""
        median_quality = np.median(quality, axis=0)
        llr_at_zero, llr_at_one = self(np.arange(2.0), median_quality, median_quality)
        ones = np.ones((len(enroll_factors), 1))
        return (
            np.hstack([(llr_at_one - llr_at_zero) * enroll_factors, llr_at_zero * ones], dtype=np.float32),
            np.hstack([test_factors, ones], dtype=np.float32),
        )


def _sample_trials(
    sessions: Sessions, genders: Mapping[str, str], rng: random.Random
) -> Iterator[tuple[list[int], list[int], bool]]:
    """Yield trials of varied durations: the enrollment rows, the test rows, and whether the trial is a target.

    Speakers with several sessions are tested across sessions, and get half of the trials however few they are.
    Impostors have the same gender, and are likewise single- or multi-session speakers.
    """
    speakers_by_is_multisession: dict[bool, list[str]] = {}
    for speaker, speaker_sessions in sessions.items():
        speakers_by_is_multisession.setdefault(len(speaker_sessions) > 1, []).append(speaker)
        if len(speaker_sessions) == 1 and len(speaker_sessions[0]) > 1:
            speaker_sessions[:] = (
                speaker_sessions[0][: len(speaker_sessions[0]) // 2],
                speaker_sessions[0][len(speaker_sessions[0]) // 2 :],
            )

    def sample_utterances(session: list[int]) -> list[int]:
        return rng.sample(session, min(len(session), rng.choice(_GROUP_SIZES)))

    for _ in range(_ENROLLMENT_COUNT):
        peers = rng.choice(list(speakers_by_is_multisession.values()))
        speaker = rng.choice(peers)
        impostors = [other for other in peers if other != speaker and genders.get(other) == genders.get(speaker)]
        impostors = impostors or [other for other in sessions if other != speaker]
        session, *other_sessions = rng.sample(sessions[speaker], len(sessions[speaker]))
        enrollment = sample_utterances(session)
        for test_index in range(_TESTS_PER_ENROLLMENT):
            is_target = bool(other_sessions) and test_index < 2
            test_sessions = other_sessions if is_target else sessions[rng.choice(impostors)]
            yield enrollment, sample_utterances(rng.choice(test_sessions)), is_target


def score_random_trials(
    scorer: Scorer, embeddings: EmbeddingBatch, sessions: Sessions, genders: Mapping[str, str], seed: int
) -> Examples:
    """Return random trials among these speakers, who must be unseen in the scorer's training."""
    parts = []
    for batch in batched(_sample_trials(sessions, genders, random.Random(seed)), 512):
        enroll_groups, test_groups, is_target = zip(*batch, strict=True)
        enrollments = embeddings.pool_groups(enroll_groups)
        tests = embeddings.pool_groups(test_groups)
        rows = np.arange(len(batch))
        parts.append(
            (scorer(enrollments.enrolled, tests.vectors, rows, rows), enrollments.quality, tests.quality, is_target)
        )
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def score_given_trials(
    scorer: Scorer, embeddings: EmbeddingBatch, enroll_rows: Array, test_rows: Array, is_target: Array
) -> Examples:
    """Return the given trials. A row of -1 has no speech, and its trials are excluded."""
    is_scorable = (enroll_rows >= 0) & (test_rows >= 0)
    enroll_rows = enroll_rows[is_scorable]
    test_rows = test_rows[is_scorable]
    scores = scorer(embeddings.enrolled, embeddings.vectors, enroll_rows, test_rows)
    return scores, embeddings.quality[enroll_rows], embeddings.quality[test_rows], is_target[is_scorable]

"""The turn patterns of simulated conversations: who speaks after whom, and for how long."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fishervoice.corpora.simulation.sounds import Rng, sample_log_uniform
from fishervoice.diarization.turns import Turn

_BRIEF_SPEAKER_SECONDS = 5
_WORD_SECONDS = 0.3, 0.7
_ANSWER_COUNT = 6


class PlannedTurn(NamedTuple):
    speaker: int  # From 0.
    seconds: float
    gap: float  # Seconds from the latest end of the earlier turns to this turn's start; negative for an overlap.


def _iterate_random_turns(speaker_count: int, rng: Rng) -> Iterator[PlannedTurn]:
    """Yield endless turns of unequal speakers, with interruptions and short remarks of listeners."""
    weights = rng.lognormal(0, 1, speaker_count)
    max_seconds = sample_log_uniform(rng, 6, 25)
    speaker = -1
    while True:
        probabilities = weights * (np.arange(speaker_count) != speaker) if speaker_count > 1 else weights
        speaker = int(rng.choice(speaker_count, p=probabilities / probabilities.sum()))
        seconds = sample_log_uniform(rng, 0.8, max_seconds)
        yield PlannedTurn(speaker, seconds, -rng.uniform(0, 0.7) if rng.random() < 0.25 else rng.exponential(0.5))
        if seconds > 3 and speaker_count > 1 and rng.random() < 0.3:
            listener = int(speaker + rng.integers(1, speaker_count)) % speaker_count
            yield PlannedTurn(listener, sample_log_uniform(rng, 0.3, 1.2), -rng.uniform(2, seconds - 0.5))


def sample_random_pattern(speaker_count: int, brief_count: int, seconds: float, rng: Rng) -> list[PlannedTurn]:
    """Return about `seconds` of turns. The last `brief_count` speakers have one turn of five seconds each."""
    regular_count = speaker_count - brief_count
    pattern = []
    total_seconds = float(brief_count * _BRIEF_SPEAKER_SECONDS)
    for turn in _iterate_random_turns(regular_count, rng):
        pattern.append(turn)
        total_seconds += max(turn.seconds + turn.gap, 0)
        if total_seconds >= seconds:
            break
    for speaker in range(regular_count, speaker_count):
        pattern.insert(rng.integers(len(pattern)), PlannedTurn(speaker, _BRIEF_SPEAKER_SECONDS, rng.exponential(0.5)))
    return pattern


def sample_monologue_pattern(seconds: float, rng: Rng) -> list[PlannedTurn]:
    """Return a monologue of `seconds`, which a second speaker answers six times with one word."""
    pattern = []
    for fraction in rng.dirichlet([8] * _ANSWER_COUNT):
        pattern.append(PlannedTurn(0, fraction * seconds, rng.uniform(0.1, 0.6)))
        pattern.append(PlannedTurn(1, rng.uniform(*_WORD_SECONDS), rng.uniform(0.1, 0.6)))
    return pattern


def sample_reference_pattern(turns: Sequence[Turn], seconds: float, rng: Rng) -> list[PlannedTurn]:
    """Return the pattern of a random span of a real conversation, which starts with a turn and lasts `seconds`."""
    last_start = max(turns[-1].end - seconds, turns[0].start)
    start = rng.choice([turn.start for turn in turns if turn.start <= last_start])
    speaker_indices: dict[str, int] = {}
    pattern = []
    latest_end = start
    for turn in turns:
        if start <= turn.start < start + seconds:
            speaker = speaker_indices.setdefault(turn.speaker, len(speaker_indices))
            end = min(turn.end, start + seconds)
            pattern.append(PlannedTurn(speaker, end - turn.start, turn.start - latest_end))
            latest_end = max(latest_end, end)
    return pattern

"""Conversations that are spliced from single speakers' recordings, with overlap and with noises between turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fishervoice.corpora.simulation.channels import RATE, Channel, compute_microphone_corrections
from fishervoice.corpora.simulation.sounds import Rng, sample_log_uniform, sample_sound
from fishervoice.corpora.simulation.turn_patterns import PlannedTurn
from fishervoice.diarization.turns import Turn
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require
from fishervoice.vad.detector import apply_sliding_filter

_HOP = RATE // 100
_SOUND_PROBABILITY = 0.08
_SPEAKER_GAIN_SPREAD = 0.3  # The standard deviation of a speaker's log gain.
_MIN_TURN_SECONDS = 0.1
_PEAK_SAMPLE = 30000


@dataclass(frozen=True)
class SplicingOptions:
    one_session: Annotated[
        bool, "one session of each speaker, all through one simulated channel; otherwise all sessions, unchanged"
    ] = True
    level_range: Annotated[float, "range of a random gain for each turn, in dB"] = 0

    def __post_init__(self) -> None:
        require(0 <= self.level_range <= 60, f"--level-range must lie between 0 and 60, got {self.level_range}")


def _remove_pauses(samples: Array) -> Array:
    """Return the samples at unit power, with pauses over 0.3 s shortened."""
    frames = samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP)
    levels = frames.std(1)
    is_loud = levels > max(np.quantile(levels, 0.95) / 15, 2.5 * np.quantile(levels, 0.05))
    speech = frames[apply_sliding_filter(apply_sliding_filter(is_loud, 15, np.logical_or), 8, np.logical_and)].ravel()
    return speech / max(speech.std(), 1e-9) if len(speech) else speech


def _equalize_microphones(speech: Mapping[str, Array], rng: Rng) -> dict[str, Array]:
    """Return each speaker's samples without the estimated difference between their microphone and the others'."""
    corrections = compute_microphone_corrections([1000 * samples for samples in speech.values()])
    return {
        speaker: Channel(None, correction, (0, RATE), None, None)(samples, rng)
        for (speaker, samples), correction in zip(speech.items(), corrections, strict=True)
    }


def _splice_turns(
    pattern: Sequence[PlannedTurn], speech: Mapping[str, Array], level_range: float, noises: list[Array], rng: Rng
) -> tuple[Array, list[Turn]]:
    """Return the samples and the turns. No speech is used twice, so a speaker's turns end when it runs out."""
    speakers = list(speech)
    unused_speech = dict(speech)
    speaker_gains = rng.lognormal(0, _SPEAKER_GAIN_SPREAD, len(speakers))
    speaker_ends = np.zeros(len(speakers))
    parts = []
    turns: list[Turn] = []
    latest_end = rng.uniform(0, 1)
    for index, seconds, gap in pattern:
        speaker = speakers[index]
        part, unused_speech[speaker] = np.split(unused_speech[speaker], [int(seconds * RATE)])
        if len(part) < _MIN_TURN_SECONDS * RATE:
            continue
        if gap > 0 and turns and rng.random() < _SOUND_PROBABILITY:
            sound = sample_sound(int(sample_log_uniform(rng, 0.3, 5) * RATE), RATE, rng, noises)
            parts.append((latest_end, sound * sample_log_uniform(rng, 0.1, 1)))
            latest_end += len(sound) / RATE
        start = max(latest_end + gap, speaker_ends[index])
        gain = speaker_gains[index] * 10 ** (level_range * rng.uniform(-0.5, 0.5) / 20)
        parts.append((start, part * np.float32(gain / max(part.std(), 1e-9))))
        speaker_ends[index] = start + len(part) / RATE
        turns.append(Turn(round(start, 2), round(speaker_ends[index].item(), 2), speaker))
        latest_end = max(latest_end, speaker_ends[index])
    samples = np.zeros(int((latest_end + 0.5) * RATE), np.float32)
    for start, part in parts:
        samples[int(start * RATE) :][: len(part)] += part
    return samples, sorted(turns)


def simulate_conversation(
    pattern: Sequence[PlannedTurn],
    utterances: Mapping[str, list[Array]],
    noises: list[Array],
    options: SplicingOptions,
    rng: Rng,
) -> tuple[Array, list[Turn]]:
    """Return the samples and turns of a conversation. The pattern's speaker i is the i-th key of `utterances`."""
    speech = {speaker: np.concatenate(list(map(_remove_pauses, audio))) for speaker, audio in utterances.items()}
    if not options.one_session:
        samples, turns = _splice_turns(pattern, speech, options.level_range, noises, rng)
        return np.rint(samples * (_PEAK_SAMPLE / max(np.abs(samples).max(), 1e-9))), turns
    samples, turns = _splice_turns(pattern, _equalize_microphones(speech, rng), options.level_range, noises, rng)
    channel = Channel.random(rng, noises) if rng.random() < 0.5 else Channel.microphone(rng)
    return channel(samples, rng), turns

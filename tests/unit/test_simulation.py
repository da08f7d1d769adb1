"""Simulated conversations and channels."""

import numpy as np
import pytest

from fishervoice.corpora.simulation.channels import RATE, Channel, apply_codec
from fishervoice.corpora.simulation.conversations import SplicingOptions, simulate_conversation
from fishervoice.corpora.simulation.turn_patterns import (
    PlannedTurn,
    sample_monologue_pattern,
    sample_random_pattern,
    sample_reference_pattern,
)
from fishervoice.diarization.turns import Turn

HERTZ_BY_SPEAKER = {"low": 300, "high": 1100}


def make_modulated_tone(hertz, seconds):
    """Return a tone whose level varies at a syllable's rate, so that none of it counts as a pause."""
    times = np.arange(int(seconds * RATE)) / RATE
    return (1000 * np.sin(2 * np.pi * hertz * times) * np.abs(np.sin(4 * np.pi * times))).astype(np.float32)


def splice_tones(pattern, seconds_per_speaker, rng, level_range=0):
    utterances = {name: [make_modulated_tone(hertz, seconds_per_speaker)] for name, hertz in HERTZ_BY_SPEAKER.items()}
    return simulate_conversation(pattern, utterances, [], SplicingOptions(False, level_range), rng)


def get_turn_samples(samples, turn):
    return samples[round(turn.start * RATE) : round(turn.end * RATE)]


def test_conversation_has_each_speaker_where_its_turns_say(rng):
    samples, turns = splice_tones([PlannedTurn(index % 2, 2, 0.3) for index in range(10)], 20, rng)
    assert [turn.speaker for turn in turns] == ["low", "high"] * 5
    for turn in turns:
        spectrum = np.abs(np.fft.rfft(get_turn_samples(samples, turn), RATE))
        assert spectrum.argmax() == HERTZ_BY_SPEAKER[turn.speaker]


def test_conversation_uses_no_speech_twice(rng):
    _, turns = splice_tones([PlannedTurn(0, 2, 0.3)] * 10, 5, rng)
    assert sum(turn.end - turn.start for turn in turns) == pytest.approx(5, abs=0.1)


def test_conversation_overlaps_turns_with_negative_gap(rng):
    _, (first, second) = splice_tones([PlannedTurn(0, 4, 0), PlannedTurn(1, 1, -3)], 5, rng)
    assert second.start - first.start == pytest.approx(1, abs=0.011)


def test_conversation_varies_turn_levels_over_given_range(rng):
    samples, turns = splice_tones([PlannedTurn(0, 1, 0.1)] * 60, 60, rng, level_range=18)
    assert 15 < np.ptp([20 * np.log10(get_turn_samples(samples, turn).std()) for turn in turns]) < 18.1


def test_random_pattern_gives_brief_speakers_five_seconds(rng):
    pattern = sample_random_pattern(8, 2, 240, rng)
    assert sorted((turn.speaker, turn.seconds) for turn in pattern if turn.speaker >= 6) == [(6, 5), (7, 5)]


def test_monologue_pattern_has_six_short_answers(rng):
    pattern = sample_monologue_pattern(42, rng)
    assert sum(turn.seconds for turn in pattern if turn.speaker == 0) == pytest.approx(42)
    assert [turn.seconds < 1 for turn in pattern if turn.speaker == 1] == [True] * 6


def test_reference_pattern_measures_gaps_from_latest_end(rng):
    turns = [Turn(2, 10, "b"), Turn(4, 5, "a"), Turn(11, 14, "a")]
    assert sample_reference_pattern(turns, 60, rng) == [(0, 8, 0), (1, 1, -6), (1, 3, 1)]


@pytest.mark.parametrize("seed", range(8))
def test_low_rate_codec_keeps_length_and_pitch(seed):
    rate, settings = Channel.low_rate_codec(np.random.default_rng(seed)).codec
    decoded = apply_codec(10 * make_modulated_tone(300, 5), rate, **settings)
    assert len(decoded) == 5 * RATE
    assert np.abs(np.fft.rfft(decoded)).argmax() / 5 == pytest.approx(300, abs=5)

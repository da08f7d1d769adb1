"""Simulated mixtures of speech, other sounds and silence, with frame labels: the training data of the VAD."""

import numpy as np

from fishervoice.corpora.simulation.channels import RATE, Channel
from fishervoice.corpora.simulation.degradations import add_random_faults
from fishervoice.corpora.simulation.sounds import Rng, sample_log_uniform, sample_sound
from fishervoice.features.resampling import resample
from fishervoice.utils.arrays import Array
from fishervoice.vad.detector import MAX_LABELED_PAUSE_SECONDS, OPTIONS, apply_sliding_filter
from fishervoice.vad.energy import EnergyVad

_SECONDS_RANGE = 0.7, 20
_HOP = int(RATE * OPTIONS.frame_shift / 1000)
_ENERGY_VAD = EnergyVad(vad_range_share=0.35, vad_frames_context=2, vad_proportion_threshold=0.7)
_LENGTH_FACTORS = 0.6, 0.7, 0.8, 0.9, 1, 1, 1, 1.08, 1.16  # The lowest ones give children's pitch.
_WORD_EDGE_FRAMES = 5
_MAX_PAUSE_FRAMES = round(MAX_LABELED_PAUSE_SECONDS * RATE / _HOP)
_SINGLE_CLIP_PROBABILITY = 0.6


def _compute_frame_power(samples: Array) -> Array:
    return np.square(samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP), dtype=np.float32).mean(1)


def _fill_pauses(is_speech: Array) -> Array:
    """Return the mask with its short gaps filled, by morphological closing."""
    context = _MAX_PAUSE_FRAMES // 2
    dilated = apply_sliding_filter(np.pad(is_speech, context + 1), context, np.logical_or)
    return apply_sliding_filter(dilated, context, np.logical_and)[context + 1 : -context - 1]


def _sample_speech(utterance: Array, frame_count: int, rng: Rng) -> tuple[Array, Array]:
    """Return a speed-perturbed excerpt at unit power, and its labels, which include the quiet edges of words."""
    samples = resample(utterance.astype(np.float32), RATE, RATE * rng.choice(_LENGTH_FACTORS))
    power = _compute_frame_power(samples)
    is_loud = _ENERGY_VAD(np.log(_HOP * power + 1e-3)[:, None])
    start = int(rng.integers(max(len(power) - frame_count, 0) + 1))
    labels = apply_sliding_filter(is_loud, _WORD_EDGE_FRAMES, np.logical_or)[start : start + frame_count]
    return samples[start * _HOP : (start + len(labels)) * _HOP] / np.sqrt(power.mean() + 1), labels


def _simulate_sequence(utterances: list[Array], noises: list[Array], rng: Rng) -> tuple[Array, Array]:
    """Return the samples and labels of alternating speech, other sounds and silence."""
    total_frames = int(sample_log_uniform(rng, *_SECONDS_RANGE) * RATE / _HOP)
    samples = np.zeros(total_frames * _HOP, np.float32)
    is_speech = np.zeros(total_frames, bool)
    is_sound = np.zeros(total_frames, bool)
    probabilities = [(0.5, 0.2, 0.3), (0.6, 0, 0.4), (0, 0.8, 0.2)][rng.choice(3, p=(0.4, 0.25, 0.35))]
    start = 0
    while start < total_frames:
        segment_type = rng.choice(["speech", "sound", "silence"], p=probabilities)
        frame_range = (8, 200) if segment_type == "silence" else (15, 500)
        frame_count = min(int(sample_log_uniform(rng, *frame_range)), total_frames - start)
        if segment_type == "speech":
            part, labels = _sample_speech(utterances[rng.integers(len(utterances))], frame_count, rng)
            frame_count = len(labels)
            is_speech[start : start + frame_count] = labels
            samples[start * _HOP :][: len(part)] = part * sample_log_uniform(rng, 0.2, 1)
        elif segment_type == "sound":
            part = sample_sound(frame_count * _HOP, RATE, rng, noises)
            is_sound[start : start + frame_count] = True
            samples[start * _HOP :][: len(part)] = part * sample_log_uniform(rng, 0.1, 5)
        start += frame_count
    return samples, _fill_pauses(is_speech) & ~is_sound


def _overlay_sound(samples: Array, labels: Array, noises: list[Array], rng: Rng) -> None:
    """Add a sound to part of the samples, in place, and clear the labels of the frames that it masks."""
    speech_power = _compute_frame_power(samples)[labels].mean()
    start = int(rng.integers(len(labels) - 10))
    frame_count = min(int(sample_log_uniform(rng, 10, 400)), len(labels) - start)
    gain = np.float32(np.sqrt(speech_power) * sample_log_uniform(rng, 0.1, 4))
    sound = gain * sample_sound(frame_count * _HOP, RATE, rng, noises)
    samples[start * _HOP :][: len(sound)] += sound
    labels[start : start + frame_count] &= _compute_frame_power(sound) < 2 * speech_power


def simulate_mixture(utterances: list[Array], noises: list[Array], rng: Rng) -> tuple[Array, Array]:
    """Return the samples of a mixture, and a mask of the frames with speech that no other sound masks.

    Many are one short clip, because a single word has little context, and is otherwise taken for another sound.
    """
    if rng.random() < _SINGLE_CLIP_PROBABILITY:
        utterance = min((utterances[row] for row in rng.integers(len(utterances), size=2)), key=len)
        samples, labels = _sample_speech(utterance, len(utterance), rng)
        labels = _fill_pauses(labels)
    else:
        samples, labels = _simulate_sequence(utterances, noises, rng)
        if labels.any() and rng.random() < 0.3:
            _overlay_sound(samples, labels, noises, rng)
    samples = add_random_faults(samples, rng)
    if rng.random() < 0.3:
        return Channel.random(rng, noises)(samples, rng), labels
    peak_gain = np.float32(sample_log_uniform(rng, 1000, 30000) / max(np.abs(samples).max(), 1e-9))
    return np.rint(samples * peak_gain), labels

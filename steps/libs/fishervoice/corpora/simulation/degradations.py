"""The faults of home and meeting recordings: mains hum, rumble, clipping, and a distant microphone."""

import numpy as np
from scipy import signal

from fishervoice.corpora.simulation.channels import RATE, sample_impulse_response
from fishervoice.corpora.simulation.sounds import Rng, sample_level_curve, sample_log_uniform, synthesize_colored_noise
from fishervoice.utils.arrays import Array

_MAX_HUM_HARMONICS = 40


def _scale_to_db(samples: Array, decibels: float) -> Array:
    """Return the samples with a power of that many dB relative to 1."""
    return (samples * 10 ** (decibels / 20) / max(samples.std(), 1e-9)).astype(np.float32)


def synthesize_hum(length: int, rng: Rng) -> Array:
    """Return mains hum near 50 or 60 Hz, from a pure tone to a buzz."""
    harmonics = np.arange(1, _MAX_HUM_HARMONICS + 1)
    amplitudes = harmonics ** -rng.uniform(1.5, 4) * rng.lognormal(0, 0.7, len(harmonics))
    spectrum = np.append(0, amplitudes * np.exp(2j * np.pi * rng.random(len(harmonics))))
    period_samples = round(RATE / rng.choice([50, 60]) * rng.uniform(0.98, 1.02))
    return np.resize(np.fft.irfft(spectrum, period_samples), length)


def synthesize_rumble(length: int, rng: Rng) -> Array:
    """Return low-frequency noise with a varying level, as from traffic, wind, breath or a handled microphone."""
    lowpass = signal.butter(int(rng.integers(2, 5)), sample_log_uniform(rng, 20, 250), fs=RATE, output="sos")
    knot_count = 2 + int(length / RATE * sample_log_uniform(rng, 0.3, 6))
    return signal.sosfilt(lowpass, rng.standard_normal(length)) * sample_level_curve(length, knot_count, 2, rng)


def add_random_faults(samples: Array, rng: Rng) -> Array:
    """Return the samples, whose speech has a power of at most 1, with a random choice of faults."""
    length = len(samples)
    if rng.random() < 0.3:
        response = sample_impulse_response(rng)
        response[0] *= rng.uniform(0.2, 1)  # Less direct sound.
        samples = signal.fftconvolve(samples, response / np.linalg.norm(response))[:length]
        samples = samples + _scale_to_db(synthesize_colored_noise(length, rng, 3), -rng.uniform(18, 40))
    if rng.random() < 0.2:
        samples = samples + _scale_to_db(synthesize_hum(length, rng), rng.uniform(-20, 20))
    if rng.random() < 0.25:
        samples = samples + _scale_to_db(synthesize_rumble(length, rng), rng.uniform(-25, 5))
    if rng.random() < 0.1:
        limit = np.abs(samples).max() * sample_log_uniform(rng, 0.03, 0.5)
        samples = np.clip(samples, -limit, limit)
    return samples

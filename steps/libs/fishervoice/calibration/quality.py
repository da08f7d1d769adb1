"""A recording's quality measures for calibration: bandwidth, signal-to-noise ratio (SNR) and reverberation decay."""

import numpy as np

from fishervoice.utils.arrays import Array, compute_quantiles
from fishervoice.vad.detector import apply_sliding_filter

_FRAMES_EXAMINED = 100
_BAND_HERTZ = 250
_ROUNDING_NOISE = 0.4  # A little over the variance that dithered 16-bit samples have.
# Relative to the strongest band.
_FULL_BAND_DB = -50
_EMPTY_BAND_DB = -65


def estimate_bandwidth(samples: Array, rate: float, times: Array) -> float:
    """Return the total width, in Hz, of the bands that have energy at `times`. A codec or a filter reduces it."""
    length = 8 * round(rate / _BAND_HERTZ)
    starts = np.rint(times[:: len(times) // _FRAMES_EXAMINED + 1] * rate - length / 2).astype(int)
    window = np.blackman(length).astype(np.float32)
    frames = samples.take(starts[:, None] + np.arange(length), mode="clip") * (window / np.sqrt(np.mean(window**2)))
    parts = np.fft.rfft(frames, norm="ortho").view(frames.dtype)[:, 2:]
    power = np.einsum("tk,tk->k", parts, parts).reshape(-1, 16).sum(1) / (8 * len(starts))
    power = np.maximum(power - _ROUNDING_NOISE, 1e-9)
    return float(np.interp(10 * np.log10(power / power.max()), (_EMPTY_BAND_DB, _FULL_BAND_DB), (0, _BAND_HERTZ)).sum())


def estimate_snr(log_energy: Array, is_speech: Array) -> float:
    """Return the level of loud speech over that of the quietest nearby frames, in dB.

    Noise and reverberation reduce it.
    """
    nearby_energy = log_energy[apply_sliding_filter(is_speech, 10, np.logical_or) & (log_energy > 0) | is_speech]
    (speech_level,) = compute_quantiles(log_energy[is_speech], 0.9)
    (noise_level,) = compute_quantiles(nearby_energy, 0.05)
    return float(10 / np.log(10) * (speech_level - noise_level))


def estimate_decay(log_energy: Array, is_speech: Array) -> float:
    """Return the 93rd percentile of the energy drop over five frames of speech, in dB. Reverberation reduces it."""
    energy_drops = (log_energy - np.append(log_energy[5:], log_energy[-5:]))[is_speech]
    return float(10 / np.log(10) * compute_quantiles(energy_drops, 0.93)[0])

"""Source-filter voices for the quickstart: speech-like, different by speaker and by session.

A speaker has a pitch, a vocal tract length, an accent (formant shifts per vowel) and a voice
quality. A session shifts the pitch and adds a channel and noise. The phones are random.
"""

from typing import NamedTuple

import numpy as np

from fishervoice.utils.arrays import Array

RATE = 16000
_HOP = 128
_HERTZ = np.fft.rfftfreq(4 * _HOP, 1 / RATE).astype(np.float32)
# F1 to F3 of seven vowels; then a hiss at two pitches, and a pause.
_VOWELS = np.array(
    [
        [270, 2290, 3010],
        [400, 2000, 2550],
        [530, 1840, 2480],
        [730, 1090, 2440],
        [570, 840, 2410],
        [300, 870, 2240],
        [490, 1350, 1690],
    ]
)
_HISSES = np.array([3200, 5500])
_PAUSE = len(_VOWELS) + len(_HISSES)


class Voice(NamedTuple):
    pitch: float
    envelopes: Array  # Log magnitude by phone and frequency.
    breathiness: float


class Session(NamedTuple):
    pitch_factor: float
    channel: Array
    noise_level: float


def _sample_smooth_curve(rng: np.random.Generator, knots: int, deviation: float) -> Array:
    return np.interp(np.sqrt(_HERTZ / _HERTZ[-1]), np.linspace(0, 1, knots), rng.normal(0, deviation, knots))


def sample_voice(rng: np.random.Generator) -> Voice:
    is_high_pitched = rng.random() < 0.5
    tract = (1.15 if is_high_pitched else 1.0) * rng.lognormal(0, 0.035)
    upper = np.tile(np.array([3500, 4500, 5600]) * rng.lognormal(0, 0.03, 3), (len(_VOWELS), 1))
    formants = tract * np.hstack([_VOWELS * rng.lognormal(0, 0.035, _VOWELS.shape), upper])[..., None]
    widths = (50 + 0.04 * formants) * rng.lognormal(0, 0.15)
    peaks = (1 / (1 + ((_HERTZ - formants) / widths) ** 2)).sum(1)
    vowels = np.log(peaks + 0.01) - rng.normal(1.0, 0.08) * np.log1p(_HERTZ / 500)
    hisses = -3 - np.log1p(((_HERTZ - tract * (_HISSES * rng.lognormal(0, 0.05, 2))[:, None]) / 900) ** 2)
    envelopes = np.vstack([vowels, hisses, np.full(len(_HERTZ), -9)]) + _sample_smooth_curve(rng, 14, 0.12)
    return Voice((205 if is_high_pitched else 115) * rng.lognormal(0, 0.1), envelopes, rng.uniform(0.05, 0.25))


def sample_session(rng: np.random.Generator) -> Session:
    return Session(rng.lognormal(0, 0.06), _sample_smooth_curve(rng, 6, 0.3), 10 ** (-rng.uniform(22, 36) / 20))


def _compute_stft(signal: Array, window: Array) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(signal.astype(np.float32), len(window))[::_HOP]
    return np.fft.rfft(frames * window, norm="ortho")


def synthesize_speech(voice: Voice, session: Session, seconds: float, rng: np.random.Generator) -> Array:
    """Return `seconds` of random phones by this speaker in this session, at RATE and on the 16-bit scale."""
    frame_count = int(seconds * RATE / _HOP)
    phones = np.repeat(rng.integers(0, _PAUSE + 1, frame_count), rng.integers(8, 24, frame_count))[:frame_count]
    phones[:12] = phones[-12:] = _PAUSE
    glide = np.stack([np.roll(phones, shift) for shift in range(-2, 3)])  # Neighboring phones blend.
    channel_response = (session.channel + _sample_smooth_curve(rng, 8, 0.1)).astype(np.float32)
    envelope = voice.envelopes.astype(np.float32)[glide].mean(0) + channel_response
    voicing = (glide < len(_VOWELS)).mean(0, dtype=np.float32)[:, None]

    length = (frame_count + 3) * _HOP
    melody = np.interp(np.linspace(0, 7, length), np.arange(8), rng.lognormal(0, 0.1, 8))
    pitch = voice.pitch * session.pitch_factor * melody
    pulses = np.diff(np.floor(np.cumsum(pitch) / RATE), prepend=0) * np.sqrt(RATE / pitch)
    window = np.hanning(4 * _HOP + 1)[:-1].astype(np.float32)
    source = voicing * _compute_stft(pulses, window)
    breath = _compute_stft(rng.standard_normal(length, np.float32), window)
    source += (1 - voicing * np.float32(1 - voice.breathiness)) * breath

    frames = (np.fft.irfft(source * np.exp(envelope), norm="ortho") * window).reshape(frame_count, 4, _HOP)
    samples = np.zeros((frame_count + 3, _HOP), np.float32)
    for quarter in range(4):
        samples[quarter : quarter + frame_count] += frames[:, quarter]
    speech = samples.ravel() / samples.std()
    return rng.uniform(800, 2000) * (speech + session.noise_level * rng.standard_normal(length, np.float32))

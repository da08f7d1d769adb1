"""Augmentation that simulates another session: a different microphone, room and noise floor."""

import numpy as np

from fishervoice.utils.arrays import Array, iterate_slices

_CHUNK_SECONDS = 30


def _sample_frequency_response(fft_size: int, rate: float, rng: "np.random.Generator") -> Array:
    """Return the frequency response of a smooth random equalizer (4 dB deviation) times a random room.

    The room's reverberation time is 0.1 to 0.5 s, and its energy is 0 to 15 dB below the direct sound.
    """
    position = np.sqrt(np.linspace(0, 1, fft_size // 2 + 1))
    equalizer = 10 ** (np.interp(position, np.linspace(0, 1, 10), rng.normal(0, 4, 10)) / 20)
    times = np.arange(int(rate / 2)) / rate
    impulse_response = rng.standard_normal(len(times)) * 10 ** (-3 * times / rng.uniform(0.1, 0.5))
    impulse_response *= 10 ** (-rng.uniform(0, 15) / 20) / np.linalg.norm(impulse_response)
    impulse_response[0] = 1
    room_response = np.fft.rfft(impulse_response.astype(np.float32), fft_size, norm="ortho")
    return room_response * (equalizer * np.sqrt(fft_size)).astype(np.float32)


def _augment_chunk(samples: Array, rate: float, rng: "np.random.Generator") -> Array:
    """Return the samples through a random channel, with colored noise at an SNR of 15 to 40 dB."""
    min_fft_size = len(samples) + int(rate / 2)
    step = 1 << max(min_fft_size.bit_length() - 3, 1)
    fft_size = -(-min_fft_size // step) * step  # 4 to 8 times a power of two, which transforms fast.
    spectrum = np.fft.rfft(samples, fft_size, norm="ortho") * _sample_frequency_response(fft_size, rate, rng)
    noise_shape = np.linspace(0.01, 1.01, len(spectrum), dtype=np.float32) ** -rng.uniform(0, 1)
    noise = rng.standard_normal(2 * len(spectrum), np.float32).view(np.complex64) * noise_shape
    noise_gain = np.linalg.norm(spectrum[1:]) / np.linalg.norm(noise) * np.sqrt(fft_size / len(samples))
    spectrum += noise * np.float32(noise_gain * 10 ** (-rng.uniform(15, 40) / 20))
    return np.fft.irfft(spectrum, fft_size, norm="ortho")[: len(samples)]


def augment_samples(samples: Array, rate: float, rng: "np.random.Generator") -> Array:
    """Return the augmented samples. Each chunk of 30 s gets its own channel and noise."""
    degraded = np.empty_like(samples)
    for chunk in iterate_slices(len(samples), int(_CHUNK_SECONDS * rate)):
        degraded[chunk] = _augment_chunk(samples[chunk], rate, rng)
    return degraded

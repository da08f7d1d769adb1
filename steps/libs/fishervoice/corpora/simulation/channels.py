"""Simulated recording channels: a room, background noise, a microphone, a band limit and a codec."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from scipy import fft

from fishervoice.audio.reader import open_audio, read_samples
from fishervoice.corpora.files import find_files, parse_directory_list
from fishervoice.corpora.simulation.sounds import Rng, sample_log_uniform, sample_sound, synthesize_colored_noise
from fishervoice.features.resampling import resample
from fishervoice.utils.arrays import Array, iterate_slices
from fishervoice.utils.errors import error_context, require

RATE = 16000
Codec = tuple[int, dict[str, Any]]  # A sample rate, and soundfile's settings.
# MP3 and mu-law are excluded, so that the benchmarks have codecs on which no embedding is trained.
_CODECS: list[Codec] = [
    (16000, {"format": "OGG", "subtype": "VORBIS", "compression_level": 1.0}),
    (16000, {"format": "OGG", "subtype": "OPUS", "compression_level": 0.98}),
    (12000, {"format": "OGG", "subtype": "VORBIS", "compression_level": 1.0}),
    (8000, {"format": "WAV", "subtype": "GSM610"}),
    (8000, {"format": "WAV", "subtype": "ALAW"}),
    (8000, {"format": "WAV", "subtype": "IMA_ADPCM"}),
]
# Calibration also covers the codecs that make different speakers most similar, at about 7 to 30 kb/s.
_LOW_RATE_CODECS: list[Codec] = [
    *(
        (16000, {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": level})
        for level in (0.83, 0.88, 0.94)
    ),
    *((16000, {"format": "OGG", "subtype": "OPUS", "compression_level": level}) for level in (0.985, 0.995)),
    (8000, {"format": "OGG", "subtype": "VORBIS", "compression_level": 1.0}),
]
CODEC_PROBABILITY = 0.35
_ENCODING_BLOCK_SAMPLES = 1 << 16  # The Vorbis encoder overflows the stack on long blocks.
_KNOTS = 12
# The assumed fraction of the difference between speakers' long-term spectra that is due to their microphones.
_MICROPHONE_FRACTION = 0.7


def apply_codec(samples: Array, rate: int, **settings: Any) -> Array:
    """Return the samples after encoding at `rate` Hz with soundfile's `settings`, and decoding at RATE."""
    encoded = io.BytesIO()
    scaled = np.clip(resample(samples, RATE, rate) / 32768, -1, 0.999)
    with soundfile.SoundFile(encoded, "w", rate, 1, **settings) as sound:
        for block in iterate_slices(len(scaled), _ENCODING_BLOCK_SAMPLES):
            sound.write(scaled[block])
    encoded.seek(0)
    with soundfile.SoundFile(encoded) as sound:
        decoded = resample(sound.read(sound.frames, "float32") * np.float32(32768), rate, RATE)
    return np.pad(decoded, (0, max(len(samples) - len(decoded), 0)))[: len(samples)]


def read_noises(directories: str) -> list[Array]:
    """Return the first minute of each recording in the comma-separated directories."""
    paths = [path for root in parse_directory_list(directories) for path in find_files(root)]
    require(paths or not directories, f"{directories} holds no audio; check the path")
    return [np.trim_zeros(samples) for samples in map(_read_first_minute, paths) if samples.any()]


def _read_first_minute(path: Path) -> Array:
    with open_audio(path) as sound, error_context(path):
        return read_samples(sound, RATE, end=60)


def _compute_long_term_spectrum(samples: Array) -> Array:
    """Return the long-term spectrum in dB, at the equalizer's knots, with zero mean."""
    frames = np.resize(samples, (len(samples) // 512 + 1, 512)) * np.hanning(512)
    knots = np.rint(np.sqrt(np.linspace(0, 1, 257)) * (_KNOTS - 1)).astype(int)
    decibels = 10 * np.log10(np.bincount(knots, np.square(np.abs(fft.rfft(frames))).mean(0)) / np.bincount(knots) + 1)
    return decibels - decibels.mean()


def sample_impulse_response(rng: Rng) -> Array:
    """Return a room impulse response: the direct sound, then decaying noise whose high frequencies decay faster."""
    decay_seconds = sample_log_uniform(rng, 0.12, 0.9)
    times = np.arange(int(0.6 * RATE)) / RATE
    broadband_noise = rng.standard_normal(len(times))
    lowpass_noise = np.convolve(rng.standard_normal(len(times)), np.hanning(9), "same")
    broadband_tail = broadband_noise * 10 ** (-3 * times / decay_seconds / rng.uniform(0.4, 1))
    lowpass_tail = lowpass_noise * rng.random() * 10 ** (-3 * times / decay_seconds)
    tail = broadband_tail + lowpass_tail
    tail *= 10 ** (-rng.uniform(-8, 15) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return tail.astype(np.float32)


@dataclass(frozen=True)
class Channel:
    """The recording conditions that all speakers of one session share."""

    room: Array | None
    equalizer: Array  # In dB, at knots that are evenly spaced in the root of frequency.
    band: tuple[float, float]
    background: Array | None  # Relative to speech of unit power.
    codec: Codec | None

    @staticmethod
    def random(rng: Rng, noises: list[Array], codec_probability: float = CODEC_PROBABILITY) -> "Channel":
        length = 8 * RATE
        background = None
        if rng.random() < 0.6:
            sound = (
                synthesize_colored_noise(length, rng, 3)
                if rng.random() < 0.6
                else sample_sound(length, RATE, rng, noises)
            )
            background = sound * np.float32(10 ** (-rng.uniform(5, 35) / 20))
        low_cutoff = sample_log_uniform(rng, 60, 350) if rng.random() < 0.3 else 0
        return Channel(
            sample_impulse_response(rng) if rng.random() < 0.4 else None,
            rng.normal(0, rng.uniform(0, 5), _KNOTS),
            (low_cutoff, rng.uniform(3300, 7600) if rng.random() < 0.3 else RATE),
            background,
            _CODECS[rng.integers(len(_CODECS))] if rng.random() < codec_probability else None,
        )

    @staticmethod
    def microphone(rng: Rng) -> "Channel":
        """Return a good microphone in a quiet room."""
        hiss = synthesize_colored_noise(8 * RATE, rng, 3) * np.float32(10 ** (-rng.uniform(25, 45) / 20))
        return Channel(None, rng.normal(0, 4, _KNOTS), (sample_log_uniform(rng, 40, 200), RATE), hiss, None)

    @staticmethod
    def low_rate_codec(rng: Rng) -> "Channel":
        """Return a channel that has nothing but a codec at a low bit rate."""
        return Channel(None, np.zeros(_KNOTS), (0, RATE), None, _LOW_RATE_CODECS[rng.integers(len(_LOW_RATE_CODECS))])

    def __call__(self, samples: Array, rng: Rng) -> Array:
        """Return the samples, at RATE, after this channel: at a random level, and rounded to integers."""
        fft_size = fft.next_fast_len(len(samples) + RATE, real=True)
        spectrum = fft.rfft(samples / max(samples.std(), 1e-9), fft_size)
        hertz = fft.rfftfreq(fft_size, 1 / RATE)
        if self.room is not None:
            spectrum *= fft.rfft(self.room / np.linalg.norm(self.room), fft_size)
        if self.background is not None:
            spectrum += fft.rfft(np.resize(np.roll(self.background, rng.integers(RATE * 8)), len(samples)), fft_size)
        gains = 10 ** (np.interp(np.sqrt(2 * hertz / RATE), np.linspace(0, 1, _KNOTS), self.equalizer) / 20)
        gains *= hertz**2 / np.hypot(hertz**2, self.band[0] ** 2 + 1) * np.clip((self.band[1] - hertz) / 200, 0, 1)
        output = fft.irfft(spectrum * gains.astype(np.float32), fft_size)[: len(samples)]
        output = output * np.float32(sample_log_uniform(rng, 3000, 30000) / max(np.abs(output).max(), 1e-9))
        return np.rint(apply_codec(output, self.codec[0], **self.codec[1]) if self.codec else output)


def compute_microphone_corrections(speakers: list[Array]) -> list[Array]:
    """Return, for each speaker's audio, the equalizer that removes the estimated effect of their microphone."""
    spectra = np.array(list(map(_compute_long_term_spectrum, speakers)))
    return list(np.clip(_MICROPHONE_FRACTION * (spectra.mean(0) - spectra), -12, 12))

"""Synthetic sounds that are not speech, for training the speech detector: signals, music, knocks and noise."""

from collections.abc import Callable

import numpy as np

from fishervoice.utils.arrays import Array

Rng = np.random.Generator
_SCALES = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10)
_TABLE = np.linspace(0, 2 * np.pi, 2048, endpoint=False)


def sample_log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_level_curve(length: int, knot_count: int, max_deviation: float, rng: Rng) -> Array:
    """Return a gain per sample. Its log is piecewise linear, with a random standard deviation at the knots."""
    log_gains = np.interp(np.linspace(0, knot_count - 1, length), range(knot_count), rng.normal(0, 1, knot_count))
    return np.exp(log_gains * rng.uniform(0, max_deviation))


def synthesize_colored_noise(length: int, rng: Rng, roughness: float = 6) -> Array:
    """Return unit-power noise with a random spectral slope, and ripples of `roughness` dB."""
    size = 1 << (length - 1).bit_length()
    position = np.linspace(0.005, 1, size // 2 + 1, dtype=np.float32)
    bumps = np.interp(np.sqrt(position), np.linspace(0, 1, 12), rng.normal(0, roughness, 12))
    gains = (position ** -rng.uniform(-0.2, 1) * 10 ** (bumps / 20)).astype(np.float32)
    noise = np.fft.irfft(rng.standard_normal(size + 2, np.float32).view(np.complex64) * gains, size)[:length]
    return noise / (noise.std() or 1)


def _sample_timbre(rng: Rng) -> Array:
    """Return random amplitudes of the harmonics: from a pure tone to a buzz, and sometimes only the odd ones."""
    partials = np.arange(1, round(sample_log_uniform(rng, 1, 40)) + 1)
    amplitudes = partials ** -rng.uniform(0.3, 2.5) * rng.lognormal(0, rng.uniform(0, 1), len(partials))
    return amplitudes * np.where(partials % 2, 1, rng.choice([1, 1, 0.05]))


def _run_oscillator(hertz: Array, timbre: Array, rate: int) -> Array:
    partials = np.arange(1, min(len(timbre), max(int(rate / 2 / hertz.max()), 1)) + 1)
    period = np.fft.irfft(np.append(0, -1j * timbre[: len(partials)]), len(_TABLE)) * len(_TABLE)
    return period[(np.cumsum(hertz) * (len(_TABLE) / rate)).astype(int) % len(_TABLE)]


def synthesize_tones(length: int, rate: int, rng: Rng) -> Array:
    """Return a beep, a dial or ring tone, a hum, a sweep or a siren."""
    times = np.arange(length) / rate
    timbre = _sample_timbre(rng) if rng.random() < 0.4 else np.ones(1)
    wave = np.sin(2 * np.pi * sample_log_uniform(rng, 0.2, 30) * times)
    bend = [0 * times, 0 * times, 0 * times, wave / 8, np.sign(wave) / 8, times % 1.5 / 1.5][rng.integers(6)]
    period = sample_log_uniform(rng, 0.1, 6)
    lowest = sample_log_uniform(rng, 50 if len(timbre) > 1 else 200, 3300)
    keys = rng.uniform(-0.4, 0.4, int(times[-1] / period) + 1)[(times / period).astype(int)] * (rng.random() < 0.3)
    ratios = [1, *(1 + sample_log_uniform(rng, 0.02, 1) for _ in range(rng.integers(3)))]
    tone = sum(_run_oscillator(np.minimum(lowest * r * 2 ** (bend + keys), 0.45 * rate), timbre, rate) for r in ratios)
    return tone * (times / period % 1 < rng.uniform(0.3, 1.3)) * (1 + wave * rng.choice([0, 0, 1]))


def _synthesize_instrument(length: int, rate: int, beat: float, pitches: Array, rng: Rng) -> Array:
    """Return one instrument's part: plucked or sustained, with or without vibrato, in single notes or in chords."""
    timbre = _sample_timbre(rng)
    dull = _sample_timbre(rng)[:4]
    part = np.zeros(length)
    start = 0
    attack = sample_log_uniform(rng, 0.002, 0.15)
    decay = sample_log_uniform(rng, 0.08, 5)
    ring = rng.uniform(0.7, 2)
    vibrato = rng.choice([0, sample_log_uniform(rng, 0.002, 0.03)])
    speed = rng.uniform(4, 7)
    voices = rng.choice([1, 1, 3])
    step = int(rng.integers(len(pitches)))
    pace = beat * rng.choice([0.25, 0.5, 1, 2])
    while start < length:
        seconds = pace * rng.choice([1, 1, 1, 2])
        times = np.arange(min(int(seconds * ring * rate), length - start)) / rate
        envelope = np.minimum(np.minimum(times / attack, (seconds * ring - times) / 0.03), np.exp(-times / decay))
        step = (step + int(rng.integers(-3, 4))) % len(pitches)
        brightness = np.exp(-2 * times / decay)
        for voice in range(voices * (rng.random() < 0.9)):
            hertz = pitches[(step + 2 * voice) % len(pitches)] * (1 + vibrato * np.sin(2 * np.pi * speed * times))
            note = brightness * _run_oscillator(hertz, timbre, rate) + _run_oscillator(hertz, dull, rate) / 3
            part[start : start + len(times)] += note * envelope * rng.lognormal(0, 0.3)
        start += int(seconds * rate)
    return part


def synthesize_impulses(length: int, rate: int, rng: Rng, beat: float = 0) -> Array:
    """Return impulsive sounds such as typing, footsteps and clicks; with `beat` in seconds, drums."""
    sound = np.zeros(length + rate)
    times = np.arange(rate // 2) / rate
    impulses = []
    for _ in range(rng.integers(1, 5)):
        ringing = np.sin(2 * np.pi * sample_log_uniform(rng, 50, 3000) * times) * rng.choice([0, 1, 5])
        excitation = synthesize_colored_noise(len(times), rng) + ringing
        impulses.append(excitation * np.exp(-times / sample_log_uniform(rng, 0.002, 0.12)))
    start = 0
    gap = sample_log_uniform(rng, 0.07, 0.7)
    while start < length:
        sound[start : start + len(times)] += impulses[rng.integers(len(impulses))] * rng.lognormal(0, 0.5)
        start += int(rate * (beat * rng.choice([0.25, 0.5, 1]) or gap * rng.lognormal(0, 0.5))) + 1
    return sound[:length]


def synthesize_music(length: int, rate: int, rng: Rng) -> Array:
    beat = rng.uniform(0.3, 0.9)
    key = rng.uniform(0, 12)
    scale = np.array(_SCALES[rng.integers(len(_SCALES))])
    pitches = 50 * 2 ** ((key + np.append(scale, scale + 12)) / 12)
    parts = [
        _synthesize_instrument(length, rate, beat, pitches * 2 ** rng.integers(4), rng)
        for _ in range(rng.integers(1, 5))
    ]
    if rng.random() < 0.5:
        parts.append(synthesize_impulses(length, rate, rng, beat))
    return np.sum([part / (part.std() or 1) * rng.lognormal(0, 0.5) for part in parts], axis=0)


def synthesize_modulated_noise(length: int, rate: int, rng: Rng) -> Array:
    """Return amplitude-modulated noise, such as hiss, wind or traffic."""
    knot_count = 2 + int(length / rate * sample_log_uniform(rng, 0.2, 8))
    sources = [
        synthesize_colored_noise(length, rng) * sample_level_curve(length, knot_count, 1.5, rng) for _ in range(2)
    ]
    return np.sum(sources, axis=0)


_SYNTHESIZERS: list[Callable[[int, int, Rng], Array]] = [
    synthesize_tones,
    synthesize_tones,
    synthesize_music,
    synthesize_music,
    synthesize_music,
    synthesize_impulses,
    synthesize_modulated_noise,
]


def sample_sound(length: int, rate: int, rng: Rng, recordings: list[Array]) -> Array:
    """Return a non-speech sound at unit power. Two in five are from `recordings`, at a random speed."""
    if recordings and rng.random() < 0.4:
        source = recordings[rng.integers(len(recordings))]
        positions = (rng.integers(len(source)) + np.arange(length) * sample_log_uniform(rng, 0.7, 1.3)) % len(source)
        sound = np.interp(positions, np.arange(len(source)), source)
    else:
        sound = _SYNTHESIZERS[rng.integers(len(_SYNTHESIZERS))](length, rate, rng)
    return (sound / max(sound.std(), 1e-9)).astype(np.float32)

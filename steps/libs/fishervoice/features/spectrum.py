"""Framing, windowing and the mel filter bank, in blocks that stay in the processor's cache."""

import threading
from collections.abc import Iterator

import numpy as np

from fishervoice.features.options import CepstralOptions, FbankOptions, SpectrumOptions
from fishervoice.utils.arrays import Array, disable_ufunc_buffering, iterate_slices, make_keyed_rng
from fishervoice.utils.errors import require

EPSILON = float(np.finfo(np.float32).eps)
_BLOCK_FRAMES = 512
_FILTERS_PER_BAND = 8


def _make_window(options: SpectrumOptions) -> Array:
    """Return the window function, of one frame's length."""
    phase = np.linspace(0, 2 * np.pi, options.window_samples)
    hanning = 0.5 - 0.5 * np.cos(phase)
    coeff = options.blackman_coeff
    windows: dict[str, Array] = {
        "povey": hanning**0.85,
        "hamming": 0.54 - 0.46 * np.cos(phase),
        "hanning": hanning,
        "sine": np.sin(phase / 2),
        "rectangular": np.ones_like(phase),
        "blackman": coeff - 0.5 * np.cos(phase) + (0.5 - coeff) * np.cos(2 * phase),
    }
    return windows[options.window_type]


def convert_hertz_to_mel(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(hertz / 700))


def make_mel_filters(options: SpectrumOptions) -> tuple[Array, Array]:
    """Return triangular filters equally spaced in mel, as (FFT bins, filters), and their center frequencies in Hz."""
    edges = np.linspace(
        convert_hertz_to_mel(options.low_freq), convert_hertz_to_mel(options.top_freq), options.num_mel_bins + 2
    )
    bins = convert_hertz_to_mel(np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency))
    weights = np.maximum(0, 1 - np.abs(bins[:, None] - edges[1:-1]) / (edges[1] - edges[0]))
    weights[options.fft_size // 2] = 0
    require(weights.any(axis=0).all(), "a mel filter is empty; lower --num-mel-bins or raise --frame-length")
    return weights, 700 * np.expm1(edges[1:-1] / 1127)


def _align_to_first_frame(samples: Array, options: SpectrumOptions) -> tuple[Array, int]:
    """Return the samples from the start of the first frame, and the number of frames."""
    length = options.window_samples
    shift = options.shift_samples
    if options.snip_edges:
        return samples, max(0, (len(samples) - length) // shift + 1)
    if count := (len(samples) + shift // 2) // shift:
        samples = np.pad(samples, length, mode="symmetric")[length + shift // 2 - length // 2 :]
    return samples, count


def _iterate_filter_bands(weights: Array) -> Iterator[tuple[slice, slice, Array]]:
    """Yield the nonzero blocks of the banded filter bank matrix: the FFT bins, the filters and their weights."""
    for filters in iterate_slices(weights.shape[1], _FILTERS_PER_BAND):
        nonzero_rows = np.flatnonzero(weights[:, filters].any(axis=1))
        rows = slice(nonzero_rows[0], nonzero_rows[-1] + 1)
        yield rows, filters, np.ascontiguousarray(weights[rows, filters], np.float32)


class MelSpectrum(threading.local):
    """Computes each frame's mel energies and log energy. It reuses its buffers, and each thread has its own."""

    def __init__(self, options: FbankOptions | CepstralOptions, *, use_power: bool = True) -> None:
        self.options = options
        self._use_power = use_power
        size = options.fft_size
        length = options.window_samples
        shift = options.shift_samples
        weights, self.centers = make_mel_filters(options)
        self._bands = list(_iterate_filter_bands(weights * size ** (1 + use_power)))
        self._average = np.full(length, options.remove_dc_offset / length, np.float32)
        self._window = _make_window(options).astype(np.float32)
        self._windowed = np.zeros((_BLOCK_FRAMES, size), np.float32)
        self._spectra: Array = np.empty((_BLOCK_FRAMES, size // 2 + 1), np.complex64)
        self._power = np.empty(self._spectra.shape, np.float32)
        self._emphasized = np.zeros((_BLOCK_FRAMES - 1) * shift + length, np.float32)

    def _view_as_frames(self, signal: Array, count: int) -> Array:
        strides = self.options.shift_samples * signal.itemsize, signal.itemsize
        return np.ndarray((count, len(self._window)), signal.dtype, signal, strides=strides)

    def _window_block(self, signal: Array, count: int, energy: Array | None) -> Array:
        """Return `count` windowed frames, and write their energies to `energy` if it is given.

        Frames overlap, so the signal is pre-emphasized once and each frame's mean is subtracted afterwards.
        """
        options = self.options
        emphasized = self._emphasized[: len(signal)]
        raw = self._view_as_frames(signal, count)
        frames = self._view_as_frames(emphasized, count)
        length = options.window_samples
        emphasis = options.preemphasis_coefficient
        np.multiply(signal[:-1], -emphasis, out=emphasized[1:])
        emphasized[1:] += signal[1:]
        means = np.vecdot(raw, self._average)
        windowed = self._windowed[:count]
        unpadded = np.subtract(frames, (1 - emphasis) * means[:, None], out=windowed[:, :length])
        if self._window[0]:  # A frame's first sample has no predecessor.
            unpadded[:, 0] = (1 - emphasis) * (raw[:, 0] - means)
        unpadded *= self._window
        if energy is None:
            return windowed
        if not options.raw_energy:
            np.vecdot(windowed, windowed, out=energy)
            return windowed
        offset_energy = length * means * means
        np.subtract(np.vecdot(raw, raw), offset_energy, out=energy)
        if (imprecise := offset_energy > 16 * energy).any():
            centered = raw[imprecise] - means[imprecise, None]
            energy[imprecise] = np.vecdot(centered, centered)
        return windowed

    @disable_ufunc_buffering()
    def __call__(self, samples: Array, key: str = "") -> tuple[Array, Array]:
        """Return the mel energies, as (frames, filters), and each frame's log energy."""
        options = self.options
        shift = self.options.shift_samples
        if options.dither:
            samples = samples + options.dither * make_keyed_rng(key).standard_normal(len(samples), np.float32)
        samples, frame_count = _align_to_first_frame(np.ascontiguousarray(samples, np.float32), options)
        mel = np.empty((frame_count, options.num_mel_bins), np.float32)
        energy = np.ones(frame_count, np.float32)
        for block in iterate_slices(frame_count, _BLOCK_FRAMES):
            span = samples[block.start * shift : (block.stop - 1) * shift + options.window_samples]
            windowed = self._window_block(span, block.stop - block.start, energy[block] if options.use_energy else None)
            # Only a scaled transform stays in single precision; the filters undo the scale.
            real_and_imaginary = np.fft.rfft(windowed, norm="forward", out=self._spectra[: len(windowed)]).view(
                np.float32
            )
            squares = np.square(real_and_imaginary, out=real_and_imaginary).ravel()
            power = self._power[: len(real_and_imaginary)]
            np.add(squares[::2], squares[1::2], out=power.ravel())
            if not self._use_power:
                np.sqrt(power, out=power)
            for rows, filters, weights in self._bands:
                np.matmul(power[:, rows], weights, out=mel[block, filters])
        return mel, np.log(np.maximum(energy, max(EPSILON, options.energy_floor)))

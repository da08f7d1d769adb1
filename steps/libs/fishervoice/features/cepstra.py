"""Filter banks, MFCC and PLP, equal to Kaldi's, and finite on digital silence."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from fishervoice.features.options import CepstralOptions, FbankOptions, MfccOptions, PlpOptions
from fishervoice.features.spectrum import EPSILON, MelSpectrum
from fishervoice.utils.arrays import Array, batch_by_size, iterate_slices

_RECURSION_FRAMES = 4096


def _make_lifter(options: CepstralOptions) -> Array:
    """Return the liftering weight of each cepstral coefficient."""
    order = np.arange(options.num_ceps)
    lifter = options.cepstral_lifter
    return 1 + lifter / 2 * np.sin(np.pi * order / lifter) if lifter else np.ones(len(order))


class _UtteranceFeatures(ABC):
    """A feature extractor that processes one utterance at a time. `key` seeds the dither."""

    @abstractmethod
    def __call__(self, samples: Array, key: str = "") -> Array: ...

    def extract_all(self, utterances: Iterable[tuple[str, Array]]) -> Iterator[tuple[str, Array]]:
        return ((key, self(samples, key)) for key, samples in utterances)


class Fbank(_UtteranceFeatures):
    def __init__(self, options: FbankOptions) -> None:
        self.options = options
        self._spectrum = MelSpectrum(options, use_power=options.use_power)

    def __call__(self, samples: Array, key: str = "") -> Array:
        mel, log_energy = self._spectrum(samples, key)
        if self.options.use_log_fbank:
            np.log(np.maximum(mel, EPSILON, out=mel), out=mel)
        return np.column_stack([log_energy, mel]) if self.options.use_energy else mel


class Mfcc(_UtteranceFeatures):
    def __init__(self, options: MfccOptions) -> None:
        self.options = options
        self._spectrum = MelSpectrum(options)
        bins = options.num_mel_bins
        dct = np.sqrt(2 / bins) * np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, np.arange(options.num_ceps)))
        dct[:, 0] = np.sqrt(1 / bins)
        self._transform = (dct * _make_lifter(options)).astype(np.float32)

    def __call__(self, samples: Array, key: str = "") -> Array:
        mel, log_energy = self._spectrum(samples, key)
        cepstra: Array = np.log(np.maximum(mel, EPSILON, out=mel), out=mel) @ self._transform
        if self.options.use_energy:
            cepstra[:, 0] = log_energy
        return cepstra


def _solve_levinson_durbin(autocorrelation: Array) -> tuple[Array, Array]:
    """Return the coefficients of A(z) = 1 + sum a_k z^-k and the residual energy, with a column per frame."""
    lpc = np.zeros_like(autocorrelation[1:])
    residual = autocorrelation[0].copy()
    for i in range(len(lpc)):
        reflection = -(autocorrelation[i + 1] + np.einsum("kt,kt->t", lpc[:i], autocorrelation[i:0:-1])) / residual
        residual *= np.maximum(1 - reflection * reflection, 1e-5)
        lpc[:i] += reflection * lpc[:i][::-1]
        lpc[i] = reflection
    return lpc, residual


def _convert_lpc_to_cepstra(lpc: Array) -> Array:
    """Return the cepstra by the recursion n c_n = -n a_n - sum_{k<n} k c_k a_{n-k}, with a column per frame."""
    order = np.arange(1, len(lpc) + 1, dtype=lpc.dtype)[:, None]
    scaled = -order * lpc
    for i in range(1, len(lpc)):
        scaled[i] -= np.einsum("kt,kt->t", scaled[:i], lpc[:i][::-1])
    return scaled / order


class Plp:
    """Hermansky (1990), on mel filters: equal loudness, cube root, all-pole model, cepstra."""

    def __init__(self, options: PlpOptions) -> None:
        self.options = options
        self._spectrum = MelSpectrum(options)
        squared = self._spectrum.centers**2
        loudness = (squared / (squared + 1.6e5)) ** 2 * (squared + 1.44e6) / (squared + 9.61e6)
        # An inverse DFT of the spectrum with its first and last bands repeated at 0 and Nyquist.
        steps = options.num_mel_bins + 1
        basis = np.cos(np.pi / steps * np.outer(np.arange(options.lpc_order + 1), np.arange(steps + 1))) / steps
        basis[:, 1] += basis[:, 0] / 2
        basis[:, -2] += basis[:, -1] / 2
        self._to_autocorrelation = (basis[:, 1:-1] * loudness**options.compress_factor).astype(np.float32)
        self._scale = (_make_lifter(options) * options.cepstral_scale).astype(np.float32)

    def _compute_autocorrelation(self, samples: Array, key: str) -> tuple[Array, Array]:
        """Return the autocorrelation, as (lpc_order + 1, frames), and each frame's log energy."""
        mel, log_energy = self._spectrum(samples, key)
        np.log(np.maximum(mel, EPSILON, out=mel), out=mel)
        mel *= self.options.compress_factor
        return self._to_autocorrelation @ np.exp(mel, out=mel).T, log_energy

    def _compute_cepstra(self, autocorrelation: Array, log_energy: Array) -> Array:
        """Return the cepstra, as (frames, num_ceps)."""
        count = self.options.num_ceps
        cepstra = np.empty((len(log_energy), count), np.float32)
        for block in iterate_slices(len(cepstra), 2 * _RECURSION_FRAMES):
            lpc, residual = _solve_levinson_durbin(autocorrelation[:, block])
            cepstra[block, 0] = np.log(np.maximum(residual, 1))  # Kaldi floors the logarithm at zero.
            cepstra[block, 1:] = _convert_lpc_to_cepstra(lpc[: count - 1]).T
        cepstra *= self._scale
        if self.options.use_energy:
            cepstra[:, 0] = log_energy
        return cepstra

    def __call__(self, samples: Array, key: str = "") -> Array:
        return self._compute_cepstra(*self._compute_autocorrelation(samples, key))

    def extract_all(self, utterances: Iterable[tuple[str, Array]]) -> Iterator[tuple[str, Array]]:
        """Yield each key with its features.

        Short utterances are batched, because the recursions make many small NumPy calls.
        """
        analyzed = ((key, *self._compute_autocorrelation(samples, key)) for key, samples in utterances)
        for batch in batch_by_size(analyzed, lambda entry: len(entry[2]), _RECURSION_FRAMES):
            keys, autocorrelations, energies = zip(*batch, strict=True)
            cepstra = self._compute_cepstra(np.hstack(autocorrelations), np.concatenate(energies))
            yield from zip(keys, np.split(cepstra, np.cumsum(list(map(len, energies)))[:-1]), strict=True)


Features = Fbank | Mfcc | Plp

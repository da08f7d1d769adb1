"""Augmentation of log mel energies, on the training device. All tensors are (batch, frames, bins).

Sounds add, and rooms convolve, approximately in the mel energy domain. Codecs do not, so they are applied to copies of
the audio, before stage 1.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fishervoice.features.options import FbankOptions
from fishervoice.features.spectrum import convert_hertz_to_mel, make_mel_filters
from fishervoice.nnet.options import AugmentationOptions

_NATS_PER_DB = math.log(10) / 10
_LANCZOS_RADIUS = 5
_REVERBERATION_SECONDS = 0.1, 0.9
_DIRECT_TO_REVERBERANT_DB = -6, 15
_MAX_SNR_DB = 35
_BABBLE_SNR_DB = 12, 25
_BABBLE_SPEAKERS = 3
_LOW_PASS_HERTZ = 3300, 7800
_TELEPHONE_LOW_PASS_HERTZ = 3400, 3950
_HIGH_PASS_HERTZ = 50, 400
_LOW_PASS_DB_PER_HERTZ = 0.2
_MAX_ATTENUATION_DB = 80


def make_scaling_matrix(centers: np.ndarray, factor: float) -> np.ndarray:
    """Return the (bins, bins) matrix that scales all frequencies by `factor`, as a change of speed does.

    It interpolates by a Lanczos kernel, because a linear one would smooth the spectrum and so reveal the factor.
    """
    mels = convert_hertz_to_mel(centers)
    source_positions = np.interp(convert_hertz_to_mel(centers / factor), mels, np.arange(len(mels)))
    distances = np.arange(len(mels))[:, None] - source_positions
    weights = np.sinc(distances) * np.sinc(distances / _LANCZOS_RADIUS) * (np.abs(distances) < _LANCZOS_RADIUS)
    return weights / weights.sum(0)


def _sample_uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """Return (batch, 1, 1): a random value for each example."""
    return low + (high - low) * torch.rand(len(batch), 1, 1, device=batch.device)


def _sample_mask(batch: Tensor, probability: float) -> Tensor:
    """Return (batch, 1, 1): true for each example with that probability."""
    return _sample_uniform(batch, 0, 1) < probability


def _sample_curve(batch: Tensor, knot_count: int, length: int) -> Tensor:
    """Return (batch, 1, length): the linear interpolation of standard normal knots."""
    knots = torch.randn(len(batch), 1, knot_count, device=batch.device)
    return functional.interpolate(knots, length, mode="linear", align_corners=True)


def _scale_to_snr(interference: Tensor, min_db: float, max_db: float, weights: Tensor) -> Tensor:
    """Return the energies at a random SNR below speech of unit power. `weights` give a frame's power from its bins."""
    power = (interference @ weights).mean(1)[:, None, None]
    return interference * torch.exp(-_NATS_PER_DB * _sample_uniform(interference, min_db, max_db)) / power


class Augmenter(nn.Module):
    """Gives each example a random speed, room, background, equalizer and band limits."""

    scaling_matrices: Tensor
    center_hertz: Tensor
    fluctuations: Tensor
    power_weights: Tensor

    def __init__(self, options: AugmentationOptions, fbank_options: FbankOptions) -> None:
        super().__init__()
        self.options = options
        self._frame_seconds = fbank_options.frame_shift / 1000
        filters, centers = make_mel_filters(fbank_options)
        factors = 1 + options.speed_step * (np.arange(options.num_speeds) - options.num_speeds // 2)
        # The log energy of Gaussian noise in a band of n independent bins has a deviation of about 1 / sqrt(n).
        independent_bins = 0.6 + filters.sum(0) / 2
        phases = 2 * np.pi * centers / fbank_options.sample_frequency
        preemphasis_gains = np.abs(1 - fbank_options.preemphasis_coefficient * np.exp(-1j * phases)) ** 2
        constants = {
            "scaling_matrices": np.stack([make_scaling_matrix(centers, factor) for factor in factors]),
            "center_hertz": centers,
            "fluctuations": independent_bins**-0.5,
            "power_weights": 1 / preemphasis_gains,
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def _sample_fluctuations(self, energies: Tensor) -> Tensor:
        """Return the random factors, of mean 1, by which the energies of a noise differ from their expectation."""
        return torch.exp(self.fluctuations * torch.randn_like(energies) - self.fluctuations**2 / 2)

    def _add_reverberation(self, energies: Tensor) -> Tensor:
        """Return the energies plus a tail that decays exponentially (Polack 1993), with the room's coloration."""
        frame_indices = torch.arange(energies.shape[1], device=energies.device)
        lags = frame_indices[:, None] - frame_indices
        decay_per_frame = 60 * _NATS_PER_DB * self._frame_seconds / _sample_uniform(energies, *_REVERBERATION_SECONDS)
        # The clamp avoids denormal numbers, which are slow on a CPU.
        responses = torch.exp((-decay_per_frame * lags.abs()).clamp(min=-30)) * (lags >= 0)
        tails = (responses @ energies) * -torch.expm1(-decay_per_frame)
        coloration = torch.exp(0.5 * self.fluctuations * torch.randn_like(energies[:, :1]))
        gains = torch.exp(-_NATS_PER_DB * _sample_uniform(energies, *_DIRECT_TO_REVERBERANT_DB))
        gains = gains * _sample_mask(energies, self.options.room_probability)
        return (energies + gains * coloration * tails * self._sample_fluctuations(energies)) / (1 + gains)

    def _sample_noise(self, energies: Tensor) -> Tensor:
        """Return the energies of noise with a random spectrum and a slowly varying level."""
        _, frame_count, bin_count = energies.shape
        slopes = _sample_uniform(energies, -0.1, 1.2) * self.power_weights.log()
        log_spectra = _sample_curve(energies, 10, bin_count) - slopes
        log_levels = _sample_uniform(energies, 0, 0.7) * _sample_curve(energies, 6, frame_count).transpose(1, 2)
        return torch.exp(log_spectra + log_levels) * self._sample_fluctuations(energies)

    def _sample_background(self, energies: Tensor, sounds: Tensor | None) -> Tensor:
        """Return the sum of noise, babble from the batch's other examples, and the given sounds."""
        options = self.options
        noise = _scale_to_snr(self._sample_noise(energies), options.min_snr, _MAX_SNR_DB, self.power_weights)
        other_speakers = torch.stack([energies.roll(shift + 1, 0) for shift in range(_BABBLE_SPEAKERS)])
        babble = _scale_to_snr(other_speakers.sum(0), *_BABBLE_SNR_DB, self.power_weights)
        background = noise * _sample_mask(energies, options.noise_probability)
        background += babble * _sample_mask(energies, options.babble_probability)
        if sounds is not None:
            sound = _scale_to_snr(sounds.exp(), options.min_snr, _MAX_SNR_DB, self.power_weights)
            background += sound * _sample_mask(energies, options.sound_probability)
        return background

    def _sample_filter_db(self, energies: Tensor) -> Tensor:
        """Return (batch, 1, bins): the gains of a random equalizer and of random band limits."""
        options = self.options
        bin_count = energies.shape[2]
        equalizer = _sample_curve(energies, 6, bin_count) + 0.5 * _sample_curve(energies, 20, bin_count)
        equalizer = equalizer * _sample_uniform(energies, 0, options.equalizer_db)
        low_pass_hertz = torch.where(
            _sample_mask(energies, 0.5),
            _sample_uniform(energies, *_TELEPHONE_LOW_PASS_HERTZ),
            _sample_uniform(energies, *_LOW_PASS_HERTZ),
        )
        low_pass = (_LOW_PASS_DB_PER_HERTZ * (self.center_hertz - low_pass_hertz)).clamp(0, _MAX_ATTENUATION_DB)
        # A second-order Butterworth filter.
        high_pass = 10 * torch.log10(1 + (_sample_uniform(energies, *_HIGH_PASS_HERTZ) / self.center_hertz) ** 4)
        low_pass = low_pass * _sample_mask(energies, options.band_limit_probability)
        high_pass = high_pass * _sample_mask(energies, options.band_limit_probability)
        return equalizer - low_pass - high_pass

    def forward(self, fbank: Tensor, speed_indices: Tensor, sounds: Tensor | None) -> Tensor:
        """Return the augmented log energies. `speed_indices` has each example's speed, from 0 for the slowest."""
        energies = (fbank @ self.scaling_matrices[speed_indices]).exp()
        energies = _scale_to_snr(energies, 0, 0, self.power_weights)
        energies = self._add_reverberation(energies) + self._sample_background(energies, sounds)
        return energies.log() + _NATS_PER_DB * self._sample_filter_db(energies)

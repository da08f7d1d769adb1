"""Voice activity detection by log energy: Kaldi's rule, or a threshold relative to the recording's levels."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fishervoice.utils.arrays import Array, compute_quantiles
from fishervoice.utils.errors import require
from fishervoice.vad.detector import compute_moving_average, include_pauses, resample_frames

_MIN_FRAMES = 15
# In log energy: 5 dB and 60 dB.
_MIN_RANGE = 1.2
_MAX_RANGE = 14
_CHANGE_FRAMES = 5
_MIN_CHANGE = 0.05  # Smaller squared differences are due to the phase of a steady tone.
_MIN_CHANGE_RANGE = 1.2


@dataclass(frozen=True)
class EnergyVad:
    """The energy VAD, whose fields are its options. Log energy is the features' first column."""

    vad_energy_threshold: Annotated[float, "constant part of the threshold on log energy"] = 5.0
    vad_energy_mean_scale: Annotated[float, "fraction of the mean log energy added to the threshold"] = 0.5
    vad_frames_context: Annotated[int, "frames on each side that vote on a frame"] = 0
    vad_proportion_threshold: Annotated[float, "fraction of those frames that must be over the threshold"] = 0.6
    vad_range_share: Annotated[
        float, "if over 0, the threshold is this fraction of the way from noise floor to speech"
    ] = 0

    def __post_init__(self) -> None:
        require(
            0 <= self.vad_range_share < 1, f"--vad-range-share must lie between 0 and 1, got {self.vad_range_share}"
        )
        require(self.vad_frames_context >= 0, f"--vad-frames-context cannot be negative, got {self.vad_frames_context}")
        require(
            0 < self.vad_proportion_threshold < 1,
            f"--vad-proportion-threshold must lie between 0 and 1, got {self.vad_proportion_threshold}",
        )

    def __call__(self, feats: Array, speech: Array | None = None) -> Array:
        """Return a speech mask per frame.

        Given another VAD's mask as `speech`, only its speech and pauses are considered.
        """
        log_energy = feats[:, :1].ravel()
        if not len(log_energy):
            return np.zeros(0, bool)
        if speech is not None:
            is_speech = include_pauses(speech, log_energy)
            is_speech[is_speech] = self._vote_in_windows(self._threshold_energy(log_energy[is_speech]))
            # Strong hum hides the speech from the energy rule, but not from the other VAD.
            return is_speech if is_speech.any() else resample_frames(speech > 0, len(log_energy))
        is_above_threshold = self._threshold_energy(log_energy)
        if self.vad_range_share and not is_above_threshold.any():
            is_above_threshold = _find_spectral_changes(feats[:, 1:], self.vad_range_share)
        return self._vote_in_windows(is_above_threshold)

    def _threshold_energy(self, log_energy: Array) -> Array:
        if not len(log_energy):
            return np.zeros(0, bool)
        if self.vad_range_share:
            return log_energy > _compute_relative_threshold(log_energy, self.vad_range_share)
        return log_energy > self.vad_energy_threshold + self.vad_energy_mean_scale * log_energy.mean(dtype=float)

    def _vote_in_windows(self, is_above_threshold: Array) -> Array:
        context = self.vad_frames_context
        if not context or not len(is_above_threshold):
            return is_above_threshold
        window_sizes = _sum_over_windows(np.ones(len(is_above_threshold)), context).astype(np.float32)
        min_votes = window_sizes * np.float32(self.vad_proportion_threshold)
        return _sum_over_windows(is_above_threshold, context) >= min_votes


def _find_spectral_changes(coefficients: Array, fraction: float) -> Array:
    """Return a mask of the frames around which the spectrum changes, for audio whose energy is constant.

    Hum can dominate the energy of every frame and leave most of the spectrum intact. The measure is the log of the
    squared difference between the mean features before and after a frame, smoothed. It is flat for stationary sounds.
    """
    if len(coefficients) < 4 * _CHANGE_FRAMES or not coefficients.shape[1]:
        return np.zeros(len(coefficients), bool)
    sums = np.cumsum(coefficients, axis=0, dtype=float)
    means = (sums[_CHANGE_FRAMES:] - sums[:-_CHANGE_FRAMES]) / _CHANGE_FRAMES
    changes = np.square(means[_CHANGE_FRAMES:] - means[:-_CHANGE_FRAMES]).mean(1)
    changes = compute_moving_average(np.pad(changes, _CHANGE_FRAMES, "edge"), 2 * _CHANGE_FRAMES)
    log_changes = np.log(np.maximum(changes, _MIN_CHANGE))
    low_level, high_level = compute_quantiles(log_changes, 0.05, 0.95)
    if high_level - low_level < _MIN_CHANGE_RANGE:
        return np.zeros(len(coefficients), bool)
    return log_changes > low_level + fraction * (high_level - low_level)


def _sum_over_windows(values: Array, context: int) -> Array:
    return np.convolve(values, np.ones(2 * context + 1))[context : context + len(values)]


def _compute_relative_threshold(log_energy: Array, fraction: float) -> float:
    """Return the log energy at `fraction` of the way from the noise floor to the speech level.

    It is infinite for stationary sounds, such as silence, hum or hiss.
    """
    nonsilent_energy = log_energy[log_energy > 0]  # Digital silence is no noise floor.
    if len(nonsilent_energy) < _MIN_FRAMES:
        return np.inf
    peak_quantile = max(0.5, 1 - _MIN_FRAMES / len(nonsilent_energy))
    noise_floor, speech_level, peak_level = compute_quantiles(nonsilent_energy, 0.05, 0.95, peak_quantile)
    speech_level = max(speech_level, peak_level - 3)  # A little speech in a long recording still sets the level.
    noise_floor = max(noise_floor, speech_level - _MAX_RANGE)
    return noise_floor + fraction * (speech_level - noise_floor) if speech_level - noise_floor >= _MIN_RANGE else np.inf

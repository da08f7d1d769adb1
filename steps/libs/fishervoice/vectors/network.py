"""Embeddings from a network whose input is Kaldi's filter bank."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from fishervoice.features.options import FbankOptions
from fishervoice.features.spectrum import EPSILON
from fishervoice.utils.arrays import Array, normalize_rows
from fishervoice.utils.errors import require

_EXCERPT_COUNT = 10  # 40 s per chunk of an utterance; more hardly changes the embedding.
_EXCERPT_FRAMES = 400
# Empty bands hold only rounding noise. This floor is Kaldi's for samples from -1 to 1, near that of 16-bit audio.
_EMPTY_BAND_FLOOR = np.float32(np.log(EPSILON * 32768**2))
_MIN_FRAMES = 20  # A shorter input is repeated, so that the network's pooling has frames.


@dataclass(frozen=True)
class NetworkInputConfig:
    framework: Annotated[
        Literal["3d-speaker", "wespeaker", "fishervoice"] | None, "the network's toolkit, if its metadata omit it"
    ] = None
    network_rate: Annotated[int | None, "the network's sample rate in Hz, if its metadata omit it"] = None


def make_fbank_options(config: NetworkInputConfig, num_mel_bins: int) -> FbankOptions:
    """Return the feature options with which 3D-Speaker or WeSpeaker trains its networks."""
    window: Literal["hamming", "povey"] = "hamming" if config.framework == "wespeaker" else "povey"
    return FbankOptions(sample_frequency=config.network_rate or 0, num_mel_bins=num_mel_bins, window_type=window)


@dataclass(frozen=True)
class SpeakerNetwork:
    run: Callable[[Array], Array]  # From (1, frames, bins) to (1, dim). The network pools over time, so no padding.
    input_config: NetworkInputConfig
    fbank_options: FbankOptions  # With log energy as the first column, for the VAD.
    dim: int

    def _normalize_input(self, bins: Array, narrowband: bool) -> Array:
        """Return the bins without their means, which also removes the samples' scale. Our networks do this inside."""
        if self.input_config.framework == "fishervoice":
            return bins
        if narrowband:
            bins = np.maximum(bins, _EMPTY_BAND_FLOOR)
        return bins - bins.mean(0, dtype=np.float64).astype(np.float32)

    def __call__(self, feats: Array, *, narrowband: bool = False) -> Array:
        """Return the unit-length embedding of (frames, 1 + bins)."""
        bins = np.resize(feats, (max(len(feats), _MIN_FRAMES), feats.shape[1]))[:, 1:]
        vector = self.run(self._normalize_input(bins, narrowband)[None]).ravel()
        require(
            len(vector) == self.dim and np.isfinite(vector).all(),
            f"expected {self.dim} finite values from the network; check that its file is not corrupt",
        )
        return normalize_rows(vector.astype(np.float32))


def select_excerpts(frame_indices: Array, is_speech: Array) -> Array:
    """Return the frame indices to embed: all of `frame_indices`, or else excerpts spread evenly over the speech."""
    if len(frame_indices) <= _EXCERPT_COUNT * _EXCERPT_FRAMES:
        return frame_indices
    excerpt_indices = np.arange(len(frame_indices)) // _EXCERPT_FRAMES
    speech_indices = np.flatnonzero(is_speech[frame_indices])
    center_indices = speech_indices[(2 * np.arange(_EXCERPT_COUNT) + 1) * len(speech_indices) // (2 * _EXCERPT_COUNT)]
    return frame_indices[np.isin(excerpt_indices, excerpt_indices[center_indices])]

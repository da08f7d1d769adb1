"""Stage 2's feature transform: mean normalization, deltas or splicing, speech frame selection and a projection."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from fishervoice.utils.arrays import Array, compute_quantiles
from fishervoice.utils.errors import require


@dataclass(frozen=True)
class FrontendOptions:
    relative_energy: Annotated[bool, "subtract the speech level from the first coefficient, to remove the gain"] = False
    delta_order: Annotated[int, "0 for none, 1 for deltas, 2 for double deltas too"] = 0
    delta_window: Annotated[int, "frames on each side of a delta"] = 2
    cmn: Annotated[Literal["none", "utterance", "sliding"], "mean normalization"] = "none"
    cmn_window: Annotated[int, "frames in the centered window of --cmn=sliding"] = 300
    splice: Annotated[int, "frames of context to splice, on each side"] = 0

    def __post_init__(self) -> None:
        require(
            min(self.delta_order, self.splice) >= 0,
            f"--delta-order and --splice cannot be negative, got {self.delta_order} and {self.splice}",
        )
        require(
            min(self.delta_window, self.cmn_window) >= 1,
            f"--delta-window and --cmn-window must be positive, got {self.delta_window} and {self.cmn_window}",
        )


def _view_context_windows(frames: Array, context: int) -> Array:
    """Return a (frames, 2 context + 1, dimensions) view, in which the first and last frames are repeated."""
    padded = np.concatenate([frames[:1]] * context + [frames] + [frames[-1:]] * context)
    shape = (len(frames), 2 * context + 1, frames.shape[1])
    strides = (padded.strides[0], *padded.strides)
    return np.lib.stride_tricks.as_strided(padded, shape, strides, writeable=False)


def add_deltas(frames: Array, order: int, window: int) -> Array:
    """Return the frames with their deltas appended.

    As in Kaldi, a higher order convolves the filter, not its output.
    """
    slope = np.arange(-window, window + 1) / (2 * np.sum(np.arange(window + 1) ** 2))
    filters = np.zeros((order + 1, 2 * order * window + 1), frames.dtype)
    filters[0, order * window] = 1
    for row in range(order):
        filters[row + 1] = np.convolve(filters[row], slope, mode="same")
    return (filters @ _view_context_windows(frames, order * window)).reshape(len(frames), -1)


def compute_sliding_mean(frames: Array, window: int) -> Array:
    """Return each frame's mean over a centered window, which shifts inward at the ends to keep its length."""
    window = min(window, len(frames))
    starts = np.clip(np.arange(len(frames)) - window // 2, 0, len(frames) - window)
    totals = np.zeros((len(frames) + 1, frames.shape[1]))
    np.cumsum(frames, axis=0, out=totals[1:])
    return ((totals[window:] - totals[:-window]) / window).astype(frames.dtype)[starts]


@dataclass(frozen=True)
class Frontend:
    options: FrontendOptions
    transform: Array | None = None  # Affine: the last column is the offset.

    def __call__(self, feats: Array, speech_mask: Array | None = None) -> Array:
        """Return the transformed speech frames of one utterance; of shape (0, 0) if it has none."""
        options = self.options
        is_speech = np.ones(len(feats), bool) if speech_mask is None else speech_mask > 0
        require(len(is_speech) == len(feats), f"{len(is_speech)} VAD decisions for {len(feats)} frames; rerun stage 1")
        if not is_speech.any():
            return np.zeros((0, 0), np.float32)
        frames = np.array(feats, np.float32)
        if options.relative_energy:
            frames[:, 0] -= compute_quantiles(frames[is_speech, 0], 0.94)[0]
        if options.cmn == "utterance":
            frames = frames - frames[is_speech].mean(0, dtype=np.float64).astype(np.float32)
        elif options.cmn == "sliding":
            frames = frames - compute_sliding_mean(frames, options.cmn_window)
        if options.delta_order:
            frames = add_deltas(frames, options.delta_order, options.delta_window)
        if options.splice:
            frames = _view_context_windows(frames, options.splice)[is_speech].reshape(is_speech.sum(), -1)
        elif speech_mask is not None:
            frames = frames[is_speech]
        if self.transform is None:
            return frames
        expected_dim = self.transform.shape[1] - 1
        require(
            frames.shape[1] == expected_dim,
            f"the frame transform takes {expected_dim} dimensions, the features give {frames.shape[1]}; rerun stage 2",
        )
        return frames @ self.transform[:, :-1].T + self.transform[:, -1]

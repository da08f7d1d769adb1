"""Speech and local speaker activity from the pyannote segmentation network (Plaquet and Bredin 2023)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fishervoice.features.resampling import resample
from fishervoice.utils.arrays import Array, batched
from fishervoice.vad.detector import VAD_SHIFT_SECONDS, split_equal_windows

RATE = 16000
# The active speakers of each powerset class: none, each of three speakers, and each pair of them.
_POWERSET = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)
NUM_CLASSES = len(_POWERSET)
_MIN_WINDOW_SAMPLES = 2 * RATE
# The shift and the receptive field of the network's output frames, in samples.
_OUTPUT_SHIFT = 270
_RECEPTIVE_FIELD = 991


@dataclass(frozen=True, eq=False)
class Segmentation:
    run: Callable[[Array], Array]  # From (windows, 1, samples) to (windows, frames, classes) of log probabilities.
    batch_size: int

    def _compute_class_probabilities(self, windows: Iterable[tuple[Array, int]], rate: float) -> Iterator[Array]:
        """Yield (VAD frames, classes) of probabilities for each window.

        A window is given as its samples and its frame count.
        """
        scaled = ((resample(samples, rate, RATE) / np.float32(32768), frame_count) for samples, frame_count in windows)
        for (sample_count, frame_count), same_size_windows in groupby(
            scaled, lambda window: (len(window[0]), window[1])
        ):
            center_samples = (np.arange(frame_count) + 0.5) * VAD_SHIFT_SECONDS * RATE
            frame_indices = np.rint((center_samples - _RECEPTIVE_FIELD / 2) / _OUTPUT_SHIFT).astype(int)
            for batch in batched((samples for samples, _ in same_size_windows), self.batch_size):
                padded = np.pad(batch, ((0, 0), (0, max(_MIN_WINDOW_SAMPLES - sample_count, 0))))
                yield from np.exp(self.run(padded[:, None])).take(frame_indices, axis=1, mode="clip")

    def compute_activities(self, windows: Iterable[tuple[Array, int]], rate: float) -> Iterator[Array]:
        """Yield (VAD frames, 3) of local speaker activities, from 0 to 1, for each window."""
        return (classes @ _POWERSET for classes in self._compute_class_probabilities(windows, rate))

    def __call__(self, samples: Array, rate: float) -> Array:
        """Return the speech mask, as a VoiceActivityDetector does."""
        windows = (
            (window_samples, frames.stop - frames.start)
            for frames, window_samples in split_equal_windows(samples, rate)
        )
        probabilities = self._compute_class_probabilities(windows, rate)
        return np.concatenate([np.zeros(0, bool), *(classes[:, 0] < 0.5 for classes in probabilities)])

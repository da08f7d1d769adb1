"""Training examples: random crops of speech, which are read from the archives when they are needed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from fishervoice.features.options import FbankOptions
from fishervoice.nnet.options import ExampleOptions
from fishervoice.utils.arrays import Array, encode_labels, group_rows_by_class
from fishervoice.utils.errors import require, require_keys, warn_about
from fishervoice.vad.detector import apply_sliding_filter

_CONTEXT_FRAMES = 15  # Frames that are kept on each side of the speech, since a network's input has pauses in use too.
_LENGTH_STEP = 50  # Example lengths differ by multiples of this, because cuDNN tunes its kernels for each length.


@dataclass(frozen=True)
class FeatureSet:
    """The utterances of a data directory that have speech. Only their index is held in memory."""

    feats: Mapping[str, Array]
    vad: Mapping[str, Array] | None  # None selects all frames.
    fbank_options: FbankOptions
    keys: list[str]
    speakers: Array  # Each utterance's speaker, numbered from 0.
    frame_counts: Array  # Each utterance's speech frames.

    @classmethod
    def from_tables(
        cls, feats: Mapping[str, Array], vad: Mapping[str, Array], utt2spk: Mapping[str, str], options: FbankOptions
    ) -> Self:
        """Return the set of the utterances in `utt2spk`. Those without speech are skipped with a warning."""
        require_keys(feats, utt2spk, "feats.scp")
        require_keys(vad, utt2spk, "vad.scp")
        frame_counts = {key: np.count_nonzero(vad[key]) for key in sorted(utt2spk)}
        keys = [key for key, frame_count in frame_counts.items() if frame_count]
        require(keys, "vad.scp marks no frame as speech; check the audio and the VAD's options")
        warn_about(frame_counts.keys() - keys, "utterance", "have no speech and are not used")
        speakers = encode_labels([utt2spk[key] for key in keys])
        feature_set = cls(feats, vad, options, keys, speakers, np.array([frame_counts[key] for key in keys]))
        feature_set.read_frames(0)  # Features of the wrong dimension are rejected before training starts.
        return feature_set

    @classmethod
    def from_sounds(cls, feats: Mapping[str, Array], options: FbankOptions) -> Self:
        """Return a set of non-speech sounds, each of which has the same probability."""
        return cls(feats, None, options, sorted(feats), np.arange(len(feats)), np.ones(len(feats), int))

    @property
    def speaker_count(self) -> int:
        return int(self.speakers.max()) + 1

    def read_frames(self, row: int) -> Array:
        """Return (frames, bins): the log mel energies of an utterance's speech and of the frames around it."""
        key = self.keys[row]
        feats = self.feats[key]
        bin_count = self.fbank_options.num_mel_bins
        column_count = bin_count + self.fbank_options.use_energy
        require(
            feats.shape[1] == column_count,
            f"{key} has {feats.shape[1]} feature dimensions, but the filter bank's options give {column_count}; "
            "name the options that the features were made with",
        )
        if self.vad is not None:
            is_speech = self.vad[key] > 0
            require(
                len(is_speech) == len(feats),
                f"{key} has {len(feats)} feature frames but {len(is_speech)} VAD frames; rerun stage 1",
            )
            feats = feats[apply_sliding_filter(is_speech, _CONTEXT_FRAMES, np.logical_or)]
        return feats[:, -bin_count:]


class CropSampler:
    """Draws crops of one speaker each. A short utterance is continued by others of its speaker."""

    def __init__(self, feature_set: FeatureSet, options: ExampleOptions) -> None:
        self.feature_set = feature_set
        self.options = options
        self._rows_by_speaker = group_rows_by_class(feature_set.speakers)
        speaker_frames = np.bincount(feature_set.speakers, feature_set.frame_counts)[feature_set.speakers]
        weights = feature_set.frame_counts * speaker_frames ** (options.speaker_weight_power - 1)
        self._cumulative_weights = np.cumsum(weights)

    def sample_length(self, rng: np.random.Generator) -> int:
        """Return the frame count of a batch's examples."""
        return int(rng.choice(np.arange(self.options.min_frames, self.options.max_frames + 1, _LENGTH_STEP)))

    def _sample_row_of_same_speaker(self, row: int, rng: np.random.Generator) -> int:
        speaker_rows = self._rows_by_speaker[self.feature_set.speakers[row]]
        return int(speaker_rows[rng.integers(len(speaker_rows))])

    def _sample_crop(self, row: int, frame_count: int, rng: np.random.Generator) -> Array:
        tempo = 1 + self.options.tempo_range * rng.uniform(-1, 1)
        frame_indices = (tempo * np.arange(frame_count)).astype(int)
        frames = self.feature_set.read_frames(row)
        while len(frames) <= frame_indices[-1]:
            next_row = self._sample_row_of_same_speaker(row, rng)
            frames = np.concatenate([frames, self.feature_set.read_frames(next_row)])
        return frames[frame_indices + rng.integers(len(frames) - frame_indices[-1])]

    def sample_crops(
        self, crop_count: int, frame_count: int, rng: np.random.Generator, *, in_pairs: bool = False
    ) -> tuple[Array, Array]:
        """Return the crops, as (crops, frames, bins), and their speakers.

        With `in_pairs`, crop i of the first half and crop i of the second half have one speaker.
        """
        row_count = math.ceil(crop_count / 2) if in_pairs else crop_count
        rows = np.searchsorted(self._cumulative_weights, rng.uniform(0, self._cumulative_weights[-1], row_count))
        if in_pairs:
            rows = np.append(rows, [self._sample_row_of_same_speaker(row, rng) for row in rows])
        crops = np.stack([self._sample_crop(row, frame_count, rng) for row in rows], dtype=np.float32)
        return crops, self.feature_set.speakers[rows]

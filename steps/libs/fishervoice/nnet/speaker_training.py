"""Train a speaker network to distinguish its training speakers, each at several speeds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fishervoice.nnet.architectures import SpeakerEncoder
from fishervoice.nnet.augmentation import Augmenter
from fishervoice.nnet.examples import CropSampler, FeatureSet
from fishervoice.nnet.losses import ContrastiveLoss, MarginSoftmax
from fishervoice.nnet.options import ExampleOptions, ScheduleOptions
from fishervoice.nnet.trainer import BatchSampler, Objective
from fishervoice.utils.arrays import Array, group_rows_by_class
from fishervoice.utils.errors import require

TrialMetric = Callable[[Array, Array], float]  # From scores and a mask of the targets to the EER in percent.
_DEV_FRAMES = 300
_DEV_UTTERANCES_PER_SPEAKER = 8
_MAX_DEV_UTTERANCES = 1000
_DEV_BATCH_SIZE = 50
_IMPRINTING_EXAMPLES_PER_CLASS = 5


@dataclass(frozen=True)
class DevelopmentSet:
    crops: Tensor  # (utterances, frames, bins)
    speakers: Array
    metric: TrialMetric

    @staticmethod
    def from_features(feature_set: FeatureSet, metric: TrialMetric, rng: np.random.Generator) -> "DevelopmentSet":
        """Return the first three seconds of some utterances of each speaker. Shorter ones are repeated."""
        rows_by_speaker = group_rows_by_class(feature_set.speakers)
        groups = [rng.permutation(rows)[:_DEV_UTTERANCES_PER_SPEAKER] for rows in rows_by_speaker if len(rows) > 1]
        require(len(groups) >= 2, f"expected two development speakers with two utterances each, got {len(groups)}")
        rows = np.concatenate([groups[index] for index in rng.permutation(len(groups))])[:_MAX_DEV_UTTERANCES]
        shape = _DEV_FRAMES, feature_set.fbank_options.num_mel_bins
        crops = np.stack([np.resize(feature_set.read_frames(row), shape) for row in rows], dtype=np.float32)
        return DevelopmentSet(torch.from_numpy(crops), feature_set.speakers[rows], metric)

    def compute_eer(self, embeddings: Tensor) -> float:
        """Return the EER in percent of cosine scoring, over all pairs."""
        unit_vectors = functional.normalize(embeddings).cpu().numpy()
        left, right = np.triu_indices(len(unit_vectors), 1)
        scores = (unit_vectors @ unit_vectors.T)[left, right]
        return self.metric(scores, self.speakers[left] == self.speakers[right])


@dataclass(frozen=True)
class SpeakerBatchSampler:
    speech: CropSampler
    sounds: CropSampler | None
    batch_size: int
    in_pairs: bool = False

    def __call__(self, rng: np.random.Generator) -> list[Array]:
        """Return the crops and their speakers and, if there are sounds, a crop of those for each example."""
        frame_count = self.speech.sample_length(rng)
        batch = list(self.speech.sample_crops(self.batch_size, frame_count, rng, in_pairs=self.in_pairs))
        if self.sounds:
            # Only some examples get a sound, so they share the crops, which saves reading.
            sounds, _ = self.sounds.sample_crops(math.ceil(self.batch_size / 8), frame_count, rng)
            batch.append(sounds)
        return batch


class SpeakerObjective(Objective):
    def __init__(
        self,
        encoder: SpeakerEncoder,
        augmenter: Augmenter,
        loss: MarginSoftmax | ContrastiveLoss,
        dev_set: DevelopmentSet | None,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.augmenter = augmenter
        self.loss = loss
        self._dev_set = dev_set

    def _embed(self, fbank: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, enabled=fbank.is_cuda):
            return self.encoder(fbank).float()

    def _embed_augmented(self, batch: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the embeddings of a batch, and their classes: one for each speaker at each speed."""
        crops, speakers, *optional_sounds = batch
        sounds = None
        if optional_sounds:
            sounds = optional_sounds[0][torch.arange(len(crops), device=crops.device) % len(optional_sounds[0])]
        speed_count = self.augmenter.options.num_speeds
        speed_indices = torch.randint_like(speakers, speed_count)
        if isinstance(self.loss, ContrastiveLoss):
            speed_indices = speed_indices[: len(speakers) // 2].repeat(2)
        return self._embed(self.augmenter(crops, speed_indices, sounds)), speakers * speed_count + speed_indices

    def forward(self, batch: Sequence[Tensor], progress: float) -> Tensor:
        return self.loss(*self._embed_augmented(batch), progress)

    def evaluate(self) -> float | None:
        if self._dev_set is None:
            return None
        device = self.augmenter.center_hertz.device
        embeddings = [self._embed(crops.to(device)) for crops in torch.split(self._dev_set.crops, _DEV_BATCH_SIZE)]
        return self._dev_set.compute_eer(torch.cat(embeddings))

    @torch.no_grad()
    def imprint_centers(self, sample_batch: BatchSampler, rng: np.random.Generator) -> None:
        """Set any class centers to the classes' mean embeddings (Qi et al. 2018).

        The gradients from random centers would damage a trained encoder.
        """
        if not isinstance(self.loss, MarginSoftmax):
            return
        centers = self.loss.centers
        sums = 1e-3 * centers  # A class that is never drawn keeps its random direction.
        example_count = 0
        self.eval()
        while example_count < _IMPRINTING_EXAMPLES_PER_CLASS * len(centers):
            batch = [torch.from_numpy(array).to(centers.device) for array in sample_batch(rng)]
            embeddings, classes = self._embed_augmented(batch)
            sums.index_add_(0, classes, functional.normalize(embeddings))
            example_count += len(classes)
        centers.copy_(functional.normalize(sums))


def count_steps(train_set: FeatureSet, examples: ExampleOptions, schedule: ScheduleOptions, world_size: int) -> int:
    """Return --num-steps or else the steps whose examples add up to --num-epochs times the speech."""
    frames_per_step = world_size * schedule.batch_size * (examples.min_frames + examples.max_frames) / 2
    return schedule.num_steps or math.ceil(schedule.num_epochs * train_set.frame_counts.sum() / frames_per_step)

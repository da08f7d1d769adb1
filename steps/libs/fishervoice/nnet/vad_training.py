"""Train the TDNN of the built-in VAD. `fishervoice.vad.tdnn` runs the result without torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fishervoice.nnet.trainer import Objective
from fishervoice.utils.arrays import Array
from fishervoice.vad.tdnn import count_context_frames, list_dilations

_HIDDEN_LAYER_COUNT = 6
_DILATIONS = list_dilations(_HIDDEN_LAYER_COUNT)
CONTEXT = count_context_frames(_HIDDEN_LAYER_COUNT)
EXAMPLE_FRAMES = 1000
_PADDING_LABEL = -1


@dataclass(frozen=True)
class FrameBatchSampler:
    """Draws windows from labeled recordings, which are joined by the zero padding that they get in use."""

    inputs: Array  # (frames, dimensions)
    labels: Array  # 1 for speech, 0 for other sounds, or _PADDING_LABEL.
    batch_size: int

    @classmethod
    def from_recordings(cls, recordings: Iterable[tuple[Array, Array]], batch_size: int) -> Self:
        """Return the sampler of (inputs, speech mask) pairs."""
        input_parts = []
        label_parts = []
        for inputs, is_speech in recordings:
            input_parts.append(np.pad(inputs.astype(np.float16), ((CONTEXT, 0), (0, 0))))
            label_parts.append(np.pad(is_speech.astype(np.int8), (CONTEXT, 0), constant_values=_PADDING_LABEL))
        return cls(np.concatenate(input_parts), np.concatenate(label_parts), batch_size)

    def __call__(self, rng: np.random.Generator) -> list[Array]:
        """Return inputs, as (batch, frames, dimensions), and the labels of all but the context frames."""
        starts = rng.integers(len(self.labels), size=(self.batch_size, 1))
        rows = (starts + np.arange(EXAMPLE_FRAMES + 2 * CONTEXT)) % len(self.labels)
        return [self.inputs[rows].astype(np.float32), self.labels[rows[:, CONTEXT:-CONTEXT]].astype(np.float32)]


class VadObjective(Objective):
    def __init__(self, input_dim: int, width: int) -> None:
        super().__init__()
        input_dims = [input_dim, *[width] * (_HIDDEN_LAYER_COUNT - 1)]
        self.hidden_layers = nn.ModuleList(
            nn.Conv1d(dim, width, 3, dilation=dilation) for dim, dilation in zip(input_dims, _DILATIONS, strict=True)
        )
        self.output_layer = nn.Conv1d(width, 1, 1)

    def compute_logits(self, inputs: Tensor) -> Tensor:
        """Return (batch, frames - 2 CONTEXT) of log odds of speech, for (batch, frames, dimensions)."""
        values = inputs.transpose(1, 2)
        for index, (layer, dilation) in enumerate(zip(self.hidden_layers, _DILATIONS, strict=True)):
            activations = torch.relu(layer(values))
            values = activations + values[:, :, dilation:-dilation] if index else activations
        return self.output_layer(values).squeeze(1)

    def forward(self, batch: Sequence[Tensor], progress: float) -> Tensor:
        inputs, labels = batch
        is_labeled = labels != _PADDING_LABEL
        return functional.binary_cross_entropy_with_logits(self.compute_logits(inputs)[is_labeled], labels[is_labeled])

    def export_layers(self) -> list[Array]:
        """Return the layers as matrices, with a row for each input of each spliced frame and one for the biases."""
        convolutions = [module for module in self.modules() if isinstance(module, nn.Conv1d)]
        layers = []
        for convolution in convolutions:
            assert convolution.bias is not None
            weights = convolution.weight.permute(2, 1, 0).flatten(0, 1)
            layers.append(torch.vstack([weights, convolution.bias]).detach().cpu().numpy())
        return layers

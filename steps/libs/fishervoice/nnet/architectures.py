"""The speaker networks. Another architecture is one subclass of `SpeakerEncoder`, which --architecture then finds."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from fishervoice.nnet.layers import (
    AttentiveStatisticsPooling,
    ResidualBlock2d,
    ResidualTdnnBlock,
    make_2d_layer,
    make_tdnn_layer,
    pool_statistics,
)
from fishervoice.nnet.options import ArchitectureOptions
from fishervoice.utils.errors import require

# Mel energies are floored at 45 dB below their mean, so that empty bands and digital silence look alike at any gain.
_LOG_ENERGY_FLOOR = -45 / 10 * math.log(10)


class SpeakerEncoder(nn.Module, ABC):
    """Maps log mel energies of any gain, as (batch, frames, bins), to embeddings, as (batch, embedding_dim)."""

    name: ClassVar[str]

    def __init__(self, options: ArchitectureOptions, bin_count: int) -> None:
        super().__init__()
        self.options = options
        self.bin_count = bin_count

    @abstractmethod
    def embed_frames(self, frames: Tensor) -> Tensor:
        """Return the embeddings of normalized features, which are (batch, bins, frames)."""

    def forward(self, fbank: Tensor) -> Tensor:
        log_mean_energy = fbank.exp().mean((1, 2), keepdim=True).log()
        floored = (fbank - log_mean_energy).clamp(min=_LOG_ENERGY_FLOOR)
        mean_axes = (1,) if self.options.mean_normalization == "bins" else (1, 2)
        return self.embed_frames((floored - floored.mean(mean_axes, keepdim=True)).transpose(1, 2))


def _make_embedding_layer(statistic_count: int, embedding_dim: int) -> nn.Module:
    return nn.Sequential(
        nn.BatchNorm1d(statistic_count),
        nn.Linear(statistic_count, embedding_dim, bias=False),
        nn.BatchNorm1d(embedding_dim, affine=False),
    )


class Tdnn(SpeakerEncoder):
    """The x-vector network (Snyder et al. 2018, table 1) up to its embedding layer. The paper has 512 channels."""

    name = "tdnn"

    def __init__(self, options: ArchitectureOptions, bin_count: int) -> None:
        super().__init__(options, bin_count)
        channels = options.channels
        self.frame_layers = nn.Sequential(
            make_tdnn_layer(bin_count, channels, kernel_size=5),
            make_tdnn_layer(channels, channels, kernel_size=3, dilation=2),
            make_tdnn_layer(channels, channels, kernel_size=3, dilation=3),
            make_tdnn_layer(channels, channels),
            make_tdnn_layer(channels, 3 * channels),
        )
        self.embedding_layer = _make_embedding_layer(6 * channels, options.embedding_dim)

    def embed_frames(self, frames: Tensor) -> Tensor:
        frames = self.frame_layers(frames)
        uniform_weights = torch.zeros_like(frames[:, :1]).softmax(2)
        return self.embedding_layer(pool_statistics(frames, uniform_weights))


class ResnetTdnn(SpeakerEncoder):
    """A 2-D residual stem, then TDNN blocks whose outputs are all pooled (after Thienpondt et al. 2021)."""

    name = "resnet-tdnn"

    def __init__(self, options: ArchitectureOptions, bin_count: int) -> None:
        super().__init__(options, bin_count)
        narrow = options.stem_channels
        medium = 3 * narrow // 2
        wide = 2 * narrow
        self.stem = nn.Sequential(
            make_2d_layer(1, narrow, 5, stride=(2, 2)),
            nn.ReLU(),
            ResidualBlock2d(narrow, narrow),
            ResidualBlock2d(narrow, medium, stride=(2, 1)),
            ResidualBlock2d(medium, wide, stride=(2, options.time_stride // 2)),
        )
        channels = options.channels
        self.projection = make_tdnn_layer(wide * math.ceil(bin_count / 8), channels)
        self.blocks = nn.ModuleList(ResidualTdnnBlock(channels, 1 + index % 4) for index in range(options.num_blocks))
        self.aggregation = make_tdnn_layer(options.num_blocks * channels, 2 * channels)
        self.pooling = AttentiveStatisticsPooling(2 * channels)
        self.embedding_layer = _make_embedding_layer(4 * channels, options.embedding_dim)

    def embed_frames(self, frames: Tensor) -> Tensor:
        frames = self.projection(self.stem(frames.unsqueeze(1)).flatten(1, 2))
        block_outputs = []
        for block in self.blocks:
            frames = block(frames)
            block_outputs.append(frames)
        return self.embedding_layer(self.pooling(self.aggregation(torch.cat(block_outputs, 1))))


def build_encoder(options: ArchitectureOptions, bin_count: int) -> SpeakerEncoder:
    """Return the architecture that `options` names, with random weights."""
    encoder_types = {subclass.name: subclass for subclass in SpeakerEncoder.__subclasses__()}
    name = options.architecture.lower()
    require(name in encoder_types, f"--architecture takes {' or '.join(encoder_types)}, got '{options.architecture}'")
    return encoder_types[name](options, bin_count)

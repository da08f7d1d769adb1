"""The building blocks of the speaker networks. Frame-level tensors are (batch, channels, frames)."""

import torch
from torch import Tensor, nn

_MIN_VARIANCE = 1e-5
_BOTTLENECK_CHANNELS = 64


def make_tdnn_layer(input_channels: int, channels: int, kernel_size: int = 1, dilation: int = 1) -> nn.Module:
    """Return a convolution over time that keeps the frame count, with batch normalization and ReLU."""
    padding = dilation * (kernel_size // 2)
    convolution = nn.Conv1d(input_channels, channels, kernel_size, padding=padding, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm1d(channels), nn.ReLU())


def make_2d_layer(input_channels: int, channels: int, kernel_size: int, stride: tuple[int, int] = (1, 1)) -> nn.Module:
    """Return a convolution over (frequency, time), with batch normalization."""
    convolution = nn.Conv2d(input_channels, channels, kernel_size, stride, padding=kernel_size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels))


class ResidualBlock2d(nn.Module):
    """The basic block of ResNet (He et al. 2016, equations 1 and 2), on (batch, channels, frequency, time)."""

    def __init__(self, input_channels: int, channels: int, stride: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            make_2d_layer(input_channels, channels, 3, stride), nn.ReLU(), make_2d_layer(channels, channels, 3)
        )
        keeps_shape = input_channels == channels and stride == (1, 1)
        self.shortcut = nn.Identity() if keeps_shape else make_2d_layer(input_channels, channels, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.residual(maps) + self.shortcut(maps))


class ResidualTdnnBlock(nn.Module):
    """A dilated TDNN block with squeeze-excitation (Desplanques et al. 2020, equations 5 to 7)."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            make_tdnn_layer(channels, channels, 3, dilation), make_tdnn_layer(channels, channels)
        )
        self.excitation = nn.Sequential(
            nn.Linear(channels, _BOTTLENECK_CHANNELS),
            nn.ReLU(),
            nn.Linear(_BOTTLENECK_CHANNELS, channels),
            nn.Sigmoid(),
        )

    def forward(self, frames: Tensor) -> Tensor:
        residual = self.residual(frames)
        return frames + residual * self.excitation(residual.mean(2)).unsqueeze(2)


def pool_statistics(frames: Tensor, weights: Tensor) -> Tensor:
    """Return (batch, 2 channels): the weighted mean and standard deviation over time. The weights sum to 1."""
    mean = (weights * frames).sum(2)
    variance = (weights * (frames - mean.unsqueeze(2)).square()).sum(2)
    return torch.cat([mean, variance.clamp(min=_MIN_VARIANCE).sqrt()], 1)


class AttentiveStatisticsPooling(nn.Module):
    """Statistics pooling with attention weights for each channel (Desplanques et al. 2020, equations 1 to 4)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.frame_projection = nn.Conv1d(channels, _BOTTLENECK_CHANNELS, 1)
        self.context_projection = nn.Linear(channels, _BOTTLENECK_CHANNELS, bias=False)
        self.score_projection = nn.Conv1d(_BOTTLENECK_CHANNELS, channels, 1, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        context = self.context_projection(frames.mean(2)).unsqueeze(2)
        scores = self.score_projection(torch.tanh(self.frame_projection(frames) + context))
        return pool_statistics(frames, scores.softmax(2))

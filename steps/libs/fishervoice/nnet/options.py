"""The options of network training. This module does not import torch, so --help works without it."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, Literal

from fishervoice.utils.errors import require


def require_training_packages() -> None:
    """Raise InputError unless the packages of the extra `train` are installed."""
    for package in ("torch", "onnx", "onnxscript"):
        require(
            find_spec(package),
            f"training a network needs {package}; in a checkout run `utils/install.sh train`, "
            "or else install this package with its extra [train]",
        )


def _require_range(options: object, minimum: float, maximum: float, *names: str) -> None:
    """Raise InputError for a named option that is set and lies outside [minimum, maximum]."""
    for name in names:
        value = getattr(options, name)
        require(
            value is None or minimum <= value <= maximum,
            f"--{name.replace('_', '-')} must lie between {minimum:g} and {maximum:g}, got {value}",
        )


@dataclass(frozen=True)
class ArchitectureOptions:
    architecture: Annotated[str, "resnet-tdnn, tdnn, or the name of your class in nnet/architectures.py"] = (
        "resnet-tdnn"
    )
    stem_channels: Annotated[int, "channels of the first 2-D convolutions of resnet-tdnn"] = 32
    time_stride: Annotated[int, "input frames per frame of resnet-tdnn's TDNN: 2 or 4"] = 2
    channels: Annotated[int, "channels of the TDNN layers"] = 256
    num_blocks: Annotated[int, "residual TDNN blocks of resnet-tdnn"] = 4
    embedding_dim: Annotated[int, "dimension of the embedding"] = 192
    mean_normalization: Annotated[
        Literal["bins", "level"], "subtract each mel bin's mean, or only the mean of all bins"
    ] = "bins"

    def __post_init__(self) -> None:
        _require_range(self, 4, 4096, "stem_channels", "channels", "embedding_dim")
        _require_range(self, 1, 64, "num_blocks")
        require(self.time_stride in (2, 4), f"--time-stride takes 2 or 4, got {self.time_stride}")


@dataclass(frozen=True)
class LossOptions:
    loss: Annotated[
        Literal["aam", "am", "contrastive"],
        "softmax with an additive angular or an additive margin; or on pairs of examples",
    ] = "aam"
    loss_margin: Annotated[float, "the final margin; 0 gives a plain softmax on cosines"] = 0.2
    loss_scale: Annotated[float, "factor from cosines to logits"] = 32

    def __post_init__(self) -> None:
        _require_range(self, 0, 1, "loss_margin")
        _require_range(self, 1, 1000, "loss_scale")


@dataclass(frozen=True)
class ExampleOptions:
    min_frames: Annotated[int, "frames of the shortest examples; each batch has one length"] = 100
    max_frames: Annotated[int, "frames of the longest examples"] = 300
    tempo_range: Annotated[float, "largest relative change of tempo"] = 0.15
    speaker_weight_power: Annotated[float, "a speaker's probability is their speech duration to this power"] = 0.5

    def __post_init__(self) -> None:
        _require_range(self, 20, 3000, "min_frames")
        _require_range(self, self.min_frames, 3000, "max_frames")
        _require_range(self, 0, 0.5, "tempo_range")
        _require_range(self, 0, 1, "speaker_weight_power")


@dataclass(frozen=True)
class AugmentationOptions:
    num_speeds: Annotated[int, "frequency scalings around 1, each of which makes new speakers; odd"] = 3
    speed_step: Annotated[float, "relative distance between those scalings"] = 0.1
    room_probability: Annotated[float, "probability of reverberation"] = 0.4
    noise_probability: Annotated[float, "probability of stationary noise"] = 0.5
    sound_probability: Annotated[float, "probability of a sound from the noise features, if there are any"] = 0.25
    babble_probability: Annotated[float, "probability of other speakers in the background"] = 0.15
    band_limit_probability: Annotated[float, "probability of a low-pass filter, and of a high-pass filter"] = 0.3
    equalizer_db: Annotated[float, "largest standard deviation of the random equalizer"] = 6
    min_snr: Annotated[float, "lowest ratio of speech to noise or sounds, in dB"] = 5

    def __post_init__(self) -> None:
        _require_range(self, 0, 1, *(name for name in vars(self) if name.endswith("_probability")))
        _require_range(self, 0, 30, "equalizer_db")
        _require_range(self, -10, 30, "min_snr")
        require(self.num_speeds in range(1, 16, 2), f"--num-speeds takes an odd number up to 15, got {self.num_speeds}")
        _require_range(self, 0.01, 0.2, "speed_step")


@dataclass(frozen=True)
class ScheduleOptions:
    num_epochs: Annotated[float, "passes over the training data"] = 30
    num_steps: Annotated[int | None, "optimizer steps; overrides --num-epochs"] = None
    batch_size: Annotated[int, "examples per step in each process"] = 64
    learning_rate: Annotated[float | None, "AdamW's peak rate; without it 0.003, or 0.0003 for fine-tuning"] = None
    warmup_fraction: Annotated[float, "fraction of the steps over which the rate rises; a cosine decay follows"] = 0.05
    weight_decay: Annotated[float, "AdamW's weight decay, on matrices only"] = 0.05

    def __post_init__(self) -> None:
        _require_range(self, 0.001, 1e5, "num_epochs")
        _require_range(self, 1, 1e9, "num_steps")
        _require_range(self, 2, 1e5, "batch_size")
        _require_range(self, 0, 1, "warmup_fraction", "weight_decay")
        require(
            self.learning_rate is None or self.learning_rate > 0,
            f"--learning-rate must be positive, got {self.learning_rate}",
        )


@dataclass(frozen=True)
class DeviceOptions:
    device: Annotated[Literal["auto", "cpu", "cuda"], "auto is cuda if torch finds a GPU"] = "auto"
    num_workers: Annotated[
        int | None, "processes that read examples; without it, none for a CPU and up to 12 for a GPU"
    ] = None
    rendezvous: Annotated[str, "a new file that all of --num-jobs processes can reach, to find one another"] = ""

    def __post_init__(self) -> None:
        _require_range(self, 0, 256, "num_workers")

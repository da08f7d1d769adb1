"""Feature options, with Kaldi's names and defaults, except that dither is off."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fishervoice.utils.errors import require

WindowType = Literal["povey", "hamming", "hanning", "sine", "rectangular", "blackman"]


@dataclass(frozen=True)
class SpectrumOptions:
    sample_frequency: Annotated[float, "rate in Hz at which features are computed"] = 16000
    frame_length: Annotated[float, "frame length in ms"] = 25
    frame_shift: Annotated[float, "frame shift in ms"] = 10
    dither: Annotated[float, "standard deviation of added noise, seeded by the key"] = 0
    preemphasis_coefficient: Annotated[float, "pre-emphasis coefficient"] = 0.97
    remove_dc_offset: Annotated[bool, "subtract each frame's mean"] = True
    window_type: Annotated[WindowType, "window function"] = "povey"
    blackman_coeff: Annotated[float, "constant of the Blackman window"] = 0.42
    round_to_power_of_two: Annotated[bool, "pad frames to a power of two"] = True
    snip_edges: Annotated[bool, "keep only complete frames; otherwise mirror the ends"] = True
    num_mel_bins: Annotated[int, "number of mel filters"] = 23
    low_freq: Annotated[float, "lower edge of the filters in Hz"] = 20
    high_freq: Annotated[float, "upper edge in Hz; if not positive, an offset from Nyquist"] = 0
    raw_energy: Annotated[bool, "measure energy before pre-emphasis and window"] = True
    energy_floor: Annotated[float, "floor on energy"] = 0

    def __post_init__(self) -> None:
        require(self.window_samples >= 2 and self.shift_samples >= 1, "frames are empty; raise --frame-length/-shift")
        require(
            0 <= self.low_freq < self.top_freq <= self.sample_frequency / 2,
            "expected 0 <= --low-freq < --high-freq <= half of --sample-frequency, "
            f"got {self.low_freq:g}, {self.top_freq:g} and {self.sample_frequency:g}",
        )
        require(self.num_mel_bins >= 3, f"--num-mel-bins must be at least 3, got {self.num_mel_bins}")

    @property
    def window_samples(self) -> int:
        return int(self.sample_frequency * 0.001 * self.frame_length)

    @property
    def shift_samples(self) -> int:
        return int(self.sample_frequency * 0.001 * self.frame_shift)

    @property
    def fft_size(self) -> int:
        return 1 << (self.window_samples - 1).bit_length() if self.round_to_power_of_two else self.window_samples

    @property
    def top_freq(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq


@dataclass(frozen=True)
class FbankOptions(SpectrumOptions):
    use_energy: Annotated[bool, "add log energy as the first column"] = False
    use_log_fbank: Annotated[bool, "take the logarithm"] = True
    use_power: Annotated[bool, "filter the power, and not the magnitude"] = True


@dataclass(frozen=True)
class CepstralOptions(SpectrumOptions):
    num_ceps: Annotated[int, "number of cepstra, C0 included"] = 13
    cepstral_lifter: Annotated[float, "liftering constant; 0 for none"] = 22
    use_energy: Annotated[bool, "put log energy in place of C0"] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.num_ceps >= 1, f"--num-ceps must be positive, got {self.num_ceps}")


@dataclass(frozen=True)
class MfccOptions(CepstralOptions):
    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.num_ceps <= self.num_mel_bins,
            f"--num-ceps exceeds --num-mel-bins ({self.num_ceps} > {self.num_mel_bins}); lower it",
        )


@dataclass(frozen=True)
class PlpOptions(CepstralOptions):
    lpc_order: Annotated[int, "order of the all-pole model"] = 12
    compress_factor: Annotated[float, "exponent of the loudness law"] = 0.33333
    cepstral_scale: Annotated[float, "factor on all cepstra"] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.num_ceps <= self.lpc_order + 1,
            f"--num-ceps exceeds --lpc-order + 1 ({self.num_ceps} > {self.lpc_order + 1}); lower it",
        )

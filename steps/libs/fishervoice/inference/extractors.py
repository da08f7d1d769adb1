"""Embedding extractors. Each is built from a model's component, and stage 5's binaries run the same objects.

A new extractor is a subclass here, with an entry in `SCHEMAS` and in model_io/lineage.py under its `type_name`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np

from fishervoice.backend.embedding_batch import QualityMeasures
from fishervoice.backend.subspace import Subspace
from fishervoice.features.cepstra import Fbank, Mfcc, Plp
from fishervoice.features.frontend import Frontend, FrontendOptions
from fishervoice.features.options import FbankOptions, MfccOptions, PlpOptions
from fishervoice.gmm.align import Aligner, StatsOptions
from fishervoice.gmm.model import DiagGmm, Stats
from fishervoice.inference.recording import FeaturePipeline, Recording
from fishervoice.model_io.backends import read_subspace
from fishervoice.model_io.config import Component
from fishervoice.model_io.kaldi_models import read_array, read_gmm
from fishervoice.model_io.networks import read_speaker_network, read_vad
from fishervoice.options import parse_settings
from fishervoice.utils.arrays import Array, batched, iterate_slices, normalize_rows
from fishervoice.utils.checksums import compute_sha256
from fishervoice.utils.errors import InputError, require
from fishervoice.vad.detector import VoiceActivityDetector, include_pauses, resample_frames
from fishervoice.vad.energy import EnergyVad
from fishervoice.vectors.concatenation import ConcatenationOptions, concatenate_vectors
from fishervoice.vectors.covariance import CovarianceOptions, compute_log_covariance
from fishervoice.vectors.ivector import IvectorExtractor
from fishervoice.vectors.network import NetworkInputConfig, SpeakerNetwork, select_excerpts
from fishervoice.vectors.supervector import SupervectorOptions, compute_supervector

_FULL_BAND_HERTZ = 7000
_EDGE_FRAMES = 25  # Frames kept before the first speech and after the last.
_FEATURES = {"fbank": (Fbank, FbankOptions), "mfcc": (Mfcc, MfccOptions), "plp": (Plp, PlpOptions)}


@dataclass
class Extractor(ABC):
    """Maps recordings to embeddings. Stage 5's binaries start from tables, and so give no `pipelines`."""

    type_name: ClassVar[str]
    pipelines: list[FeaturePipeline] = field(default_factory=list, kw_only=True)

    @classmethod
    @abstractmethod
    def from_config(cls, config: Component) -> Self: ...

    @abstractmethod
    def __call__(self, recordings: Sequence[Recording]) -> Array:
        """Return (recordings, dimensions), with zeros for a recording without speech."""


def build_extractor(config: Component) -> Extractor:
    """Return the extractor that a component tree describes, with its weights loaded."""
    extractor_types = {subclass.type_name: subclass for subclass in Extractor.__subclasses__()}
    require(config.type in extractor_types, f"expected one of {', '.join(extractor_types)}, got {config.type}")
    return extractor_types[config.type].from_config(config)


_LOADED_VADS: WeakValueDictionary[str, VoiceActivityDetector] = WeakValueDictionary()


def _load_vad(config: Component) -> VoiceActivityDetector | None:
    """Return the component's VAD, or None. Pipelines with the same weights share one object, so that it runs once."""
    path = config.files.get("vad")
    if path is None:
        return None
    checksum = compute_sha256(path)
    return _LOADED_VADS.get(checksum) or _LOADED_VADS.setdefault(checksum, read_vad(path))


def _build_pipeline(frontend: Component, aligner: Aligner | None = None) -> FeaturePipeline:
    """Return the pipeline from samples to the speech frames that `frontend` outputs."""
    (features,) = frontend.inputs
    feature_type, option_type = _FEATURES[features.type]
    transform = read_array(frontend.files["transform"], 2).astype(np.float32) if frontend.files else None
    return FeaturePipeline(
        feature_type(parse_settings(option_type, features.options)),
        parse_settings(EnergyVad, features.options),
        Frontend(parse_settings(FrontendOptions, frontend.options), transform),
        aligner,
        vad=_load_vad(features),
    )


def _build_stats_pipeline(stats: Component) -> FeaturePipeline:
    """Return the pipeline from samples to Baum-Welch statistics."""
    aligner = Aligner(read_gmm(stats.files["ubm"]), parse_settings(StatsOptions, stats.options))
    return _build_pipeline(stats.inputs[0], aligner)


def _iterate_frames(pipeline: FeaturePipeline, recordings: Sequence[Recording]) -> Iterator[Array]:
    return (recording.get_speech_frames(pipeline) for recording in recordings)


def _iterate_stats(extractor: Extractor, recordings: Sequence[Recording]) -> Iterator[Stats]:
    (pipeline,) = extractor.pipelines
    assert pipeline.ubm
    return map(pipeline.ubm.compute_utterance_stats, _iterate_frames(pipeline, recordings))


@dataclass
class SupervectorExtractor(Extractor):
    type_name = "supervector"
    ubm: DiagGmm
    options: SupervectorOptions

    @classmethod
    def from_config(cls, config: Component) -> Self:
        options = parse_settings(SupervectorOptions, config.options)
        return cls(read_gmm(config.files["ubm"]), options, pipelines=[_build_stats_pipeline(config.inputs[0])])

    def from_stats(self, stats: Stats) -> Array:
        return compute_supervector(self.ubm, stats, self.options)

    def __call__(self, recordings: Sequence[Recording]) -> Array:
        return np.array(list(map(self.from_stats, _iterate_stats(self, recordings))))


@dataclass
class NormalizedIvectorExtractor(Extractor):
    type_name = "ivector"
    extractor: IvectorExtractor

    @classmethod
    def from_config(cls, config: Component) -> Self:
        extractor = IvectorExtractor(read_gmm(config.files["ubm"]), read_array(config.files["loadings"], 2))
        return cls(extractor, pipelines=[_build_stats_pipeline(config.inputs[0])])

    def from_stats(self, batch: Sequence[Stats]) -> Array:
        return normalize_rows(self.extractor(batch))

    def __call__(self, recordings: Sequence[Recording]) -> Array:
        return np.concatenate(list(map(self.from_stats, batched(_iterate_stats(self, recordings), 128))))


@dataclass
class CovarianceExtractor(Extractor):
    type_name = "covariance"
    frontend: Frontend
    options: CovarianceOptions

    @classmethod
    def from_config(cls, config: Component) -> Self:
        pipeline = _build_pipeline(config.inputs[0])
        return cls(pipeline.frontend, parse_settings(CovarianceOptions, config.options), pipelines=[pipeline])

    def from_frames(self, frames: Array) -> Array:
        if self.frontend.transform is None:
            raise InputError("the frames must be whitened; name a --frontend from 02_train_frame_lda.sh")
        return compute_log_covariance(frames.reshape(len(frames), len(self.frontend.transform)), self.options)

    def __call__(self, recordings: Sequence[Recording]) -> Array:
        return np.array(list(map(self.from_frames, _iterate_frames(self.pipelines[0], recordings))))


@dataclass
class NetworkExtractor(Extractor):
    """A speaker network.

    As in its training, its input includes pauses; without them the EER on short clips is higher.
    """

    type_name = "network"
    network: SpeakerNetwork
    audio_rate: float | None = None
    vad: VoiceActivityDetector | None = None
    floors_empty_bands: bool = False  # For any band-limited audio, and not only for upsampled audio.

    def __post_init__(self) -> None:
        fbank = Fbank(self.network.fbank_options)
        detector = EnergyVad(vad_range_share=0.1)
        self.pipelines = [
            FeaturePipeline(fbank, detector, Frontend(FrontendOptions()), None, self.audio_rate, self.vad)
        ]

    @classmethod
    def from_config(cls, config: Component) -> Self:
        network = read_speaker_network(config.files["network"], parse_settings(NetworkInputConfig, config.options))
        return cls(network, float(config.options.get("--sample-frequency", 0)), _load_vad(config))

    def _embed_recording(self, recording: Recording) -> Array:
        (pipeline,) = self.pipelines
        feats = recording.feats[pipeline]
        vad_mask = recording.vad_masks[pipeline]
        rows = np.arange(len(feats))
        if vad_mask is not None and (speech_rows := np.flatnonzero(resample_frames(vad_mask, len(feats)))).size:
            is_inside = (rows >= speech_rows[0] - _EDGE_FRAMES) & (rows < speech_rows[-1] + _EDGE_FRAMES)
            log_energy = feats[:, 0]
            rows = rows[include_pauses(vad_mask, log_energy) & is_inside]
        is_speech = recording.speech_masks[pipeline]
        if not is_speech[rows].any():
            return np.zeros(self.network.dim, np.float32)
        is_upsampled = pipeline.rate < pipeline.features.options.sample_frequency
        is_band_limited = QualityMeasures.from_array(recording.quality).bandwidth_hertz < _FULL_BAND_HERTZ
        narrowband = is_upsampled or (self.floors_empty_bands and bool(is_band_limited))
        return self.network(feats[select_excerpts(rows, is_speech)], narrowband=narrowband)

    def __call__(self, recordings: Sequence[Recording]) -> Array:
        return np.array(list(map(self._embed_recording, recordings)))


@dataclass
class ConcatenatedExtractor(Extractor):
    type_name = "join"
    parts: list[Extractor]
    options: ConcatenationOptions

    def __post_init__(self) -> None:
        self.pipelines = [pipeline for part in self.parts for pipeline in part.pipelines]
        framings = {(pipeline.rate, pipeline.features.options.frame_shift) for pipeline in self.pipelines}
        require(len(framings) == 1, "the joined vectors differ in sample rate or frame shift; a model needs one")

    @classmethod
    def from_config(cls, config: Component) -> Self:
        return cls(list(map(build_extractor, config.inputs)), parse_settings(ConcatenationOptions, config.options))

    def __call__(self, recordings: Sequence[Recording]) -> Array:
        return concatenate_vectors(
            [part(recordings) for part in self.parts], self.options.resolve_weights(len(self.parts))
        )


@dataclass
class ProjectedExtractor(Extractor):
    type_name = "projection"
    source: Extractor
    subspace: Subspace
    normalize_length: bool

    def __post_init__(self) -> None:
        self.pipelines = self.source.pipelines

    @classmethod
    def from_config(cls, config: Component) -> Self:
        normalize_length = config.options.get("--normalize-length") == "true"
        return cls(build_extractor(config.inputs[0]), read_subspace(config.files["subspace"]), normalize_length)

    def __call__(self, recordings: Sequence[Recording]) -> Array:
        vectors = self.source(recordings)
        projected_blocks = (
            self.subspace(vectors[rows], normalize=self.normalize_length) for rows in iterate_slices(len(vectors), 256)
        )
        return np.concatenate(list(projected_blocks))

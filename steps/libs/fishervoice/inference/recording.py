"""Stages 1 to 4 on audio in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fishervoice.backend.embedding_batch import QualityMeasures
from fishervoice.calibration.quality import estimate_bandwidth, estimate_decay, estimate_snr
from fishervoice.features.cepstra import Features
from fishervoice.features.frontend import Frontend
from fishervoice.features.resampling import resample
from fishervoice.gmm.align import Aligner
from fishervoice.utils.arrays import Array, normalize_rows
from fishervoice.vad.detector import VAD_SHIFT_SECONDS, TdnnVad, VoiceActivityDetector, resample_frames
from fishervoice.vad.energy import EnergyVad

CHUNK_SECONDS = 300  # A longer utterance is processed in chunks, whose embeddings are pooled.


@dataclass(frozen=True, eq=False)
class FeaturePipeline:
    """The steps from samples to transformed speech frames and, with a UBM, to their statistics."""

    features: Features
    detector: EnergyVad
    frontend: Frontend
    ubm: Aligner | None = None
    audio_rate: float | None = None  # The decoding rate in Hz, if it differs from the features'.
    vad: VoiceActivityDetector | None = None

    @property
    def rate(self) -> float:
        return self.audio_rate or self.features.options.sample_frequency

    def compute_features(self, samples: Array) -> Array:
        return self.features(resample(samples, self.rate, self.features.options.sample_frequency))


@dataclass(frozen=True)
class Recording:
    """The features and speech masks of some audio, for each feature pipeline."""

    feats: dict[FeaturePipeline, Array]
    vad_masks: dict[FeaturePipeline, Array | None]  # The audio-based VAD's mask, per VAD frame.
    speech_masks: dict[FeaturePipeline, Array]  # The final mask, per feature frame.
    quality: Array  # The QualityMeasures, from the first pipeline.

    @staticmethod
    def from_samples(
        samples: Array,
        pipelines: Sequence[FeaturePipeline],
        second_pass_vad: VoiceActivityDetector | None = None,
    ) -> "Recording":
        """Return the features of the samples. Only the built-in VAD uses `second_pass_vad`."""
        main_pipeline = pipelines[0]
        feats = _compute_features(samples, pipelines)
        mask_by_vad = {
            vad: vad(samples, main_pipeline.rate, second_pass_vad)
            if isinstance(vad, TdnnVad)
            else vad(samples, main_pipeline.rate)
            for vad in {pipeline.vad for pipeline in pipelines}
            if vad
        }
        vad_masks = {pipeline: mask_by_vad[pipeline.vad] if pipeline.vad else None for pipeline in pipelines}
        speech_masks = _compute_speech_masks(feats, vad_masks)
        quality = _measure_quality(
            samples, main_pipeline, feats[main_pipeline], speech_masks[main_pipeline], vad_masks[main_pipeline]
        )
        return Recording(feats, vad_masks, speech_masks, quality)

    @staticmethod
    def from_spans(
        samples: Array, pipelines: Sequence[FeaturePipeline], spans: Iterable[Array]
    ) -> Iterator["Recording"]:
        """Yield a recording per span, which is an array of one speaker's VAD frames. The features are computed once."""
        main_pipeline = pipelines[0]
        all_feats = _compute_features(samples, pipelines)
        frames_per_vad_frame = 1000 * VAD_SHIFT_SECONDS / main_pipeline.features.options.frame_shift
        for span in spans:
            rows = np.unique((span * frames_per_vad_frame).astype(int))
            rows = rows[(rows >= 0) & (rows < min(map(len, all_feats.values())))]
            feats = {pipeline: pipeline_feats[rows] for pipeline, pipeline_feats in all_feats.items()}
            speech_masks = _compute_speech_masks(feats, dict.fromkeys(pipelines))
            quality = np.zeros(4)
            if speech_masks[main_pipeline].any():
                is_span_speech = np.zeros(len(all_feats[main_pipeline]), bool)
                is_span_speech[rows[speech_masks[main_pipeline]]] = True
                quality = _measure_quality(samples, main_pipeline, all_feats[main_pipeline], is_span_speech, None)
            yield Recording(feats, dict.fromkeys(pipelines), speech_masks, quality)

    @property
    def has_speech(self) -> bool:
        speech_seconds = QualityMeasures.from_array(self.quality).speech_seconds
        return bool(speech_seconds > 0) and all(mask.any() for mask in self.speech_masks.values())

    def get_speech_frames(self, pipeline: FeaturePipeline) -> Array:
        return pipeline.frontend(self.feats[pipeline], self.speech_masks[pipeline])


def _compute_features(samples: Array, pipelines: Sequence[FeaturePipeline]) -> dict[FeaturePipeline, Array]:
    """Return each pipeline's features, computed once for each distinct set of options."""
    distinct = {pipeline.features.options: pipeline for pipeline in pipelines}
    computed = {options: pipeline.compute_features(samples) for options, pipeline in distinct.items()}
    return {pipeline: computed[pipeline.features.options] for pipeline in pipelines}


def _compute_speech_masks(
    feats: dict[FeaturePipeline, Array], vad_masks: dict[FeaturePipeline, Array | None]
) -> dict[FeaturePipeline, Array]:
    """Return each pipeline's speech mask, computed once for each distinct VAD configuration."""
    vad_configs = {pipeline: (pipeline.features.options, pipeline.detector, pipeline.vad) for pipeline in feats}
    distinct = {vad_config: pipeline for pipeline, vad_config in vad_configs.items()}
    masks = {
        vad_config: pipeline.detector(feats[pipeline], vad_masks[pipeline]) for vad_config, pipeline in distinct.items()
    }
    return {pipeline: masks[vad_config] for pipeline, vad_config in vad_configs.items()}


def pool_chunks(vectors: Array, speech_seconds: Array) -> Array:
    """Return the mean of the chunks' embeddings, weighted by speech duration and scaled to their mean length."""
    if len(vectors) == 1:
        return vectors[0]
    weights = (speech_seconds / (speech_seconds.sum() or 1)).astype(np.float32)
    return normalize_rows(weights @ vectors) * (weights @ np.linalg.norm(vectors, axis=1))


def _measure_quality(
    samples: Array, pipeline: FeaturePipeline, feats: Array, speech_mask: Array, vad_mask: Array | None
) -> Array:
    """Return the four QualityMeasures of the frames that both masks accept; zeros if there are none."""
    is_speech = speech_mask if vad_mask is None else speech_mask & resample_frames(vad_mask, len(speech_mask))
    if not is_speech.any():
        return np.zeros(4)
    shift_seconds = pipeline.features.options.frame_shift / 1000
    length_seconds = pipeline.features.options.frame_length / 1000
    frame_times = np.flatnonzero(is_speech) * shift_seconds + length_seconds / 2
    log_energy = feats[:, 0]
    speech_seconds = is_speech.sum() * shift_seconds
    bandwidth = estimate_bandwidth(samples, pipeline.rate, frame_times)
    return np.array(
        [speech_seconds, bandwidth, estimate_snr(log_energy, is_speech), estimate_decay(log_energy, is_speech)]
    )

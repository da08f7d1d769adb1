"""Load a model by name, from an exported directory, or from an ONNX file."""

from pathlib import Path

import numpy as np

from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.backend.scoring import NormalizationOptions
from fishervoice.calibration.duration import DurationCalibration
from fishervoice.calibration.qmf import QmfCalibration
from fishervoice.clustering.clusterer import Clusterer, RefinementOptions
from fishervoice.inference.extractors import build_extractor
from fishervoice.inference.model import Model
from fishervoice.inference.pretrained import load_network_file, load_neural
from fishervoice.inference.recording import Recording
from fishervoice.migration import models as earlier_formats
from fishervoice.model_io import model_directory
from fishervoice.model_io.backends import read_scorer
from fishervoice.model_io.config import Component, ModelConfig
from fishervoice.model_io.hub import SHIPPED_MODELS_DIRECTORY
from fishervoice.model_io.kaldi_models import read_array
from fishervoice.options import parse_settings
from fishervoice.utils.errors import InputError
from fishervoice.utils.streams import PathLike

_SHIPPED_MODELS = "wideband", "telephone"


def _build_clusterer(config: Component) -> Clusterer | None:
    """Return Ward's method with its stopping criterion, or None for AHC on LLRs."""
    if config.type == "llr_ahc":
        return None
    refinement = parse_settings(RefinementOptions, config.options)
    return Clusterer(read_array(config.files["stopping"], 1), refinement=refinement)


def _build_duration_calibration(config: Component) -> DurationCalibration:
    return DurationCalibration(read_array(config.files["calibration"], 1))


def _build_calibration(config: Component) -> QmfCalibration | DurationCalibration:
    if config.type == "qmf":
        return QmfCalibration(read_array(config.files["calibration"], 2))
    return _build_duration_calibration(config)


def _require_matching_shapes(model: Model) -> None:
    """Embed and score a second of noise, which fails if a weight file is truncated or belongs to another model."""
    noise = np.random.default_rng(0).normal(0, np.linspace(1, 3000, model.rate)).astype(np.float32)
    try:
        vectors = model.extractor([Recording.from_samples(noise, model.extractor.pipelines)])
        embeddings = EmbeddingBatch.from_recordings(vectors, np.ones((1, 4)))
        model.compute_llr_matrix(embeddings, embeddings)
    except ValueError:
        message = f"{model.name}: its files do not fit together; one {model_directory.CORRUPT_FILE_MESSAGE}"
        raise InputError(message) from None


def _build_model(name: str, config: ModelConfig) -> Model:
    normalization = parse_settings(NormalizationOptions, config.scorer.options)
    model = Model(
        name=name,
        identity=config.identity,
        extractor=build_extractor(config.extractor),
        scorer=read_scorer(config.scorer.files.get("plda"), config.scorer.files.get("cohort"), normalization),
        clusterer=_build_clusterer(config.clusterer),
        calibration=_build_calibration(config.calibration),
        recipe_calibration=_build_duration_calibration(config.score_calibration) if config.score_calibration else None,
        accepts_narrowband=config.accepts_narrowband,
    )
    if not config.has_checksums:
        _require_matching_shapes(model)
    return model


def list_model_files(directory: Path) -> set[str]:
    """Return the relative paths of the files of the model in `directory`, in any format; none if it has no model."""
    if (directory / model_directory.MODEL_FILE).is_file():
        return model_directory.list_model_files(directory)
    if (directory / earlier_formats.HEADER_FILE).is_file():
        return earlier_formats.list_model_files(directory)
    return set()


def load_model(name: PathLike) -> Model:
    """Return the model neural, wideband or telephone, that of an exported directory, or that of an ONNX file."""
    builtin_name = name.lower() if isinstance(name, str) else None
    if builtin_name == "neural":
        return load_neural()
    if Path(name).suffix.lower() == ".onnx" and not Path(name).is_dir():
        return load_network_file(Path(name))
    directory = SHIPPED_MODELS_DIRECTORY / builtin_name if builtin_name in _SHIPPED_MODELS else Path(name).resolve()
    if (directory / model_directory.MODEL_FILE).is_file():
        return _build_model(str(name), model_directory.read_model_config(directory))
    if (directory / earlier_formats.HEADER_FILE).is_file():
        return _build_model(str(name), earlier_formats.read_model_config(directory))
    raise InputError(
        f"no model '{name}'; name neural, wideband, telephone, an ONNX file, or a directory from --export-dir"
    )

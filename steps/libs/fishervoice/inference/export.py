"""Export a recipe's trained system: resolve its manifests, fit a calibration, and write one flat directory."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np

from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.backend.scoring import NormalizationOptions, Scorer
from fishervoice.calibration.duration import score_given_trials, score_random_trials
from fishervoice.calibration.qmf import fit_qmf_calibration
from fishervoice.clustering.clusterer import RefinementOptions
from fishervoice.clustering.stopping import train_stopping_rule
from fishervoice.data.data_directory import DataDir
from fishervoice.data.trials import read_pairs
from fishervoice.data.utterances import Utterance, list_utterances, read_utterance_samples
from fishervoice.inference.extractors import Extractor, build_extractor
from fishervoice.inference.loading import list_model_files
from fishervoice.inference.recording import Recording
from fishervoice.io.tables import read_vectors, write_table
from fishervoice.model_io.backends import read_scorer, read_subspace, write_subspace
from fishervoice.model_io.config import Component, ModelConfig, compute_identity
from fishervoice.model_io.kaldi_models import write_array
from fishervoice.model_io.lineage import resolve_extractor
from fishervoice.model_io.model_directory import write_model
from fishervoice.options import format_settings, parse_settings
from fishervoice.utils.arrays import Array, encode_labels, has_speech, normalize_rows
from fishervoice.utils.errors import require
from fishervoice.workflow.manifest import StageRecord, find_stage_record, require_stage_record
from fishervoice.workflow.transactions import list_relative_files

_EIGHT_BIT_COMPRESSION = 2  # Kaldi's kSpeechFeature: one byte per value, with quantiles for each column.
_MIN_COSINE_SIMILARITY = 0.9  # Compressed or dithered features change an embedding slightly.


@dataclass(frozen=True)
class ExportOptions:
    linkage: Annotated[
        Literal["evidence", "ward"], "evidence is average-linkage AHC on LLRs; ward is Ward's method, as in stage 7"
    ] = "evidence"
    own_trials: Annotated[bool, "calibrate on DEV_DATA/trials, and not on randomly drawn trials"] = False
    margin: Annotated[float, "LLR bias in nats, against non-targets that share a microphone"] = 0
    any_band: Annotated[bool, "accept audio from 8 kHz up; only if training and DEV_DATA have such audio"] = False
    compress: Annotated[bool, "store the large matrices in eight bits"] = False
    srand: Annotated[int, "random seed"] = 0

    def __post_init__(self) -> None:
        require(self.margin >= 0, f"expected --margin >= 0, got {self.margin}")


class _DecisionSettings(NamedTuple):
    """What stage 7 ran with."""

    refinement: RefinementOptions
    normalization: NormalizationOptions
    scorer_files: dict[str, str]  # File names by role, beside the back end's subspace.ark.
    score_calibration: Path | None


def _read_decision_settings(system_directory: Path, dev_directory: Path) -> _DecisionSettings:
    """Return stage 7's settings on the test set or, where it did not run there, on the development set."""
    labels = find_stage_record(system_directory / "test" / "labels") or find_stage_record(dev_directory / "labels")
    scores = find_stage_record(system_directory / "test" / "scores") or find_stage_record(dev_directory / "scores")
    score_calibration = None
    if scores and scores.kind == "calibrated":
        score_calibration = scores.directory / "scores.calibrated"
        # Of one system, those of the development set and the test set.
        raw_scores = scores.find_source_records("scores")
        require(
            len(raw_scores) <= 2,
            f"the scores of {system_directory} fuse several systems; export each from its own directory",
        )
        scores = raw_scores[-1]
    settings = (labels.settings if labels else {}) | (scores.settings if scores else {})
    backend = find_stage_record(system_directory / "subspace.ark")
    used_paths = scores.sources if scores else backend.files if backend else {}
    used_names = {Path(path).name for path in used_paths}
    return _DecisionSettings(
        parse_settings(RefinementOptions, settings),
        parse_settings(NormalizationOptions, settings),
        {role: name for role, name in {"plda": "plda", "cohort": "cohort.ark"}.items() if name in used_names},
        score_calibration,
    )


def _require_reproducible(extractor: Extractor, utterance: Utterance, expected: Array, directory: Path) -> None:
    """Raise InputError unless the extractor reproduces `expected`. A user's stage may do more than it records."""
    (samples,) = read_utterance_samples([utterance], extractor.pipelines[0].rate)
    (actual,) = extractor([Recording.from_samples(samples, extractor.pipelines)])
    similarity = normalize_rows(actual) @ normalize_rows(expected) if actual.shape == expected.shape else 0
    require(
        similarity > _MIN_COSINE_SIMILARITY,
        f"cannot reproduce the embedding of {utterance.name} from the manifests in {directory}: cosine similarity "
        f"{similarity:.3f} is below {_MIN_COSINE_SIMILARITY}; export supports only the stage scripts in steps/",
    )


def _read_dev_embeddings(data: DataDir, dev_record: StageRecord) -> tuple[list[str], EmbeddingBatch]:
    """Return the keys and embeddings of the utterances that have speech, with quality measures from their audio."""
    extractor = build_extractor(resolve_extractor(dev_record))
    utterances = list_utterances(data)
    keys, vectors = read_vectors(
        f"scp:{dev_record.directory}/vectors.scp", [utterance.name for utterance in utterances]
    )
    pipeline = extractor.pipelines[0]
    recordings = (
        Recording.from_samples(samples, [pipeline]) for samples in read_utterance_samples(utterances, pipeline.rate)
    )
    embeddings = EmbeddingBatch.from_recordings(vectors, np.array([recording.quality for recording in recordings]))
    longest_row = embeddings.seconds.argmax()
    _require_reproducible(extractor, utterances[longest_row], vectors[longest_row], dev_record.directory)
    has_speech_mask = has_speech(vectors) & has_speech(embeddings.quality)
    return np.array(keys)[has_speech_mask].tolist(), embeddings.subset(has_speech_mask)


def _fit_decision_models(
    dev_data: Path, dev_record: StageRecord, scorer: Scorer, options: ExportOptions, output_directory: Path
) -> None:
    """Write calibration.mat and, for Ward's method, stopping.vec, both fitted on the held-out speakers."""
    data = DataDir.read(dev_data)
    data.check(dev_data)
    keys, embeddings = _read_dev_embeddings(data, dev_record)
    if options.own_trials:
        examples = score_given_trials(scorer, embeddings, *read_pairs(dev_data / "trials", keys))
    else:
        genders = data.extras.get("spk2gender", {})
        examples = score_random_trials(scorer, embeddings, data.index_sessions(keys), genders, options.srand)
    calibration = fit_qmf_calibration(*examples).with_llr_bias(options.margin)
    write_array(output_directory / "calibration.mat", calibration.weights, binary=False)
    if options.linkage == "ward":
        speaker_indices = encode_labels([data.utt2spk[key] for key in keys])
        stopping_weights = train_stopping_rule(embeddings.vectors, speaker_indices, options.srand)
        write_array(output_directory / "stopping.vec", stopping_weights, binary=False)


def _repack_file(scratch_directory: Path, compression_method: int | None, role: str, path: Path) -> Path:
    """Return the file to store for `path`. A cohort becomes one matrix, which names no training speaker."""
    if role not in ("cohort", "subspace"):
        return path
    destination = Path(tempfile.mkdtemp(dir=scratch_directory), path.name)
    if role == "subspace":
        write_subspace(destination, read_subspace(path), compression_method)
    else:
        _, cohort = read_vectors(f"ark:{path}")
        with write_table(f"ark:{destination}", compression_method) as write:
            write("cohort", cohort)
    return destination


def _find_final_vectors(system_directory: Path, dev_record: StageRecord) -> StageRecord:
    """Return the record of the vectors that came through the system's own back end."""
    test_directory = system_directory / "test"
    record = require_stage_record(test_directory / "vectors.scp") if test_directory.is_dir() else dev_record
    if (system_directory / "subspace.ark").exists():
        require(
            record.find_source("subspace.ark").parent == system_directory,
            f"{test_directory} lacks vectors from this back end; write them with 06_project.sh",
        )
    return record


def _build_config(
    system_directory: Path, dev_data: Path, dev_record: StageRecord, options: ExportOptions, scratch_directory: Path
) -> ModelConfig:
    """Return the model's configuration. Its new and repacked files are in `scratch_directory`."""
    extractor = resolve_extractor(_find_final_vectors(system_directory, dev_record))
    decisions = _read_decision_settings(system_directory, dev_record.directory)
    dev_files = {
        role: dev_record.find_source("subspace.ark").with_name(name) for role, name in decisions.scorer_files.items()
    }
    dev_scorer = read_scorer(dev_files.get("plda"), dev_files.get("cohort"), decisions.normalization)
    _fit_decision_models(dev_data, dev_record, dev_scorer, options, scratch_directory)

    repack_file = partial(_repack_file, scratch_directory, _EIGHT_BIT_COMPRESSION if options.compress else None)
    extractor = extractor.map_files(repack_file)
    scorer_files = {role: system_directory / name for role, name in decisions.scorer_files.items()}
    clusterer = Component("llr_ahc")
    if options.linkage == "ward":
        stopping_files = {"stopping": scratch_directory / "stopping.vec"}
        clusterer = Component("ward", format_settings(vars(decisions.refinement)), stopping_files)
    score_calibration = None
    if decisions.score_calibration:
        score_calibration = Component("duration", files={"calibration": decisions.score_calibration})
    return ModelConfig(
        identity=compute_identity(extractor, accepts_narrowband=options.any_band),
        accepts_narrowband=options.any_band,
        extractor=extractor,
        scorer=Component("scorer", format_settings(vars(decisions.normalization)), scorer_files).map_files(repack_file),
        clusterer=clusterer,
        calibration=Component("qmf", files={"calibration": scratch_directory / "calibration.mat"}),
        score_calibration=score_calibration,
    )


def export_model(
    system_directory: Path, dev_data: Path, dev_vectors: Path, output_directory: Path, options: ExportOptions
) -> None:
    """Write the model, whose directory appears only when it is complete. It replaces an earlier model, nothing else."""
    output_directory = output_directory.resolve()
    other_files = set(list_relative_files(output_directory)) - list_model_files(output_directory)
    require(
        not other_files and not output_directory.is_file(),
        f"{output_directory} holds files that are not a model's; name a new directory",
    )
    dev_record = require_stage_record(dev_vectors.resolve() / "vectors.scp")
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory.parent, prefix=f".{output_directory.name}.") as scratch_name:
        scratch_directory = Path(scratch_name)
        config = _build_config(system_directory.resolve(), dev_data, dev_record, options, scratch_directory)
        write_model(config, scratch_directory / "new")
        if output_directory.exists():
            output_directory.rename(scratch_directory / "old")
        (scratch_directory / "new").rename(output_directory)

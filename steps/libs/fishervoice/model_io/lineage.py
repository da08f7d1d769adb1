"""Resolve the manifests behind a vectors.scp to the components that reproduce it from audio."""

from pathlib import Path

from fishervoice.io.locations import MANIFEST
from fishervoice.model_io.config import Component
from fishervoice.options import read_flags
from fishervoice.utils.errors import require
from fishervoice.workflow.manifest import StageRecord

_FEATURE_TYPES = "fbank", "mfcc", "plp"
# By component type: the table that it reads, and its weight files by role.
_SOURCES = {
    "stats": ("feats.scp", {"ubm": "final.dubm"}),
    "covariance": ("feats.scp", {}),
    "supervector": ("stats.scp", {"ubm": "final.dubm"}),
    "ivector": ("stats.scp", {"ubm": "final.dubm", "loadings": "extractor.mat"}),
    "network": (None, {"network": "*.onnx"}),
    "join": ("vectors.scp", {}),
    "projection": ("vectors.scp", {"subspace": "subspace.ark"}),
}
# These select entries or name files, and change no embedding.
_IGNORED_FLAGS = "--omit-unvoiced-utts", "--speech", "--speech-finder"


def _make_component(record: StageRecord, files: dict[str, Path], inputs: list[Component]) -> Component:
    options = {flag: value for flag, value in record.settings.items() if flag not in _IGNORED_FLAGS}
    vad_files = {"vad": record.vad_path} if record.vad_path else {}
    component = Component(record.kind, options, files | vad_files, inputs)
    component.validate(record.directory / MANIFEST)
    return component


def make_frontend_component(conf_path: Path, features: Component) -> Component:
    """Return stage 2's feature transform: a frontend.conf, with the final.mat beside it if there is one."""
    transform_path = conf_path.with_name("final.mat")
    files = {"transform": transform_path} if transform_path.exists() else {}
    component = Component("frontend", read_flags(conf_path), files, [features])
    component.validate(conf_path)
    return component


def _resolve_frontend(record: StageRecord) -> Component:
    """Return the features and their transform, for a stage that read feats.scp."""
    features = record.find_source_records("feats.scp")[0]
    require(
        features.kind in _FEATURE_TYPES,
        f"{features.directory} holds {features.kind} features; "
        f"a model needs {', '.join(_FEATURE_TYPES)} made from audio",
    )
    require(
        record.find_source_records("vad.scp") == [features],
        f"{record.directory} takes its VAD from elsewhere; a model cannot",
    )
    return make_frontend_component(record.find_source("frontend.conf"), _make_component(features, {}, []))


def resolve_extractor(record: StageRecord) -> Component:
    """Return the component tree of a stage's table. Raise InputError if a model could not reproduce it."""
    require(record.kind in _SOURCES, f"{record.directory} holds {record.kind} vectors, which a model cannot extract")
    input_table, file_names = _SOURCES[record.kind]
    if input_table == "feats.scp":
        inputs = [_resolve_frontend(record)]
    else:
        inputs = list(map(resolve_extractor, record.find_source_records(input_table))) if input_table else []
    return _make_component(record, {role: record.find_source(name) for role, name in file_names.items()}, inputs)

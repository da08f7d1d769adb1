"""Read the configuration of an exported model of format 1, 2 or 3. Its weight files are used where they are.

All three have a model.conf. Format 1 has conf files and a directory per feature pipeline. Formats 2 and 3 are copies
of a recipe's manifests, and format 3 adds a hash of the top manifest.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path

from fishervoice.io.locations import MANIFEST
from fishervoice.model_io.config import SCHEMAS, Component, ModelConfig, compute_identity
from fishervoice.model_io.kaldi_models import read_array
from fishervoice.model_io.lineage import make_frontend_component, resolve_extractor
from fishervoice.model_io.model_directory import CORRUPT_FILE_MESSAGE, FORMAT_VERSION
from fishervoice.options import read_flags, require_known_flags, select_flags
from fishervoice.utils.errors import require
from fishervoice.utils.text import iterate_numbered_lines
from fishervoice.workflow.manifest import StageRecord, compute_file_state, is_unchanged, read_stage_records
from fishervoice.workflow.transactions import list_relative_files

HEADER_FILE = "model.conf"
_EXPORT_FLAGS = ["--linkage", "--own-trials", "--margin", "--any-band", "--compress", "--srand"]
_FORMAT1_FILE = re.compile(r"(\d+/)?(feat_type|final\.(dubm|mat)|cohort\.mat|subspace\.ark|\w+\.(conf|vec))")
# Format 1 wrote every option, so a conf file with fewer is truncated.
_FORMAT1_OPTION_COUNTS = {
    "mfcc": 18,
    "plp": 21,
    "vad": 5,
    "frontend": 6,
    "stats": 2,
    "supervector": 5,
    "covariance": 1,
    "join": 1,
}


def _compute_original_identity(checksums: dict[Path, str]) -> str:
    """Return the identity under which these formats stored embeddings. It omits the options in manifests."""
    paths = [
        path
        for path in sorted(checksums)
        if path.suffix in (".conf", ".dubm", ".mat", ".ark", ".onnx") and path.name != "calibration.mat"
    ]
    return hashlib.sha256(repr([checksums[path] for path in paths]).encode()).hexdigest()[:16]


def _require_files(paths: Iterable[Path]) -> None:
    for path in paths:
        require(path.is_file(), f"{path} {CORRUPT_FILE_MESSAGE}")


def _read_format1_options(path: Path, conf_type: str | None = None) -> dict[str, str]:
    _require_files([path])
    options = read_flags(path)
    is_complete = path.read_bytes().endswith(b"\n") and len(options) >= _FORMAT1_OPTION_COUNTS[conf_type or path.stem]
    require(is_complete, f"{path} {CORRUPT_FILE_MESSAGE}")
    return options


def _read_format1_part(directory: Path) -> Component:
    """Return the supervector or log-covariance extractor of one feature pipeline."""
    feature_type = "".join(line.strip() for _, line in iterate_numbered_lines(directory / "feat_type"))
    require(feature_type in ("mfcc", "plp"), f"{directory / 'feat_type'} {CORRUPT_FILE_MESSAGE}")
    options = _read_format1_options(directory / "feats.conf", feature_type)
    options |= _read_format1_options(directory / "vad.conf")
    _read_format1_options(directory / "frontend.conf")
    frontend = make_frontend_component(directory / "frontend.conf", Component(feature_type, options))
    if (directory / "covariance.conf").exists():
        _require_files([directory / "final.mat"])
        return Component("covariance", _read_format1_options(directory / "covariance.conf"), inputs=[frontend])
    files = {"ubm": directory / "final.dubm"}
    stats = Component("stats", _read_format1_options(directory / "stats.conf"), files, [frontend])
    return Component("supervector", _read_format1_options(directory / "supervector.conf"), files, [stats])


def _read_format1(directory: Path, part_count: str) -> ModelConfig:
    require(part_count.isdecimal() and int(part_count), f"{directory / HEADER_FILE} {CORRUPT_FILE_MESSAGE}")
    parts = [_read_format1_part(directory / str(number + 1)) for number in range(int(part_count))]
    concatenation = Component("join", _read_format1_options(directory / "join.conf"), inputs=parts)
    subspace_files = {"subspace": directory / "subspace.ark"}
    extractor = Component("projection", {"--normalize-length": "true"}, subspace_files, [concatenation])
    for component in extractor.iterate_tree():
        component.validate(directory)
    for name, expected_length in {"stopping.vec": 7, "calibration.vec": 4}.items():
        require(len(read_array(directory / name, 1)) == expected_length, f"{directory / name} {CORRUPT_FILE_MESSAGE}")
    checksums = {path: compute_file_state(path)["checksum"] for path in directory.rglob("*.*") if path.is_file()}
    return ModelConfig(
        identity=_compute_original_identity(checksums),
        accepts_narrowband=False,
        extractor=extractor,
        scorer=Component("scorer", files={"cohort": directory / "cohort.mat"}),
        clusterer=Component("ward", {"--refine": "true"}, {"stopping": directory / "stopping.vec"}),
        calibration=Component("duration", files={"calibration": directory / "calibration.vec"}),
        has_checksums=False,
    )


def _hash_manifest(record: StageRecord) -> str:
    content = json.dumps([record.options, record.sources, record.files], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _read_verified_manifest(directory: Path, expected_hash: str | None) -> StageRecord:
    records = read_stage_records(directory)
    require(records, f"{directory / MANIFEST} {CORRUPT_FILE_MESSAGE}")
    record = records[0]
    is_intact = expected_hash in (None, _hash_manifest(record))
    require(is_intact, f"{directory / MANIFEST} or {HEADER_FILE} {CORRUPT_FILE_MESSAGE}")
    for name, state in record.files.items():
        path = directory / name
        require(path.is_file() and is_unchanged(path, state), f"{path} {CORRUPT_FILE_MESSAGE}")
    known_flags = SCHEMAS["scorer"].flags + SCHEMAS["ward"].flags + _EXPORT_FLAGS
    require_known_flags(record.settings, known_flags, directory / MANIFEST)
    return record


def _read_manifests(directory: Path, expected_hash: str | None) -> ModelConfig:
    """Return the configuration of format 2, which has no `expected_hash`, or of format 3."""
    record = _read_verified_manifest(directory, expected_hash)
    extractor = resolve_extractor(record.find_source_records("vectors.scp")[0])
    accepts_narrowband = record.settings.get("--any-band") == "true"

    def make_component(component_type: str, **names_by_role: str) -> Component:
        files = {role: directory / name for role, name in names_by_role.items() if name in record.files}
        component = Component(component_type, select_flags(record.settings, SCHEMAS[component_type].flags), files)
        component.validate(directory / MANIFEST)
        return component

    has_ward = "stopping.vec" in record.files
    has_score_calibration = "scores.calibrated" in record.files
    if "calibration.vec" in record.files:
        calibration = make_component("duration", calibration="calibration.vec")
    else:
        calibration = make_component("qmf", calibration="calibration.mat")
    alias = _compute_original_identity({directory / name: state["checksum"] for name, state in record.files.items()})
    return ModelConfig(
        identity=f"{alias}+{compute_identity(extractor, accepts_narrowband=accepts_narrowband)}",
        accepts_narrowband=accepts_narrowband,
        extractor=extractor,
        scorer=make_component("scorer", plda="plda", cohort="cohort.ark"),
        clusterer=make_component("ward", stopping="stopping.vec") if has_ward else Component("llr_ahc"),
        calibration=calibration,
        score_calibration=make_component("duration", calibration="scores.calibrated")
        if has_score_calibration
        else None,
    )


def read_model_config(directory: Path) -> ModelConfig:
    """Return the configuration of the model in `directory`, which has a model.conf."""
    header = read_flags(directory / HEADER_FILE)
    version = header.get("--format-version")
    require(
        version in ("1", "2", "3"),
        f"{directory} is not in format 1 to {FORMAT_VERSION} (--format-version={version}); upgrade fishervoice",
    )
    require_known_flags(header, ["--format-version", "--seal", "--num-streams"], directory / HEADER_FILE)
    if version == "1":
        return _read_format1(directory, header.get("--num-streams", "1"))
    return _read_manifests(directory, header.get("--seal", "") if version == "3" else None)


def list_model_files(directory: Path) -> set[str]:
    """Return the relative paths of the files that belong to the model in `directory`."""
    if not (directory / MANIFEST).exists():
        return set(filter(_FORMAT1_FILE.fullmatch, list_relative_files(directory)))
    records = [record for record in read_stage_records(directory) if record.kind == "model"]
    return {HEADER_FILE, MANIFEST, *(name for record in records for name in record.files)}

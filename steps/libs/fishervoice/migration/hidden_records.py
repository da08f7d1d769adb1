"""Convert format 1's hidden record of each output file, and its conf files, to the stage records of a manifest."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from fishervoice.features.options import MfccOptions, PlpOptions
from fishervoice.gmm.align import StatsOptions
from fishervoice.io.tables import open_table
from fishervoice.options import format_settings, parse_settings, read_flags
from fishervoice.utils.arrays import has_speech
from fishervoice.utils.text import iterate_numbered_lines
from fishervoice.vad.energy import EnergyVad
from fishervoice.vectors.concatenation import ConcatenationOptions
from fishervoice.vectors.covariance import CovarianceOptions
from fishervoice.vectors.ngram import NgramOptions
from fishervoice.vectors.supervector import SupervectorOptions
from fishervoice.workflow.manifest import FileState, StageRecord, compute_file_state, hash_file_stats

_OPTION_TYPES: dict[str, type] = {
    "vad": EnergyVad,
    "stats": StatsOptions,
    "supervector": SupervectorOptions,
    "covariance": CovarianceOptions,
    "join": ConcatenationOptions,
    "ngram": NgramOptions,
}
# A stage's output type follows from the first of these files that it wrote.
_OUTPUT_TYPES = {f"{name}.conf": name for name in _OPTION_TYPES} | {
    "plda": "plda",
    "subspace.ark": "subspace",
    "models.scp": "linear",
    "tokenizers": "tokens",
    "labels": "labels",
    "scores.calibrated": "calibrated",
}


def _read_conf_files(directory: Path, stage: str, file_names: list[str]) -> StageRecord:
    """Return a record with the output type and the options of the stage that wrote these files."""
    output_type = next((value for name, value in _OUTPUT_TYPES.items() if name in file_names), "")
    option_types = dict(_OPTION_TYPES)
    if "feat_type" in file_names:
        output_type = "".join(line.strip() for _, line in iterate_numbered_lines(directory / "feat_type"))
        option_types["feats"] = MfccOptions if output_type == "mfcc" else PlpOptions
    options = {
        f"{name}.py": format_settings(vars(parse_settings(option_type, read_flags(directory / f"{name}.conf"))))
        for name, option_type in option_types.items()
        if f"{name}.conf" in file_names
    }
    return StageRecord(directory, stage, output_type, options)


def _convert_source_state(path: Path, checksum: str) -> FileState:
    """Return a source's state. A data directory's file gets today's checksum if it is unchanged."""
    is_data_file = path.with_name("utt2spk").exists() and not path.with_name(f".{path.name}.json").exists()
    if not is_data_file:
        return {"checksum": checksum}
    content = path.read_bytes() if path.exists() else b""
    is_unchanged = checksum == f"{len(content)}-{zlib.crc32(content):08x}"
    return {"stage": "0"} | (compute_file_state(path) if is_unchanged else {"checksum": checksum})


def _has_unit_length(vectors_path: Path) -> bool:
    vector = next(filter(has_speech, open_table(f"scp:{vectors_path}", "vector").values()), 0)
    return bool(abs(np.linalg.norm(vector) - 1) < 1e-4)


def _convert_stage(directory: Path, hidden_records: dict[str, Any]) -> StageRecord:
    """Return the record of one stage, from the hidden records of its files by relative path."""
    first_name, first_hidden = next(iter(hidden_records.items()))
    existing_names = [name for name in hidden_records if (directory / name).exists()]
    record = _read_conf_files(directory, first_hidden["stage"], existing_names)
    for name in sorted(hidden_records, key=lambda name: name.endswith((".conf", "dim", "feat_type"))):
        record.files[name] = {
            "checksum": hidden_records[name]["checksum"],
            "stamp": hash_file_stats(Path(name), hidden_records[name]["timestamps"]),
            "archives": list(map(os.path.basename, hidden_records[name]["archives"])),
        }
    for relative_name, checksum in first_hidden["sources"].items():
        source = os.path.normpath(Path(first_name).parent / relative_name)
        record.sources[source] = _convert_source_state(directory / source, checksum)
        transform = source.removesuffix("frontend.conf") + "final.mat"
        if source.endswith("frontend.conf") and (directory / transform).exists():
            record.sources.setdefault(transform, compute_file_state(directory / transform))
    if "vectors.scp" in hidden_records and not record.kind:
        record.kind = "projection" if record.stage == "6" else "ivector"
    # Format 1 did not store these two options. One shows in the vectors, and the other is what its models used.
    if record.kind == "projection" and all(map(Path.exists, record.iterate_paths())):
        record.options["project.py"] = format_settings(
            {"normalize_length": _has_unit_length(directory / "vectors.scp")}
        )
    if record.kind == "labels":
        record.options["cluster.py"] = {"--refine": "true"}
    return record


def read_hidden_records(directory: Path) -> list[StageRecord]:
    """Return the directory's stage records. Files with the same stage number and sources form one record."""
    groups: dict[object, dict[str, Any]] = {}
    for path in sorted([*directory.glob(".*.json"), *directory.glob("*/.*.json")]):
        hidden_record = json.loads(path.read_text())
        belongs_to_subdirectory = path.parent != directory and (path.parent / "log").is_dir()
        if "timestamps" in hidden_record and not belongs_to_subdirectory:
            name = str(path.relative_to(directory).with_name(path.name[1:].removesuffix(".json")))
            sources = frozenset(os.path.normpath(path.parent / source) for source in hidden_record["sources"])
            groups.setdefault((hidden_record["stage"], sources), {})[name] = hidden_record
    return [_convert_stage(directory, hidden_records) for hidden_records in groups.values()]

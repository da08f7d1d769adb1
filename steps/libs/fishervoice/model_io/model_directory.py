"""The exported model, format 4: model.json beside its weight files. See docs/models.md."""

import hashlib
import json
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from fishervoice.model_io.config import Component, ModelConfig
from fishervoice.utils.checksums import compute_sha256
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.text import write_lines

FORMAT_VERSION = 4
MODEL_FILE = "model.json"
CORRUPT_FILE_MESSAGE = "is missing or corrupt; copy or export the model again"
_COMPONENT_KEYS = "extractor", "scorer", "clusterer", "calibration", "score_calibration"
_DOCUMENT_KEYS = "format_version", "identity", "accepts_narrowband", *_COMPONENT_KEYS, "checksums", "checksum"


def _hash_document(document: dict[str, Any]) -> str:
    """Return the SHA-256 of all keys of model.json but "checksum", in canonical form."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _encode_component(component: Component) -> dict[str, object]:
    return {
        "type": component.type,
        "options": component.options,
        "files": {role: path.name for role, path in component.files.items()},
        "inputs": list(map(_encode_component, component.inputs)),
    }


def write_model(config: ModelConfig, directory: Path) -> None:
    """Create `directory` with model.json and a copy of each distinct weight file, which is named for its role."""
    directory.mkdir()
    paths_by_checksum: dict[str, Path] = {}

    def copy_file(role: str, source: Path) -> Path:
        checksum = compute_sha256(source)
        if checksum not in paths_by_checksum:
            earlier_count = len(list(directory.glob(f"{role}*")))
            name = f"{role}{earlier_count + 1 if earlier_count else ''}{source.suffix}"
            paths_by_checksum[checksum] = shutil.copyfile(source, directory / name)
        return paths_by_checksum[checksum]

    document: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "identity": config.identity,
        "accepts_narrowband": config.accepts_narrowband,
    }
    for key in _COMPONENT_KEYS:
        component = getattr(config, key)
        document[key] = component and _encode_component(component.map_files(copy_file))
    document["checksums"] = {path.name: checksum for checksum, path in paths_by_checksum.items()}
    document["checksum"] = _hash_document(document)
    write_lines(directory / MODEL_FILE, [json.dumps(document, indent=1)])


def _require_keys(node: dict[str, Any], expected_keys: Collection[str], path: Path) -> None:
    for key in node:
        require(key in expected_keys, f"{path} has the unknown key '{key}'; upgrade fishervoice to read it")
    for key in expected_keys:
        require(key in node, f"{path} lacks the key '{key}'; copy or export the model again")


def _read_document(path: Path) -> dict[str, Any]:
    """Return the content of model.json, after checking its version, its keys and its checksum."""
    try:
        document = json.loads(path.read_bytes())
        version = document["format_version"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} {CORRUPT_FILE_MESSAGE}") from None
    require(
        version == FORMAT_VERSION,
        f"{path} has format_version {version}, expected {FORMAT_VERSION}; upgrade fishervoice to read it",
    )
    _require_keys(document, _DOCUMENT_KEYS, path)
    require(document["checksum"] == _hash_document(document), f"{path} {CORRUPT_FILE_MESSAGE}")
    return document


def _decode_component(node: dict[str, Any], files: dict[str, Path], path: Path) -> Component:
    _require_keys(node, ("type", "options", "files", "inputs"), path)
    for name in node["files"].values():
        require(name in files, f"{path} has no checksum for {name}; copy or export the model again")
    component = Component(
        node["type"],
        node["options"],
        {role: files[name] for role, name in node["files"].items()},
        [_decode_component(child, files, path) for child in node["inputs"]],
    )
    component.validate(path)
    return component


def read_model_config(directory: Path) -> ModelConfig:
    """Return the model's configuration. Raise InputError for a corrupt file, or for a key that is unknown."""
    path = directory / MODEL_FILE
    document = _read_document(path)
    files = {name: directory / Path(name).name for name in document["checksums"]}
    for name, checksum in document["checksums"].items():
        is_intact = files[name].is_file() and compute_sha256(files[name]) == checksum
        require(is_intact, f"{files[name]} {CORRUPT_FILE_MESSAGE}")
    components: dict[str, Any] = {
        key: document[key] and _decode_component(document[key], files, path) for key in _COMPONENT_KEYS
    }
    return ModelConfig(document["identity"], document["accepts_narrowband"], **components)


def list_model_files(directory: Path) -> set[str]:
    """Return the names of the files that belong to the model in `directory`."""
    return {MODEL_FILE, *_read_document(directory / MODEL_FILE)["checksums"]}

"""A directory's manifest: for each stage that wrote there, its output type, options, files and sources.

A file that no manifest lists, or that has changed since, counts as the user's. See docs/stages.md.
"""

import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fishervoice.io.locations import MANIFEST, iterate_original_paths, make_manifest_error, read_locations, rebase_paths
from fishervoice.io.specifiers import parse_location
from fishervoice.utils.checksums import combine_crcs, compute_file_crc, get_stat_fingerprint
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.text import write_lines

_RECORD_FIELDS = {"stage": str, "kind": str, "options": dict, "files": dict, "sources": dict}
FileState = dict[str, Any]
"""A file's "checksum", a "stamp" of its size and mtime that avoids rereading it, and a table's "archives"."""


@dataclass
class StageRecord:
    """One run of a stage script. Its paths are relative to `directory`."""

    directory: Path
    stage: str
    kind: str
    options: dict[str, dict[str, str]]  # By program.
    files: dict[str, FileState] = field(default_factory=dict)
    sources: dict[str, FileState] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, str]:
        """The options that the binaries ran with."""
        binary_options = (options for program, options in self.options.items() if program.endswith(".py"))
        return {flag: value for options in binary_options for flag, value in options.items()}

    @property
    def input_name(self) -> str | None:
        """The inputs of the `fishervoice` command that wrote the files; None for a stage's."""
        return self.options.get("fishervoice", {}).get("--input")

    @property
    def model_name(self) -> str:
        """The model of the `fishervoice` command that wrote the files."""
        return self.options["fishervoice"]["--model"]

    @property
    def vad_path(self) -> Path | None:
        """The model file that --vad selected: the one source from stage 1 that is not a table."""
        paths = (path for path, state in self.list_source_states() if state.get("stage") == "1" and not is_table(path))
        return next(paths, None)

    def list_source_states(self) -> list[tuple[Path, FileState]]:
        return [(Path(os.path.normpath(self.directory / name)), state) for name, state in self.sources.items()]

    def find_source(self, name: str) -> Path:
        """Return the path of the first source with this file name, which may be a glob pattern."""
        paths = [path for path, _ in self.list_source_states() if path.match(name)]
        require(paths, f"{self.directory} was not made from a {name}; name the directories that the recipe does")
        return paths[0]

    def find_source_records(self, name: str) -> list["StageRecord"]:
        """Return the records of the stages that wrote the sources with this file name."""
        self.find_source(name)
        return [require_stage_record(path) for path, _ in self.list_source_states() if path.name == name]

    def iterate_paths(self) -> Iterator[Path]:
        """Yield the paths of its files and of their archives."""
        for name, state in self.files.items():
            yield self.directory / name
            yield from ((self.directory / name).with_name(ark) for ark in state.get("archives", ()) if "/" not in ark)


def _require_fields(record: object, field_types: Mapping[str, type]) -> None:
    """Raise ValueError unless `record` is a JSON object that has these keys with these types."""
    if not isinstance(record, dict):
        raise ValueError(f"expected an object, got {record!r:.40}")
    for key, field_type in field_types.items():
        if not isinstance(record.get(key), field_type):
            raise ValueError(f"the key '{key}' is missing or has the wrong type")


def _parse_record(directory: Path, record: Any) -> StageRecord:
    _require_fields(record, _RECORD_FIELDS)
    record = StageRecord(directory, **record)
    for options in record.options.values():
        _require_fields(options, {})
        _require_fields(options, dict.fromkeys(options, str))
    if record.kind == "embed":
        _require_fields(record.options, {"fishervoice": dict, "fishervoice.py": dict})
        _require_fields(record.options["fishervoice"], {"--model": str, "--input": str})
        _require_fields(record.settings, {"--identity": str})
    for state in record.files.values():
        _require_fields(state, {"checksum": str})
    for state in record.sources.values():
        _require_fields(state, {} if record.kind == "model" else {"checksum": str})
    return record


def read_stage_records(directory: Path) -> list[StageRecord]:
    """Return the records in the directory's manifest; none if it has no manifest."""
    if not (directory / MANIFEST).exists():
        return []
    try:
        content = json.loads((directory / MANIFEST).read_bytes())
        _require_fields(content, {"home": str, "steps": list})
        return [_parse_record(directory, record) for record in content["steps"]]
    except (ValueError, TypeError) as error:
        raise make_manifest_error(directory, error) from None


def write_stage_records(directory: Path, records: list[StageRecord], original_path: str | None = None) -> None:
    """Write the manifest. `original_path` is the directory that its scp files refer to, if that is another."""
    entries = [{name: value for name, value in vars(record).items() if name != "directory"} for record in records]
    content = {"home": str(directory) if original_path is None else original_path, "steps": entries}
    write_lines(directory / MANIFEST, [json.dumps(content, indent=1)])


def is_table(path: Path) -> bool:
    return path.suffix == ".scp" and path.name != "wav.scp"


def hash_file_stats(path: Path, sizes_and_times: list[list[int]]) -> str:
    """Return a hash of the sizes and modification times.

    An scp file's own size is omitted, because a move changes it.
    """
    numbers = [number for pair in sizes_and_times for number in pair]
    if path.suffix == ".scp":
        numbers = numbers[1:]
    return f"{zlib.crc32(repr(numbers).encode()):08x}"


def _compute_stamp(path: Path, archives: list[str]) -> str:
    statuses = [os.stat(name) for name in (path, *(path.parent / ark for ark in archives)) if os.path.isfile(name)]
    return hash_file_stats(path, [[status.st_size, status.st_mtime_ns] for status in statuses])


def _compute_checksum(path: Path) -> tuple[int, int]:
    if path.name != "wav.scp":
        return compute_file_crc(path)
    text = path.read_text(errors="replace")  # Its checksum must not depend on the work directory's path.
    for old, new in iterate_original_paths(path.parent):
        text = rebase_paths(rebase_paths(text, old, ""), new, "")
    return len(text.encode()), zlib.crc32(text.encode())


def compute_file_state(path: Path, cached_checksums: Mapping[str, Sequence[int]] = {}) -> FileState:
    """Return the file's state. A table's checksum covers its keys and archives, and so is independent of the job count.

    `cached_checksums` has, by stat fingerprint, the size and CRC of archives that their jobs have already read.
    """
    archives = []
    crc = 0
    size = 0
    if is_table(path):
        entries = read_locations(path)
        names = filter(os.path.isfile, {parse_location(location).name for location in entries.values()})
        archives = sorted((os.path.relpath(name, path.parent) for name in names), key=lambda name: (len(name), name))
        crc = zlib.crc32(" ".join(sorted(entries)).encode())
    for part in [path.parent / name for name in archives] if is_table(path) else [path]:
        part_size, part_crc = cached_checksums.get(get_stat_fingerprint(part)) or _compute_checksum(part)
        crc = combine_crcs(crc, part_crc, part_size)
        size = size + part_size
    state = {"checksum": f"{size}-{crc:08x}", "stamp": _compute_stamp(path, archives)}
    return state | {"archives": archives} if archives else state


def is_unchanged(path: Path, state: FileState) -> bool:
    same_stamp = state.get("stamp") == _compute_stamp(path, state.get("archives", []))
    return same_stamp or state["checksum"] == compute_file_state(path)["checksum"]


def find_stage_record(path: Path) -> StageRecord | None:
    """Return the record of the stage that wrote the file, even if it is deleted; None if the file is the user's."""
    for directory in path.parents[:2]:
        name = str(path.relative_to(directory))
        for record in read_stage_records(directory):
            if name in record.files and (not path.exists() or is_unchanged(path, record.files[name])):
                return record
    return None


def require_stage_record(path: Path) -> StageRecord:
    if record := find_stage_record(path):
        return record
    cause = "was not written by a stage of this project, or was changed since" if path.exists() else "is missing"
    raise InputError(f"{os.path.relpath(path)} {cause}, so a model cannot repeat it; run its stage again")


def iterate_dependencies(
    path: Path, seen: dict[Path, StageRecord | None]
) -> Iterator[tuple[StageRecord, Path, FileState]]:
    """Yield, depth first, each record in the file's lineage with each of its sources.

    `seen` collects all files' records.
    """
    if path not in seen:
        record = seen[path] = find_stage_record(path)
        if record:
            for source, state in record.list_source_states():
                yield record, source, state
                yield from iterate_dependencies(source, seen)

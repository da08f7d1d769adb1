"""The checks and records around a stage: reject stale or mismatched inputs, and record what was made from them."""

import fnmatch
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from fishervoice.utils.errors import InputError, require, summarize_keys
from fishervoice.utils.locks import lock_directory
from fishervoice.workflow.manifest import (
    FileState,
    StageRecord,
    compute_file_state,
    find_stage_record,
    is_table,
    is_unchanged,
    iterate_dependencies,
    read_stage_records,
    write_stage_records,
)

Inputs = dict[Path, str]  # Files, each with the stage that writes it; "0" for a data directory's.
Lineage = dict[tuple[str, str, int], list[dict[str, str]]]


def find_inputs(arguments: list[str]) -> Inputs:
    """Return the existing inputs among STAGE:FILE arguments. A file whose name ends in "?" may be missing."""
    inputs = {}
    for stage, _, name in (argument.partition(":") for argument in arguments):
        if os.path.isfile(name.removesuffix("?")):
            inputs[Path(name.removesuffix("?")).resolve()] = stage
        else:
            require(name.endswith("?"), f"{name} is missing; stage {stage} writes it: run the earlier stages first")
    return inputs


def _get_source_state(path: Path, record: StageRecord | None) -> FileState:
    if not record:
        return compute_file_state(path)
    relative_path = str(path.relative_to(record.directory))
    return {"checksum": record.files[relative_path]["checksum"]}


def require_fresh(inputs: Inputs) -> None:
    """Raise InputError if a file in the inputs' lineage has changed since it was used. Deleted files are ignored."""
    records: dict[Path, StageRecord | None] = {}
    stale = []
    for record, source, state in [link for path in inputs for link in iterate_dependencies(path, records)]:
        if records[source]:
            is_fresh = _get_source_state(source, records[source])["checksum"] == state["checksum"]
        else:
            is_fresh = not source.is_file() or is_unchanged(source, state)
        if not is_fresh:
            stale.append((record.stage, record.directory / next(iter(record.files)), source))
    if stale:
        stage, output, source = min(stale)
        raise InputError(
            f"{os.path.relpath(source)} has changed since {os.path.relpath(output)} was made from it; "
            f"rerun stage {stage}"
        )


def _describe_difference(one: dict[str, str], other: dict[str, str]) -> str:
    """Return a description of the first differing option, or "".

    Only shared options count, so a release may add some.
    """
    names = [name for name in one if other.get(name, one[name]) != one[name]]
    return f"{names[0]} {one[names[0]]} against {other[names[0]]}" if names else ""


def _collect_lineage(path: Path, *, include_self: bool) -> Lineage:
    """Return the versions of all files in the lineage of `path`: a table's type and settings, or a model's checksum.

    The key is the stage, the file name and the depth, which is the number of such files earlier in the lineage.
    """
    lineage: Lineage = {}

    @cache
    def visit_file(file: Path, checksum: str) -> Counter[tuple[str, str]]:
        record = find_stage_record(file)
        depths = Counter[tuple[str, str]]()
        for source, state in record.list_source_states() if record else ():
            if state.get("stage") != "0":
                depths |= visit_file(source, state["checksum"])
        if not is_table(file):
            file_type = ("", file.name)
            version = {"checksum": checksum or _get_source_state(file, record)["checksum"]}
        elif record:
            file_type = (record.stage, file.name)
            version = {"kind": record.kind} | record.settings
            version["--vad"] = record.vad_path.name if record.vad_path else "energy"
        else:
            return depths
        versions = lineage.setdefault((*file_type, depths[file_type]), []) if include_self or file != path else []
        if all(_describe_difference(version, other) for other in versions):
            versions.append(version)
        return depths + Counter([file_type])

    visit_file(path, "")
    return lineage


def require_matching(inputs: Inputs) -> None:
    """Raise InputError unless all inputs derive from the same models, and from tables made with the same options."""
    first_by_key: dict[object, tuple[Path, list[dict[str, str]]]] = {}
    names = Counter(path.name for path in inputs)
    for path in (path for path, stage in inputs.items() if stage != "0"):
        # Models of one name, such as one for each language, differ by design.
        for key, versions in _collect_lineage(path, include_self=is_table(path) or names[path.name] == 1).items():
            other, expected = first_by_key.setdefault(key, (path, versions))
            stage, name, _ = key
            difference = next(filter(None, map(_describe_difference, versions, expected)), "")
            if difference or len(versions) != len(expected):
                cause = f"stage {stage} made their {name} differently" if stage else f"they come from different {name}"
                raise InputError(
                    f"{os.path.relpath(path)} and {os.path.relpath(other)} do not belong together: "
                    f"{cause} ({difference or 'in number'}); "
                    f"name matching directories, or rerun stage {stage or max(inputs[path], inputs[other])}"
                )


@contextmanager
def _edit_records(directory: Path) -> Iterator[list[StageRecord]]:
    """Yield the directory's records, and write them back. The lock allows concurrent stages in one directory."""
    with lock_directory(directory):
        records = read_stage_records(directory)
        yield records
        write_stage_records(directory, records)


def require_inputs_covered(path: Path, inputs: Inputs) -> None:
    """Raise InputError if the earlier output at `path` covers inputs that are not among the new ones."""
    record = find_stage_record(path) if path.exists() else None
    lost = (
        {os.path.relpath(source.parent) for source, _ in record.list_source_states() if source not in inputs}
        if record
        else set()
    )
    require(
        not lost,
        f"{os.path.relpath(path)} covers {summarize_keys(lost, 'other input')}; "
        "name a new output directory, or give --replace true",
    )


def clear_outputs(directory: Path, outputs: list[str], inputs: Inputs) -> None:
    """Delete the files that match `outputs`, and all other files of the stages that wrote them."""
    paths = {path for pattern in outputs for path in directory.glob(pattern)}
    if clash := [path for path in paths if path.resolve() in inputs]:
        raise InputError(f"{os.path.relpath(clash[0])} is both an input and an output; name another output directory")
    for pattern in outputs:  # Partial files and archives of a killed job.
        stem = pattern.removesuffix(".scp")
        paths.update(directory.glob(re.sub(r"([^/]+)$", r".\1*.partial", stem.rstrip("*"))))
        if stem != pattern:
            paths.update(directory.glob(f"{stem}.[0-9]*.ark"), directory.glob(f"{stem}.ark"))
    with _edit_records(directory) as records:
        for record in [record for record in records if any(fnmatch.filter(record.files, name) for name in outputs)]:
            records.remove(record)
            paths.update(record.iterate_paths())
        for path in paths - inputs.keys():
            path.unlink(missing_ok=True)


def record_outputs(record: StageRecord, outputs: Iterable[str], inputs: Inputs, archives: dict[str, list[int]]) -> None:
    for path in (path for pattern in outputs for path in sorted(record.directory.glob(pattern))):
        record.files[str(path.relative_to(record.directory))] = compute_file_state(path, archives)
    for path, stage in inputs.items():
        record.sources[os.path.relpath(path, record.directory)] = {"stage": stage} | _get_source_state(
            path, find_stage_record(path)
        )
    with _edit_records(record.directory) as records:
        records[:] = [*(other for other in records if other.files.keys().isdisjoint(record.files)), record]


def read_job_metadata(directory: Path) -> tuple[dict[str, dict[str, str]], list[str], dict[str, list[int]]]:
    """Return the metadata of a stage's jobs: options except paths, warnings, and archive checksums."""
    options = {}
    archives = dict[str, list[int]]()
    keys_by_warning = dict[tuple[str, str], list[str]]()
    for metadata in (json.loads(path.read_text()) for path in directory.glob("*.note")):
        options[metadata["program"]] = {name: value for name, value in metadata["options"].items() if "/" not in value}
        archives |= metadata["archives"]
        for keys, noun, predicate in metadata["warnings"]:
            keys_by_warning.setdefault((noun, predicate), []).extend(keys)
    warnings = [
        f"{summarize_keys(set(keys), noun)} {predicate}" if noun else predicate
        for (noun, predicate), keys in keys_by_warning.items()
    ]
    return (
        {program: program_options for program, program_options in sorted(options.items()) if program_options},
        sorted(warnings),
        archives,
    )

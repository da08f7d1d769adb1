"""Give manifests to the directories of a format 1 work directory, which has hidden records in their place."""

import json
from pathlib import Path

from fishervoice.io.locations import MANIFEST, iterate_original_paths, rebase_paths
from fishervoice.utils.errors import InputError
from fishervoice.workflow.manifest import write_stage_records


def _migrate_root(directory: Path) -> None:
    """If `directory` is a format 1 work directory, record where it was written, and migrate all directories in it."""
    if (directory / MANIFEST).exists() or not (directory / ".lock").exists():
        return
    record_path = next(directory.glob("exp/*/*/.*.scp.json"), None)
    if record_path:
        archive = Path(json.loads(record_path.read_text())["archives"][0])  # WORK/exp/NAME/SET/ARCHIVE
        write_stage_records(directory, [], str(archive.parents[3]))
        for log_directory in directory.rglob("log"):
            _migrate_stage_directory(log_directory.parent)


def _migrate_stage_directory(directory: Path) -> None:
    """Write the manifest of a directory that has only hidden records, and those of its sources."""
    if (directory / MANIFEST).exists() or not (directory / "log").is_dir() or not any(directory.glob(".*.json")):
        return
    from fishervoice.migration.hidden_records import read_hidden_records  # It imports NumPy.

    records = read_hidden_records(directory)
    original_root, current_root = next(iterate_original_paths(directory), (str(directory), directory))
    original_path = rebase_paths(f"{directory}/", current_root, original_root).removesuffix("/")
    write_stage_records(directory, records, original_path)
    for record in records:
        for source, _ in record.list_source_states():
            _migrate_stage_directory(source.parent)
            _migrate_stage_directory(source.parent.parent)


def migrate_work_directory(path: Path) -> None:
    """Give manifests to the format 1 directories at and around `path`. Later formats are left unchanged."""
    path = path.resolve()
    try:
        for directory in (*reversed(path.parents), path):
            _migrate_root(directory)
        for directory in (path, *path.parents[:2]):
            _migrate_stage_directory(directory)
    except (KeyError, json.JSONDecodeError) as error:
        raise InputError(f"a hidden record behind {path} is corrupt ({error!r}); run its stage again") from None

"""Replace a directory's results as one transaction.

New files are written to a hidden staging directory, and the new manifest last. That manifest is the commit record:
without it the staged files are discarded, and with it they are moved into place, by a later process if need be.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fishervoice.io.locations import MANIFEST
from fishervoice.utils.locks import lock_directory
from fishervoice.workflow.manifest import is_unchanged, read_stage_records

_STAGING_DIRECTORY = ".fishervoice.staging"


def list_relative_files(directory: Path) -> list[str]:
    """Return the sorted relative paths of all files below `directory`."""
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir())


def _delete_superseded_files(directory: Path, staging_directory: Path) -> None:
    """Delete the unmodified files that only the old manifest lists, and the subdirectories that this empties."""
    current_names = {name for step in read_stage_records(staging_directory) for name in step.files}
    for step in read_stage_records(directory):
        for name in step.files.keys() - current_names:
            path = directory / name
            is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
            if is_inside and path.is_file() and is_unchanged(path, step.files[name]):
                path.unlink()
                for parent in Path(name).parents[:-1]:
                    with suppress(OSError):
                        (directory / parent).rmdir()


def _finish_transaction(directory: Path) -> None:
    """Apply a committed transaction, or discard one that is not. It may be interrupted and called again."""
    staging_directory = directory / _STAGING_DIRECTORY
    if (staging_directory / MANIFEST).exists():
        _delete_superseded_files(directory, staging_directory)
        for name in sorted(list_relative_files(staging_directory), key=lambda name: name == MANIFEST):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (staging_directory / name).replace(directory / name)
    if staging_directory.exists():
        shutil.rmtree(staging_directory)


def recover_transaction(directory: Path) -> None:
    """Before reading `directory`, complete a commit that is in progress or whose process was killed."""
    if (directory / _STAGING_DIRECTORY / MANIFEST).exists():
        with lock_directory(directory):
            _finish_transaction(directory)


@contextmanager
def open_transaction(directory: Path) -> Iterator[Path]:
    """Lock `directory` and yield an empty staging directory. Writing a manifest there commits its files."""
    with lock_directory(directory):
        _finish_transaction(directory)
        (directory / _STAGING_DIRECTORY).mkdir()
        try:
            yield directory / _STAGING_DIRECTORY
            _finish_transaction(directory)
        finally:
            _finish_transaction(directory)  # After an error, or after Ctrl-C during the call above.

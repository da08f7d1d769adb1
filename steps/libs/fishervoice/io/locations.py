"""The entries of an scp file, in a directory that may have been copied or moved since they were written."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from fishervoice.utils.errors import InputError
from fishervoice.utils.streams import PathLike, is_pipe
from fishervoice.utils.text import read_mapping

# This package reads one key of that file: "home", the path at which its directory was written.
MANIFEST = "fishervoice-manifest.json"


def read_original_path(directory: Path) -> str:
    """Return the path at which `directory`, which has a manifest, was written. An exported model's is empty."""
    try:
        original_path = json.loads((directory / MANIFEST).read_bytes()).get("home")
        if not isinstance(original_path, str):
            raise ValueError("the key 'home' is missing or has the wrong type")
    except (ValueError, AttributeError) as error:
        raise make_manifest_error(directory, error) from None
    return original_path


def make_manifest_error(directory: Path, cause: Exception) -> InputError:
    """Return the error that reports a corrupt manifest in `directory`."""
    return InputError(
        f"{directory / MANIFEST} is corrupt ({cause}); restore it, or delete it and make the directory's files again"
    )


def iterate_original_paths(directory: Path) -> Iterator[tuple[str, Path]]:
    """Yield (original path, current path) of `directory` and of each parent that has a manifest, innermost first."""
    for current_path in (directory, *directory.parents):
        if os.path.exists(current_path / MANIFEST):
            yield read_original_path(current_path) or str(current_path), current_path


def rebase_paths(text: str, old_directory: object, new_directory: object) -> str:
    """Return `text` with every path below `old_directory` moved below `new_directory`."""
    return re.sub(rf"""(?<![^\s'"=]){re.escape(f"{old_directory}/")}""", lambda _: f"{new_directory}/", text)


def read_locations(scp: PathLike) -> dict[str, str]:
    """Return the location of each key. In a directory that was copied or moved, they name its own files."""
    locations = {
        key: os.path.expanduser(location) if location.startswith("~") else location
        for key, location in read_mapping(scp).items()
    }
    if scp == "-" or is_pipe(scp):
        return locations
    for original_path, current_path in iterate_original_paths(Path(scp).resolve().parent):
        if original_path != str(current_path):
            locations = {key: rebase_paths(value, original_path, current_path) for key, value in locations.items()}
    return locations

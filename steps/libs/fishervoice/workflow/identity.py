"""Check that embeddings which are compared were made by one model."""

from itertools import combinations
from pathlib import Path

from fishervoice.io.locations import read_locations
from fishervoice.io.specifiers import is_specifier, parse_rspecifier
from fishervoice.utils.errors import require
from fishervoice.workflow.manifest import read_stage_records


def is_same_identity(first: str, second: str) -> bool:
    """Return whether two model identities give comparable embeddings.

    An identity is HASH or ALIAS+HASH. The alias is the identity under which a migrated model stored its embeddings.
    """
    first_parts = first.split("+")
    second_parts = second.split("+")
    return first_parts[-1] in second_parts or second_parts[-1] in first_parts


def _list_archive_directories(rspecifier: str) -> set[Path]:
    """Return the directories that hold a table's archives; none for a pipe, which cannot be read twice."""
    table = parse_rspecifier(rspecifier)
    if not Path(table.name).is_file():
        return set()
    locations = read_locations(table.name).values() if table.is_scp else [table.name]
    archives = {location.rsplit(":", 1)[0] for location in locations}
    return {Path(archive).resolve().parent for archive in archives}


def require_one_model(*rspecifiers: str) -> None:
    """Raise InputError if `fishervoice embed` wrote the entries of these tables with different models."""
    directories = set().union(*map(_list_archive_directories, filter(is_specifier, rspecifiers)))
    if len(directories) < 2:
        return
    descriptions = {
        record.settings["--identity"]: f"{record.model_name} in {directory}"
        for directory in sorted(directories)
        for record in read_stage_records(directory)
        if record.kind == "embed"
    }
    for first, second in combinations(descriptions, 2):
        require(
            is_same_identity(first, second),
            f"vectors of different models do not compare ({descriptions[first]}; {descriptions[second]}); use one",
        )

"""Stage 7's clusterings: `labels` for the whole set, and `draws` for the paper's protocol."""

from collections.abc import Iterator, Sequence

from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError
from fishervoice.utils.streams import PathLike
from fishervoice.utils.text import read_rows

NO_SPEECH = "no-speech"


def format_label_lines(keys: Sequence[str], clusters: Array, prefix: str = "") -> Iterator[str]:
    """Yield `key cluster` lines. Clusters count from 1 in files, as in Kaldi, and a negative label means no speech."""
    for key, cluster in zip(keys, clusters.tolist(), strict=True):
        yield f"{prefix}{key} {cluster + 1 if cluster >= 0 else NO_SPEECH}"


def read_draws(name: PathLike) -> dict[str, dict[str, str]]:
    draws: dict[str, dict[str, str]] = {}
    for number, fields in read_rows(name):
        if len(fields) != 3:
            raise InputError(f"{name}:{number}: expected 'draw utterance cluster'; rerun stage 7")
        draws.setdefault(fields[0], {})[fields[1]] = fields[2]
    return draws

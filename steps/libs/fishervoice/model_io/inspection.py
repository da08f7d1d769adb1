"""Any table or model as a series of named arrays, for show-ark.py."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from fishervoice.io.objects import ObjectReader
from fishervoice.io.specifiers import is_specifier, parse_rspecifier
from fishervoice.io.tables import open_table, read_table
from fishervoice.model_io.kaldi_models import open_object_reader, parse_accs, parse_gmm, parse_plda
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require
from fishervoice.utils.streams import is_pipe, open_input


def _read_object_fields(reader: ObjectReader) -> dict[str, Array | None]:
    if not reader.binary:
        reader.skip_space()
    if reader.peek() != b"<":
        return {"array": reader.read_array()}
    parsers: dict[str, Callable[[ObjectReader], object]] = {
        "<DiagGMM>": parse_gmm,
        "<GMMACCS>": parse_accs,
        "<Plda>": parse_plda,
    }
    return vars(parsers[reader.expect(*parsers)](reader))


def infer_rspecifier(name: str) -> str | None:
    """Return the rspecifier that reads `name`, or None for a file that holds a single object."""
    if is_specifier(name):
        return name
    if name.endswith(".scp"):
        return f"scp:{name}"
    if name == "-" or is_pipe(name):
        return f"ark:{name}"
    with open_input(name) as stream:
        return None if stream.read(64).lstrip().startswith((b"\0B", b"<", b"[")) else f"ark:{name}"


def iterate_named_arrays(name: str, key: str = "") -> Iterator[tuple[str, Array]]:
    """Yield the name and array of every entry, or only of the one called `key`."""
    rspecifier = infer_rspecifier(name)
    entries: Iterable[tuple[str, Array]]
    if rspecifier is None:
        with open_object_reader(name) as reader:
            entries = [
                (part, array) for part, array in _read_object_fields(reader).items() if isinstance(array, np.ndarray)
            ]
    elif key and parse_rspecifier(rspecifier).is_scp:
        table = open_table(rspecifier, "raw")
        entries = [(key, table[key])] if key in table else []
    else:
        entries = read_table(rspecifier, "raw")
    for entry in entries:
        if key in ("", entry[0]):
            yield entry
            if key:
                return
    require(not key, f"{name} has no entry '{key}'; run without --key to list them")

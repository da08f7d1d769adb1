"""Kaldi tables, read and written one entry at a time. A truncated table is an error."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from fishervoice.io.locations import read_locations
from fishervoice.io.objects import ObjectReader, ObjectWriter, require_finite
from fishervoice.io.specifiers import parse_location, parse_rspecifier, parse_wspecifier
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, error_context, require, require_keys
from fishervoice.utils.progress import track_progress
from fishervoice.utils.streams import is_regular_output, open_input, open_output

# "raw" is whatever the entry holds, NaN included.
Kind = Literal["matrix", "vector", "integers", "count", "raw"]
Value = TypeVar("Value")
_ROW_RANGE_SLACK = 3  # Kaldi lets a row range overrun by this much, for rounded segment ends.


def _check_entry(array: Array, kind: Kind) -> Array:
    """Return the array in the shape and type of `kind`, or raise InputError if it has another."""
    if kind in ("raw", "count"):
        return array
    require_finite(array)
    if kind == "integers":
        require(array.ndim == 1 and array.dtype.kind == "i", "expected a vector of integers; check the table")
        return array
    if kind == "matrix" and array.ndim == 1:
        require(array.size == 0, "expected a matrix, found a vector; check the table")
        array = array.reshape(0, 0)
    if kind == "vector" and array.ndim == 2:
        require(len(array) <= 1, f"expected a dense vector, found a matrix of {array.shape}; check the table")
        array = array.ravel()
    return array if array.dtype.kind == "f" else array.astype(np.float32)


def _read_entry(reader: ObjectReader, kind: Kind) -> Array:
    reader.begin()
    return np.array(reader.read_size()) if kind == "count" else reader.read_array()


def _apply_ranges(array: Array, ranges: tuple[slice, ...]) -> Array:
    require(len(ranges) <= array.ndim, "a vector has no column range; correct the scp line")
    for index_range, length, slack in zip(ranges, array.shape, (_ROW_RANGE_SLACK, 0), strict=False):
        is_inside = index_range.stop is None or (index_range.start < length and index_range.stop <= length + slack)
        require(is_inside, f"the range lies outside the entry's shape {array.shape}; correct the scp line")
    return array[ranges]


class ScpTable(Mapping[str, Array]):
    """A lazy mapping of an scp file's entries. The most recently used archive stays open, once in each process."""

    def __init__(self, name: str, kind: Kind) -> None:
        self._name = name
        self._kind = kind
        self._locations = read_locations(name)
        self._open_files = ExitStack()
        self._archive: tuple[tuple[str, int], ObjectReader] | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_open_files": ExitStack(), "_archive": None}

    def _seek_archive(self, name: str, offset: int) -> ObjectReader:
        archive_id = name, os.getpid()  # A forked process would otherwise share its parent's file position.
        if self._archive is None or self._archive[0] != archive_id:
            self._open_files.close()
            self._archive = None
            self._archive = archive_id, ObjectReader(self._open_files.enter_context(open_input(Path(name))))
        self._archive[1].stream.seek(offset)
        return self._archive[1]

    def __getitem__(self, key: str) -> Array:
        with error_context(f"{self._name}, key {key}"):
            name, offset, ranges = parse_location(self._locations[key])
            if offset is None:
                with open_input(name) as stream:
                    array = _read_entry(ObjectReader(stream), self._kind)
            else:
                array = _read_entry(self._seek_archive(name, offset), self._kind)
            return _check_entry(_apply_ranges(array, ranges) if ranges else array, self._kind)

    def __contains__(self, key: object) -> bool:
        return key in self._locations

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)


def _read_scp(name: str, kind: Kind, permissive: bool) -> Iterator[tuple[str, Array]]:
    table = ScpTable(name, kind)
    for key in track_progress(table, len(table)):
        try:
            yield key, table[key]
        except InputError as error:
            if not permissive:
                raise
            logging.warning("skipped, as the flag p asks: %s", error)


def _read_ark(name: str, kind: Kind) -> Iterator[tuple[str, Array]]:
    seen = set()
    with open_input(name) as stream, error_context(name):
        reader = ObjectReader(stream)
        while key := reader.read_token():
            is_single_object = key.startswith(("\0B", "[", "<"))
            require(not is_single_object, "this is a single object, not a table; name it without ark:")
            require(key.isprintable() and "\ufffd" not in key, "this is not a Kaldi archive; check the file's type")
            with error_context(f"key {key}"):
                require(key not in seen, "duplicate key; keep one of its entries")
                seen.add(key)
                array = _check_entry(_read_entry(reader, kind), kind)
            yield key, array


def read_table(rspecifier: str, kind: Kind) -> Iterator[tuple[str, Array]]:
    """Yield each key and its array, checked against `kind`. An empty table is an error."""
    is_scp, name, permissive = parse_rspecifier(rspecifier)
    is_empty = True
    for entry in _read_scp(name, kind, permissive) if is_scp else _read_ark(name, kind):
        is_empty = False
        yield entry
    require(not is_empty, f"{rspecifier} has no entries; check the step that wrote it")


def open_table(rspecifier: str, kind: Kind) -> Mapping[str, Array]:
    """Return the table for random access. An archive has no index, so it is loaded into memory."""
    is_scp, name, permissive = parse_rspecifier(rspecifier)
    return ScpTable(name, kind) if is_scp and not permissive else dict(read_table(rspecifier, kind))


class ConvertedTable(Mapping[str, Value]):
    """A table whose entries pass through `convert(key, entry)` as they are read."""

    def __init__(self, table: Mapping[str, Array], convert: Callable[[str, Array], Value]) -> None:
        self._table = table
        self._convert = convert

    def __getitem__(self, key: str) -> Value:
        return self._convert(key, self._table[key])

    def __contains__(self, key: object) -> bool:
        return key in self._table

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)


def stack_vectors(table: Mapping[str, Array], keys: Sequence[str], name: str, dim: int | None = None) -> Array:
    """Return the dense vectors of `keys` as the rows of one float32 matrix."""
    require(keys, f"no utterance is requested from {name}; check the list")
    require_keys(table, keys, name)
    vectors = np.empty((len(keys), len(table[keys[0]]) if dim is None else dim), np.float32)
    require(vectors.size, f"{name}: {keys[0]} is an empty vector; write zeros for an utterance without speech")
    for row, key in enumerate(keys):
        vector = table[key]
        if len(vector) != vectors.shape[1]:
            raise InputError(f"{name}: {key} has {len(vector)} dimensions, others {vectors.shape[1]}; use one system")
        vectors[row] = vector
    return vectors


def read_vectors(rspecifier: str, keys: Iterable[str] | None = None) -> tuple[list[str], Array]:
    """Return `keys`, or all keys, and their vectors as the rows of one matrix."""
    table = open_table(rspecifier, "vector")
    selected_keys = list(table if keys is None else keys)
    return selected_keys, stack_vectors(table, selected_keys, rspecifier)


@contextmanager
def write_table(wspecifier: str, compression_method: int | None = None) -> Iterator[Callable[[str, Array], None]]:
    """Yield the function write(key, array). The scp file has absolute paths, and appears after its archive."""
    ark, scp, binary = parse_wspecifier(wspecifier)
    require(scp is None or is_regular_output(ark), f"'{wspecifier}': an scp can only point into a file")
    ark_path = Path(ark).parent.resolve() / Path(ark).name
    seen = set()
    with ExitStack() as stack:
        index = stack.enter_context(open_output(scp)) if scp else None
        writer = ObjectWriter(stack.enter_context(open_output(ark)), binary=binary)

        def write(key: str, array: Array) -> None:
            with error_context(f"{ark}, key {key}"):
                require(key.split() == [key] and key.isprintable(), "a key cannot hold white space; rename it")
                require(key not in seen, "duplicate key; keep one of its entries")
                seen.add(key)
                writer.write_token(key)
                if index:
                    index.write(f"{key} {ark_path}:{writer.stream.tell()}\n".encode())
                writer.begin()
                writer.write_array(array, compression_method)

        yield write
        if index and scp and is_regular_output(scp):
            index.flush()
            writer.stream.flush()
            Path(scp).unlink(missing_ok=True)  # An old index must never point into the new archive.


def write_entries(wspecifier: str, entries: Iterable[tuple[str, Array]]) -> None:
    with write_table(wspecifier) as write:
        for key, array in entries:
            write(key, array)

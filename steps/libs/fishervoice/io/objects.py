"""Kaldi's objects (tokens, scalars, vectors, matrices), binary and text, with every length checked.

This is the only module that calls kaldiio: for the compressed-matrix codec, on bytes framed here.
"""

import io
import os
import re
import stat
import struct
from io import BufferedReader
from typing import IO

import numpy as np

from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, require

MAX_OBJECT_BYTES = 2 << 30
_MAX_WORD_BYTES = 4096
_WORD = re.compile(rb"\s*(\S*)[ \t]?")
_REST_OF_WORD = re.compile(rb"(\S*)[ \t]?")
_SIZE_WIDTHS = {b"\4": 4, b"\2": 2, b"\xfe": 2}
_FLOAT_TYPES: dict[str, np.dtype[np.floating]] = {"F": np.dtype("<f4"), "D": np.dtype("<f8")}
_SIZED_INT = np.dtype([("size", "i1"), ("value", "<i4")])
_FIXED_RANGES = {4: (-32768, 32767), 6: (0, 255), 7: (0, 1)}  # By compression method. kaldiio wraps around.
_TRUNCATED = "the data ends too early: the file is truncated or corrupt; write it again"


class ObjectReader:
    def __init__(self, stream: BufferedReader) -> None:
        self.stream = stream
        self.binary = False

    def peek(self) -> bytes:
        return self.stream.peek(1)[:1]

    def skip_space(self, characters: bytes = b" \t\r\n") -> None:
        while (character := self.peek()) and character in characters:
            self.stream.read(1)

    def read_token(self) -> str:
        """Return the next token and consume one space after it; "" at the end of the stream."""
        word = b""
        while buffered := self.stream.peek(1):
            match = (_REST_OF_WORD if word else _WORD).match(buffered)
            assert match
            word += match[1]
            self.stream.read(match.end())
            require(len(word) <= _MAX_WORD_BYTES, "this is not Kaldi data; check the file's type")
            if match.end(1) < len(buffered):
                break
        return word.decode("utf-8-sig", errors="replace") if word.startswith(b"\xef") else word.decode(errors="replace")

    def begin(self) -> None:
        """Read the header that distinguishes a binary object from a text one."""
        self.binary = self.peek() == b"\0"
        require(not self.binary or self.read_exactly(2) == b"\0B", "corrupt binary mark; write the file again")

    def expect(self, *tokens: str) -> str:
        token = self.read_token()
        if token not in tokens:
            raise InputError(f"expected {' or '.join(tokens)}, found {token[:30]!r}; check the file's type")
        return token

    def read_exactly(self, size: int) -> bytes:
        if size > 1 << 20:  # A corrupt header must not cause a large allocation.
            require(size <= MAX_OBJECT_BYTES, f"a header claims {size} bytes, over the limit of 2 GiB; it is corrupt")
            status = os.fstat(self.stream.fileno())
            if not stat.S_ISREG(status.st_mode):
                return b"".join(self.read_exactly(min(1 << 20, size - offset)) for offset in range(0, size, 1 << 20))
            require(size <= status.st_size - self.stream.tell(), _TRUNCATED)
        data = self.stream.read(size)
        require(len(data) == size, _TRUNCATED)
        return data

    def read_size(self) -> int:
        """Return the next non-negative integer, which in binary has 2 or 4 bytes."""
        if not self.binary:
            word = self.read_token()
            require(word.isdecimal(), f"expected a size, found {word[:30]!r}; the file is corrupt")
            return int(word)
        width = _SIZE_WIDTHS.get(self.read_exactly(1), 0)
        value = int.from_bytes(self.read_exactly(width), "little", signed=True)
        require(width and value >= 0, "a size field is corrupt; write the file again")
        return value

    def read_array(self) -> Array:
        if not self.binary:
            return self._read_text_array()
        if self.peek() == b"\x04":
            entries = np.frombuffer(self.read_exactly(self.read_size() * _SIZED_INT.itemsize), _SIZED_INT)
            require((entries["size"] == 4).all(), "this is not a vector of integers; check the table's type")
            return entries["value"].copy()
        token = self.expect("FM", "FV", "DM", "DV", "CM", "CM2", "CM3")
        if token[0] == "C":
            return self._read_compressed_matrix(token)
        shape = (self.read_size(), self.read_size()) if token[1] == "M" else (self.read_size(),)
        dtype = _FLOAT_TYPES[token[0]]
        count = shape[0] * shape[1] if len(shape) == 2 else shape[0]
        return np.frombuffer(self.read_exactly(count * dtype.itemsize), dtype).reshape(
            shape if count else (0,) * len(shape)
        )

    def _read_compressed_matrix(self, token: str) -> Array:
        from kaldiio.matio import read_matrix_or_vector

        header = self.read_exactly(16)
        _, _, rows, columns = struct.unpack("<ffii", header)
        require(rows >= 0 and columns >= 0, "a size field is corrupt; write the file again")
        if rows * columns == 0:
            self.skip_space(b"\0")  # Kaldi pads the header of an empty one.
            return np.zeros((0, 0), np.float32)
        body = self.read_exactly({"CM": (rows + 8) * columns, "CM2": 2 * rows * columns, "CM3": rows * columns}[token])
        with np.errstate(all="ignore"):  # The caller checks for values that are not finite.
            matrix = read_matrix_or_vector(io.BytesIO(b"\0B" + token.encode() + b" " + header + body))
            return np.ascontiguousarray(matrix, np.float32)

    def _read_text_array(self) -> Array:
        require(self.peek(), _TRUNCATED)
        line = self.stream.readline().removeprefix(b"\xef\xbb\xbf").lstrip(b" \t")
        require(not line.startswith(b"PKL"), "this entry is a pickle, which could run code; store plain arrays")
        if not line.startswith(b"["):
            numbers = _parse_numbers([line])[0]
            is_integer = (np.abs(numbers) < 2**31).all() and (numbers == np.round(numbers)).all()
            return numbers.astype(np.int32) if is_integer else numbers
        lines = [line[1:]]
        while b"]" not in lines[-1]:
            lines.append(self.stream.readline())
            require(lines[-1], _TRUNCATED)
        lines[-1], _, rest = lines[-1].partition(b"]")
        require(not rest.strip(), "there is text after ']'; start a new line there")
        return _parse_numbers(lines)[0] if len(lines) == 1 else _parse_numbers([row for row in lines if row.strip()])


def _parse_numbers(lines: list[bytes]) -> Array:
    rows = [line.split() for line in lines]
    require(len({len(row) for row in rows}) <= 1, "the rows differ in length; the matrix is corrupt")
    try:
        return np.array([[float(word) for word in row] for row in rows]) if rows else np.zeros((0, 0))
    except ValueError:
        raise InputError(f"expected numbers, found {lines[0][:30]!r}; is this a Kaldi ark, and not an scp?") from None


def require_finite(array: Array) -> None:
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError("it holds NaN or infinity; check the data that it was made from")


class ObjectWriter:
    def __init__(self, stream: IO[bytes], *, binary: bool = True) -> None:
        self.stream = stream
        self.binary = binary

    def begin(self) -> None:
        self.stream.write(b"\0B" if self.binary else b"")

    def write_token(self, token: str) -> None:
        self.stream.write(token.encode() + b" ")

    def write_size(self, value: int, *, short: bool = False) -> None:
        if self.binary:
            self.stream.write(struct.pack("<BH", 0xFE, value) if short else struct.pack("<bi", 4, value))
        else:
            self.write_token(str(value))

    def write_array(self, array: Array, compression_method: int | None = None) -> None:
        """Write integers as an int32 vector, float64 as double, and all else as float."""
        require_finite(array)
        if array.size == 0:
            array = array.reshape((0,) * array.ndim)  # Kaldi has no matrix of 0 by n.
        if not self.binary:
            self.stream.write(_format_text_array(array).encode())
        elif array.dtype.kind in "iu":
            entries = np.empty(len(array), _SIZED_INT)
            entries["size"] = 4
            entries["value"] = array
            self.write_size(len(array))
            self.stream.write(entries.tobytes())
        elif compression_method and array.ndim == 2 and len(array) > 1:  # A single row would only grow.
            from kaldiio.matio import write_array

            encoded = io.BytesIO()
            array = np.clip(array, *_FIXED_RANGES.get(compression_method, (-np.inf, np.inf)))
            with np.errstate(all="ignore"):  # A constant column divides zero by zero, harmlessly.
                write_array(encoded, array.astype(np.float32), compression_method=compression_method)
            self.stream.write(encoded.getbuffer()[2:])
        else:
            letter = "D" if array.dtype == np.float64 else "F"
            self.write_token(letter + "VM"[array.ndim - 1])
            for length in array.shape:
                self.write_size(length)
            self.stream.write(np.ascontiguousarray(array, _FLOAT_TYPES[letter]).data)


def _format_text_array(array: Array) -> str:
    if array.dtype.kind in "iu":
        return " ".join(map(str, array.tolist())) + " \n"
    number_format = "%.17g" if array.dtype == np.float64 else "%.9g"
    rows = [" ".join([number_format] * len(row)) % tuple(row) for row in np.atleast_2d(array).tolist()]
    return f" [ {rows[0]} ]\n" if array.ndim == 1 else " [" + "".join(f"\n  {row}" for row in rows) + " ]\n"

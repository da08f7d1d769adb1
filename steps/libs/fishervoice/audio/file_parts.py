"""Find audio that a file's first header does not cover: files joined by `cat`, and samples past a stale length."""

import io
import re
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SCAN_BLOCK_BYTES = 1 << 18
_MAX_SIGNATURE_BYTES = 32
_MIN_TRAILING_AUDIO_BYTES = 1024  # Anything shorter is padding or an ID3v1 tag.
_METADATA_PREFIXES = b"ID3", b"id3 ", b"APETAGEX", b"LIST", b"list", b"junk", b"levl"
_OGG_DATA_PAGE = b"OggS\0\0"


class _Signature(NamedTuple):
    """The start of a format's file. `anchor` is a literal at `anchor_offset` of `pattern`, and is quick to find."""

    anchor: bytes
    anchor_offset: int
    pattern: bytes


_OGG = _Signature(b"OggS\0\2", 0, rb"OggS\x00\x02\x00{8}")
# MP3, ADTS, AC-3, AVI and the MPEG streams are absent: FFmpeg decodes across their joins.
_SIGNATURES = (
    _Signature(b"WAVE", 8, rb"R(IFF|IFX|F64)....WAVE[ -~]{4}"),
    _Signature(b"fLaC", 0, rb"fLaC[\x00\x80]\x00\x00\x22"),
    _Signature(b"ftyp", 4, rb"\x00\x00\x00.ftyp[ -~]{4}"),  # MP4
    _Signature(b"\x1a\x45\xdf\xa3", 0, rb"\x1a\x45\xdf\xa3.{1,8}\x42[\x82\x86]"),  # Matroska
    _OGG,
    _Signature(b"FORM", 0, rb"FORM....AIF[FC]"),
    _Signature(b".snd\0\0", 0, rb"\.snd\x00\x00.{6}\x00\x00\x00"),
    _Signature(b"caff\0\1", 0, rb"caff\x00\x01\x00\x00desc"),
    _Signature(b"riff\x2e\x91", 0, rb"riff\x2e\x91\xcf\x11\xa5\xd6"),  # Wave64
    _Signature(b"NIST_1A\n", 0, rb"NIST_1A\n"),
    _Signature(b"\x30\x26\xb2\x75", 0, rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11"),  # ASF
    _Signature(b"FLV\1", 0, rb"FLV\x01.\x00\x00\x00\x09"),
    _Signature(b"TTA1\1\0", 0, rb"TTA1\x01\x00.\x00"),
    _Signature(b"#!AMR", 0, rb"#!AMR(-WB)?\n"),
)


class FileView(io.RawIOBase):
    """A byte range of a seekable file, with a position of its own, so that several decoders can share the file."""

    def __init__(self, file: IO[bytes], start: int = 0, stop: int | None = None) -> None:
        self._file = file
        self._position = 0
        self.start = start
        self.stop = file.seek(0, io.SEEK_END) if stop is None else stop

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.stop - self.start}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        destination = memoryview(buffer).cast("B")
        byte_count = min(len(destination), self.stop - self.start - self._position)
        if byte_count <= 0:
            return 0
        data = read_at(self._file, self.start + self._position, byte_count)
        destination[: len(data)] = data
        self._position += len(data)
        return len(data)


def read_at(file: IO[bytes], offset: int, byte_count: int) -> bytes:
    """Return up to `byte_count` bytes from `offset`. This moves the file's position."""
    file.seek(offset)
    return file.read(byte_count)


def _find_literal(file: IO[bytes], literal: bytes, start: int) -> int | None:
    """Return the offset of the first occurrence of `literal` from `start`, or None."""
    while len(block := read_at(file, start, _SCAN_BLOCK_BYTES)) >= len(literal):
        index = block.find(literal)
        if index >= 0:
            return start + index
        start += len(block) - len(literal) + 1
    return None


def _has_signature(header: bytes, signature: _Signature) -> bool:
    return re.match(signature.pattern, header, re.DOTALL) is not None


def _identify_format(file: IO[bytes], offset: int) -> _Signature | None:
    header = read_at(file, offset, _MAX_SIGNATURE_BYTES)
    return next((signature for signature in _SIGNATURES if _has_signature(header, signature)), None)


def find_next_part(file: IO[bytes], start: int = 0) -> int | None:
    """Return the offset of the next file of the same format as the one at `start`, or None."""
    signature = _identify_format(file, start)
    if signature is None:
        return None
    # An Ogg file begins with one such page for each of its streams.
    offset = _find_literal(file, _OGG_DATA_PAGE, start) if signature is _OGG else start + signature.anchor_offset
    while offset is not None:
        offset = _find_literal(file, signature.anchor, offset + 1)
        if offset is not None and _identify_format(file, offset - signature.anchor_offset) is signature:
            return offset - signature.anchor_offset
    return None


def iterate_parts(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    """Yield the (start, stop) byte offsets of each file that was joined into `file`; one pair for an ordinary file."""
    start = 0
    while (stop := find_next_part(file, start)) is not None:
        yield start, stop
        start = stop
    yield start, file.seek(0, io.SEEK_END)


def is_file_header(file: IO[bytes], offset: int) -> bool:
    """Return whether a file of a known format starts at `offset`."""
    return _identify_format(file, offset) is not None


def has_trailing_audio(file: IO[bytes], start: int, stop: int) -> bool:
    """Return whether the bytes between a header's stated end, `start`, and `stop` are samples and not metadata.

    A recorder that crashed, or that wrote to a pipe, leaves a length that is too short.
    """
    if stop - start < _MIN_TRAILING_AUDIO_BYTES:
        return False
    for padding in (0, 1):  # Chunks are aligned to two bytes.
        header = read_at(file, start + padding, 8)
        chunk_size = min(int.from_bytes(header[4:], "little"), int.from_bytes(header[4:], "big"))
        is_chunk = re.match(rb"[A-Za-z_][\w ]{3}", header) and chunk_size <= stop - start
        if is_chunk or header.startswith(_METADATA_PREFIXES):
            return False
    return True

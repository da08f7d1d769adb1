"""Kaldi's wave archives."""

from collections.abc import Iterator

from fishervoice.io.objects import ObjectReader
from fishervoice.utils.errors import error_context, require
from fishervoice.utils.streams import open_input


def read_wave_entry(reader: ObjectReader) -> bytes:
    """Return the archive's next entry, which is a complete WAV file."""
    header = reader.read_exactly(8)
    require(header.startswith(b"RIFF"), "this is not an entry of a wave archive; check the file and the offset")
    return header + reader.read_exactly(int.from_bytes(header[4:], "little"))


def read_wave_archive(name: str) -> Iterator[tuple[str, bytes]]:
    with open_input(name) as stream, error_context(name):
        reader = ObjectReader(stream)
        require(reader.peek(), "it has no entries; check the step that wrote it")
        while key := reader.read_token():
            with error_context(f"key {key[:80]}"):
                wave = read_wave_entry(reader)
            yield key, wave

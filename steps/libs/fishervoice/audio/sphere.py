"""NIST SPHERE: what libsndfile lacks (shorten) or does not check (truncation, unnamed mu-law)."""

import io
from typing import IO

import soundfile

from fishervoice.utils.errors import InputError, require

MAGIC = b"NIST_1A"
_MAX_HEADER_BYTES = 1 << 20


def _read_header(stream: IO[bytes]) -> tuple[int, dict[str, str]]:
    size = stream.read(16)[8:].strip()
    require(size.isdigit() and 16 < int(size) <= _MAX_HEADER_BYTES, "corrupt SPHERE header; copy the file again")
    text, end, _ = stream.read(int(size) - 16).decode("latin-1").partition("end_head")
    require(end, "truncated SPHERE header; copy the file again")
    lines = (line.split(None, 2) for line in text.splitlines())
    return int(size), {fields[0]: fields[2].strip() for fields in lines if len(fields) == 3}


def _get_integer_field(header: dict[str, str], name: str, default: str = "") -> int:
    value = header.get(name, default)
    require(value.isdecimal() and len(value) < 12, f"the SPHERE header has no valid {name}; copy the file again")
    return int(value)


def _decode_shorten(stream: IO[bytes]) -> soundfile.SoundFile:
    try:
        import desphere
    except ImportError:
        raise InputError(
            "shorten-compressed SPHERE needs the extra 'shorten': pip install desphere==0.1.1, "
            "or decode with sph2pipe in wav.scp"
        ) from None
    stream.seek(0)
    try:
        return soundfile.SoundFile(io.BytesIO(desphere.transcode_bytes(stream.read())))
    except (desphere.DesphereError, ArithmeticError, LookupError, ValueError) as error:
        raise InputError(f"truncated or corrupt shorten data ({error}); copy the file again") from None


def open_sphere(stream: IO[bytes]) -> soundfile.SoundFile:
    header_bytes, header = _read_header(stream)
    coding = header.get("sample_coding", "")
    sample_bytes = _get_integer_field(header, "sample_n_bytes")
    channels = _get_integer_field(header, "channel_count", "1")
    if "shorten" in coding:
        decoder = _decode_shorten(stream)
    elif not coding and sample_bytes == 1:  # These are mu-law in the LDC corpora, as sph2pipe assumes.
        rate = _get_integer_field(header, "sample_rate")
        require(rate and channels, "corrupt SPHERE header; copy the file again")
        stream.seek(header_bytes)
        decoder = soundfile.SoundFile(io.BytesIO(stream.read()), "r", rate, channels, "ULAW", format="RAW")
    else:
        stream.seek(0)
        decoder = soundfile.SoundFile(stream)
    stated_sample_count = _get_integer_field(header, "sample_count", "0")
    require(
        decoder.frames >= stated_sample_count,
        f"truncated SPHERE file, with {decoder.frames} of {stated_sample_count} samples; copy the file again",
    )
    return decoder

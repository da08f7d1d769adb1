"""Open the files that libsndfile reads completely and seeks in exactly: PCM, FLAC of a stated length, and SPHERE."""

import io
import os
from typing import IO

import soundfile

from fishervoice.audio import sphere
from fishervoice.audio.file_parts import FileView, find_next_part, has_trailing_audio, is_file_header, read_at
from fishervoice.utils.errors import InputError

_UNKNOWN_LENGTH = 2**63 - 1  # What libsndfile reports for a FLAC stream written to a pipe.
_MP3_MAGIC = b"ID3", b"\xff"  # libsndfile would print warnings about these on stderr.
_BYTES_PER_SAMPLE = {
    **dict.fromkeys(("PCM_S8", "PCM_U8", "ULAW", "ALAW"), 1),
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
# The containers that hold their samples in one block, each with its default byte order.
_BYTE_ORDERS = dict.fromkeys(("WAV", "WAVEX", "RF64", "W64"), "LITTLE") | dict.fromkeys(("AIFF", "AU", "CAF"), "BIG")


def _open_sound_file(stream: IO[bytes]) -> soundfile.SoundFile | None:
    try:
        # A descriptor spares a Python callback per read.
        sound = soundfile.SoundFile(stream if isinstance(stream, io.BytesIO) else os.dup(stream.fileno()))
    except soundfile.LibsndfileError:
        return None
    if sound.subtype in _BYTES_PER_SAMPLE and sound.frames != _UNKNOWN_LENGTH:
        return sound
    sound.close()
    return None


def _open_headerless(samples: FileView, header: soundfile.SoundFile) -> soundfile.SoundFile:
    """Return a decoder that reads all of `samples` in the encoding that `header` states."""
    byte_order = _BYTE_ORDERS[header.format] if header.endian == "FILE" else header.endian
    return soundfile.SoundFile(samples, "r", header.samplerate, header.channels, header.subtype, byte_order, "RAW")


def open_with_libsndfile(stream: IO[bytes]) -> soundfile.SoundFile | None:
    """Return a decoder, or None if the file needs PyAV: it is compressed otherwise, or is several joined files."""
    header = read_at(stream, 0, 8)
    if header.startswith(_MP3_MAGIC):
        return None
    stream.seek(0)
    sound = sphere.open_sphere(stream) if header.startswith(sphere.MAGIC) else _open_sound_file(stream)
    if sound is None:
        return None
    data_start = stream.tell()  # libsndfile shares this position, and it is restored below.
    file_size = stream.seek(0, io.SEEK_END)
    is_complete_wav = header.startswith(b"RIFF") and 8 + int.from_bytes(header[4:], "little") == file_size
    if not is_complete_wav and find_next_part(stream) is not None:
        sound.close()
        return None
    if sound.format in _BYTE_ORDERS and not header.startswith(sphere.MAGIC):
        stated_stop = data_start + sound.frames * sound.channels * _BYTES_PER_SAMPLE[sound.subtype]
        if stated_stop < file_size and is_file_header(stream, stated_stop):
            sound.close()
            raise InputError("it joins files of different formats; pass them separately")
        if has_trailing_audio(stream, stated_stop, file_size):
            with sound:
                return _open_headerless(FileView(stream, data_start), sound)
    stream.seek(data_start)
    return sound

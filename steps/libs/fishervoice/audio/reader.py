"""Audio from a file or a pipe, as mono float32 on the 16-bit scale that Kaldi uses.

libsndfile reads uncompressed samples, FLAC that states its length, and SPHERE. PyAV reads all else, joined files too.
"""

import io
import logging
import math
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import soundfile

from fishervoice.audio.blocks import to_mono
from fishervoice.audio.uncompressed import open_with_libsndfile
from fishervoice.audio.wave_archives import read_wave_entry
from fishervoice.features.resampling import resample_blocks
from fishervoice.io.objects import ObjectReader
from fishervoice.io.specifiers import split_offset
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, error_context, require
from fishervoice.utils.streams import PathLike, is_pipe, open_input, open_output
from fishervoice.utils.text import escape_unprintable

if TYPE_CHECKING:
    from fishervoice.audio.pyav_decoder import PyAvDecoder

AudioDecoder: TypeAlias = "soundfile.SoundFile | PyAvDecoder"
AudioSource: TypeAlias = Path | str | bytes  # A str is a line of a wav.scp, and may be a pipe; bytes are a file.
FULL_SCALE = 32768.0
MAX_HOURS = 24
_BLOCK_VALUES = 1 << 20


def _open_decoder(stream: IO[bytes], track_index: int | None) -> AudioDecoder:
    decoder = None if track_index else open_with_libsndfile(stream)  # Its formats have only track 0.
    if decoder is not None:
        return decoder
    from fishervoice.audio.pyav_decoder import PyAvDecoder  # Slow to import.

    return PyAvDecoder(stream, track_index, MAX_HOURS)


def _require_regular_file(path: PathLike) -> None:
    """Reject a FIFO, socket or device. Opening one can block forever, and it cannot be read twice."""
    try:
        mode = os.stat(path).st_mode
    except (OSError, ValueError):
        return  # Opening it gives the error message.
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        file_type = "a named pipe (FIFO)" if stat.S_ISFIFO(mode) else "a device or socket"
        raise InputError(f"{path} is {file_type}, not a regular file; save its audio to a file")


@contextmanager
def _translate_decoding_errors() -> Iterator[None]:
    try:
        yield
    except soundfile.LibsndfileError as error:
        reason = error.error_string.rstrip(". ") or "bad data"
        raise InputError(f"it is truncated or corrupt ({reason}); copy it again") from None


@contextmanager
def open_audio(source: PathLike | bytes, track_index: int | None = None) -> Iterator[AudioDecoder]:
    """Yield a seekable decoder of one track or, by default, of all that are not alternatives to the default track.

    A pipe runs once, however many segments are read from it.
    """
    with ExitStack() as stack:
        stream: IO[bytes]
        archive_name, offset = ("", None) if isinstance(source, bytes) else split_offset(source)
        if isinstance(source, bytes):
            stream = io.BytesIO(source)
            source = "the audio"
        elif is_pipe(source) or source == "-":
            stream = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            with open_input(source) as piped:
                shutil.copyfileobj(piped, stream)
            stream.seek(0)
        elif offset is not None:
            with open_input(archive_name) as archive, error_context(source):
                archive.seek(offset)
                stream = io.BytesIO(read_wave_entry(ObjectReader(archive)))
        else:
            _require_regular_file(source)
            stream = stack.enter_context(open_input(source)).raw  # type: ignore[assignment]
        with error_context(f"cannot decode {source}"), _translate_decoding_errors():
            decoder = stack.enter_context(closing(_open_decoder(stream, track_index)))
        yield decoder


def warn_about_omitted_tracks(decoder: AudioDecoder, name: str) -> None:
    """Log a warning if the container has audio tracks that `decoder` does not decode."""
    if not isinstance(decoder, soundfile.SoundFile) and decoder.omitted_tracks:
        tracks = ", ".join(f"{index} ({reason})" for index, reason in sorted(decoder.omitted_tracks.items()))
        logging.warning(escape_unprintable(f"{name}: not reading audio track {tracks}; --track selects one"))


class AudioInfo(NamedTuple):
    seconds: float
    rate: int
    channels: int


def get_stated_seconds(decoder: AudioDecoder) -> float:
    """Return the duration that the header states, without decoding. For compressed audio it may be an estimate."""
    return decoder.frames / decoder.samplerate if isinstance(decoder, soundfile.SoundFile) else decoder.stated_seconds


def require_rate(rate: int, min_rate: int) -> None:
    require(rate >= min_rate, f"sampled at {rate} Hz, and the model needs {min_rate} Hz or more")


def read_audio_info(source: PathLike | bytes) -> AudioInfo:
    with open_audio(source) as decoder:
        return AudioInfo(decoder.frames / decoder.samplerate, decoder.samplerate, decoder.channels)


def read_multichannel_blocks(decoder: AudioDecoder, start: float = 0, end: float | None = None) -> Iterator[Array]:
    """Yield float32 blocks of shape (samples, channels) at the file's rate, from `start` to `end` seconds."""
    position = round(start * decoder.samplerate)
    stop = math.inf if end is None else round(end * decoder.samplerate)
    has_exact_length = isinstance(decoder, soundfile.SoundFile)
    as_integers = decoder.subtype == "PCM_16"  # Faster than libsndfile's own conversion.
    if has_exact_length:
        stop = min(stop, decoder.frames)
        require(stop - position <= MAX_HOURS * 3600 * decoder.samplerate, f"over {MAX_HOURS} hours of audio; cut it up")
    with _translate_decoding_errors():
        if position < stop and not (isinstance(decoder, soundfile.SoundFile) and decoder.tell() == position):
            decoder.seek(position)
        while position < stop:
            length = int(min(stop - position, _BLOCK_VALUES // decoder.channels))
            block = decoder.read(length, "int16" if as_integers else "float32", always_2d=True)
            if not len(block):
                require(not has_exact_length, "the audio ends before its header says: it is truncated; copy it again")
                return
            position += len(block)
            yield block.astype(np.float32) if as_integers else _scale_floats(block)


def _scale_floats(block: Array) -> Array:
    # Float files that hold 16-bit values would otherwise overflow the power spectrum.
    if not np.abs(block).max() <= 2 * FULL_SCALE:
        cause = "are far out of range" if np.isfinite(block).all() else "hold NaN or infinity"
        raise InputError(f"the samples {cause}; export the audio again")
    return block * np.float32(FULL_SCALE)


def read_blocks(
    decoder: AudioDecoder, rate: float, channel: int | None = None, start: float = 0, end: float | None = None
) -> Iterator[Array]:
    """Yield mono blocks at `rate` Hz, from `start` to `end` seconds, clipped to the recording."""
    mono_blocks = (to_mono(block, channel) for block in read_multichannel_blocks(decoder, start, end))
    return resample_blocks(mono_blocks, decoder.samplerate, rate)


def read_samples(
    decoder: AudioDecoder, rate: float, channel: int | None = None, start: float = 0, end: float | None = None
) -> Array:
    """Return the output of read_blocks as one array. It grows in place, so a long recording is in memory once."""
    sample_blocks = read_blocks(decoder, rate, channel, start, end)
    first_block = next(sample_blocks, np.zeros(0, np.float32))
    second_block = next(sample_blocks, None)
    if second_block is None:
        return first_block
    samples = bytearray()
    for block in chain([first_block, second_block], sample_blocks):
        samples += np.ascontiguousarray(block).data
    return np.frombuffer(samples, np.float32)


def to_int16(samples: Array) -> Array:
    return np.clip(np.rint(samples), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def encode_audio(samples: Array, rate: int, file_format: str = "WAV") -> bytes:
    encoded = io.BytesIO()
    soundfile.write(encoded, to_int16(samples), rate, format=file_format)
    return encoded.getvalue()


def write_wav(path: PathLike, samples: Array, rate: int) -> None:
    with open_output(path) as stream:
        stream.write(encode_audio(samples, rate))

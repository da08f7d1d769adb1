"""Compressed audio and the audio of videos, through PyAV, behind the part of soundfile's interface that we use."""

import io
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from fishervoice.audio.blocks import iterate_chunks, to_mono
from fishervoice.audio.containers import decode_track, get_recorded_rate, open_container
from fishervoice.audio.file_parts import iterate_parts
from fishervoice.audio.timeline import BLOCK_SAMPLES, SampleFormat
from fishervoice.audio.tracks import select_tracks
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, require

_MAX_BUFFERED_VALUES = 1 << 23  # Over a minute of stereo: a short file is decoded once, and segments may overlap.


def _stack_tracks(tracks: Sequence[Iterator[Array]]) -> Iterator[Array]:
    """Yield blocks with one column per track, each mixed to mono. A track that ends early is padded with silence."""
    columns = [
        iterate_chunks((to_mono(block, None) for block in track if len(block)), BLOCK_SAMPLES, BLOCK_SAMPLES)
        for track in tracks
    ]
    for track_chunks in zip_longest(*columns, fillvalue=np.zeros(0, np.float32)):
        block = np.zeros((max(map(len, track_chunks)), len(track_chunks)), np.float32)
        for column_index, chunk in enumerate(track_chunks):
            block[: len(chunk), column_index] = chunk
        yield block


class PyAvDecoder:
    """Decodes from the start, so that every position is exact, and buffers only the latest samples.

    Where several tracks are selected, each is one channel.
    """

    subtype = "FLOAT"

    def __init__(self, file: IO[bytes], track_index: int | None, max_hours: int) -> None:
        self._file = file
        self._track_index = track_index
        self._max_hours = max_hours
        self._position = 0
        container = open_container(file)
        selection = select_tracks(container, track_index)
        tracks = [container.streams.audio[index] for index in selection.indices]
        self.samplerate = max(map(get_recorded_rate, tracks))
        self.channels = len(tracks) if len(tracks) > 1 else tracks[0].codec_context.channels
        self.stated_seconds = max(container.duration or 0, 0) / av.time_base  # May be an estimate, or 0.
        self.track_count = len(container.streams.audio)
        self.omitted_tracks = selection.omitted
        self._sample_formats = [SampleFormat(self.samplerate, track.codec_context.layout) for track in tracks]
        self._unread_container: InputContainer | None = container
        self._rewind()

    def _open_part(self, start: int, stop: int) -> InputContainer:
        """Return a container of these bytes. Opening takes a tenth of a short file's time, so the first is reused."""
        container = self._unread_container
        if container is None or stop - start < self._file.seek(0, io.SEEK_END):
            return open_container(self._file, start, stop)
        self._unread_container = None
        return container

    def _rewind(self) -> None:
        self._blocks = self._decode_blocks()
        self._buffer = deque[Array]()
        self._buffer_start = 0
        self._buffer_stop = 0

    def _decode_blocks(self) -> Generator[Array]:
        for start, stop in iterate_parts(self._file):
            containers = [self._open_part(start, stop) for _ in self._sample_formats]
            indices = select_tracks(containers[0], self._track_index).indices
            require(
                len(indices) == len(containers),
                f"it joins files with {len(containers)} and {len(indices)} audio tracks; pass them separately",
            )
            tracks = [
                decode_track(container, index, sample_format, self._max_hours * 3600)
                for container, index, sample_format in zip(containers, indices, self._sample_formats, strict=True)
            ]
            yield from _stack_tracks(tracks) if len(tracks) > 1 else tracks[0]

    def _buffer_next_block(self) -> bool:
        """Return False at the end of the audio."""
        try:
            block = next(self._blocks, None)
        except av.FFmpegError as error:
            raise InputError(f"it is corrupt ({error.strerror}); copy it again") from None
        if block is None:
            return False
        self._buffer.append(block)
        self._buffer_stop += len(block)
        while len(self._buffer) > 1 and (self._buffer_stop - self._buffer_start) * self.channels > _MAX_BUFFERED_VALUES:
            self._buffer_start += len(self._buffer.popleft())
        max_samples = self._max_hours * 3600 * self.samplerate
        require(self._buffer_stop <= max_samples, f"over {self._max_hours} hours of audio; cut it into parts")
        return True

    @cached_property
    def frames(self) -> int:
        """The number of samples per channel, found by decoding to the end."""
        while self._buffer_next_block():
            pass
        return self._buffer_stop

    def seek(self, position: int) -> None:
        self._position = position

    def read(self, frames: int, dtype: str, always_2d: bool) -> Array:
        """Return up to `frames` samples from the current position, with shape (samples, channels)."""
        if self._position < self._buffer_start:
            self.close()
            self._rewind()
        stop = self._position + frames
        parts = [np.zeros((0, self.channels), dtype)]
        block_start = self._buffer_start
        for block in self._buffer:
            parts.append(block[max(self._position - block_start, 0) : max(stop - block_start, 0)])
            block_start += len(block)
        while (block_start := self._buffer_stop) < stop and self._buffer_next_block():
            if self._buffer_stop > self._position:
                parts.append(self._buffer[-1][max(self._position - block_start, 0) : stop - block_start])
        samples = np.concatenate(parts)
        self._position += len(samples)
        return samples

    def close(self) -> None:
        self._blocks.close()
        if self._unread_container is not None:
            self._unread_container.close()
            self._unread_container = None

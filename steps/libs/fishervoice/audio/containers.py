"""Demultiplex and decode one audio track of a container with PyAV."""

import math
from collections.abc import Iterator
from typing import IO, Any

import av

from fishervoice.audio.file_parts import FileView, find_next_part, has_trailing_audio, read_at
from fishervoice.audio.timeline import SampleFormat, Timeline, align_frames
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, require

_OPUS_RATES = 8000, 12000, 16000, 24000, 48000
_DISCONTINUOUS_FORMATS = "mpegts", "mpeg"
_DISCONTINUITY_SECONDS = 10  # The default of ffmpeg's -dts_delta_threshold.


def open_container(file: IO[bytes], start: int = 0, stop: int | None = None) -> av.container.InputContainer:
    """Open the container in the bytes from `start` to `stop`."""
    view = FileView(file, start, stop)
    options = {"protocol_whitelist": "none"}  # So that a playlist can reach neither other files nor the network.
    header = read_at(file, start, 12)
    if header.startswith(b"RIFF") and header.endswith(b"WAVE"):
        stated_stop = start + 8 + int.from_bytes(header[4:8], "little")
        options["ignore_length"] = str(int(has_trailing_audio(file, stated_stop, view.stop)))
    try:
        return av.open(view, "r", options=options)
    except av.FFmpegError:
        is_joined = find_next_part(file) is not None
        require(not is_joined, "it joins several files, which cannot be decoded together; pass them separately")
        raise InputError("it is not audio, or its header is corrupt; check the file") from None


def get_recorded_rate(track: av.AudioStream) -> int:
    """Return the sample rate in Hz. Opus decodes at 48 kHz, and its header has the input rate (RFC 7845, 5.1)."""
    header = track.codec_context.extradata or b""
    input_rate = int.from_bytes(header[12:16], "little") if header.startswith(b"OpusHead") else 0
    return next((rate for rate in _OPUS_RATES if 0 < input_rate <= rate), track.codec_context.sample_rate)


def _get_stated_end(container: av.container.InputContainer, track: av.AudioStream) -> float:
    """Return the timestamp, in seconds, that a complete file reaches; 0 for a format that only estimates it."""
    if container.format.name.startswith("matroska"):
        return (container.duration or 0) / av.time_base
    if container.format.name.startswith("mov") and track.duration and track.time_base:
        return float(((track.start_time or 0) + track.duration) * track.time_base)
    return 0


def _decode_frames(container: av.container.InputContainer, track: av.AudioStream) -> Iterator[av.AudioFrame]:
    """Yield the track's frames, then raise InputError if the file was truncated or too many packets were corrupt."""
    # Matroska states one duration, that of its longest stream.
    streams = tuple(container.streams) if container.format.name.startswith("matroska") else (track,)
    last_packets = {}
    packet_count = 0
    corrupt_count = 0
    for packet in container.demux(streams):
        if packet.pts is not None:
            last_packets[packet.stream_index] = packet
        if packet.stream is track:
            packet_count += 1
            try:
                yield from track.decode(packet)
            except av.FFmpegError:  # Tags and the joins of MP3 files do not decode either.
                corrupt_count += 1
    require(
        corrupt_count <= 2 + packet_count // 20,
        f"{corrupt_count} of its {packet_count} packets do not decode: it is corrupt; copy it again",
    )
    actual_end = max(map(_get_packet_end, last_packets.values()), default=0)
    stated_end = _get_stated_end(container, track)
    require(
        actual_end > 0.98 * stated_end - 1,
        f"it ends after {actual_end:.0f} s of {stated_end:.0f}: it is truncated; copy it again",
    )


def _get_packet_end(packet: "av.Packet[Any]") -> float:
    return float(((packet.pts or 0) + (packet.duration or 0)) * (packet.time_base or 0))


def decode_track(
    container: av.container.InputContainer, track_index: int, sample_format: SampleFormat, max_seconds: float
) -> Iterator[Array]:
    """Yield blocks of shape (samples, channels) from the start of the container's earliest stream, and close it."""
    with container:
        # With one stream, any offset from the container's start is the codec's delay.
        has_origin = len(container.streams) > 1 and container.start_time is not None
        is_discontinuous = container.format.name in _DISCONTINUOUS_FORMATS
        timeline = Timeline(
            origin=(container.start_time or 0) / av.time_base if has_origin else None,
            max_seconds=max_seconds,
            max_gap_seconds=_DISCONTINUITY_SECONDS if is_discontinuous else math.inf,
        )
        frames = _decode_frames(container, container.streams.audio[track_index])
        yield from align_frames(frames, timeline, sample_format)

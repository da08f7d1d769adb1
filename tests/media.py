"""Containers with chosen tracks and timestamps, written with PyAV."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

import av
import numpy as np

RATE = 16000


@dataclass
class Track:
    samples: np.ndarray  # int16 at RATE, with shape (samples,) or (samples, 2).
    codec: str = "flac"
    # From a packet's time in seconds to its new time, or to None for a lost packet.
    map_time: Callable[[float], float | None] = lambda seconds: seconds
    metadata: dict = field(default_factory=dict)
    disposition: av.stream.Disposition | None = None


def _encode_track(container, track):
    layout = "mono" if track.samples.ndim == 1 else "stereo"
    stream = container.add_stream(track.codec, RATE, layout=layout)
    stream.metadata.update(track.metadata)
    if track.disposition is not None:
        stream.disposition = track.disposition
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(track.samples).reshape(1, -1), layout=layout)
    frame.sample_rate = RATE
    frame.time_base = Fraction(1, RATE)
    frame.pts = 0
    for packet in stream.encode(frame) + stream.encode(None):
        seconds = track.map_time(float((packet.pts or 0) * packet.time_base))
        if seconds is not None and packet.size:
            packet.pts = packet.dts = round(seconds / packet.time_base)
            yield packet


def _encode_video(container, seconds):
    stream = container.add_stream("mpeg4", 2, width=16, height=16)
    frames = [av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8)) for _ in range(2 * seconds)]
    return [packet for frame in [*frames, None] for packet in stream.encode(frame)]


def encode_container(container_format, *tracks, video_seconds=0):
    """Return the bytes of a file with these audio tracks, and a video that starts at time 0."""
    file = io.BytesIO()
    with av.open(file, "w", container_format) as container:
        packets = _encode_video(container, video_seconds) if video_seconds else []
        for track in tracks:
            packets += _encode_track(container, track)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()

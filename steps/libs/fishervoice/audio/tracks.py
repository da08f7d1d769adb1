"""Choose which audio tracks of a container to decode."""

from typing import NamedTuple

import av
from av.stream import Disposition

from fishervoice.utils.errors import require

_ALTERNATIVE_DISPOSITIONS = (
    Disposition.comment | Disposition.dub | Disposition.karaoke | Disposition.visual_impaired | Disposition.descriptions
)


class TrackSelection(NamedTuple):
    """Tracks are numbered from 0 among the container's audio streams."""

    indices: list[int]
    omitted: dict[int, str]  # The reason, by index. Empty if the user chose the track.


def _is_decodable(track: av.AudioStream) -> bool:
    codec = track.codec_context
    return bool(codec and codec.sample_rate and codec.channels)


def _get_language(track: av.AudioStream) -> str | None:
    return None if track.language in (None, "", "und") else track.language


def _find_omission_reason(track: av.AudioStream) -> str | None:
    """Return why the track is not part of the main audio, whatever the other tracks are; or None."""
    if not _is_decodable(track):
        return "no decoder"
    title = " ".join(track.metadata.get(key, "") for key in ("title", "name", "handler_name"))
    if track.disposition & _ALTERNATIVE_DISPOSITIONS or "commentary" in title.lower():
        return "marked as commentary or another alternative"
    return None


def select_tracks(container: av.container.InputContainer, requested_index: int | None) -> TrackSelection:
    """Return the requested track, or else the default one and all others that are not marked as alternatives to it."""
    tracks = dict(enumerate(container.streams.audio))
    require(tracks, "it has no audio track; check the file")
    if requested_index is not None:
        require(requested_index in tracks, f"no track {requested_index} among its {len(tracks)}; count from 0")
        tracks = {requested_index: tracks[requested_index]}
    decodable = [index for index, track in tracks.items() if _is_decodable(track)]
    require(decodable, "its audio cannot be decoded; export it as FLAC")

    omitted = {index: reason for index, track in tracks.items() if (reason := _find_omission_reason(track))}
    default_index = min(
        decodable, key=lambda index: (index in omitted, Disposition.default not in tracks[index].disposition)
    )
    omitted.pop(default_index, None)
    default_language = _get_language(tracks[default_index])
    for index, track in tracks.items():
        language = _get_language(track)
        if default_language and language and language != default_language:
            omitted.setdefault(index, f"in the language {language}")
    return TrackSelection([index for index in tracks if index not in omitted], omitted)

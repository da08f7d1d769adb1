"""Turns in other programs' formats: JSON, SRT, WebVTT and Audacity's labels."""

import html
import json
from collections.abc import Callable, Iterator, Sequence

from fishervoice.data.rttm import format_speaker
from fishervoice.diarization.turns import Turn
from fishervoice.utils.text import escape_spreadsheet_cell, escape_unprintable

_SRT_MARKUP = str.maketrans("<>{}", "\u2039\u203a()")


def _format_timestamp(time: float, decimal_separator: str) -> str:
    seconds, milliseconds = divmod(round(time * 1000), 1000)
    return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{decimal_separator}{milliseconds:03d}"


def _format_time_range(start: float, end: float, decimal_separator: str) -> str:
    return f"{_format_timestamp(start, decimal_separator)} --> {_format_timestamp(end, decimal_separator)}"


def escape_vtt_name(speaker: int | str) -> str:
    """Return the speaker's name with WebVTT's character references."""
    return html.escape(escape_unprintable(format_speaker(speaker)), quote=False)


def escape_srt_name(speaker: int | str) -> str:
    """Return the speaker's name with other brackets in place of those that open markup: SRT has no escapes."""
    return escape_unprintable(format_speaker(speaker)).translate(_SRT_MARKUP)


def _format_json(turns: Sequence[Turn]) -> Iterator[str]:
    entries = [{"start": start, "end": end, "speaker": format_speaker(speaker)} for start, end, speaker in turns]
    yield json.dumps({"turns": entries}, indent=1)


def _format_srt(turns: Sequence[Turn]) -> Iterator[str]:
    for number, (start, end, speaker) in enumerate(turns, 1):
        yield f"{number}\n{_format_time_range(start, end, ',')}\n{escape_srt_name(speaker)}\n"


def _format_vtt(turns: Sequence[Turn]) -> Iterator[str]:
    yield "WEBVTT\n"
    for start, end, speaker in turns:
        yield f"{_format_time_range(start, end, '.')}\n<v {escape_vtt_name(speaker)}>{escape_vtt_name(speaker)}\n"


def _format_audacity_labels(turns: Sequence[Turn]) -> Iterator[str]:
    return (
        f"{start:.3f}\t{end:.3f}\t{escape_spreadsheet_cell(format_speaker(speaker))}" for start, end, speaker in turns
    )


FORMATS: dict[str, tuple[str, Callable[[Sequence[Turn]], Iterator[str]]]] = {
    "json": (".json", _format_json),
    "srt": (".srt", _format_srt),
    "vtt": (".vtt", _format_vtt),
    "audacity": (".txt", _format_audacity_labels),
}

"""Read a transcript in SRT, WebVTT or Whisper's JSON, and write it again with the speakers of a diarization."""

import json
import logging
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fishervoice.data.rttm import format_speaker
from fishervoice.data.subtitles import escape_srt_name, escape_vtt_name
from fishervoice.diarization.turns import Turn
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.text import escape_unprintable, iterate_lines

_TIME = r"(?:(\d{1,9}):)?(\d{1,4}):(\d\d?)(?:[.,](\d{1,9}))?"
_TIMING_LINE = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_VOICE_TAG = re.compile(r"<v[ .][^>]*>|</v>")
_MAX_DISTANCE_SECONDS = 1  # A cue that overlaps no turn goes to a turn that is this near.


class _Cue(NamedTuple):
    start: float  # In seconds.
    end: float
    text_rows: list[int]  # The indices of its lines that are not blank.


class _SpeakerFinder:
    """Assigns speakers to time spans, and records which spans it was asked about."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = turns
        self._starts = np.array([turn.start for turn in turns])
        self._ends = np.array([turn.end for turn in turns])
        self.assigned_count = 0
        self.unassigned_spans: list[tuple[float, float]] = []

    def find_speaker(self, start: float, end: float) -> str | None:
        """Return the name of the speaker who overlaps the span most, or else of the nearest turn's, or None."""
        overlaps = np.minimum(self._ends, end) - np.maximum(self._starts, start)
        if overlaps.max(initial=-np.inf) <= -_MAX_DISTANCE_SECONDS:
            self.unassigned_spans.append((start, end))
            return None
        self.assigned_count += 1
        totals: dict[int | str, float] = {}
        for row in np.flatnonzero(overlaps > 0).tolist() or [int(overlaps.argmax())]:
            speaker = self._turns[row].speaker
            totals[speaker] = totals.get(speaker, 0) + overlaps[row]
        return format_speaker(max(totals, key=totals.__getitem__))


def _is_timing_line(line: str) -> bool:
    return "-->" in line and bool(re.match(r"\s*\d+:", line))


def _find_text_rows(lines: Sequence[str], timing_row: int, next_timing_row: int) -> list[int]:
    """Return the rows of a cue's text. It ends at an empty line; a line of spaces, as YouTube writes, is part of it."""
    rows = []
    for row in range(timing_row + 1, next_timing_row):
        is_next_cue_number = row + 1 == next_timing_row < len(lines) and lines[row].strip().isdecimal()
        if not lines[row] or is_next_cue_number:
            break
        if not lines[row].isspace():
            rows.append(row)
    return rows


def _parse_cues(lines: Sequence[str], path: Path) -> Iterator[_Cue]:
    timing_rows = [row for row, line in enumerate(lines) if _is_timing_line(line)]
    require(timing_rows, f"{path} has no line such as 00:00:01,000 --> 00:00:02,500; is it a transcript?")
    for row, next_row in zip(timing_rows, [*timing_rows[1:], len(lines)], strict=True):
        match = _TIMING_LINE.fullmatch(lines[row])
        if not match:
            raise InputError(f"{path}:{row + 1}: expected two times such as 00:00:01,000; correct the line")
        fields = match.groups("0")
        yield _Cue(_parse_time(*fields[:4]), _parse_time(*fields[4:]), _find_text_rows(lines, row, next_row))


def _parse_time(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _label_item(item: dict[str, Any], finder: _SpeakerFinder) -> None:
    start = float(item["start"])
    end = float(item["end"])
    item["speaker"] = finder.find_speaker(start, end) if math.isfinite(start + end) else None


def _label_words(words: list[dict[str, Any]], default_speaker: str | None, finder: _SpeakerFinder) -> None:
    """Label the words in place. A word without times that has an old label gets the previous word's speaker."""
    speaker = default_speaker
    for word in words:
        if word.get("start") is not None and word.get("end") is not None:
            _label_item(word, finder)
            speaker = word["speaker"]
        elif "speaker" in word:
            word["speaker"] = speaker


class Transcript:
    """A transcript that is validated when it is read. Labeling changes nothing in it but the speakers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.suffix = path.suffix.lower()
        require(self.suffix in (".srt", ".vtt", ".json"), f"{path} is no .srt, .vtt or .json file; name one")
        self._lines = list(iterate_lines(path))
        self._label_lines(_SpeakerFinder([]))

    def label_speakers(self, turns: Sequence[Turn]) -> list[str]:
        """Return the transcript's lines with speakers. Log a warning if most of it lies outside the turns."""
        finder = _SpeakerFinder(turns)
        lines = self._label_lines(finder)
        spans = finder.unassigned_spans
        if len(spans) > finder.assigned_count:
            speech = f"from {turns[0].start:.0f} to {max(turn.end for turn in turns):.0f} s" if turns else "nowhere"
            logging.warning(
                "%s: %d of %d cues or words overlap no speech and get no speaker. They lie from %.0f to %.0f s, and "
                "speech was found %s; shift the transcript's times, or check that it is of this recording",
                escape_unprintable(str(self.path)),
                len(spans),
                len(spans) + finder.assigned_count,
                min(start for start, _ in spans),
                max(end for _, end in spans),
                speech,
            )
        return lines

    def _label_lines(self, finder: _SpeakerFinder) -> list[str]:
        return self._label_whisper_json(finder) if self.suffix == ".json" else self._label_subtitles(finder)

    def _label_subtitles(self, finder: _SpeakerFinder) -> list[str]:
        lines = list(self._lines)
        for cue in _parse_cues(self._lines, self.path):
            for row in cue.text_rows:
                lines[row] = _VOICE_TAG.sub("", lines[row]) or " "  # An empty line would end the cue.
            speaker = finder.find_speaker(cue.start, cue.end) if cue.text_rows else None
            if speaker:
                label = f"<v {escape_vtt_name(speaker)}>" if self.suffix == ".vtt" else f"{escape_srt_name(speaker)}: "
                lines[cue.text_rows[0]] = label + lines[cue.text_rows[0]]
        return [*lines, ""] if lines[-1] else lines

    def _label_whisper_json(self, finder: _SpeakerFinder) -> list[str]:
        try:
            document = json.loads("\n".join(self._lines))
            segments = document["segments"]
            for segment in segments:
                _label_item(segment, finder)
                for key in ("words", "chars"):
                    _label_words(segment.get(key) or [], segment["speaker"], finder)
            # whisperX repeats all the words here.
            _label_words(document.get("word_segments") or [], segments[0]["speaker"] if segments else None, finder)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
            cause = f":{error.lineno}: no JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"{self.path}{cause}; expected Whisper's segments, each with start and end") from None
        return [json.dumps(document, indent=1, ensure_ascii=False).encode(errors="backslashreplace").decode()]

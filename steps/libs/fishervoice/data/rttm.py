"""NIST's RTTM and UEM files."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from fishervoice.data.data_directory import make_id
from fishervoice.diarization.turns import Turn
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.streams import PathLike
from fishervoice.utils.text import read_rows, write_lines

_OTHER_TYPES = "SPKR-INFO SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P TYPE"


def _read_data_rows(name: PathLike) -> Iterator[tuple[int, list[str]]]:
    return ((number, fields) for number, fields in read_rows(name) if not fields[0].startswith((";;", "#")))


def _parse_times(texts: Sequence[str]) -> list[float]:
    times = list(map(float, texts))
    if not all(math.isfinite(time) and 0 <= time < 1e9 for time in times):
        raise ValueError(texts)
    return times


def require_distinct_ids(recording_ids: Iterable[str]) -> None:
    """Raise InputError if two ids differ only in punctuation, which is ignored when recordings are matched."""
    ids_by_key: dict[str, str] = {}
    for recording_id in sorted(recording_ids):
        other_id = ids_by_key.setdefault(make_id(recording_id), recording_id)
        require(
            other_id == recording_id,
            f"the recording ids {other_id} and {recording_id} differ only in punctuation; rename one",
        )


def read_rttm(names: Iterable[PathLike]) -> dict[str, list[Turn]]:
    """Return the turns of the SPEAKER lines, by recording."""
    turns: dict[str, list[Turn]] = {}
    recording_ids = set()
    for name in names:
        for number, fields in _read_data_rows(name):
            try:
                if fields[0].upper() == "SPEAKER" and 8 <= len(fields) <= 10:
                    start, length = _parse_times(fields[3:5])
                    recording_ids.add(fields[1])
                    turns.setdefault(make_id(fields[1]), []).append(Turn(start, round(start + length, 6), fields[7]))
                elif fields[0].upper() not in _OTHER_TYPES.split():
                    raise ValueError(fields)
            except ValueError:
                expected = "SPEAKER recording 1 start duration <NA> <NA> speaker <NA> <NA>"
                raise InputError(f"{name}:{number}: expected '{expected}', got '{' '.join(fields)[:80]}'") from None
    require_distinct_ids(recording_ids)
    return {recording: sorted(set(recording_turns)) for recording, recording_turns in turns.items()}


def write_rttm(name: PathLike, turns: Mapping[str, Iterable[Turn]]) -> None:
    lines = (
        f"SPEAKER {recording} 1 {start:.3f} {end - start:.3f} <NA> <NA> {make_id(format_speaker(speaker))} <NA> <NA>"
        for recording, recording_turns in turns.items()
        for start, end, speaker in recording_turns
    )
    write_lines(name, lines)


def format_speaker(speaker: int | str) -> str:
    return speaker if isinstance(speaker, str) else f"speaker{speaker}"


def make_directory_name(speaker: int | str) -> str:
    """Return the speaker's RTTM label without dots, so that it names a directory that is not hidden."""
    return make_id(format_speaker(speaker)).replace(".", "_")


def require_distinct_labels(names: Iterable[str]) -> None:
    """Raise InputError if two speaker names would get the same label, as "Bo Ek" and "Bo_Ek" do."""
    names_by_label: dict[str, str] = {}
    for name in names:
        other_name = names_by_label.setdefault(make_directory_name(name), name)
        require(other_name == name, f"the speakers '{other_name}' and '{name}' would get one label; rename one")


def find_reserved_numbers(names: Iterable[str]) -> list[int]:
    """Return, in ascending order, each N for which one of the names reads as speakerN."""
    matches = (re.fullmatch(r"speaker([1-9][0-9]{0,8})", name, re.IGNORECASE) for name in names)
    return sorted({int(match[1]) for match in matches if match})


def skip_reserved_numbers(number: int, reserved_numbers: Sequence[int]) -> int:
    """Return the `number`th positive integer that is not among the ascending `reserved_numbers`."""
    for reserved_number in reserved_numbers:
        if reserved_number <= number:
            number += 1
    return number


def read_uem(names: Iterable[PathLike]) -> dict[str, Array]:
    """Return each recording's scored regions, as rows of (start, end) in seconds."""
    regions: dict[str, list[list[float]]] = {}
    for name in names:
        for number, fields in _read_data_rows(name):
            try:
                start, end = _parse_times(fields[2:])
                _parse_times([str(end - start)])
            except ValueError:
                excerpt = " ".join(fields)[:80]
                raise InputError(f"{name}:{number}: expected 'recording 1 start end', got '{excerpt}'") from None
            regions.setdefault(make_id(fields[0]), []).append([start, end])
    return {recording: np.array(recording_regions) for recording, recording_regions in regions.items()}

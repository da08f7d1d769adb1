"""Kaldi's rspecifiers, wspecifiers and scp locations, parsed."""

import os
import re
from typing import NamedTuple

from fishervoice.utils.errors import InputError, require
from fishervoice.utils.streams import PathLike

_READ_FLAGS = {"b", "t", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg"}
_WRITE_FLAGS = {"b", "t", "f", "nf", "p"}
_AT_OFFSET = re.compile(r"(.+):([0-9]{1,15})")


class Rspecifier(NamedTuple):
    is_scp: bool
    name: str
    permissive: bool


class Wspecifier(NamedTuple):
    ark: str
    scp: str | None
    binary: bool


class Location(NamedTuple):
    name: str
    offset: int | None
    ranges: tuple[slice, ...]


def is_specifier(text: str) -> bool:
    prefix, colon, _ = text.partition(":")
    return bool(colon and {"ark", "scp"} & set(prefix.replace(" ", "").split(",")))


def _split_specifier(text: str, known_flags: set[str]) -> tuple[list[str], str]:
    require(is_specifier(text), f"'{text}' is not a table specifier; write ark:FILE or scp:FILE")
    prefix, _, name = text.partition(":")
    flags = prefix.replace(" ", "").split(",")
    if unknown := set(flags) - known_flags - {"ark", "scp"}:
        raise InputError(f"'{text}': unknown flag '{min(unknown)}'; choose from {', '.join(sorted(known_flags))}")
    require(name.strip() and "\0" not in name, f"'{text}' names no file; use - for the standard stream")
    return flags, name


def parse_rspecifier(text: str) -> Rspecifier:
    flags, name = _split_specifier(text, _READ_FLAGS)
    require(("ark" in flags) != ("scp" in flags), f"'{text}': read from ark: or from scp:, not from both")
    return Rspecifier("scp" in flags, name, "p" in flags)


def parse_wspecifier(text: str) -> Wspecifier:
    flags, name = _split_specifier(text, _WRITE_FLAGS)
    require("ark" in flags, f"'{text}': an scp needs its archive; write ark,scp:FILE.ark,FILE.scp")
    if "scp" not in flags:
        return Wspecifier(name, None, "t" not in flags)
    # A comma in a directory's name must not be taken for the separator.
    pair = re.fullmatch(r"(.+?\.ark),(.+)", name) or re.fullmatch(r"([^,]+),(.+)", name)
    if not pair or flags.index("scp") < flags.index("ark") or pair[1] == pair[2]:
        raise InputError(f"'{text}' needs two files, the archive first: ark,scp:FILE.ark,FILE.scp")
    return Wspecifier(pair[1], pair[2], "t" not in flags)


def parse_location(text: str) -> Location:
    """Parse the value of an scp line: NAME or NAME:OFFSET, with an optional [ROWS] or [ROWS,COLUMNS]."""
    ranges = []
    if text.endswith("]") and (match := re.fullmatch(r"(.+)\[([0-9:,]*)\]", text)):
        text = match[1]
        for part in match[2].split(",", 1):
            bounds = re.fullmatch(r"(\d{1,10}):(\d{1,10})", part)
            if part != ":" and not (bounds and int(bounds[1]) <= int(bounds[2])):
                raise InputError(f"bad range [{match[2]}]; write [FIRST:LAST] or [FIRST:LAST,FIRST:LAST]")
            ranges.append(slice(int(bounds[1]), int(bounds[2]) + 1) if bounds else slice(None))
    if match := _AT_OFFSET.fullmatch(text):
        return Location(match[1], int(match[2]), tuple(ranges))
    return Location(text, None, tuple(ranges))


def split_offset(name: PathLike) -> tuple[PathLike, int | None]:
    """Return the archive and offset of ARCHIVE:OFFSET; or `name` and None, also if a file has that exact name."""
    match = isinstance(name, str) and _AT_OFFSET.fullmatch(name)
    return (match[1], int(match[2])) if match and not os.path.exists(name) else (name, None)

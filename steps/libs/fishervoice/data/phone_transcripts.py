"""What other recognizers write: CTM files, and lines of `utterance token token ...`."""

import math
import sys
from bisect import bisect_left, bisect_right

from fishervoice.data.data_directory import DataDir, Segment
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.streams import PathLike
from fishervoice.utils.text import read_rows


def read_token_text(name: PathLike) -> dict[str, list[str]]:
    strings: dict[str, list[str]] = {}
    for number, (key, *tokens) in read_rows(name):
        require(key not in strings, f"{name}:{number}: duplicate key {key}; keep one of its lines")
        strings[key] = list(map(sys.intern, tokens))
    return strings


def read_ctm(name: PathLike, data: DataDir) -> dict[str, list[str]]:
    """Return each utterance's tokens. A line may name an utterance, or a recording that `data` has segments of."""
    timed_tokens: dict[str, list[tuple[float, str]]] = {}
    for number, fields in read_rows(name):
        if fields[0].startswith(";;"):
            continue
        try:
            key, _, start, duration, token = fields[:5]
            timed_tokens.setdefault(key, []).append((float(start) + float(duration) / 2, sys.intern(token)))
        except ValueError:
            raise InputError(f"{name}:{number}: expected 'utterance channel start duration token'") from None
    for tokens in timed_tokens.values():
        tokens.sort(key=_get_center_time)
    strings = {}
    for key in data.utt2spk:
        recording, begin, end, _ = Segment(key) if key in timed_tokens else data.get_segment(key)
        if tokens := timed_tokens.get(recording, []):
            first_index = bisect_left(tokens, begin, key=_get_center_time)
            stop_index = bisect_right(tokens, end or math.inf, key=_get_center_time)
            segment_tokens = tokens[first_index:stop_index]
            strings[key] = [token for _, token in segment_tokens]
    return strings


def _get_center_time(timed_token: tuple[float, str]) -> float:
    return timed_token[0]

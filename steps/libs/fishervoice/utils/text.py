"""Line-based text files, as people save them: BOM, CRLF, tabs, blank lines, a header row."""

import io
import os
import re
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from fishervoice.utils.errors import InputError
from fishervoice.utils.streams import PathLike, open_input, open_output

_COLUMN_NAME = re.compile(
    r"(utt|utterances?|spk|speakers?|reco?|recording|seg|segments?|model|enroll?(ment)?|test|trial|wav|audio"
    r"|file(name)?|path|key|id|label|target|answer|start|begin|end|gender|sex|channel|score|cluster)"
    r"([-_]?(id|name|path|time|file|type))?",
    re.IGNORECASE,
)
_KEY_TABLES = "wav.scp", "segments", "utt2spk", "feats.scp"
_COMMENT = re.compile(r"""(?:^([^/"'#]*)|\s)#.*""")  # In a path or in quotes, only after a space.


def iterate_lines(name: PathLike) -> Iterator[str]:
    """Yield every line of a UTF-8 file, without its line end."""
    with open_input(name) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig")
        try:
            for line in text:
                if "\0" in line:
                    raise UnicodeError
                yield line.rstrip("\n")
        except UnicodeError:
            raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from None
        finally:
            if not stream.closed:
                text.detach()


def iterate_numbered_lines(name: PathLike) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, each with its number from 1."""
    return ((number, line) for number, line in enumerate(iterate_lines(name), 1) if line and not line.isspace())


def _has_only_column_names(line: str) -> bool:
    fields = line.lstrip("#").split()
    is_test_key = line.split()[0] == "test"  # It is a common id, and never the name of a table's first column.
    return len(fields) > 1 and all(map(_COLUMN_NAME.fullmatch, fields)) and not is_test_key


def _iterate_ids(path: Path, column_count: int) -> Iterator[str]:
    """Yield the fields of a table's first columns, except for a first line that may be a header."""
    lines = (line for _, line in iterate_numbered_lines(path) if not line.lstrip().startswith("#"))
    for index, line in enumerate(lines):
        if index > 0 or not _has_only_column_names(line):
            yield from line.split(None, column_count)[:column_count]


def _is_header(name: PathLike, line: str, known_ids: Container[str]) -> bool:
    """Return whether a table's first line names its columns.

    Words such as `utt spk` are data if one is in `known_ids`, recurs in the table, or is a key of its data directory.
    """
    if not _has_only_column_names(line):
        return False
    if line.startswith("#"):
        return True
    ids = set(line.split()[:2])
    if any(word in known_ids for word in ids):
        return False
    if not os.path.isfile(name):  # A pipe cannot be read twice.
        return True
    key_tables = filter(Path.is_file, map(Path(name).with_name, _KEY_TABLES))
    return ids.isdisjoint(chain(_iterate_ids(Path(name), 2), *(_iterate_ids(path, 1) for path in key_tables)))


def read_rows(
    name: PathLike, max_split: int = -1, *, allow_header: bool = True, known_ids: Container[str] = ()
) -> Iterator[tuple[int, list[str]]]:
    """Yield each line's number and whitespace-separated fields, without "# " comments or a row of column names."""
    may_be_header = allow_header
    for number, line in iterate_numbered_lines(name):
        fields = line.strip().split(None, max_split)
        if fields[0] == "#":
            continue
        if not (may_be_header and _is_header(name, line, known_ids)):
            yield number, fields
        may_be_header = False


def read_mapping(name: PathLike, *, one_word: bool = False) -> dict[str, str]:
    """Return the entries of a `key value` file. A value is the rest of its line."""
    mapping: dict[str, str] = {}
    for number, fields in read_rows(name, max_split=1):
        if len(fields) != 2 or (one_word and len(fields[1].split()) != 1):
            excerpt = " ".join(fields)[:80]
            raise InputError(f"{name}:{number}: expected a key, white space and a value, got '{excerpt}'")
        if fields[0] in mapping:
            raise InputError(f"{name}:{number}: duplicate key {fields[0]}; keep one of its lines")
        mapping[fields[0]] = fields[1]
    return mapping


def read_groups(name: PathLike) -> dict[str, list[str]]:
    """Return the entries of a `key member...` file, such as spk2utt or enroll."""
    return {key: members.split() for key, members in read_mapping(name).items()}


def read_settings(name: PathLike) -> list[str]:
    """Return the `--name=value` lines of a conf file, without comments."""
    settings = []
    for number, line in iterate_numbered_lines(name):
        setting = _COMMENT.sub(r"\1", line).strip()
        if not setting:
            continue
        match = re.fullmatch(r"--([\w-]+)(?:(?:\s*=\s*|\s+)(.*))?", setting)
        if not match:
            raise InputError(f"{name}:{number}: expected --name=value, got '{setting[:80]}'")
        option = "--" + match[1].lower().replace("_", "-")
        settings.append(option if match[2] is None else option + "=" + re.sub(r"""^(["'])(.*)\1$""", r"\2", match[2]))
    return settings


def write_lines(name: PathLike, lines: Iterable[str]) -> None:
    remaining = iter(lines)
    with open_output(name) as stream:
        while batch := list(islice(remaining, 4096)):
            stream.write(("\n".join(batch) + "\n").encode())


def write_mapping(name: PathLike, mapping: dict[str, str]) -> None:
    """Write `key value` lines, sorted by code point, which for UTF-8 is the order of LC_ALL=C."""
    write_lines(name, (f"{key} {mapping[key]}" for key in sorted(mapping)))


def write_groups(name: PathLike, groups: dict[str, list[str]]) -> None:
    write_mapping(name, {key: " ".join(members) for key, members in groups.items()})


def escape_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def escape_spreadsheet_cell(text: str) -> str:
    """Return the text as a TSV cell that a spreadsheet displays and never evaluates."""
    text = text.encode(errors="backslashreplace").decode()
    text = text.replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r")
    is_number = re.fullmatch(r"-?\d+(\.\d+)?", text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@", '"')) and not is_number else text


def write_tsv(name: PathLike, rows: Iterable[Iterable[object]]) -> None:
    write_lines(name, ("\t".join(escape_spreadsheet_cell(str(cell)) for cell in row) for row in rows))


def align_columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """Aligned on a terminal, and else with tabs."""
    print(align_columns(rows)) if sys.stdout.isatty() else write_tsv("-", rows)
    sys.stdout.flush()

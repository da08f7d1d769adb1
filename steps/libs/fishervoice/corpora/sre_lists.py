"""NIST's index and key files. Their exact formats are unconfirmed, so columns are detected from their content."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from fishervoice.data.data_directory import make_id, parse_channel_name, parse_gender
from fishervoice.data.trials import LABELS
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.text import read_rows

_TRIAL_LABELS = {token: label for token, label in LABELS.items() if not token.isdigit()}


class Index(NamedTuple):
    trials: dict[tuple[str, str], None]  # (model, segment), in order and once each.
    genders: dict[str, str]
    channels: dict[str, int]


class Key(NamedTuple):
    labels: dict[tuple[str, str], bool]
    speakers: dict[str, str]  # By segment; where a key names them.


def parse_file_id(token: str) -> str:
    """Return the id that a list's token names, ignoring letter case, a directory, a suffix and a channel."""
    return make_id(re.sub(r"(\.(sph|wav|flac))?([:/][ab12])?$", "", token.lower()).rpartition("/")[2])


def _read_list_rows(path: Path) -> list[tuple[int, list[str]]]:
    rows = [(number, " ".join(fields).replace(",", " ").split()) for number, fields in read_rows(path)]
    rows = [(number, fields) for number, fields in rows if fields and not fields[0].startswith((";", "#"))]
    require(rows, f"{path} is empty; check the path")
    return rows


def read_index(paths: list[Path], models: Collection[str]) -> Index:
    """Return the trials in lines of `segment model...`, `model gender segment [channel]` or `model segment [label]`."""
    index = Index({}, {}, {})
    for path in paths:
        for number, fields in _read_list_rows(path):
            tokens = [
                token for token in fields if not (parse_gender(token) or token.lower() in (*_TRIAL_LABELS, "a", "b"))
            ]
            require(len(tokens) >= 2, f"{path}:{number}: expected 'segment model...' or 'model [gender] segment'")
            is_model_first = len(tokens) == 2 and (
                parse_file_id(tokens[0]) in models or parse_file_id(tokens[1]) not in models
            )
            segment_token, model_tokens = (tokens[1], tokens[:1]) if is_model_first else (tokens[0], tokens[1:])
            segment = parse_file_id(segment_token)
            index.trials.update(dict.fromkeys((parse_file_id(model), segment) for model in model_tokens))
            if gender := parse_gender(fields[1] if is_model_first else ""):
                index.genders[parse_file_id(model_tokens[0])] = gender
            letters = [
                *re.findall(r"[:/]([abAB12])$", segment_token),
                *(field for field in fields if field.lower() in ("a", "b")),
            ]
            if letters:
                channel = parse_channel_name(letters[0]) or 0
                require(
                    index.channels.setdefault(segment, channel) == channel,
                    f"{path}:{number}: both sides of {segment} are tried; split the file",
                )
    return index


def _find_id_column(table: list[list[str]], ids: Collection[str], skip: int | None = None) -> int | None:
    match_counts = Counter(
        column for row in table for column, token in enumerate(row) if token in ids and column != skip
    )
    return match_counts.most_common(1)[0][0] if match_counts else None


def _find_label_column(table: list[list[str]]) -> int | None:
    columns = [{row[column] for row in table} for column in range(min(map(len, table)))]
    candidates = [index for index, tokens in enumerate(columns) if tokens <= _TRIAL_LABELS.keys() and tokens != {"f"}]
    return candidates[-1] if candidates else None


def read_key(path: Path, models: Collection[str], segments: Collection[str], columns: str = "") -> Key:
    """Return a label per trial, or the true speaker per segment. `columns` is "SEGMENT,SPEAKER", counted from 1."""
    rows = _read_list_rows(path)
    table = [[parse_file_id(token) for token in fields] for _, fields in rows]
    if columns:
        require(
            re.fullmatch(r"[1-9]\d?,[1-9]\d?", columns),
            f"columns are given as SEGMENT,SPEAKER, such as 1,3; not '{columns}'",
        )
        segment_column, speaker_column = (int(column) - 1 for column in columns.split(","))
    else:
        detected_segment_column = _find_id_column(table, segments)
        detected_model_column = _find_id_column(table, models, skip=detected_segment_column)
        if detected_segment_column is None or detected_model_column is None:
            raise InputError(
                f"{path}: no column names the {'test segments' if detected_segment_column is None else 'models'}; "
                "is it the right key?"
            )
        segment_column = detected_segment_column
        speaker_column = detected_model_column
    if len(table) > 1 and table[0][segment_column : segment_column + 1] not in ([segment] for segment in segments):
        # A header row, or a segment that the corpus lacks.
        rows = rows[1:]
        table = table[1:]
    label_column = _find_label_column(table)
    key = Key({}, {})
    for (number, _), row in zip(rows, table, strict=True):
        require(len(row) > max(segment_column, speaker_column), f"{path}:{number}: too few columns; correct the line")
        segment = row[segment_column]
        speaker = row[speaker_column]
        if label_column is not None:
            label = bool(_TRIAL_LABELS[row[label_column]])
            require(
                key.labels.setdefault((speaker, segment), label) == label,
                f"{path}:{number}: this trial has two labels; keep one",
            )
            if label:
                key.speakers.setdefault(segment, speaker)
        else:
            require(
                key.speakers.setdefault(segment, speaker) == speaker,
                f"{path}:{number}: {segment} has two speakers; if these are trials, label them",
            )
    return key

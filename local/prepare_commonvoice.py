#!/usr/bin/env python3
"""Make data directories for everyday verification (protocol D) from Common Voice.

The corpus holds LANGUAGE/clips and LANGUAGE/validated.tsv. Of the languages in sorted order, the 1st, 3rd, ... are
for training and the others for testing. An id in a test language is never trained on. A test id with two clips or
more gives its first four, and the trials are all pairs within a language.

example: prepare_commonvoice.py /corpora/commonvoice data
"""

from itertools import combinations
from pathlib import Path
from typing import Annotated

from fishervoice.corpora.output import write_sets
from fishervoice.data.data_directory import DataDir, make_id, parse_gender
from fishervoice.utils.errors import require
from fishervoice.utils.text import iterate_numbered_lines, write_lines
from fishervoice.workflow.program import run

TEST_CLIPS = 4


def read_language(directory: Path) -> dict[str, list[tuple[Path, str]]]:
    """Return, by client id, the clips that exist, sorted by name, each with its stated gender."""
    column_names, *rows = (line.split("\t") for _, line in iterate_numbered_lines(directory / "validated.tsv"))
    column_names = [name.strip().lower() for name in column_names]
    require(
        {"client_id", "path"} <= set(column_names), f"{directory}/validated.tsv needs the columns client_id and path"
    )
    clips: dict[str, list[tuple[Path, str]]] = {}
    for row in sorted(
        (dict(zip(column_names, row, strict=False)) for row in rows), key=lambda row: row.get("path", "")
    ):
        if (path := directory / "clips" / row.get("path", "")).is_file():
            clips.setdefault(row["client_id"], []).append((path, row.get("gender", "")))
    return clips


def add_clips(data: DataDir, client: str, clips: list[tuple[Path, str]]) -> list[str]:
    speaker = make_id(client[:16])
    keys = []
    for path, stated_gender in clips:
        key = f"{speaker}-{make_id(path.stem)}"
        keys.append(key)
        data.add_recording(key, path)
        data.utt2spk[key] = speaker
        data.set_entry("utt2lang", key, make_id(path.parent.parent.name))
        if gender := parse_gender(stated_gender):
            data.set_entry("spk2gender", speaker, gender)
    return keys


def main(
    corpus: Annotated[Path, "a directory of languages"],
    out: Annotated[Path, "gets train/ and test/"],
    *,
    max_clips: Annotated[int, "clips kept of one training speaker in one language"] = 10,
) -> None:
    languages = [read_language(path.parent) for path in sorted(corpus.glob("*/validated.tsv"))]
    require(len(languages) >= 2, f"{corpus} needs two directories or more with a validated.tsv; check the path")
    train = DataDir()
    test = DataDir()
    trials = []
    for language in languages[1::2]:
        speakers = [add_clips(test, client, clips[:TEST_CLIPS]) for client, clips in language.items() if len(clips) > 1]
        for first, second in combinations(sorted(key for keys in speakers for key in keys), 2):
            trials.append(
                f"{first} {second} {'target' if test.utt2spk[first] == test.utt2spk[second] else 'nontarget'}"
            )
    test_clients = set().union(*languages[1::2])
    for language in languages[::2]:
        for client in language.keys() - test_clients:
            add_clips(train, client, language[client][:max_clips])
    write_sets(out, train=train, test=test)
    write_lines(out / "test" / "trials", trials)
    print(f"{len(trials)} trials, {sum(line.endswith(' target') for line in trials)} of them targets")


if __name__ == "__main__":
    run(main)

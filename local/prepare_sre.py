#!/usr/bin/env python3
"""Make data directories from NIST SRE 2001 (test) and SRE 2002 (train), one-speaker cellular data.

example: prepare_sre.py --key=sre01.key --background-key=sre02.key /ldc/sre01 /ldc/sre02 data
"""

from pathlib import Path
from typing import Annotated

from fishervoice.corpora.files import parse_directory_list
from fishervoice.corpora.output import write_sets
from fishervoice.corpora.sre import PAPER_MODELS, PAPER_TESTS, find_discs, read_background_set, read_evaluation
from fishervoice.utils.text import write_groups, write_lines
from fishervoice.workflow.program import run


def main(
    corpus: Annotated[str, "the SRE 2001 directory, or several separated by commas"],
    background: Annotated[str, "the same for SRE 2002"],
    out: Annotated[Path, "gets train/ and test/"],
    *,
    index: Annotated[str, "trial lists, comma-separated; without it, the corpus's .ndx files"] = "",
    key: Annotated[str, "the 2001 answer key; without it, the trials have no labels"] = "",
    background_key: Annotated[str, "the 2002 answer key; without it, only training files are used"] = "",
    key_columns: Annotated[str, "SEGMENT,SPEAKER: the key's columns from 1, if they are not found"] = "",
    background_key_columns: Annotated[str, "the same for the 2002 key"] = "",
) -> None:
    discs = find_discs(parse_directory_list(corpus))
    background_discs = find_discs(parse_directory_list(background))
    test, enroll, trials = read_evaluation(discs, parse_directory_list(index), Path(key) if key else None, key_columns)
    train = read_background_set(
        background_discs, Path(background_key) if background_key else None, background_key_columns
    )
    write_sets(out, train=train, test=test)
    write_groups(out / "test" / "enroll", enroll)
    write_lines(out / "test" / "trials", trials)
    print(
        f"found {len(enroll)} training files (the paper: {PAPER_MODELS}), "
        f"{len(test.utt2spk) - len(enroll)} test files (the paper: {PAPER_TESTS:,}) and {len(trials)} trials"
    )


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Make speaker-disjoint data directories of the paper's size from GALE Mandarin releases.

example: prepare_gale.py /ldc/LDC2013S08,/ldc/LDC2013T20 data
"""

from pathlib import Path
from typing import Annotated

from fishervoice.corpora.cutting import cut_utterances
from fishervoice.corpora.files import parse_directory_list
from fishervoice.corpora.gale import PAPER_SPEAKERS, read_gale, split_like_paper
from fishervoice.corpora.output import write_sets
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def main(
    corpus: Annotated[str, "a directory with audio and .tdf files anywhere below, or several separated by commas"],
    out: Annotated[Path, "gets train/ and test/"],
    *,
    min_seconds: Annotated[float, "shorter rows are skipped"] = 3.0,
    max_seconds: Annotated[float, "longer rows are cut into segments between the two lengths; 0 never cuts"] = 4.0,
    min_utterances: Annotated[int, "speakers with fewer are skipped"] = 30,
    max_utterances: Annotated[int, "utterances kept of one speaker"] = 40,
    seed: Annotated[int, "seed of the split"] = 0,
) -> None:
    require(
        not max_seconds or 0 < min_seconds <= max_seconds,
        f"expected 0 < --min-seconds <= --max-seconds, got {min_seconds} and {max_seconds}",
    )
    data = read_gale(parse_directory_list(corpus), min_seconds)
    if max_seconds:
        data = cut_utterances(data, min_seconds, longest=max_seconds)
    train, test = split_like_paper(data, min_utterances, max_utterances, seed)
    write_sets(out, train=train, test=test)
    print(
        "the paper has 18324 utterances of {} training speakers, and 19023 of {} test speakers".format(*PAPER_SPEAKERS)
    )


if __name__ == "__main__":
    run(main)

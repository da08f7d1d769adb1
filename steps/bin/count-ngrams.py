#!/usr/bin/env python3
"""Count the n-grams of the background utterances, for weighting and smoothing. Prints the dimension.

example: count-ngrams.py --order=2 exp/gmm/train background.ark
"""

from itertools import islice
from pathlib import Path
from typing import Annotated

from fishervoice.data.tokens import open_tokens
from fishervoice.io.sparse import write_background
from fishervoice.utils.errors import require
from fishervoice.utils.progress import track_progress
from fishervoice.vectors.ngram import NgramSpace, SparseVector, add_sparse
from fishervoice.workflow.program import run


def main(
    tokens_dir: Annotated[Path, "a directory from stage 4"],
    background_out: Annotated[str, "an archive of the layout and the counts"],
    *,
    order: Annotated[int, "longest n-gram: 1, 2 or 3"] = 2,
) -> None:
    vocabularies, token_strings = open_tokens(tokens_dir)
    space = NgramSpace(vocabularies, order)
    keys = iter(track_progress(token_strings, len(token_strings)))
    partial_counts: list[SparseVector] = []
    while batch := list(islice(keys, 128)):
        partial_counts.append(space.count(token_strings[key] for key in batch))
        if sum(len(counts.indices) for counts in partial_counts) > 4 * len(partial_counts[0].indices):
            partial_counts = [add_sparse(partial_counts)]
    require(
        any(len(counts.indices) for counts in partial_counts),
        f"{tokens_dir} has no tokens; check the audio and the VAD",
    )
    write_background(background_out, space, add_sparse(partial_counts))
    print(space.dim)


if __name__ == "__main__":
    run(main)

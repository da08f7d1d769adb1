#!/usr/bin/env python3
"""Write sparse n-gram vectors, concatenated over tokenizers, as (index, value) matrices.

example: compute-ngram-vectors.py background.ark exp/gmm/test enroll ark,scp:vectors.ark,vectors.scp
"""

from itertools import chain
from pathlib import Path
from typing import Annotated

from fishervoice.data.tokens import open_tokens
from fishervoice.io.sparse import pack_sparse, read_background
from fishervoice.io.tables import write_table
from fishervoice.utils.errors import require, require_keys
from fishervoice.utils.progress import track_progress
from fishervoice.utils.text import read_groups
from fishervoice.vectors.ngram import NgramOptions, NgramVectorizer
from fishervoice.workflow.program import run


def main(
    background_in: Annotated[str, "from count-ngrams.py"],
    tokens_dir: Annotated[Path, "a directory from stage 4"],
    groups: Annotated[str, "lines of `key utterance...`: a vector for each, from their pooled counts"],
    vectors_wspecifier: Annotated[str, "a matrix per key"],
    *,
    options: NgramOptions,
) -> None:
    space, background = read_background(background_in)
    vocabularies, token_strings = open_tokens(tokens_dir)
    members = read_groups(groups)
    require(space.vocabularies == vocabularies, f"{background_in} is for other tokenizers; rerun stage 5")
    require_keys(token_strings, chain(*members.values()), tokens_dir)
    vectorize = NgramVectorizer(space, background, options)
    with write_table(vectors_wspecifier) as write:
        for key, utterances in track_progress(members.items(), len(members)):
            write(key, pack_sparse(vectorize(space.count(token_strings[name] for name in utterances)), space.dim))


if __name__ == "__main__":
    run(main)

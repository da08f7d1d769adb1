#!/usr/bin/env python3
"""Concatenate vectors, for each key of the first table.

example: join-vectors.py --weights=1,0.2 scp:a.scp scp:b.scp ark,scp:vectors.ark,vectors.scp
"""

from typing import Annotated

from fishervoice.io.tables import open_table, read_table, write_table
from fishervoice.utils.errors import require_keys
from fishervoice.vectors.concatenation import ConcatenationOptions, concatenate_vectors
from fishervoice.workflow.identity import require_one_model
from fishervoice.workflow.program import run


def main(
    vectors_rspecifiers: Annotated[list[str], "a table for each type of vector"],
    vectors_wspecifier: Annotated[str, "the concatenated vectors"],
    *,
    options: ConcatenationOptions,
) -> None:
    for rspecifier in vectors_rspecifiers:
        require_one_model(rspecifier)
    weights = options.resolve_weights(len(vectors_rspecifiers))
    first, *names = vectors_rspecifiers
    tables = [open_table(name, "vector") for name in names]
    with write_table(vectors_wspecifier) as write:
        for key, vector in read_table(first, "vector"):
            for name, table in zip(names, tables, strict=True):
                require_keys(table, [key], name)
            write(key, concatenate_vectors([vector, *(table[key] for table in tables)], weights))


if __name__ == "__main__":
    run(main)

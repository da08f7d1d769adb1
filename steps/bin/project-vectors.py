#!/usr/bin/env python3
"""Project vectors by a model from train-subspace.py.

example: project-vectors.py subspace.ark scp:vectors.scp ark,t:-
"""

from typing import Annotated

import numpy as np

from fishervoice.io.tables import read_table, write_table
from fishervoice.model_io.backends import read_subspace
from fishervoice.utils.arrays import batched
from fishervoice.utils.errors import require
from fishervoice.workflow.identity import require_one_model
from fishervoice.workflow.program import run


def main(
    subspace_in: Annotated[str, "the model"],
    vectors_rspecifier: Annotated[str, "vectors of the type that it was trained on"],
    vectors_wspecifier: Annotated[str, "the projected vectors"],
    *,
    normalize_length: Annotated[bool, "scale the results to length one"] = False,
) -> None:
    require_one_model(vectors_rspecifier)
    subspace = read_subspace(subspace_in)
    entries = read_table(vectors_rspecifier, "vector")
    with write_table(vectors_wspecifier) as write:
        for batch in map(dict, batched(entries, 256)):
            dims = {len(vector) for vector in batch.values()}
            require(len(dims) == 1, f"{vectors_rspecifier}: the vectors differ in size; remake them")
            projected = subspace(np.array(list(batch.values()), np.float32), normalize=normalize_length)
            for key, vector in zip(batch, projected, strict=True):
                write(key, vector)


if __name__ == "__main__":
    run(main)

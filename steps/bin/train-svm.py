#!/usr/bin/env python3
"""Train one linear SVM per target against the background.

A model is an (index, value) matrix of weights, with the bias at index DIM.

example: train-svm.py --dim=247680 scp:background.scp scp:enroll.scp ark,scp:models.ark,models.scp
"""

from itertools import chain
from typing import Annotated

import numpy as np

from fishervoice.backend.sparse import find_used_columns, stack_sparse
from fishervoice.backend.svm import train_svms
from fishervoice.io.sparse import open_sparse, pack_sparse
from fishervoice.io.tables import write_table
from fishervoice.utils.errors import require
from fishervoice.utils.progress import track_progress
from fishervoice.vectors.ngram import SparseVector
from fishervoice.workflow.program import run

MAX_BACKGROUND = 15_000  # The kernel then takes 1.8 GB.


def main(
    background_rspecifier: Annotated[str, "sparse vectors of impostors"],
    enroll_rspecifier: Annotated[str, "a sparse vector per target"],
    models_wspecifier: Annotated[str, "a model per target; empty for one without speech"],
    *,
    dim: Annotated[int, "dimension of the vectors"],
    cost: Annotated[float, "the SVM's C"] = 100,
) -> None:
    require(cost > 0, "--cost must be positive")
    background = open_sparse(background_rspecifier, dim)
    targets = open_sparse(enroll_rspecifier, dim)
    require(
        len(background) <= MAX_BACKGROUND, f"over {MAX_BACKGROUND} background vectors; pool more utterances in each"
    )
    columns = find_used_columns(chain(background.values(), targets.values()))
    require(len(columns), "no vector has speech; check the audio and the VAD")
    impostors = stack_sparse((vector for vector in background.values() if len(vector.indices)), columns)
    enrollments = stack_sparse(targets.values(), columns)
    svms = track_progress(train_svms(impostors, enrollments, cost), len(targets))
    with write_table(models_wspecifier) as write:
        for key, length, (weights, bias) in zip(targets, np.diff(enrollments.indptr), svms, strict=True):
            nonzero_indices = np.flatnonzero(weights)
            model = pack_sparse(
                SparseVector(np.append(columns[nonzero_indices], dim), np.append(weights[nonzero_indices], bias)), dim
            )
            write(key, model if length else model[:0])


if __name__ == "__main__":
    run(main)

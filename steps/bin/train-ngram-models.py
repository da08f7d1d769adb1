#!/usr/bin/env python3
"""Make each target's n-gram likelihood-ratio model, in the form that score-linear.py takes.

Enrollment and test vectors must be plain joint frequencies (--weighting=none).

example: train-ngram-models.py background.ark scp:enroll.scp ark,scp:models.ark,models.scp
"""

from typing import Annotated

import numpy as np

from fishervoice.backend.ngram_scoring import build_ngram_model
from fishervoice.io.sparse import open_sparse, pack_sparse, read_background
from fishervoice.io.tables import write_table
from fishervoice.utils.errors import require
from fishervoice.vectors.concatenation import parse_weights
from fishervoice.vectors.ngram import NgramOptions, NgramVectorizer
from fishervoice.workflow.program import run


def main(
    background_in: Annotated[str, "from count-ngrams.py"],
    enroll_rspecifier: Annotated[str, "a sparse vector per target"],
    models_wspecifier: Annotated[str, "a model per target; empty for one without speech"],
    *,
    smoothing: Annotated[float, "weight of the background in a speaker's probabilities"] = 0.5,
    weights: Annotated[str, "a weight per tokenizer, comma-separated; equal if not given"] = "",
) -> None:
    require(0 < smoothing < 1, "--smoothing must lie between 0 and 1")
    space, counts = read_background(background_in)
    background = NgramVectorizer(space, counts, NgramOptions())
    count = len(space.vocabularies)
    fusion_weights = np.array(parse_weights(weights, count, "tokenizer") or [1 / count] * count)
    with write_table(models_wspecifier) as write:
        for key, vector in open_sparse(enroll_rspecifier, space.dim).items():
            totals = space.compute_totals(vector, conditional=False).values
            require(
                np.allclose(totals, 1, atol=1e-3),
                f"{key} holds no joint frequencies; rerun stage 5 with --weighting none",
            )
            model = build_ngram_model(vector, background, smoothing, fusion_weights) if len(totals) else vector
            write(key, pack_sparse(model, space.dim))


if __name__ == "__main__":
    run(main)

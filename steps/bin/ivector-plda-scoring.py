#!/usr/bin/env python3
"""Score trials with a PLDA model, as Kaldi's program of this name does.

example: ivector-plda-scoring.py --num-utts=ark:num_utts.ark plda ark:speakers.ark scp:vectors.scp trials scores
"""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fishervoice.backend.scoring import Enrollments, Scorer
from fishervoice.data.scoring import write_vector_scores
from fishervoice.data.trials import read_trials
from fishervoice.io.tables import open_table, read_vectors
from fishervoice.model_io.kaldi_models import read_plda
from fishervoice.utils.errors import require, require_keys
from fishervoice.workflow.identity import require_one_model
from fishervoice.workflow.program import run


def main(
    plda_in: Annotated[str, "the model"],
    train_rspecifier: Annotated[str, "each model's mean vector"],
    test_rspecifier: Annotated[str, "a vector per utterance"],
    trials_in: Annotated[str, "lines of `model utterance [label]`"],
    scores_out: Annotated[str, "lines of `model utterance score`"],
    *,
    num_utts: Annotated[str, "a table of `model count`; one each if not given"] = "",
    normalize_length: Annotated[bool, "scale vectors to the length that the model expects"] = True,
) -> None:
    require_one_model(train_rspecifier, test_rspecifier)
    trials = read_trials(trials_in)
    counts = open_table(num_utts, "count") if num_utts else dict.fromkeys(trials.models, np.array(1))
    require_keys(counts, trials.models, num_utts, "model")
    require(all(counts.values()), f"{num_utts}: counts must be positive")
    _, train_vectors = read_vectors(train_rspecifier, trials.models)
    utterance_counts = np.array([int(counts[key]) for key in trials.models])
    models = Enrollments(train_vectors, utterance_counts)
    scorer = Scorer(replace(read_plda(plda_in), normalize_length=normalize_length))
    write_vector_scores(scores_out, scorer, trials, models, read_vectors(test_rspecifier, trials.tests)[1])


if __name__ == "__main__":
    run(main)

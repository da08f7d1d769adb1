#!/usr/bin/env python3
"""Score trials by the inner product of a sparse model and a sparse vector (equation 3).

example: score-linear.py --dim=247680 scp:models.scp scp:vectors.scp trials scores
"""

from typing import Annotated

import numpy as np

from fishervoice.backend.sparse import find_used_columns, stack_sparse
from fishervoice.data.trials import read_trials, write_trial_results
from fishervoice.io.sparse import open_sparse
from fishervoice.utils.arrays import has_speech, iterate_slices
from fishervoice.utils.errors import require, require_keys
from fishervoice.utils.progress import track_progress
from fishervoice.workflow.program import run

_MODEL_CELLS = 1 << 25


def main(
    models_rspecifier: Annotated[str, "from train-svm.py or train-ngram-models.py"],
    vectors_rspecifier: Annotated[str, "a sparse vector per utterance"],
    trials_in: Annotated[str, "lines of `model utterance [label]`"],
    scores_out: Annotated[str, "lines of `model utterance score`"],
    *,
    dim: Annotated[int, "dimension of the vectors"],
) -> None:
    trials = read_trials(trials_in)
    models = open_sparse(models_rspecifier, dim + 1)
    vectors = open_sparse(vectors_rspecifier, dim)
    require_keys(models, trials.models, models_rspecifier, "model")
    require_keys(vectors, trials.tests, vectors_rspecifier)
    columns = find_used_columns(models[key] for key in trials.models)
    require(len(columns) and columns[-1] == dim, f"the models are empty, or not for {dim} dimensions; rerun stage 6")
    scores = np.zeros(len(trials))
    no_speech_models = []
    no_speech_tests = set()
    for model_block in iterate_slices(len(trials.models), max(1, _MODEL_CELLS // len(columns))):
        sparse_weights = stack_sparse((models[name] for name in trials.models[model_block]), columns)
        weights = np.ascontiguousarray(sparse_weights.toarray().T)
        no_speech_models += [
            key
            for key, is_nonzero in zip(trials.models[model_block], has_speech(weights.T), strict=True)
            if not is_nonzero
        ]
        rows = np.flatnonzero((trials.model_indices >= model_block.start) & (trials.model_indices < model_block.stop))
        tests, test_indices = np.unique(trials.test_indices[rows], return_inverse=True)
        products = np.empty((len(tests), weights.shape[1]), np.float32)
        for block in track_progress(iterate_slices(len(tests), 256), len(tests) // 256 + 1):
            batch = {trials.tests[test]: vectors[trials.tests[test]] for test in tests[block]}
            no_speech_tests |= {key for key, vector in batch.items() if not len(vector.indices)}
            products[block] = stack_sparse(batch.values(), columns) @ weights + weights[-1]
        scores[rows] = products[test_indices, trials.model_indices[rows] - model_block.start]
    write_trial_results(scores_out, trials, scores, (no_speech_models, sorted(no_speech_tests)))


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Score trials by cosine or PLDA, optionally normalized against a cohort. A model is its utterances' mean.

example: score-vectors.py --cohort=ark:cohort.ark enroll scp:vectors.scp trials scores
"""

from typing import Annotated

from fishervoice.backend.scoring import Enrollments, NormalizationOptions
from fishervoice.data.scoring import write_vector_scores
from fishervoice.data.trials import read_enrollments, read_trials
from fishervoice.io.tables import open_table, stack_vectors
from fishervoice.model_io.backends import read_scorer
from fishervoice.utils.errors import warn_if_lowered
from fishervoice.workflow.identity import require_one_model
from fishervoice.workflow.program import run


def main(
    enroll_in: Annotated[str, "lines of `model utterance...`; none if each model is an utterance"],
    vectors_rspecifier: Annotated[str, "a vector per utterance, for enrollment and test"],
    trials_in: Annotated[str, "lines of `model utterance [label]`"],
    scores_out: Annotated[str, "lines of `model utterance score`"],
    *,
    plda: Annotated[str, "a Kaldi PLDA model; without it, cosine"] = "",
    cohort: Annotated[str, "rspecifier of impostors' vectors, for adaptive score normalization"] = "",
    options: NormalizationOptions,
) -> None:
    require_one_model(vectors_rspecifier, cohort)
    trials = read_trials(trials_in)
    table = open_table(vectors_rspecifier, "vector")
    enroll = read_enrollments("" if enroll_in == "none" else enroll_in, trials, table)
    tests = stack_vectors(table, trials.tests, vectors_rspecifier)
    models = Enrollments.from_groups(
        stack_vectors(table, keys, vectors_rspecifier, tests.shape[1]) for keys in enroll.values()
    )
    scorer = read_scorer(plda, cohort, options)
    if scorer.cohort is not None:
        warn_if_lowered("--cohort-top", options.cohort_top, len(scorer.cohort))
    write_vector_scores(scores_out, scorer, trials, models, tests)


if __name__ == "__main__":
    run(main)

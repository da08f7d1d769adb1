#!/usr/bin/env python3
"""Print the equal error rate in percent. Tied scores are one threshold, so all tied gives 50.

example: printf '1.5 target\\n-0.3 nontarget\\n' | compute-eer.py -
"""

import logging
from typing import Annotated

import numpy as np

from fishervoice.data.trials import LABELS, read_scores, read_speech_mask, read_trials
from fishervoice.evaluation.detection import DetectionCosts, compute_eer, compute_error_rates, reject_without_speech
from fishervoice.options import number
from fishervoice.utils.errors import InputError, error_context
from fishervoice.utils.text import read_rows
from fishervoice.workflow.program import run


def main(
    scores_in: Annotated[str, "lines of `score target|nontarget`; with --trials, of `model utterance score`"],
    *,
    trials: Annotated[str, "a labeled trial list"] = "",
    costs: DetectionCosts,
) -> None:
    if trials:
        trial_list = read_trials(trials)
        scores = reject_without_speech(read_scores(scores_in, trial_list), read_speech_mask(scores_in, trial_list))
        labels = trial_list.values
    else:
        rows = []
        for line, fields in read_rows(scores_in):
            try:
                score, label = fields
                rows.append((number(score), LABELS[label.lower()]))
            except (ValueError, KeyError):
                raise InputError(
                    f"{scores_in}:{line}: expected 'score target|nontarget', got '{' '.join(fields)[:80]}'"
                ) from None
        scores, labels = np.array(rows).reshape(-1, 2).T
    with error_context(scores_in):
        rates = compute_error_rates(scores, labels == 1)
    logging.info("minDCF is %.4f over %d trials", costs.compute_normalized_cost(*rates).min(), len(scores))
    print(f"{compute_eer(*rates):.4f}")


if __name__ == "__main__":
    run(main)

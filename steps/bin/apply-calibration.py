#!/usr/bin/env python3
"""Write log-likelihood ratios from one or several systems' scores. A trial without speech gets 0.

example: apply-calibration.py calibration.vec data/test/trials exp/a/test/scores exp/b/test/scores scores
"""

from typing import Annotated

from fishervoice.backend.logistic import compute_log_odds
from fishervoice.data.scoring import SpeechSource
from fishervoice.data.trials import read_score_columns, read_trials, write_trial_results
from fishervoice.model_io.kaldi_models import read_array
from fishervoice.workflow.program import run


def main(
    weights_in: Annotated[str, "from train-calibration.py"],
    trials_in: Annotated[str, "the trial list"],
    scores_in: Annotated[list[str], "a scores file per system, in the order of training"],
    scores_out: Annotated[str, "lines of `model utterance score`"],
    *,
    speech: SpeechSource,
) -> None:
    trials = read_trials(trials_in)
    scores, no_speech_keys = read_score_columns(scores_in, trials)
    features = speech.compute_features(scores, trials)
    write_trial_results(
        scores_out, trials, compute_log_odds(features, read_array(weights_in, 1)), no_speech_keys, neutral=0
    )


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Learn the weights that turn one or several systems' scores into a log-likelihood ratio.

The trials must be of speakers that the systems were not trained on.

example: train-calibration.py data/dev/trials exp/a/dev/scores exp/b/dev/scores calibration.vec
"""

import logging
from typing import Annotated

import numpy as np

from fishervoice.backend.logistic import fit_log_odds
from fishervoice.data.scoring import SpeechSource
from fishervoice.data.trials import mask_trials, read_score_columns, read_trials
from fishervoice.model_io.kaldi_models import write_array
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run

MAX_NONTARGETS = 300_000


def main(
    trials_in: Annotated[str, "a labeled trial list"],
    scores_in: Annotated[list[str], "a scores file per system"],
    weights_out: Annotated[str, "a Kaldi vector: a weight per system, those of --vad, then the offset"],
    *,
    speech: SpeechSource,
) -> None:
    trials = read_trials(trials_in)
    scores, no_speech_keys = read_score_columns(scores_in, trials)
    features = speech.compute_features(scores, trials)
    has_speech = ~mask_trials(trials, *no_speech_keys)
    targets, nontargets = (np.flatnonzero(has_speech & (trials.values == label)) for label in (1, 0))
    require(len(targets) and len(nontargets), f"{trials_in} needs target and nontarget trials with speech; add some")
    rows = np.concatenate([targets, np.random.default_rng(0).permutation(nontargets)[:MAX_NONTARGETS]])
    weights = fit_log_odds(features[rows], trials.values[rows] == 1)
    is_informative = (scores[targets].mean(0) > scores[nontargets].mean(0)).any()
    require(is_informative, f"on {trials_in}, targets score no higher than impostors; add training speakers")
    logging.info("weights and offset: %s", weights)
    write_array(weights_out, weights, binary=False)


if __name__ == "__main__":
    run(main)

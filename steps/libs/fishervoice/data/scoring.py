"""The inputs and outputs of stage 7's scoring and calibration binaries."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np

from fishervoice.backend.scoring import Enrollments, Scorer
from fishervoice.calibration.duration import add_duration_features
from fishervoice.data.trials import Trials, read_enrollments, write_trial_results
from fishervoice.io.tables import open_table
from fishervoice.options import UnrecordedOptions
from fishervoice.utils.arrays import Array, has_speech
from fishervoice.utils.errors import require


@dataclass(frozen=True)
class SpeechSource(UnrecordedOptions):
    vad: Annotated[str, "rspecifier of VAD decisions, 100 per second; with it, durations are features too"] = ""
    enroll: Annotated[str, "lines of `model utterance...`; without it, each model is an utterance"] = ""

    def compute_features(self, scores: Array, trials: Trials) -> Array:
        """Return the calibration features: the (trials, systems) scores and, given a VAD table, the durations."""
        if not self.vad:
            return scores
        table = open_table(self.vad, "vector")
        get_seconds = cache(lambda key: table[key].sum() / 100)
        enrollments = read_enrollments(self.enroll, trials, table)
        enroll_seconds = np.array([sum(map(get_seconds, keys)) for keys in enrollments.values()])
        test_seconds = np.array(list(map(get_seconds, trials.tests)))
        return add_duration_features(scores, enroll_seconds[trials.model_indices], test_seconds[trials.test_indices])


def write_vector_scores(name: str, scorer: Scorer, trials: Trials, models: Enrollments, tests: Array) -> None:
    require(models.means.shape[1] == tests.shape[1], "models and tests differ in dimension; make both with one system")
    scores = scorer(models, tests, trials.model_indices, trials.test_indices)
    no_speech_keys = (
        np.array(trials.models)[~has_speech(models.means)].tolist(),
        np.array(trials.tests)[~has_speech(tests)].tolist(),
    )
    write_trial_results(name, trials, scores, no_speech_keys)

#!/usr/bin/env python3
"""Score trials by the classic GMM-UBM likelihood ratio per frame (Reynolds, Quatieri and Dunn 2000).

example: score-gmm.py --vad=scp:vad.scp final.dubm enroll scp:feats.scp trials scores
"""

from typing import Annotated

import numpy as np

from fishervoice.data.trials import read_enrollments, read_trials, write_trial_results
from fishervoice.gmm.adapt import MapOptions, adapt_gmm
from fishervoice.gmm.align import Aligner
from fishervoice.model_io.frontend import FrameSource, open_frames
from fishervoice.model_io.kaldi_models import read_gmm
from fishervoice.utils.arrays import group_rows_by_class
from fishervoice.utils.progress import track_progress
from fishervoice.workflow.program import run
from fishervoice.workflow.shards import JobShard


def main(
    model_in: Annotated[str, "the UBM"],
    enroll_in: Annotated[str, "lines of `model utterance...`; none if each model is an utterance"],
    feats_rspecifier: Annotated[str, "features, for enrollment and test"],
    trials_in: Annotated[str, "lines of `model utterance [label]`"],
    scores_out: Annotated[str, "lines of `model utterance score`; 0 without speech"],
    *,
    shard: JobShard,
    options: MapOptions,
    source: FrameSource,
) -> None:
    trials = read_trials(trials_in)
    table = open_frames(feats_rspecifier, source)
    enroll = read_enrollments("" if enroll_in == "none" else enroll_in, trials, table)
    trials = trials.subset(np.flatnonzero(trials.model_indices % shard.num_jobs == shard.job - 1))
    background = Aligner(read_gmm(model_in))
    speakers = {}
    for model in np.unique(trials.model_indices):
        stats = background.accumulate_all(table[key] for key in enroll[trials.models[model]])[0]
        speakers[model] = Aligner(adapt_gmm(background.gmm, stats, options)) if stats.counts.any() else None
    scores = np.zeros(len(trials))
    no_speech_tests = []
    tests, test_indices = np.unique(trials.test_indices, return_inverse=True)
    for test, rows in track_progress(zip(tests, group_rows_by_class(test_indices), strict=False), len(tests)):
        frames = table[trials.tests[test]]
        if not len(frames):
            no_speech_tests.append(trials.tests[test])
            continue
        ubm_log_likelihoods = background.compute_log_likelihoods(frames)
        for row in rows:
            if speaker := speakers[trials.model_indices[row]]:
                scores[row] = (speaker.compute_log_likelihoods(frames) - ubm_log_likelihoods).mean(dtype=np.float64)
    no_speech_models = [trials.models[model] for model, speaker in speakers.items() if not speaker]
    write_trial_results(scores_out, trials, scores, (no_speech_models, no_speech_tests), neutral=0)


if __name__ == "__main__":
    run(main)

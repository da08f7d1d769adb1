#!/usr/bin/env python3
"""Train a diagonal GMM by EM on a random sample of frames held in memory.

example: gmm-global-init-from-feats.py --num-gauss=64 --num-iters=10 scp:feats.scp 0.dubm
"""

from typing import Annotated

import numpy as np

from fishervoice.gmm.align import concatenate_short_utterances
from fishervoice.gmm.train import UpdateOptions, sample_frames, train_gmm
from fishervoice.model_io.frontend import FrameSource, read_frames
from fishervoice.model_io.kaldi_models import write_gmm
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def main(
    feats_rspecifier: Annotated[str, "a row per frame"],
    model_out: Annotated[str, "a Kaldi DiagGmm"],
    *,
    num_gauss: Annotated[int, "number of Gaussians"] = 100,
    num_gauss_init: Annotated[int, "number to start from; 0 for all"] = 0,
    num_iters: Annotated[int, "EM iterations"] = 50,
    num_frames: Annotated[int, "frames to sample"] = 200000,
    srand: Annotated[int, "random seed"] = 0,
    num_threads: Annotated[int, "accepted as in Kaldi; OMP_NUM_THREADS sets the threads"] = 1,
    binary: Annotated[bool, "write in binary"] = True,
    options: UpdateOptions,
    source: FrameSource,
) -> None:
    require(num_frames >= 1, "--num-frames must be positive")
    rng = np.random.default_rng(srand)
    sample = sample_frames(
        concatenate_short_utterances(frames for _, frames in read_frames(feats_rspecifier, source)), num_frames, rng
    )
    write_gmm(model_out, train_gmm(sample, num_gauss, num_gauss_init, num_iters, options, rng), binary)


if __name__ == "__main__":
    run(main)

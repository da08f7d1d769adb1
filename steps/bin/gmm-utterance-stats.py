#!/usr/bin/env python3
"""Write each utterance's statistics: a row per Gaussian with its count, sums and, if asked, squares.

example: gmm-utterance-stats.py final.dubm scp:feats.scp ark,scp:stats.ark,stats.scp
"""

from typing import Annotated

import numpy as np

from fishervoice.gmm.align import Aligner, StatsOptions
from fishervoice.io.tables import write_table
from fishervoice.model_io.frontend import FrameSource, read_frames
from fishervoice.model_io.kaldi_models import read_gmm
from fishervoice.workflow.program import run


def main(
    model_in: Annotated[str, "a Kaldi DiagGmm"],
    feats_rspecifier: Annotated[str, "a row per frame"],
    stats_wspecifier: Annotated[str, "a matrix per utterance"],
    *,
    options: StatsOptions,
    source: FrameSource,
) -> None:
    aligner = Aligner(read_gmm(model_in), options)
    with write_table(stats_wspecifier) as write:
        for key, frames in read_frames(feats_rspecifier, source):
            write(key, aligner.compute_utterance_stats(frames).to_matrix().astype(np.float32))


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Train a total-variability matrix by EM. The statistics are read once per iteration.

example: train-ivector-extractor.py --ivector-dim=100 final.dubm scp:stats.scp extractor.mat
"""

from typing import Annotated

import numpy as np

from fishervoice.model_io.kaldi_models import read_gmm, write_array
from fishervoice.model_io.stats import read_stats
from fishervoice.utils.errors import require
from fishervoice.vectors.ivector import IvectorExtractor
from fishervoice.workflow.program import run


def main(
    model_in: Annotated[str, "the UBM"],
    stats_rspecifier: Annotated[str, "from gmm-utterance-stats.py; not a pipe"],
    extractor_out: Annotated[str, "a Kaldi matrix"],
    *,
    ivector_dim: Annotated[int, "dimension of the i-vectors"] = 100,
    num_iters: Annotated[int, "EM iterations"] = 5,
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    ubm = read_gmm(model_in)
    require(1 <= ivector_dim <= ubm.means.size, f"--ivector-dim must lie between 1 and {ubm.means.size}")
    initial_loadings = np.random.default_rng(srand).normal(0, 0.03, (ubm.means.size, ivector_dim))
    extractor = IvectorExtractor(ubm, initial_loadings)
    for _ in range(num_iters):
        extractor = extractor.run_em_iteration(stats for _, stats in read_stats(stats_rspecifier, ubm))
    write_array(extractor_out, extractor.loadings)


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Update a GMM from its statistics. A Gaussian with too few frames is replaced, so the size stays.

example: gmm-global-est.py 0.dubm 0.1.acc 0.2.acc 1.dubm
"""

from typing import Annotated

import numpy as np

from fishervoice.gmm.train import UpdateOptions, reestimate_gmm, split_gaussians
from fishervoice.model_io.kaldi_models import read_gmm, sum_accs, write_gmm
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def main(
    model_in: Annotated[str, "the model that the statistics came from"],
    stats_in: Annotated[list[str], "accumulator files, which are added up"],
    model_out: Annotated[str, "the new model"],
    *,
    mix_up: Annotated[int, "split Gaussians until there are this many"] = 0,
    binary: Annotated[bool, "write in binary"] = True,
    options: UpdateOptions,
) -> None:
    gmm = read_gmm(model_in)
    stats = sum_accs(stats_in)
    rng = np.random.default_rng(0)
    require(stats.sums.shape == gmm.means.shape, f"{stats_in[0]} does not come from {model_in}; accumulate it again")
    write_gmm(model_out, split_gaussians(reestimate_gmm(stats, options, rng), mix_up, rng), binary)


if __name__ == "__main__":
    run(main)

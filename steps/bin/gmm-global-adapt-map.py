#!/usr/bin/env python3
"""Adapt a GMM's weights, means or variances to accumulated statistics by MAP.

example: gmm-global-adapt-map.py --update-flags=mw --mean-relevance=8 final.dubm speaker.acc speaker.dubm
"""

from typing import Annotated

from fishervoice.gmm.adapt import MapOptions, adapt_gmm
from fishervoice.model_io.kaldi_models import read_gmm, sum_accs, write_gmm
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def main(
    model_in: Annotated[str, "the background model"],
    stats_in: Annotated[list[str], "accumulator files, which are added up"],
    model_out: Annotated[str, "the adapted model"],
    *,
    binary: Annotated[bool, "write in binary"] = True,
    options: MapOptions,
) -> None:
    gmm = read_gmm(model_in)
    stats = sum_accs(stats_in)
    require(stats.sums.shape == gmm.means.shape, f"{stats_in[0]} does not come from {model_in}; accumulate it again")
    write_gmm(model_out, adapt_gmm(gmm, stats, options), binary)


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Print a GMM's size.

example: gmm-global-info.py final.dubm
"""

from typing import Annotated

from fishervoice.model_io.kaldi_models import read_gmm
from fishervoice.workflow.program import run


def main(model_in: Annotated[str, "a Kaldi DiagGmm"]) -> None:
    gmm = read_gmm(model_in)
    print(f"number of gaussians {gmm.num_gauss}\nfeature dimension {gmm.dim}")


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Add up accumulator files.

example: gmm-global-sum-accs.py 0.acc 0.1.acc 0.2.acc
"""

from typing import Annotated

from fishervoice.model_io.kaldi_models import sum_accs, write_accs
from fishervoice.workflow.program import run


def main(
    stats_out: Annotated[str, "the sum"],
    stats_in: Annotated[list[str], "Kaldi accumulator files"],
    *,
    binary: Annotated[bool, "write in binary"] = True,
) -> None:
    write_accs(stats_out, sum_accs(stats_in), binary)


if __name__ == "__main__":
    run(main)

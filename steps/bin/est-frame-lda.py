#!/usr/bin/env python3
"""Estimate the frame transform that best discriminates speakers (LDA), as an affine Kaldi matrix.

example: est-frame-lda.py --dim=40 final.mat lda.1.acc lda.2.acc
"""

import logging
from typing import Annotated

import numpy as np

from fishervoice.backend.lda import Scatter, compute_discriminants
from fishervoice.io.tables import read_table
from fishervoice.model_io.kaldi_models import write_array
from fishervoice.utils.errors import require, warn_if_lowered
from fishervoice.workflow.program import run


def main(
    matrix_out: Annotated[str, "the transform; its last column is the offset"],
    accs: Annotated[list[str], "from acc-frame-lda.py"],
    *,
    dim: Annotated[int, "dimensions to keep; 0 for all"] = 40,
) -> None:
    require(dim >= 0, "--dim cannot be negative")
    parts = [dict(read_table(f"ark:{name}", "matrix")) for name in accs]
    require(all(list(part) == ["counts", "sums", "products"] for part in parts), "these are not from acc-frame-lda.py")
    parts = [part for part in parts if part["products"].size]
    require(parts, "no training utterance has speech; check the audio and the VAD settings")
    require(len({part["sums"].shape for part in parts}) == 1, "the statistics differ in size; accumulate them again")
    counts, sums, products = (np.sum([part[name] for part in parts], axis=0) for name in parts[0])
    mean, within, between = Scatter(counts[0], sums, products).compute_covariances()
    # Few speakers span fewer than `dim` directions. The remaining ones should be those of most
    # variance, and not determined by rounding.
    tie_break = 1e-6 * within @ within / max(np.trace(within), 1e-30)
    directions, eigenvalues = compute_discriminants(within, between + tie_break, dim or len(mean))
    warn_if_lowered("--dim", dim, len(directions))
    logging.info("between- to within-speaker variance: %s", np.array2string(eigenvalues, precision=3))
    write_array(matrix_out, np.column_stack([directions, -directions @ mean]).astype(np.float32))


if __name__ == "__main__":
    run(main)

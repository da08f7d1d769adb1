#!/usr/bin/env python3
"""Accumulate one set of statistics over all frames, for gmm-global-est.py.

example: gmm-global-acc-stats.py 0.dubm scp:feats.scp 0.acc
"""

import logging
from typing import Annotated

from fishervoice.gmm.align import Aligner
from fishervoice.model_io.frontend import FrameSource, read_frames
from fishervoice.model_io.kaldi_models import read_gmm, write_accs
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def main(
    model_in: Annotated[str, "a Kaldi DiagGmm"],
    feats_rspecifier: Annotated[str, "a row per frame"],
    stats_out: Annotated[str, "a Kaldi accumulator file"],
    *,
    update_flags: Annotated[str, "what will be updated: m, v, w, or a for all; only v needs the squares"] = "mvw",
    binary: Annotated[bool, "write in binary"] = True,
    source: FrameSource,
) -> None:
    flags = set(update_flags.lower())
    require(flags <= set("mvwta"), f"--update-flags takes the letters m, v, w and a, got '{update_flags}'")
    utterances = (frames for _, frames in read_frames(feats_rspecifier, source))
    total, log_likelihood = Aligner(read_gmm(model_in)).accumulate_all(utterances, squares=bool(flags & set("va")))
    count = total.counts.sum()
    logging.info("log-likelihood per frame: %.4f over %.0f frames", log_likelihood / max(count, 1), count)
    write_accs(stats_out, total, binary)


if __name__ == "__main__":
    run(main)

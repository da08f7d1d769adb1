#!/usr/bin/env python3
"""Write the number of each frame's best Gaussian, from 0, under one or many models in one pass.

example: gmm-tokenize.py 1.dubm 2.dubm scp:feats.scp ark:tokens.%d.ark
"""

from contextlib import ExitStack
from typing import Annotated

import numpy as np

from fishervoice.gmm.align import Tokenizer
from fishervoice.io.tables import write_table
from fishervoice.model_io.frontend import FrameSource, read_frames
from fishervoice.model_io.kaldi_models import read_gmm
from fishervoice.utils.arrays import batch_by_size
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def main(
    models_in: Annotated[list[str], "Kaldi DiagGmm files of one size"],
    feats_rspecifier: Annotated[str, "a row per frame"],
    tokens_wspecifier: Annotated[str, "an int32 vector per utterance; %%d stands for the model's number, from 1"],
    *,
    source: FrameSource,
) -> None:
    require(len(models_in) == 1 or "%d" in tokens_wspecifier, "each model needs a table; put %d in the wspecifier")
    tokenize = Tokenizer([read_gmm(name) for name in models_in])
    with ExitStack() as stack:
        names = [tokens_wspecifier.replace("%d", str(number + 1)) for number in range(len(models_in))]
        writers = [stack.enter_context(write_table(name)) for name in names]
        for batch in map(
            dict, batch_by_size(read_frames(feats_rspecifier, source), lambda entry: len(entry[1]) + 1, 8192)
        ):
            batch_frames = np.concatenate([frames for frames in batch.values() if len(frames)] or [np.zeros((0, 0))])
            ends = np.cumsum(list(map(len, batch.values())))[:-1]
            for write, tokens in zip(writers, tokenize(batch_frames), strict=True):
                for key, utterance_tokens in zip(batch, np.split(tokens, ends), strict=True):
                    write(key, utterance_tokens)


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Turn statistics into i-vectors of unit length.

example: compute-ivectors.py final.dubm extractor.mat scp:stats.scp ark,scp:vectors.ark,vectors.scp
"""

from typing import Annotated

from fishervoice.inference.extractors import NormalizedIvectorExtractor
from fishervoice.io.tables import write_table
from fishervoice.model_io.kaldi_models import read_array, read_gmm
from fishervoice.model_io.stats import read_stats
from fishervoice.utils.arrays import batched
from fishervoice.vectors.ivector import IvectorExtractor
from fishervoice.workflow.program import run


def main(
    model_in: Annotated[str, "the UBM"],
    extractor_in: Annotated[str, "from train-ivector-extractor.py"],
    stats_rspecifier: Annotated[str, "from gmm-utterance-stats.py"],
    vectors_wspecifier: Annotated[str, "a vector per utterance"],
) -> None:
    ubm = read_gmm(model_in)
    extractor = NormalizedIvectorExtractor(IvectorExtractor(ubm, read_array(extractor_in, 2)))
    with write_table(vectors_wspecifier) as write:
        for batch in map(dict, batched(read_stats(stats_rspecifier, ubm), 128)):
            for key, vector in zip(batch, extractor.from_stats(list(batch.values())), strict=True):
                write(key, vector)


if __name__ == "__main__":
    run(main)

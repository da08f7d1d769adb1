#!/usr/bin/env python3
"""Turn statistics into supervectors: the MAP-adapted model minus the UBM, stacked.

example: compute-supervectors.py --mean-relevance=16 final.dubm scp:stats.scp ark,scp:vectors.ark,vectors.scp
"""

from typing import Annotated

from fishervoice.inference.extractors import SupervectorExtractor
from fishervoice.io.tables import write_entries
from fishervoice.model_io.kaldi_models import read_gmm
from fishervoice.model_io.stats import read_stats
from fishervoice.vectors.supervector import SupervectorOptions
from fishervoice.workflow.program import run


def main(
    model_in: Annotated[str, "the UBM"],
    stats_rspecifier: Annotated[str, "from gmm-utterance-stats.py"],
    vectors_wspecifier: Annotated[str, "a vector per utterance"],
    *,
    options: SupervectorOptions,
) -> None:
    extractor = SupervectorExtractor(read_gmm(model_in), options)
    entries = read_stats(stats_rspecifier, extractor.ubm)
    write_entries(vectors_wspecifier, ((key, extractor.from_stats(stats)) for key, stats in entries))


if __name__ == "__main__":
    run(main)

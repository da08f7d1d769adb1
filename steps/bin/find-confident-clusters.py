#!/usr/bin/env python3
"""Assign pseudo-speakers to unlabeled utterances that cluster with high confidence. Each other is its own speaker.

example: find-confident-clusters.py scp:vectors.scp utt2spk
"""

import logging
from typing import Annotated

import numpy as np

from fishervoice.clustering.pseudo_labels import find_confident_clusters
from fishervoice.io.tables import open_table, stack_vectors
from fishervoice.utils.arrays import has_speech
from fishervoice.utils.errors import require
from fishervoice.utils.text import write_mapping
from fishervoice.workflow.identity import require_one_model
from fishervoice.workflow.program import run

MIN_UTTERANCES = 20
MIN_SPEAKERS = 8


def main(
    vectors_rspecifier: Annotated[str, "a vector per utterance"],
    utt2spk_out: Annotated[str, "lines of `utterance speaker`, for those with speech"],
    *,
    deviations: Annotated[float, "merge threshold, in standard deviations above the non-target cosine"] = 3.5,
    max_utterances: Annotated[int, "use a random sample of at most this many"] = 5000,
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    require_one_model(vectors_rspecifier)
    table = open_table(vectors_rspecifier, "vector")
    keys = np.sort(np.random.default_rng(srand).permutation(sorted(table))[:max_utterances])
    vectors = stack_vectors(table, keys.tolist(), vectors_rspecifier)
    keys = keys[has_speech(vectors)]
    vectors = vectors[has_speech(vectors)]
    require(len(keys) >= MIN_UTTERANCES, f"adapting needs {MIN_UTTERANCES} utterances with speech, not {len(keys)}")
    clusters = find_confident_clusters(vectors, deviations)
    sizes = np.bincount(clusters)
    require(len(sizes) >= MIN_SPEAKERS, f"the audio seems to hold {len(sizes)} speakers; adapting needs {MIN_SPEAKERS}")
    logging.info("%d of %d utterances are in %d clusters", sizes[sizes > 1].sum(), len(keys), (sizes > 1).sum())
    write_mapping(utt2spk_out, {key: f"voice{number + 1}" for key, number in zip(keys, clusters, strict=True)})


if __name__ == "__main__":
    run(main)

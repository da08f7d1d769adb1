#!/usr/bin/env python3
"""Cluster vectors by Ward's method, exactly, in memory that grows linearly.

A vector of zeros stands for an utterance without speech, and gets the label no-speech.

examples: cluster-vectors.py --num-clusters=10 scp:vectors.scp labels
          cluster-vectors.py --stopping-rule=stopping.vec --max-clusters=20 scp:vectors.scp labels
"""

from typing import Annotated

import numpy as np

from fishervoice.clustering.clusterer import Clusterer, RefinementOptions
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.data.labels import format_label_lines
from fishervoice.io.tables import read_vectors
from fishervoice.model_io.kaldi_models import read_array
from fishervoice.utils.arrays import has_speech
from fishervoice.utils.errors import require
from fishervoice.utils.text import write_lines
from fishervoice.workflow.identity import require_one_model
from fishervoice.workflow.program import run


def main(
    vectors_rspecifier: Annotated[str, "a vector per utterance"],
    labels_out: Annotated[str, "lines of `utterance cluster`"],
    *,
    num_clusters: Annotated[int | None, "number of clusters"] = None,
    stopping_rule: Annotated[str, "find the number of clusters by this rule from train-stopping-rule.py"] = "",
    bounds: SpeakerCountRange,
    refinement: RefinementOptions,
) -> None:
    require_one_model(vectors_rspecifier)
    require((num_clusters is None) == bool(stopping_rule), "give either --num-clusters or --stopping-rule")
    clusterer = Clusterer(read_array(stopping_rule, 1) if stopping_rule else None, bounds, refinement)
    keys, vectors = read_vectors(vectors_rspecifier)
    require(
        num_clusters is None or 1 <= num_clusters <= len(keys),
        f"--num-clusters must lie between 1 and {len(keys)}, the number of vectors",
    )
    has_speech_mask = has_speech(vectors)
    clusters = np.full(len(keys), -1)
    require(has_speech_mask.any(), f"{vectors_rspecifier}: no utterance has speech; check the audio and the VAD")
    clusters[has_speech_mask] = clusterer(vectors if has_speech_mask.all() else vectors[has_speech_mask], num_clusters)
    write_lines(labels_out, format_label_lines(keys, clusters))


if __name__ == "__main__":
    run(main)

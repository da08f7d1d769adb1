#!/usr/bin/env python3
"""Cluster a labeled set as the paper does: the entire set, and random subsets of speakers, called draws.

The labels choose the draws and give the number of clusters. The entire set is the draw "all".

example: cluster-draws.py --counts=2,5,10 scp:vectors.scp utt2spk draws
"""

import re
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from fishervoice.clustering.clusterer import Clusterer, RefinementOptions
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.clustering.subsets import Draw, cluster_subsets, make_draws
from fishervoice.data.labels import format_label_lines
from fishervoice.io.tables import read_vectors
from fishervoice.model_io.kaldi_models import read_array
from fishervoice.utils.arrays import encode_labels, has_speech
from fishervoice.utils.errors import require
from fishervoice.utils.progress import track_progress
from fishervoice.utils.text import read_mapping, write_lines
from fishervoice.workflow.identity import require_one_model
from fishervoice.workflow.program import run
from fishervoice.workflow.shards import JobShard


def main(
    vectors_rspecifier: Annotated[str, "a vector per utterance"],
    utt2spk: Annotated[str, "the utterances and their speakers"],
    draws_out: Annotated[str, "lines of `draw utterance cluster`"],
    *,
    counts: Annotated[
        str, "speakers per draw, or none; counts that the set cannot fill are skipped"
    ] = "2,5,10,20,50,100",
    repeats: Annotated[int, "draws at each count"] = 100,
    srand: Annotated[int, "random seed"] = 0,
    shard: JobShard,
    stopping_rule: Annotated[str, "find the number of clusters by this rule from train-stopping-rule.py"] = "",
    bounds: SpeakerCountRange,
    refinement: RefinementOptions,
) -> None:
    require_one_model(vectors_rspecifier)
    clusterer = Clusterer(read_array(stopping_rule, 1) if stopping_rule else None, bounds, refinement)
    require(
        re.fullmatch(r"none|([1-9]\d*(,|$))*", counts),
        f"--counts takes numbers such as 2,5,10, or none, got '{counts}'",
    )
    speaker_by_key = read_mapping(utt2spk, one_word=True)
    keys, vectors = read_vectors(vectors_rspecifier, sorted(speaker_by_key))
    speakers = encode_labels([speaker_by_key[key] for key in keys])
    has_speech_mask = has_speech(vectors)
    require(has_speech_mask.any(), f"{vectors_rspecifier}: no utterance has speech; check the audio and the VAD")
    draws = [Draw("all", speakers.max() + 1, np.arange(len(keys)))]
    draws += make_draws(speakers, [int(count) for count in counts.split(",") if count.isdecimal()], repeats, srand)
    draws = draws[shard.job - 1 :: shard.num_jobs]

    def generate_lines() -> Iterator[str]:
        row_subsets = [draw.rows[has_speech_mask[draw.rows]] for draw in draws]
        neighbor_count = refinement.get_neighbor_count(len(keys), None if stopping_rule else speakers.max() + 1)
        subsets = cluster_subsets(vectors, row_subsets, neighbor_count)
        for draw, subset in track_progress(zip(draws, subsets, strict=True), len(draws)):
            draw_has_speech = has_speech_mask[draw.rows]
            clusters = np.full(len(draw.rows), -1)
            count = None if stopping_rule else len(np.unique(speakers[draw.rows[draw_has_speech]]))
            clusters[draw_has_speech] = clusterer.cut(subset, count)
            yield from format_label_lines([keys[row] for row in draw.rows], clusters, f"{draw.name} ")

    write_lines(draws_out, generate_lines())


if __name__ == "__main__":
    run(main)

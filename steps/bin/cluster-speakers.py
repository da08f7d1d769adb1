#!/usr/bin/env python3
"""Group speakers by k-means on their unigram vectors, to train a tokenizer on each group.

example: cluster-speakers.py --num-clusters=15 ark:ubm_tokens.ark utt2spk utt2cluster
"""

import logging
from typing import Annotated

import numpy as np
from sklearn.cluster import KMeans

from fishervoice.data.data_directory import group_by_value
from fishervoice.io.tables import open_table
from fishervoice.utils.arrays import encode_labels
from fishervoice.utils.errors import require, require_keys
from fishervoice.utils.text import read_mapping, write_mapping
from fishervoice.workflow.program import run


def main(
    tokens_rspecifier: Annotated[str, "tokens under the UBM"],
    utt2spk: Annotated[str, "the utterances to use, and their speakers"],
    utt2cluster: Annotated[str, "lines of `utterance cluster`, with clusters numbered from 1"],
    *,
    num_clusters: Annotated[int, "number of speaker clusters; at most one per speaker is made"] = 15,
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    require(num_clusters >= 1, "--num-clusters must be positive")
    speaker_by_key = read_mapping(utt2spk, one_word=True)
    table = open_table(tokens_rspecifier, "integers")
    require_keys(table, speaker_by_key, tokens_rspecifier)
    counts = {
        speaker: np.bincount(np.concatenate([table[key] for key in keys]))
        for speaker, keys in group_by_value(speaker_by_key).items()
    }
    counts = {speaker: row for speaker, row in counts.items() if len(row)}
    require(counts, f"{tokens_rspecifier}: no speaker has speech; check the audio and the VAD")
    vocabulary_size = max(map(len, counts.values()))
    unigrams = np.array([np.pad(row, (0, vocabulary_size - len(row))) / row.sum() for row in counts.values()])
    if (distinct_count := len(np.unique(unigrams, axis=0))) < num_clusters:
        logging.warning("only %d tokenizers, one per speaker, and not %d", distinct_count, num_clusters)
    clusters = KMeans(min(num_clusters, distinct_count), n_init=10, random_state=srand).fit_predict(unigrams)
    cluster_by_speaker = dict(zip(counts, encode_labels(clusters) + 1, strict=True))
    write_mapping(
        utt2cluster,
        {
            key: str(cluster_by_speaker[speaker])
            for key, speaker in speaker_by_key.items()
            if speaker in cluster_by_speaker
        },
    )


if __name__ == "__main__":
    run(main)

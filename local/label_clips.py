#!/usr/bin/env python3
"""Make a data directory of Common Voice clips that have no client id, with model-labeled speakers.

A cluster takes the id of its labeled clips, or a new id if it has none. Clips that may be of a development speaker are
omitted: those in its cluster, and those whose numbers are in one run with its clips.

example: label_clips.py data/unlabeled data/labeled data/dev scp:vectors.scp data/model_labeled
"""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.clustering.numbered_clips import CosineThresholds, cluster_numbered_clips, find_runs
from fishervoice.data.data_directory import DataDir
from fishervoice.io.tables import open_table, stack_vectors
from fishervoice.utils.arrays import encode_labels, group_rows_by_class, normalize_rows
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run

CLIP_NAME = re.compile(r"common_voice_[A-Za-z-]+_(\d+)$")
MIN_NEW_SPEAKER_CLIPS = 3


def parse_clip_numbers(keys: Iterable[str]) -> dict[str, int]:
    """Return the serial number of each key that ends in a Common Voice clip's name."""
    return {key: int(match[1]) for key in keys if (match := CLIP_NAME.search(key))}


def find_neighbors(numbers: dict[str, int], anchor_keys: Iterable[str]) -> set[str]:
    """Return the keys that are in one run with any of `anchor_keys`."""
    run_by_key = dict(zip(numbers, find_runs(np.array(list(numbers.values()))).tolist(), strict=True))
    anchor_runs = {run_by_key[key] for key in anchor_keys if key in run_by_key}
    return {key for key, run_index in run_by_key.items() if run_index in anchor_runs}


def main(
    unlabeled_dir: Annotated[Path, "clips whose keys end in common_voice_LANGUAGE_NUMBER"],
    labeled_dir: Annotated[Path, "the training speakers"],
    dev_dir: Annotated[Path, "the development speakers, on whom the thresholds are set"],
    vectors_rspecifier: Annotated[str, "embeddings of all three; a clip without one is ignored"],
    out: Annotated[Path, "the data directory to write"],
) -> None:
    unlabeled = DataDir.read(unlabeled_dir, need_speakers=False)
    train_speakers = DataDir.read(labeled_dir).utt2spk
    dev_speakers = DataDir.read(dev_dir).utt2spk
    numbers = parse_clip_numbers([*unlabeled.utt2spk, *train_speakers, *dev_speakers])
    table = open_table(vectors_rspecifier, "vector")
    vectors_by_key = {key: vector for key in numbers if key in table and (vector := table[key]).any()}
    keys = list(vectors_by_key)
    dev_rows = [row for row, key in enumerate(keys) if key in dev_speakers]
    dev_labels = encode_labels([dev_speakers[keys[row]] for row in dev_rows])
    require(dev_labels.any(), f"{dev_dir} needs Common Voice clips of two speakers, with embeddings; add some")
    vectors = normalize_rows(stack_vectors(vectors_by_key, keys, vectors_rspecifier))
    thresholds = CosineThresholds.from_labeled(vectors[dev_rows], dev_labels)
    clusters = cluster_numbered_clips(vectors, np.array([numbers[key] for key in keys]), thresholds)

    usable_keys = unlabeled.utt2spk.keys() - find_neighbors(numbers, dev_speakers)
    utt2spk: dict[str, str] = {}
    for rows in group_rows_by_class(clusters):
        members = [keys[row] for row in rows]
        known_speakers = Counter(train_speakers[key] for key in members if key in train_speakers)
        new_keys = [key for key in members if key in usable_keys]
        has_dev_speaker = any(key in dev_speakers for key in members)
        if has_dev_speaker or (not known_speakers and len(new_keys) < MIN_NEW_SPEAKER_CLIPS):
            continue
        speaker = known_speakers.most_common(1)[0][0] if known_speakers else f"cluster-{numbers[new_keys[0]]}"
        utt2spk |= dict.fromkeys(new_keys, speaker)
    unlabeled.utt2spk = utt2spk
    model_labeled = unlabeled.subset(utt2spk)
    model_labeled.write_new(out)
    new_speaker_count = len(set(utt2spk.values()) - set(train_speakers.values()))
    print(f"{out}: {model_labeled.format_summary()}, of whom {new_speaker_count} are new; {thresholds}")


if __name__ == "__main__":
    run(main)

"""Model labels for unlabeled clips, from their embeddings and serial numbers."""

from pathlib import Path

import numpy as np
import pytest

from fishervoice.clustering.numbered_clips import CosineThresholds, cluster_numbered_clips, find_runs
from fishervoice.data.data_directory import DataDir
from helpers import run_line, save_table


def test_find_runs_splits_at_gaps_over_30():
    assert find_runs(np.array([500, 10, 71, 40, 72])).tolist() == [2, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("number_gap", "cosine", "is_joined"), [(1, 0.5, True), (1, 0.2, False), (99, 0.5, False), (99, 0.8, True)]
)
def test_cluster_numbered_clips_needs_higher_cosine_between_runs(number_gap, cosine, is_joined):
    vectors = np.array([[1, 0], [cosine, np.sqrt(1 - cosine**2)]])
    first, second = cluster_numbered_clips(vectors, np.array([0, number_gap]), CosineThresholds(0.3, 0.7))
    assert (first == second) == is_joined


@pytest.fixture
def model_labels(rng):
    """Return label_clips.py's speaker for each number. Each run of numbers below has one true speaker."""
    true_speakers = rng.normal(size=(40, 256))
    vectors = {}
    directories = {name: DataDir() for name in ("unlabeled", "labeled", "dev")}

    def add_clips(directory, speaker_index, numbers):
        for key in (f"common_voice_en_{number}" for number in numbers):
            vectors[key] = (true_speakers[speaker_index] + rng.normal(0, 0.5, 256)).astype(np.float32)
            directories[directory].utt2spk[key] = key if directory == "unlabeled" else f"speaker{speaker_index}"

    for speaker_index in range(10, 40):
        add_clips("dev", speaker_index, [1000 * speaker_index, 1000 * speaker_index + 1])
    add_clips("labeled", 0, [100])
    add_clips("unlabeled", 0, [101, 900])
    add_clips("unlabeled", 1, [2000, 2001, 3000])
    add_clips("unlabeled", 2, [4000, 4001])
    add_clips("unlabeled", 10, [5000, 5001, 5002])
    add_clips("unlabeled", 3, [11005, 11006, 11007])
    for name, data in directories.items():
        data.write(name)
    run_line(f"label_clips.py unlabeled labeled dev {save_table(Path('vectors'), **vectors)} out")
    return {int(key.rpartition("_")[2]): speaker for key, speaker in DataDir.read("out").utt2spk.items()}


def test_label_clips_gives_known_speaker_their_other_clips(model_labels):
    assert model_labels[101] == model_labels[900] == "speaker0"


def test_label_clips_makes_new_speaker_from_three_clips(model_labels):
    assert model_labels[2000] == model_labels[2001] == model_labels[3000] == "cluster-2000"
    assert 4000 not in model_labels


def test_label_clips_omits_clips_and_neighbors_of_development_speakers(model_labels):
    assert sorted(model_labels) == [101, 900, 2000, 2001, 3000]

#!/usr/bin/env python3
"""Cluster each recording's local speakers.

example: label-speakers.py --model=neural data/test scp:activities.scp scp:vectors.scp scp:quality.scp labels
"""

from pathlib import Path
from typing import Annotated

from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.data.labels import NO_SPEECH
from fishervoice.data.recordings import make_local_speaker_keys, read_activities, read_speaker_counts
from fishervoice.inference.diarizer import Method, label_speakers
from fishervoice.inference.loading import load_model
from fishervoice.io.tables import open_table, stack_vectors
from fishervoice.utils.text import write_mapping
from fishervoice.workflow.program import run


def main(
    data_dir: Annotated[Path, "its reco2num_spk, if any, gives the number of speakers"],
    activities_rspecifier: Annotated[str, "from compute-activities.py"],
    vectors_rspecifier: Annotated[str, "from compute-segment-vectors.py"],
    quality_rspecifier: Annotated[str, "from compute-segment-vectors.py"],
    labels_out: Annotated[str, "lines of `local-speaker speaker`"],
    *,
    model: Annotated[str, "the one that made the vectors"] = "wideband",
    method: Annotated[Method, "matching for the network's windows, vbx for the detector's"] = "matching",
    bounds: SpeakerCountRange,
) -> None:
    loaded_model = load_model(model)
    counts = read_speaker_counts(data_dir / "reco2num_spk")
    labels = dict[str, str]()
    dims = (vectors_rspecifier, loaded_model.dim), (quality_rspecifier, 4)
    tables = [(open_table(name, "vector"), name, dim) for name, dim in dims]
    for recording, windows in read_activities(activities_rspecifier):
        if keys := make_local_speaker_keys(recording, windows):
            embeddings = EmbeddingBatch.from_recordings(
                *(stack_vectors(table, keys, name, dim) for table, name, dim in tables)
            )
            recording_bounds = (
                SpeakerCountRange(counts[recording], counts[recording]) if recording in counts else bounds
            )
            speaker_indices = label_speakers(windows, embeddings, loaded_model, method, recording_bounds)
            labels |= {
                key: str(label + 1) if label >= 0 else NO_SPEECH
                for key, label in zip(keys, speaker_indices, strict=True)
            }
    write_mapping(labels_out, labels)


if __name__ == "__main__":
    run(main)

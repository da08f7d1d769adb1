#!/usr/bin/env python3
"""Compute the activity of a few local speakers, in windows of each recording.

A key is RECORDING-START, with the start in frames of 10 ms. A row is a frame, and a column a local speaker.

example: compute-activities.py "$(find-network.py segmentation)" data/test ark,scp:activities.ark,activities.scp
"""

from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.data.recordings import make_window_key, read_diarization_inputs
from fishervoice.diarization.activities import Segmenter
from fishervoice.inference.diarizer import find_windows, read_chunks
from fishervoice.io.tables import write_table
from fishervoice.model_io.hub import BUILTIN_VAD_PATH
from fishervoice.model_io.networks import read_vad
from fishervoice.utils.errors import error_context
from fishervoice.vad.segmentation import RATE, Segmentation
from fishervoice.workflow.program import run
from fishervoice.workflow.shards import JobShard


def main(
    vad_in: Annotated[Path, "the segmentation network, or a speech detector"],
    data_dir: Annotated[Path, "recordings; its segments, if any, are the oracle speech"],
    activities_wspecifier: Annotated[str, "a matrix per window; one column of zeros where nobody speaks"],
    *,
    shard: JobShard,
) -> None:
    vad = read_vad(vad_in)
    network = vad if isinstance(vad, Segmentation) else None
    segmenter = Segmenter(read_vad(BUILTIN_VAD_PATH) if network else vad, network)
    with write_table(activities_wspecifier) as write:
        for recording in read_diarization_inputs(data_dir)[shard.job - 1 :: shard.num_jobs]:
            with error_context(f"recording {recording.name}"):
                for chunk in read_chunks(recording, RATE):
                    for start, activity in find_windows(chunk, segmenter, recording.speech):
                        nonempty_activity = activity if activity.size else np.zeros((len(activity), 1))
                        write(make_window_key(recording.name, start), nonempty_activity.astype(np.float32))


if __name__ == "__main__":
    run(main)

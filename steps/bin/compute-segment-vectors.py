#!/usr/bin/env python3
"""Embed each local speaker's segments, with any model.

example: compute-segment-vectors.py --model=wideband data/test scp:segments.scp ark:vectors.ark ark:quality.ark
"""

from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.data.recordings import read_diarization_inputs, read_speaker_segments
from fishervoice.diarization.activities import CHUNK_FRAMES
from fishervoice.inference.diarizer import embed_segments, read_chunks
from fishervoice.inference.loading import load_model
from fishervoice.io.tables import write_table
from fishervoice.utils.errors import error_context
from fishervoice.workflow.program import run
from fishervoice.workflow.shards import JobShard


def main(
    data_dir: Annotated[Path, "the recordings"],
    segments_rspecifier: Annotated[str, "from find-speaker-segments.py"],
    vectors_wspecifier: Annotated[str, "a vector per local speaker; zeros for one with too little speech"],
    quality_wspecifier: Annotated[str, "seconds of speech, bandwidth, signal-to-noise ratio and decay"],
    *,
    model: Annotated[str, "neural, wideband, telephone or an exported directory"] = "wideband",
    shard: JobShard,
) -> None:
    loaded_model = load_model(model)
    segments = read_speaker_segments(segments_rspecifier, CHUNK_FRAMES)
    with write_table(vectors_wspecifier) as write, write_table(quality_wspecifier) as write_quality:
        for recording in read_diarization_inputs(data_dir)[shard.job - 1 :: shard.num_jobs]:
            with error_context(f"recording {recording.name}"):
                for chunk in read_chunks(recording, loaded_model.rate, loaded_model.min_rate):
                    chunk_segments = dict(segments.get((recording.name, chunk.start), {}))
                    if chunk.is_last:
                        chunk_segments |= segments.get((recording.name, chunk.start + CHUNK_FRAMES), {})
                    if chunk_segments:
                        vectors, quality, _ = embed_segments(chunk, loaded_model, chunk_segments.values())
                        for row, key in enumerate(chunk_segments):
                            write(key, vectors[row].astype(np.float32))
                            write_quality(key, quality[row])


if __name__ == "__main__":
    run(main)

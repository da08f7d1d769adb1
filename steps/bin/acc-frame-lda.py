#!/usr/bin/env python3
"""Accumulate the scatter of frames within and between speakers, for est-frame-lda.py.

example: acc-frame-lda.py --frontend=frontend.conf --vad=scp:vad.scp scp:feats.scp utt2spk lda.acc
"""

from typing import Annotated

from fishervoice.backend.lda import Scatter
from fishervoice.io.tables import write_entries
from fishervoice.model_io.frontend import FrameSource, read_frames
from fishervoice.utils.text import read_mapping
from fishervoice.workflow.program import run


def main(
    feats_rspecifier: Annotated[str, "stage 1's features; those that utt2spk lacks are skipped"],
    utt2spk: Annotated[str, "the training utterances and their speakers"],
    acc_out: Annotated[str, "an archive of three matrices"],
    *,
    source: FrameSource,
) -> None:
    speakers = read_mapping(utt2spk, one_word=True)
    speaker_indices = {speaker: index for index, speaker in enumerate(sorted(set(speakers.values())))}
    scatter = Scatter.empty(len(speaker_indices), 0)
    for key, frames in read_frames(feats_rspecifier, source):
        if len(frames) and key in speakers:
            if not scatter.products.size:
                scatter = Scatter.empty(len(speaker_indices), frames.shape[1])
            scatter.add(frames, speaker_indices[speakers[key]])
    write_entries(
        f"ark:{acc_out}", [("counts", scatter.counts[None]), ("sums", scatter.sums), ("products", scatter.products)]
    )


if __name__ == "__main__":
    run(main)

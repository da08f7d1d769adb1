#!/usr/bin/env python3
"""Find the times to embed for each local speaker: up to four seconds of its non-overlapped speech.

A key is RECORDING-START-NUMBER. A row is (start, end) in the recording's seconds; (0, 0) if there are no such times.

example: find-speaker-segments.py scp:activities.scp ark,t:-
"""

from typing import Annotated

import numpy as np

from fishervoice.data.recordings import make_local_speaker_keys, read_activities
from fishervoice.diarization.activities import select_speaker_frames
from fishervoice.diarization.turns import find_runs
from fishervoice.io.tables import write_table
from fishervoice.vad.detector import VAD_SHIFT_SECONDS
from fishervoice.workflow.program import run


def main(
    activities_rspecifier: Annotated[str, "from compute-activities.py"],
    segments_wspecifier: Annotated[str, "a matrix per local speaker"],
) -> None:
    with write_table(segments_wspecifier) as write:
        for recording, windows in read_activities(activities_rspecifier):
            for window in windows:
                for key, frames in zip(
                    make_local_speaker_keys(recording, [window]), select_speaker_frames(window), strict=True
                ):
                    times = (window.start + find_runs(np.bincount(frames - window.start) > 0)) * VAD_SHIFT_SECONDS
                    write(key, times if len(times) else np.zeros((1, 2)))


if __name__ == "__main__":
    run(main)

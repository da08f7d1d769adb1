#!/usr/bin/env python3
"""Convert labeled windows to speaker turns, by averaging the overlapping windows in each frame.

example: make-rttm.py scp:activities.scp labels rttm
"""

from typing import Annotated

import numpy as np

from fishervoice.data.labels import NO_SPEECH
from fishervoice.data.recordings import make_local_speaker_keys, read_activities
from fishervoice.data.rttm import write_rttm
from fishervoice.diarization.turns import find_turns, renumber_speakers
from fishervoice.inference.diarizer import Method, get_default_max_pause
from fishervoice.utils.arrays import encode_labels
from fishervoice.utils.errors import require, require_keys
from fishervoice.utils.text import read_mapping
from fishervoice.workflow.program import run


def main(
    activities_rspecifier: Annotated[str, "from compute-activities.py"],
    labels_in: Annotated[str, "lines of `local-speaker speaker`; a speaker is any word, and no-speech is none"],
    rttm_out: Annotated[str, "one file for all the recordings"],
    *,
    method: Annotated[Method, "as in label-speakers.py"] = "matching",
    max_pause: Annotated[
        float | None, "longest pause within a turn, in seconds; without it 0.5, or 1 after vbx"
    ] = None,
) -> None:
    labels = read_mapping(labels_in)
    pause = get_default_max_pause(method) if max_pause is None else max_pause
    turns = {}
    require(pause >= 0, "--max-pause cannot be negative")
    for recording, windows in read_activities(activities_rspecifier):
        keys = make_local_speaker_keys(recording, windows)
        require_keys(labels, keys, labels_in, "local speaker")
        names = np.array([labels[key] for key in keys], str)
        speaker_indices = np.where(names == NO_SPEECH, -1, encode_labels(names))
        turns[recording], _ = renumber_speakers(find_turns(windows, speaker_indices, pause))
    write_rttm(rttm_out, turns)


if __name__ == "__main__":
    run(main)

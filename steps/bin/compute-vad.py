#!/usr/bin/env python3
"""Mark each frame 1 for speech or 0, from the log energy in its first coefficient.

example: compute-vad.py --vad-energy-threshold=5.5 scp:feats.scp ark,scp:vad.ark,vad.scp
"""

from typing import Annotated

import numpy as np

from fishervoice.io.tables import open_table, read_table, write_table
from fishervoice.utils.errors import warn_about
from fishervoice.vad.energy import EnergyVad
from fishervoice.workflow.program import run


def main(
    feats_rspecifier: Annotated[str, "features with log energy first"],
    vad_wspecifier: Annotated[str, "a vector per utterance"],
    *,
    detector: EnergyVad,
    speech: Annotated[str, "a table from find-speech.py; only the frames that it marks are considered"] = "",
    omit_unvoiced_utts: Annotated[bool, "write nothing for an utterance without speech"] = False,
) -> None:
    no_speech_keys = []
    speech_table = open_table(speech, "vector") if speech else None
    with write_table(vad_wspecifier) as write:
        for key, feats in read_table(feats_rspecifier, "matrix"):
            is_speech = detector(feats, None if speech_table is None else speech_table[key])
            if not is_speech.any():
                no_speech_keys.append(key)
            if is_speech.any() or not omit_unvoiced_utts:
                write(key, is_speech.astype(np.float32))
    warn_about(no_speech_keys, "utterance", "have no speech")


if __name__ == "__main__":
    run(main)

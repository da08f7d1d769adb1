#!/usr/bin/env python3
"""Detect speech among silence and other sounds. Writes 1 or 0 for every 10 ms, which compute-vad.py --speech takes.

example: find-speech.py "$(find-network.py detector)" scp:wav.scp ark:speech.ark
"""

from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.data.utterances import AudioOptions, read_utterances
from fishervoice.io.tables import write_entries
from fishervoice.model_io.networks import read_vad
from fishervoice.workflow.program import run


def main(
    vad_in: Annotated[Path, "from train-speech-detector.py, or the segmentation network's ONNX file"],
    wav_rspecifier: Annotated[str, "audio files or pipes"],
    speech_wspecifier: Annotated[str, "a vector per utterance"],
    *,
    sample_frequency: Annotated[float, "read the audio at this rate"] = 16000,
    audio: AudioOptions,
) -> None:
    detect_speech = read_vad(vad_in)
    utterances = read_utterances(wav_rspecifier, sample_frequency, audio)
    speech_masks = ((key, detect_speech(samples, sample_frequency).astype(np.float32)) for key, samples in utterances)
    write_entries(speech_wspecifier, speech_masks)


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Run a speaker network on audio. It must take Kaldi's filter bank, as ours, 3D-Speaker's and WeSpeaker's do.

example: compute-network-vectors.py speaker.onnx scp:wav.scp ark,scp:vectors.ark,vectors.scp ark:vad.ark
"""

import os
from itertools import groupby
from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.data.utterances import AudioOptions, read_table_chunks
from fishervoice.inference.extractors import NetworkExtractor
from fishervoice.inference.recording import CHUNK_SECONDS, Recording, pool_chunks
from fishervoice.io.tables import write_table
from fishervoice.model_io.networks import read_speaker_network, read_vad
from fishervoice.utils.errors import warn_about
from fishervoice.vectors.network import NetworkInputConfig
from fishervoice.workflow.program import run


def main(
    network_in: Annotated[Path, "an ONNX file"],
    wav_rspecifier: Annotated[str, "audio files or pipes"],
    vectors_wspecifier: Annotated[str, "a vector of unit length per utterance; zeros for one without speech"],
    vad_wspecifier: Annotated[str, "1 for each frame of speech, else 0"] = f"ark:{os.devnull}",
    *,
    input_config: NetworkInputConfig,
    sample_frequency: Annotated[float | None, "read the audio at this rate, and resample it for the network"] = None,
    speech_finder: Annotated[Path | None, "embed only the speech that this VAD finds; see find-speech.py"] = None,
    audio: AudioOptions,
) -> None:
    vad = read_vad(speech_finder) if speech_finder else None
    no_speech_keys = []
    extractor = NetworkExtractor(read_speaker_network(network_in, input_config), sample_frequency, vad)
    (pipeline,) = extractor.pipelines
    chunks = read_table_chunks(wav_rspecifier, pipeline.rate, audio, CHUNK_SECONDS)
    with write_table(vectors_wspecifier) as write, write_table(vad_wspecifier) as write_vad:
        for key, utterance_chunks in groupby(chunks, key=lambda chunk: chunk[0]):
            recordings = (Recording.from_samples(samples, [pipeline]) for _, samples in utterance_chunks)
            vectors, speech_masks = zip(
                *((extractor([recording])[0], recording.speech_masks[pipeline]) for recording in recordings),
                strict=True,
            )
            write(key, pool_chunks(np.array(vectors), np.array(list(map(np.sum, speech_masks)))))
            write_vad(key, np.concatenate(speech_masks).astype(np.float32))
            if not np.any(vectors):
                no_speech_keys.append(key)
    warn_about(no_speech_keys, "utterance", "have no speech")


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Write a corpus of synthetic voices as OUT/{train,test}/SPEAKER/SESSION/*.wav.

example: synthesize_voices.py --train-speakers=40 data/synthetic
"""

from pathlib import Path
from typing import Annotated

from fishervoice.audio.reader import write_wav
from fishervoice.corpora.simulation.speech import RATE, sample_session, sample_voice, synthesize_speech
from fishervoice.data.data_directory import claim_directory
from fishervoice.utils.arrays import make_keyed_rng
from fishervoice.utils.parallel import parallel_map
from fishervoice.utils.progress import track_progress
from fishervoice.workflow.program import run


def main(
    out: Annotated[Path, "the corpus to write"],
    *,
    train_speakers: Annotated[int, "number of training speakers"] = 40,
    test_speakers: Annotated[int, "number of test speakers"] = 20,
    sessions: Annotated[int, "sessions per speaker"] = 3,
    utterances: Annotated[int, "utterances per session"] = 4,
    seconds: Annotated[float, "mean length of an utterance"] = 2.5,
    seed: Annotated[int, "seed of the voices"] = 0,
    nj: Annotated[int, "number of processes"] = 1,
) -> None:
    claim_directory(out, empty=True)
    parts = ["train"] * train_speakers + ["test"] * test_speakers

    def write_speaker(number: int) -> None:
        speaker = f"voice{number + 1:03d}"
        part = parts[number]
        rng = make_keyed_rng(speaker, seed)
        voice = sample_voice(rng)
        for session_number in range(1, sessions + 1):
            session = sample_session(rng)
            directory = out / part / speaker / f"s{session_number}"
            for utterance in range(1, utterances + 1):
                write_wav(
                    directory / f"{utterance}.wav",
                    synthesize_speech(voice, session, seconds * rng.uniform(0.7, 1.3), rng),
                    RATE,
                )

    list(track_progress(parallel_map(write_speaker, range(len(parts)), nj), len(parts), "voices"))


if __name__ == "__main__":
    run(main)

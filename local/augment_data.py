#!/usr/bin/env python3
"""Write copies of a data directory's utterances, each through a simulated room, background, microphone and codec.

example: augment_data.py --copies=3 --noises=/corpora/ESC-10 data/train data/train_copies
"""

from pathlib import Path
from typing import Annotated

from fishervoice.audio.reader import write_wav
from fishervoice.corpora.simulation.channels import CODEC_PROBABILITY, RATE, Channel, read_noises
from fishervoice.data.data_directory import DataDir, claim_directory
from fishervoice.data.utterances import list_utterances, read_utterance_samples
from fishervoice.utils.arrays import make_keyed_rng
from fishervoice.utils.progress import track_progress
from fishervoice.workflow.program import run
from fishervoice.workflow.shards import JobShard


def main(
    data_dir: Annotated[Path, "utterances and their speakers"],
    out: Annotated[Path, "a data directory of the copies, with their audio"],
    *,
    copies: Annotated[int, "copies of each utterance"] = 3,
    noises: Annotated[str, "directories of sounds that are not speech, comma-separated"] = "",
    codec_probability: Annotated[float, "probability that a copy goes through a codec"] = CODEC_PROBABILITY,
    min_seconds: Annotated[float, "shorter utterances get no copy"] = 0,
    srand: Annotated[int, "random seed"] = 0,
    shard: JobShard,
) -> None:
    data = DataDir.read(data_dir)
    copied = DataDir()
    sounds = read_noises(noises)
    utterances = list_utterances(data)[shard.job - 1 :: shard.num_jobs]
    claim_directory(out, empty=True)
    recordings = zip(utterances, read_utterance_samples(utterances, RATE), strict=True)
    for utterance, samples in track_progress(recordings, len(utterances)):
        if len(samples) < min_seconds * RATE:
            continue
        for key in (f"{utterance.name}-copy{number + 1}" for number in range(copies)):
            rng = make_keyed_rng(key, srand)
            # A random excerpt, so that the copies differ in their words too.
            length = int(len(samples) * rng.uniform(0.6, 1))
            excerpt = samples[rng.integers(len(samples) - length + 1) :][:length]
            path = out / "audio" / f"{key}.wav"
            write_wav(path, Channel.random(rng, sounds, codec_probability)(excerpt, rng), RATE)
            copied.add_recording(key, path)
            copied.utt2spk[key] = data.utt2spk[utterance.name]
    copied.write_new(out)


if __name__ == "__main__":
    run(main)

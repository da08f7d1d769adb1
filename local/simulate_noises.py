#!/usr/bin/env python3
"""Write a data directory of sounds that are not speech: synthetic music, tones, knocks and noise, and recorded sounds.

03_train_network.sh mixes their features into its examples.

example: simulate_noises.py --noises=/corpora/ESC-10 data/noise
"""

from pathlib import Path
from typing import Annotated

from fishervoice.audio.reader import write_wav
from fishervoice.corpora.simulation.channels import RATE, read_noises
from fishervoice.corpora.simulation.sounds import sample_sound
from fishervoice.data.data_directory import DataDir, claim_directory
from fishervoice.utils.arrays import make_keyed_rng
from fishervoice.utils.errors import require_positive_integer
from fishervoice.utils.progress import track_progress
from fishervoice.workflow.program import run

SOUND_SECONDS = 5
PEAK_AMPLITUDE = 20000


def main(
    out: Annotated[Path, "a data directory, with its audio"],
    *,
    num_sounds: Annotated[int, "number of sounds, of 5 s each"] = 1000,
    noises: Annotated[str, "directories of sounds that are not speech, comma-separated"] = "",
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    require_positive_integer("--num-sounds", num_sounds)
    recorded_sounds = read_noises(noises)
    data = DataDir()
    claim_directory(out, empty=True)
    for number in track_progress(range(num_sounds), num_sounds):
        key = f"noise{number:05}"
        samples = sample_sound(SOUND_SECONDS * RATE, RATE, make_keyed_rng(key, srand), recorded_sounds)
        path = out / "audio" / f"{key}.wav"
        write_wav(path, samples * (PEAK_AMPLITUDE / max(abs(samples).max(), 1)), RATE)
        data.add_recording(key, path)
        data.utt2spk[key] = key
    data.write_new(out)


if __name__ == "__main__":
    run(main)

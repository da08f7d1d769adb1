#!/usr/bin/env python3
"""Train the built-in VAD, a small TDNN. This needs the extra `train`.

It is trained on simulated mixtures, in which the data directory's speech alternates and overlaps with synthetic tones,
music, knocks and noise, and with the recordings of --noises, in simulated rooms and codecs, and with hum, rumble and
clipping.

example: train-speech-detector.py --noises=/corpora/ESC-10 data/train detector.ark
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.audio.reader import to_int16
from fishervoice.corpora.simulation.channels import RATE, read_noises
from fishervoice.corpora.simulation.mixtures import simulate_mixture
from fishervoice.data.data_directory import DataDir
from fishervoice.data.utterances import list_utterances, read_utterance_samples
from fishervoice.features.cepstra import Fbank
from fishervoice.features.resampling import resample
from fishervoice.io.tables import write_entries
from fishervoice.nnet.options import DeviceOptions, ScheduleOptions, require_training_packages
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require, require_positive_integer
from fishervoice.utils.progress import track_progress
from fishervoice.vad.detector import NUM_INPUTS, OPTIONS, compute_vad_inputs
from fishervoice.workflow.program import run

BATCH_SIZE = 4
MAX_UTTERANCE_SECONDS = 20


def read_speech(data_dir: Path, max_count: int, rng: np.random.Generator) -> list[Array]:
    """Return the samples of up to `max_count` random utterances."""
    utterances = list_utterances(DataDir.read(data_dir, need_speakers=False))
    selected_utterances = [utterances[row] for row in np.sort(rng.permutation(len(utterances))[:max_count])]
    speech = [
        to_int16(samples[: MAX_UTTERANCE_SECONDS * RATE])
        for samples in read_utterance_samples(selected_utterances, RATE)
        if len(samples) > RATE / 4
    ]
    require(speech, f"{data_dir} has no utterance of a quarter of a second; add audio")
    return speech


def simulate_recordings(
    speech: list[Array], sounds: list[Array], count: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield the VAD's inputs and the speech mask of each of `count` mixtures."""
    fbank = Fbank(OPTIONS)
    for _ in track_progress(range(count), count):
        samples, is_speech = simulate_mixture(speech, sounds, rng)
        inputs = compute_vad_inputs(fbank(resample(samples, RATE, OPTIONS.sample_frequency)))
        yield inputs, (is_speech[:-1] & is_speech[1:])[: len(inputs)]  # A frame's window extends into the next shift.


def main(
    data_dir: Annotated[Path, "speech, with little else in it"],
    detector_out: Annotated[str, "an archive of the network's layers"],
    *,
    noises: Annotated[str, "directories of sounds that are not speech, comma-separated"] = "",
    num_scenes: Annotated[int, "mixtures of a few seconds to simulate, from as many utterances at most"] = 20000,
    num_epochs: Annotated[int, "training epochs"] = 7,
    width: Annotated[int, "units in a layer"] = 64,
    devices: DeviceOptions,
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    require_positive_integer("--num-scenes", num_scenes)
    require_positive_integer("--width", width)
    schedule = ScheduleOptions(num_epochs=num_epochs, batch_size=BATCH_SIZE)
    require_training_packages()
    from fishervoice.nnet.devices import seed_torch, start_process
    from fishervoice.nnet.trainer import Trainer
    from fishervoice.nnet.vad_training import EXAMPLE_FRAMES, FrameBatchSampler, VadObjective

    seed_torch(srand)
    rng = np.random.default_rng(srand)
    recordings = simulate_recordings(read_speech(data_dir, num_scenes, rng), read_noises(noises), num_scenes, rng)
    sample_batch = FrameBatchSampler.from_recordings(recordings, BATCH_SIZE)
    step_count = math.ceil(num_epochs * len(sample_batch.labels) / (BATCH_SIZE * EXAMPLE_FRAMES))
    objective = VadObjective(NUM_INPUTS, width)
    with start_process(devices) as process:
        Trainer(objective, schedule, process, checkpoint_path=None).train(sample_batch, step_count, srand)
    layers = objective.export_layers()
    write_entries(f"ark:{detector_out}", ((f"layer{number}", layer) for number, layer in enumerate(layers, 1)))


if __name__ == "__main__":
    run(main)

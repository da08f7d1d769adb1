"""Training speed on one CPU core, against the same network's forward and backward pass on random tensors.

example: . ./path.sh; python3 tests/benchmarks/training.py data/train exp/fbank/train exp/fbank/noise
"""

import runpy
import shutil
import time
from pathlib import Path
from typing import Annotated

import torch
from timing import print_heading, print_row

from fishervoice.features.options import FbankOptions
from fishervoice.io.tables import open_table
from fishervoice.nnet.architectures import build_encoder
from fishervoice.nnet.augmentation import Augmenter
from fishervoice.nnet.devices import start_process
from fishervoice.nnet.examples import CropSampler, FeatureSet
from fishervoice.nnet.losses import MarginSoftmax
from fishervoice.nnet.options import (
    ArchitectureOptions,
    AugmentationOptions,
    DeviceOptions,
    ExampleOptions,
    LossOptions,
    ScheduleOptions,
)
from fishervoice.nnet.speaker_training import SpeakerBatchSampler, SpeakerObjective
from fishervoice.nnet.trainer import Trainer
from fishervoice.workflow.program import run

FBANK_OPTIONS = FbankOptions(num_mel_bins=80, use_energy=True)
FRAME_COUNT = 200


def measure_seconds(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def main(
    data_dir: Annotated[Path, "training speakers"],
    feats_dir: Annotated[Path, "their features, by xvector_fbank.conf"],
    noise_feats: Annotated[Path, "those of other sounds"],
    *,
    architecture: ArchitectureOptions,
    num_steps: Annotated[int, "steps in each of three rounds"] = 3,
):
    torch.set_num_threads(1)
    read_feature_set = runpy.run_path(shutil.which("train-network.py"))["read_feature_set"]
    train_set = read_feature_set(data_dir, feats_dir, FBANK_OPTIONS)
    sound_set = FeatureSet.from_sounds(open_table(f"scp:{noise_feats}/feats.scp", "matrix"), FBANK_OPTIONS)
    examples = ExampleOptions(FRAME_COUNT, FRAME_COUNT)
    schedule = ScheduleOptions()
    augmentation = AugmentationOptions()
    sample_batch = SpeakerBatchSampler(
        CropSampler(train_set, examples), CropSampler(sound_set, examples), schedule.batch_size
    )
    encoder = build_encoder(architecture, FBANK_OPTIONS.num_mel_bins)
    class_count = train_set.speaker_count * augmentation.num_speeds
    classifier = MarginSoftmax(LossOptions(), class_count, architecture.embedding_dim)
    objective = SpeakerObjective(encoder, Augmenter(augmentation, FBANK_OPTIONS), classifier, None)
    random_batch = torch.randn(schedule.batch_size, FRAME_COUNT, FBANK_OPTIONS.num_mel_bins)

    def run_bare_passes():
        for _ in range(num_steps):
            encoder.train()(random_batch).square().mean().backward()

    with start_process(DeviceOptions(device="cpu")) as process:
        trainer = Trainer(objective, schedule, process, checkpoint_path=None)
        rounds = [
            (measure_seconds(run_bare_passes), measure_seconds(lambda: trainer.train(sample_batch, num_steps, 0)))
            for _ in range(3)
        ]
    bare_rate, training_rate = (num_steps * schedule.batch_size / min(seconds) for seconds in zip(*rounds, strict=True))
    print_heading("Classes", "Examples a second, random tensors", "In training", "Ratio")
    print_row(class_count, f"{bare_rate:.1f}", f"{training_rate:.1f}", f"{training_rate / bare_rate:.2f}")


if __name__ == "__main__":
    run(main)

#!/usr/bin/env python3
"""Train a speaker network on filter banks, and write it as an ONNX file with its front end in the metadata.

Each directory of features holds feats.scp and vad.scp. An interrupted run resumes from its checkpoint, which is beside
the output and is named for the data and the options. With --num-jobs, the jobs train one network together.

example: train-network.py conf/xvector_fbank.conf data/train exp/fbank/train exp/xvector/final.onnx
"""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.evaluation.detection import compute_eer, compute_error_rates
from fishervoice.features.options import FbankOptions
from fishervoice.io.tables import open_table
from fishervoice.nnet.examples import CropSampler, FeatureSet
from fishervoice.nnet.options import (
    ArchitectureOptions,
    AugmentationOptions,
    DeviceOptions,
    ExampleOptions,
    LossOptions,
    ScheduleOptions,
    require_training_packages,
)
from fishervoice.options import format_settings, parse_settings, read_flags
from fishervoice.utils.arrays import Array
from fishervoice.utils.checksums import compute_sha256
from fishervoice.utils.errors import error_context, require
from fishervoice.utils.text import read_mapping, write_tsv
from fishervoice.workflow.program import run
from fishervoice.workflow.shards import JobShard

MIN_SPEAKERS = 4
FINE_TUNING_LEARNING_RATE = 3e-4


def read_feature_set(data_dir: Path, feats_dir: Path, fbank_options: FbankOptions) -> FeatureSet:
    feats = open_table(f"scp:{feats_dir}/feats.scp", "matrix")
    vad = open_table(f"scp:{feats_dir}/vad.scp", "vector")
    utt2spk = read_mapping(data_dir / "utt2spk", one_word=True)
    with error_context(feats_dir):
        return FeatureSet.from_tables(feats, vad, utt2spk, fbank_options)


def compute_trial_eer(scores: Array, is_target: Array) -> float:
    return compute_eer(*compute_error_rates(scores, is_target))


def require_same_front_end(given: FbankOptions, expected: FbankOptions, network_path: Path) -> None:
    """Raise InputError if the features differ from those of the initial network in more than dither and energy."""
    expected_settings = format_settings(vars(replace(expected, dither=given.dither, use_energy=given.use_energy)))
    for flag, value in format_settings(vars(given)).items():
        require(
            value == expected_settings[flag],
            f"{network_path} takes features with {flag}={expected_settings[flag]}, got {value}; "
            "rerun stage 1 with that",
        )


def hash_training(train_set: FeatureSet, init_path: Path | None, settings: dict[str, object]) -> str:
    """Return a hash of what a checkpoint depends on: the utterances, the initial network and the options."""
    description = [
        train_set.keys,
        train_set.speakers.tolist(),
        train_set.frame_counts.tolist(),
        init_path and compute_sha256(init_path),
        format_settings(settings),
    ]
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:12]


def main(
    fbank_config: Annotated[Path, "the options of compute-fbank-feats.py that made the features"],
    data_dir: Annotated[Path, "its utt2spk lists the training utterances"],
    feats_dir: Annotated[Path, "their features"],
    network_out: Annotated[Path, "the ONNX file; the learning curve goes beside it, as training.tsv"],
    *,
    init: Annotated[Path | None, "fine-tune this final.onnx, and keep its architecture"] = None,
    dev_data: Annotated[Path | None, "other speakers, whose EER is logged"] = None,
    dev_feats: Annotated[Path | None, "their features; without it, FEATS_DIR"] = None,
    noise_feats: Annotated[Path | None, "features of sounds that are not speech, to mix into the examples"] = None,
    architecture: ArchitectureOptions,
    loss: LossOptions,
    examples: ExampleOptions,
    augmentation: AugmentationOptions,
    schedule: ScheduleOptions,
    devices: DeviceOptions,
    shard: JobShard,
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    require_training_packages()
    from fishervoice.nnet.architectures import build_encoder
    from fishervoice.nnet.augmentation import Augmenter
    from fishervoice.nnet.devices import seed_torch, start_process
    from fishervoice.nnet.losses import ContrastiveLoss, MarginSoftmax
    from fishervoice.nnet.onnx_files import TrainedNetwork, read_network, write_network
    from fishervoice.nnet.speaker_training import DevelopmentSet, SpeakerBatchSampler, SpeakerObjective, count_steps
    from fishervoice.nnet.trainer import CurvePoint, Trainer

    fbank_options = parse_settings(FbankOptions, read_flags(fbank_config))
    require(
        fbank_options.use_log_fbank and fbank_options.use_power,
        f"{fbank_config}: expected --use-log-fbank=true and --use-power=true; rerun stage 1 with those",
    )
    seed_torch(srand)
    rng = np.random.default_rng(srand)
    if init:
        encoder, initial_fbank_options = read_network(init)
        require_same_front_end(fbank_options, initial_fbank_options, init)
        schedule = replace(schedule, learning_rate=schedule.learning_rate or FINE_TUNING_LEARNING_RATE)
    else:
        encoder = build_encoder(architecture, fbank_options.num_mel_bins)

    train_set = read_feature_set(data_dir, feats_dir, fbank_options)
    require(
        train_set.speaker_count >= MIN_SPEAKERS,
        f"{data_dir} has {train_set.speaker_count} speaker(s) with speech, "
        f"and a network needs at least {MIN_SPEAKERS}; "
        "add speakers",
    )
    dev_set = None
    if dev_data:
        dev_features = read_feature_set(dev_data, dev_feats or feats_dir, fbank_options)
        dev_set = DevelopmentSet.from_features(dev_features, compute_trial_eer, rng)
    sounds = None
    if noise_feats:
        noise_table = open_table(f"scp:{noise_feats}/feats.scp", "matrix")
        sounds = CropSampler(FeatureSet.from_sounds(noise_table, fbank_options), examples)
    is_contrastive = loss.loss == "contrastive"
    sample_batch = SpeakerBatchSampler(CropSampler(train_set, examples), sounds, schedule.batch_size, is_contrastive)

    class_count = train_set.speaker_count * augmentation.num_speeds
    loss_module = (
        ContrastiveLoss(loss) if is_contrastive else MarginSoftmax(loss, class_count, encoder.options.embedding_dim)
    )
    objective = SpeakerObjective(encoder, Augmenter(augmentation, fbank_options), loss_module, dev_set)
    option_groups = fbank_options, encoder.options, loss, examples, augmentation, schedule
    settings = {name: value for group in option_groups for name, value in vars(group).items()}
    settings |= {"srand": srand, "num_jobs": shard.num_jobs, "has_sounds": sounds is not None}
    checkpoint_path = network_out.with_name(f"checkpoint.{hash_training(train_set, init, settings)}.pt")
    with start_process(devices, shard.job - 1, shard.num_jobs) as process:
        trainer = Trainer(objective, schedule, process, checkpoint_path)
        if init and not checkpoint_path.exists():
            objective.imprint_centers(sample_batch, rng)
        trainer.train(sample_batch, count_steps(train_set, examples, schedule, shard.num_jobs), srand)
    if process.rank == 0:
        rows = [["" if value is None else round(value, 4) for value in point] for point in trainer.curve]
        write_tsv(network_out.with_name("training.tsv"), [CurvePoint._fields, *rows])
        write_network(network_out, TrainedNetwork(encoder, fbank_options))
        checkpoint_path.unlink()


if __name__ == "__main__":
    run(main)

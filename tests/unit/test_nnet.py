"""The parts of network training, against their equations and against simulations on audio."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import signal, special

from fishervoice.features.cepstra import Fbank
from fishervoice.features.options import FbankOptions
from fishervoice.features.resampling import resample
from fishervoice.features.spectrum import make_mel_filters
from fishervoice.io.tables import open_table
from fishervoice.model_io.networks import read_speaker_network
from fishervoice.nnet.architectures import SpeakerEncoder, build_encoder
from fishervoice.nnet.augmentation import Augmenter, make_scaling_matrix
from fishervoice.nnet.devices import TrainingProcess, start_process
from fishervoice.nnet.examples import CropSampler, FeatureSet
from fishervoice.nnet.layers import pool_statistics
from fishervoice.nnet.losses import ContrastiveLoss, MarginSoftmax
from fishervoice.nnet.onnx_files import TrainedNetwork, read_network, write_network
from fishervoice.nnet.options import (
    ArchitectureOptions,
    AugmentationOptions,
    DeviceOptions,
    ExampleOptions,
    LossOptions,
    ScheduleOptions,
)
from fishervoice.nnet.trainer import Objective, Trainer, compute_learning_rate
from fishervoice.nnet.vad_training import CONTEXT, FrameBatchSampler, VadObjective
from fishervoice.utils.errors import InputError
from fishervoice.vad import tdnn
from fishervoice.vectors.network import NetworkInputConfig
from helpers import save_table, synthesize_samples

FBANK_OPTIONS = FbankOptions(num_mel_bins=80)
SMALL_ARCHITECTURE = ArchitectureOptions(stem_channels=4, channels=16, num_blocks=2, embedding_dim=8)
NO_AUGMENTATION = AugmentationOptions(
    num_speeds=1,
    room_probability=0,
    noise_probability=0,
    sound_probability=0,
    babble_probability=0,
    band_limit_probability=0,
    equalizer_db=0,
)
CPU_PROCESS = TrainingProcess(torch.device("cpu"))


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.fixture(scope="module", params=["resnet-tdnn", "tdnn"])
def exported_network(request, tmp_path_factory):
    """An encoder whose batch statistics are not the initial ones, and its ONNX file."""
    torch.manual_seed(0)
    options = FbankOptions(sample_frequency=8000, num_mel_bins=30, window_type="hamming", high_freq=-200)
    encoder = build_encoder(replace(SMALL_ARCHITECTURE, architecture=request.param), options.num_mel_bins)
    for _ in range(30):
        encoder(3 * torch.randn(8, 50, options.num_mel_bins))
    network = TrainedNetwork(encoder.eval(), options)
    path = tmp_path_factory.mktemp("network") / "final.onnx"
    write_network(path, network)
    return network, path


@pytest.mark.parametrize("frame_count", [1, 20, 37, 200, 4001])
def test_onnx_embedding_equals_torch(exported_network, rng, frame_count):
    network, path = exported_network
    fbank = rng.normal(12, 3, (1, frame_count, 30)).astype(np.float32)
    expected = network.encoder(torch.from_numpy(fbank)).detach().numpy()
    np.testing.assert_allclose(read_speaker_network(path, NetworkInputConfig()).run(fbank), expected, atol=1e-4)


def test_read_speaker_network_takes_front_end_from_metadata(exported_network):
    network, path = exported_network
    expected = replace(network.fbank_options, use_energy=True)
    assert read_speaker_network(path, NetworkInputConfig()).fbank_options == expected


def test_read_network_restores_weights(exported_network):
    network, path = exported_network
    fbank = torch.randn(2, 60, 30)
    assert torch.equal(read_network(path).encoder.eval()(fbank), network.encoder(fbank))


def test_write_network_stores_no_source_path(exported_network):
    assert b"architectures.py" not in exported_network[1].read_bytes()


def test_read_network_rejects_other_file():
    Path("text.onnx").write_text("not a network")
    with pytest.raises(InputError, match=r"text\.onnx is corrupt"):
        read_network(Path("text.onnx"))


@pytest.mark.parametrize("mean_normalization", ["bins", "level"])
def test_encoder_ignores_gain(mean_normalization):
    encoder = build_encoder(replace(SMALL_ARCHITECTURE, mean_normalization=mean_normalization), 80).eval()
    fbank = 5 * torch.randn(2, 70, 80)
    torch.testing.assert_close(encoder(fbank + 9), encoder(fbank), atol=1e-5, rtol=0)


def test_build_encoder_finds_new_subclass():
    class MeanPooling(SpeakerEncoder):
        name = "mean-pooling"

        def embed_frames(self, frames):
            return frames.mean(2)

    assert type(build_encoder(ArchitectureOptions(architecture="Mean-Pooling"), 80)) is MeanPooling


def test_pool_statistics_equals_weighted_moments(rng):
    frames = rng.normal(size=(1, 3, 9))
    weights = rng.dirichlet(np.ones(9))
    means = np.average(frames[0], axis=1, weights=weights)
    deviations = np.sqrt(np.diag(np.cov(frames[0], aweights=weights, ddof=0)))
    np.testing.assert_allclose(pool_statistics(torch.tensor(frames), torch.tensor(weights))[0], [*means, *deviations])


@pytest.mark.parametrize("loss", ["aam", "am"])
@pytest.mark.parametrize(("progress", "margin"), [(0.05, 0), (0.25, 0.15), (0.9, 0.3)])
def test_margin_softmax_equals_equation(rng, loss, progress, margin):
    classifier = MarginSoftmax(LossOptions(loss, loss_margin=0.3, loss_scale=10), 5, 16)
    embeddings = rng.normal(size=(4, 16)).astype(np.float32)
    classes = [3, 0, 3, 1]
    losses = []
    for embedding, true_class in zip(embeddings, classes, strict=True):
        centers = classifier.centers.detach().numpy()
        cosines = centers @ embedding / np.linalg.norm(centers, axis=1) / np.linalg.norm(embedding)
        true_cosine = cosines[true_class]
        cosines[true_class] = np.cos(np.arccos(true_cosine) + margin) if loss == "aam" else true_cosine - margin
        losses.append(-special.log_softmax(10 * cosines)[true_class])
    actual = classifier(torch.tensor(embeddings), torch.tensor(classes), progress)
    assert actual.item() == pytest.approx(np.mean(losses), rel=1e-5)


def test_contrastive_loss_equals_equation_without_other_examples_of_same_class(rng):
    embeddings = rng.normal(size=(6, 16)).astype(np.float32)
    classes = np.array([3, 0, 3, 3, 0, 3])
    unit_vectors = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    losses = []
    for row, positive_index in enumerate([3, 4, 5, 0, 1, 2]):
        cosines = unit_vectors @ unit_vectors[row]
        candidates = np.append(cosines[positive_index] - 0.3, cosines[classes != classes[row]])
        losses.append(-special.log_softmax(10 * candidates)[0])
    loss = ContrastiveLoss(LossOptions("contrastive", loss_margin=0.3, loss_scale=10))
    actual = loss(torch.tensor(embeddings), torch.tensor(classes), 0.9)
    assert actual.item() == pytest.approx(np.mean(losses), rel=1e-5)


def compute_mean_spectrum(samples):
    """Return the log mean energy of the mel bins up to 6 kHz, less its mean over those bins."""
    spectrum = np.log(np.exp(Fbank(FBANK_OPTIONS)(samples)).mean(0))
    return spectrum - spectrum[:70].mean()


@pytest.mark.parametrize("factor", [0.9, 1.1])
def test_scaling_matrix_moves_peaks_as_resampling_does(rng, factor):
    times = np.arange(16000) / 16000
    tones = 1000 * np.sin(2 * np.pi * np.outer([500, 1500, 4000], times)).sum(0)
    samples = (tones + rng.normal(0, 20, len(times))).astype(np.float32)
    scaled = compute_mean_spectrum(samples) @ make_scaling_matrix(make_mel_filters(FBANK_OPTIONS)[1], factor)
    expected = compute_mean_spectrum(resample(samples, 16000 * factor, 16000))
    actual_peaks, expected_peaks = (signal.find_peaks(values, prominence=5)[0] for values in (scaled, expected))
    assert len(expected_peaks) == 3
    np.testing.assert_allclose(actual_peaks, expected_peaks, atol=1)


def augment_fbank(fbank, example_count=64, sounds=None, **options):
    augmenter = Augmenter(replace(NO_AUGMENTATION, **options), FBANK_OPTIONS)
    batch = torch.tensor(fbank, dtype=torch.float32).expand(example_count, -1, -1)
    return augmenter(batch, torch.zeros(example_count, dtype=torch.long), sounds).numpy()


def test_disabled_augmentation_changes_only_gain():
    fbank = Fbank(FBANK_OPTIONS)(synthesize_samples())
    assert np.ptp(augment_fbank(fbank, 4) - fbank) < 1e-3


def test_reverberation_decays_within_its_range_of_times():
    impulse = np.full((60, 80), -40.0)
    impulse[10] = 0
    levels = 10 * np.log10(np.exp(augment_fbank(impulse, room_probability=1)).mean(2))
    reverberation_seconds = 60 * 0.1 / (levels[:, 11] - levels[:, 21])
    assert 0.09 < reverberation_seconds.min() < 0.2
    assert 0.7 < reverberation_seconds.max() < 1.3


def test_noise_has_snr_within_its_range():
    fbank = np.zeros((200, 80))
    weights = Augmenter(NO_AUGMENTATION, FBANK_OPTIONS).power_weights.numpy()
    powers = (np.exp(augment_fbank(fbank, noise_probability=1, min_snr=10).astype(float)) @ weights).mean(1)
    snrs = -10 * np.log10(powers - 1)
    assert 9.9 < snrs.min() < 13
    assert 32 < snrs.max() < 35.1


def test_band_limits_include_telephone_band():
    augmented = augment_fbank(np.zeros((20, 80)), band_limit_probability=1)[:, 0]
    centers = make_mel_filters(FBANK_OPTIONS)[1]
    attenuations_db = 10 / np.log(10) * (augmented[:, centers.searchsorted(2000)] - augmented[:, centers > 4400].max(1))
    assert 0.35 < np.mean(attenuations_db > 60) < 0.75


def make_feature_set(frame_counts, speakers):
    """Return utterances whose first bin is their speaker's number, and whose second is the frame's index."""
    keys = [f"utterance{row}" for row in range(len(speakers))]
    feats = {
        key: np.column_stack([np.full(count, speaker), np.arange(count), np.zeros(count)])
        for key, count, speaker in zip(keys, frame_counts, speakers, strict=True)
    }
    vad = {key: np.ones(len(frames)) for key, frames in feats.items()}
    utt2spk = dict(zip(keys, map(str, speakers), strict=True))
    return FeatureSet.from_tables(feats, vad, utt2spk, FbankOptions(num_mel_bins=3))


def test_crop_has_one_speaker_when_utterances_are_short(rng):
    sampler = CropSampler(make_feature_set([7, 30, 500, 12], [0, 0, 1, 2]), ExampleOptions())
    crops, speakers = sampler.sample_crops(50, 120, rng)
    assert set(speakers) == {0, 1, 2}
    np.testing.assert_array_equal(crops[:, :, 0], np.tile(speakers[:, None], 120))


def test_crops_in_pairs_have_equal_speakers_in_both_halves(rng):
    sampler = CropSampler(make_feature_set([70, 30, 500, 120], [0, 0, 1, 2]), ExampleOptions())
    crops, _ = sampler.sample_crops(50, 20, rng, in_pairs=True)
    assert set(crops[:25, 0, 0]) == {0, 1, 2}
    np.testing.assert_array_equal(crops[:25, 0, 0], crops[25:, 0, 0])


def test_speaker_probability_follows_root_of_duration(rng):
    sampler = CropSampler(make_feature_set([100, 300, 600], [0, 1, 1]), ExampleOptions(speaker_weight_power=0.5))
    _, speakers = sampler.sample_crops(2000, 20, rng)
    assert speakers.mean() == pytest.approx(0.75, abs=0.03)


def test_read_frames_keeps_speech_and_its_context():
    feature_set = make_feature_set([200], [0])
    feature_set.vad["utterance0"][:] = np.isin(np.arange(200), range(80, 100))
    assert feature_set.read_frames(0)[:, 1].tolist() == list(range(65, 115))


def test_feature_set_rejects_wrong_dimension():
    with pytest.raises(InputError, match="a has 13 feature dimensions, but the filter bank's options give 80"):
        FeatureSet.from_tables({"a": np.zeros((5, 13))}, {"a": np.ones(5)}, {"a": "x"}, FBANK_OPTIONS)


def test_open_scp_table_can_be_sent_to_worker_process():
    table = open_table(save_table("table", a=np.ones(2, "f"), b=np.zeros(3, "f")), "vector")
    assert table["a"].tolist() == [1, 1]
    assert pickle.loads(pickle.dumps(table))["b"].tolist() == [0, 0, 0]


@pytest.mark.parametrize(("progress", "expected"), [(0, 0), (0.05, 0.497), (0.5, 0.5), (1, 0)])
def test_learning_rate_warms_up_and_decays(progress, expected):
    schedule = ScheduleOptions(learning_rate=1, warmup_fraction=0.1)
    assert compute_learning_rate(schedule, progress) == pytest.approx(expected, abs=1e-3)


class NoisyRegression(Objective):
    """Fits y = 2 x, with torch's random numbers in the loss. It is interrupted at `stop_progress`."""

    def __init__(self, stop_progress=np.inf):
        super().__init__()
        self.slope = torch.nn.Parameter(torch.zeros(1))
        self.stop_progress = stop_progress

    def forward(self, batch, progress):
        if progress > self.stop_progress:
            raise KeyboardInterrupt
        (inputs,) = batch
        return (self.slope * inputs - 2 * inputs + 0.01 * torch.randn(len(inputs))).square().mean()


def train_regression(objective, checkpoint_path=None, input_scale=1):
    trainer = Trainer(objective, ScheduleOptions(learning_rate=0.2), CPU_PROCESS, checkpoint_path)
    trainer.train(lambda rng: [input_scale * rng.normal(size=8).astype(np.float32)], 100, seed=0)
    return objective.slope.item(), trainer.curve


def test_trainer_minimizes_loss():
    slope, _ = train_regression(NoisyRegression())
    assert slope == pytest.approx(2, abs=0.02)


def test_resumed_training_equals_uninterrupted_training():
    with pytest.raises(KeyboardInterrupt):
        train_regression(NoisyRegression(stop_progress=0.33), Path("checkpoint.pt"))
    resumed = NoisyRegression()
    progresses = []
    resumed.register_forward_pre_hook(lambda _, arguments: progresses.append(arguments[1]))
    assert train_regression(resumed, Path("checkpoint.pt")) == train_regression(NoisyRegression())
    assert len(progresses) == 70


def test_trainer_rejects_loss_that_is_not_finite():
    with pytest.raises(InputError, match="the loss is nan at step 5; lower --learning-rate"):
        train_regression(NoisyRegression(), Path("checkpoint.pt"), input_scale=np.inf)
    assert not Path("checkpoint.pt").exists()


def test_start_process_rejects_cuda_without_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(InputError, match="finds no GPU"), start_process(DeviceOptions(device="cuda")):
        pass


def test_numpy_vad_equals_torch(rng):
    objective = VadObjective(input_dim=5, width=7)
    frames = rng.normal(size=(2 * CONTEXT + 9, 5)).astype(np.float32)
    expected = objective.compute_logits(torch.from_numpy(frames[None])).detach().numpy()[0]
    np.testing.assert_allclose(tdnn.compute_logits(objective.export_layers(), frames), expected, atol=1e-5)


def test_vad_batches_align_labels_with_inputs(rng):
    masks = [rng.random(frame_count) < 0.5 for frame_count in (40, 300, 9)]
    sampler = FrameBatchSampler.from_recordings([(1.0 + mask[:, None], mask) for mask in masks], batch_size=3)
    inputs, labels = sampler(rng)
    np.testing.assert_array_equal(inputs[:, CONTEXT:-CONTEXT, 0], labels + 1)

"""The energy VAD and the built-in VAD on hum, meetings, single words and sounds that are not speech."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import fishervoice
import protocols
from fishervoice.corpora.files import find_files
from fishervoice.features.cepstra import Fbank, Mfcc, Plp
from fishervoice.features.options import FbankOptions, MfccOptions, PlpOptions
from fishervoice.model_io.hub import BUILTIN_VAD_PATH
from fishervoice.model_io.networks import read_vad
from fishervoice.vad.energy import EnergyVad
from helpers import synthesize_samples

RATE = protocols.RATE
RELATIVE_VAD = EnergyVad(vad_range_share=0.1)
with_each_feature_type = pytest.mark.parametrize(
    "compute_features", [Mfcc(MfccOptions()), Plp(PlpOptions()), Fbank(FbankOptions(use_energy=True))]
)


@pytest.fixture(scope="module")
def vad():
    return read_vad(BUILTIN_VAD_PATH)


@pytest.fixture(scope="module")
def real_clips(test_data):
    """One recording of each of ten test speakers."""
    directories = sorted((test_data / "corpora/librispeech_sample/test").iterdir())[:10]
    return [protocols.read_samples_16k(find_files(directory)[0]) for directory in directories]


@with_each_feature_type
def test_energy_vad_finds_speech_under_hum(compute_features, rng):
    speech = np.pad(synthesize_samples(seconds=2)[: 2 * RATE], RATE) + rng.normal(0, 10, 4 * RATE)
    is_speech = RELATIVE_VAD(compute_features(protocols.add_hum(speech, decibels=20)))
    assert is_speech[110:290].mean() > 0.9
    assert is_speech[:70].mean() < 0.4


@with_each_feature_type
def test_energy_vad_rejects_hum_with_hiss(compute_features, rng):
    assert not RELATIVE_VAD(compute_features(protocols.add_hum(rng.normal(0, 30, 4 * RATE), decibels=30))).any()


def test_energy_vad_keeps_speech_of_other_vad_if_energy_is_constant():
    other_mask = np.arange(100) >= 40
    np.testing.assert_array_equal(RELATIVE_VAD(np.full((100, 1), 20.0), other_mask), other_mask)


@pytest.mark.parametrize("model", ["wideband", "telephone"])
def test_embed_finds_speech_under_hum(real_clips, model):
    embeddings = fishervoice.embed([(protocols.add_hum(clip, 15) / 2**19, RATE) for clip in real_clips], model=model)
    assert embeddings.skipped == []
    assert embeddings.speech_seconds.sum() > 0.5 * sum(map(len, real_clips)) / RATE


def test_vad_finds_loudest_half_second_of_each_clip(vad, real_clips):
    for clip in real_clips:
        start = np.convolve(np.square(clip[::16]), np.ones(500), "valid").argmax() * 16
        assert vad(clip[start : start + RATE // 2], RATE).mean() > 0.5


def test_vad_reaches_auc_of_0_94_on_meetings(vad, test_data):
    recordings = protocols.read_meetings(test_data / "corpora/ami_excerpts")
    log_odds = np.concatenate([vad.compute_log_odds(samples, RATE) for samples, _ in recordings])
    assert roc_auc_score(np.concatenate([is_speech for _, is_speech in recordings]), log_odds) >= 0.94


@pytest.mark.parametrize(
    "sound",
    [
        protocols.make_tone(0.3, 1000),
        protocols.make_ring_tone(),
        protocols.make_plucked_music(10, np.random.default_rng(0)),
        protocols.add_hum(np.random.default_rng(0).normal(0, 30, 3 * RATE), decibels=30),
    ],
    ids=["beep", "ring tone", "music", "hum"],
)
def test_vad_rejects_sound(vad, sound):
    assert not vad(sound, RATE).any()

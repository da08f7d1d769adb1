"""Features on awkward audio, and the feature transform. Their values are checked against Kaldi elsewhere."""

import numpy as np
import pytest

from fishervoice.features.augmentation import augment_samples
from fishervoice.features.cepstra import Mfcc, Plp
from fishervoice.features.frontend import Frontend, FrontendOptions
from fishervoice.features.options import MfccOptions, PlpOptions
from helpers import synthesize_samples

SAMPLES = synthesize_samples().astype("f")


@pytest.mark.parametrize("compute", [Mfcc(MfccOptions()), Plp(PlpOptions()), Plp(PlpOptions(use_energy=False))])
class TestCepstra:
    @pytest.mark.parametrize(
        "samples",
        [np.zeros(900), np.full(900, 3e4), np.tile([32767, -32768], 450), np.sign(SAMPLES) * 32767, np.eye(900)[450]],
    )
    def test_features_are_finite_on_degenerate_signals(self, compute, samples):
        assert np.isfinite(compute(samples)).all()

    def test_input_shorter_than_frame_gives_no_rows(self, compute):
        assert compute(SAMPLES[:399]).shape == (0, 13)

    def test_features_ignore_dc_offset(self, compute):
        np.testing.assert_allclose(compute(SAMPLES + 9000), compute(SAMPLES), atol=5e-3)

    def test_frame_depends_only_on_its_samples(self, compute):
        np.testing.assert_allclose(compute(SAMPLES)[150:], compute(SAMPLES[150 * 160 :]), atol=1e-3)


def test_dither_is_seeded_by_the_key():
    compute = Mfcc(MfccOptions(dither=1))
    np.testing.assert_array_equal(compute(SAMPLES, "a"), compute(SAMPLES, "a"))
    assert not np.array_equal(compute(SAMPLES, "a"), compute(SAMPLES, "b"))


def test_frontend_splices_before_selecting_speech_frames():
    frames = Frontend(FrontendOptions(splice=1))(np.array([[1.0], [2], [3]]), np.array([1, 0, 1]))
    assert frames.tolist() == [[1, 1, 2], [2, 3, 3]]


def test_frontend_normalizes_by_mean_of_speech_frames():
    frames = Frontend(FrontendOptions(cmn="utterance"))(np.array([[1.0], [99], [3]]), np.array([1, 0, 1]))
    assert frames.tolist() == [[-1], [1]]


def test_augment_samples_changes_spectrum_and_keeps_timing(rng):
    augmented = augment_samples(SAMPLES, 16000, rng)
    clean, changed = (Mfcc(MfccOptions())(samples) for samples in (SAMPLES, augmented))
    assert np.corrcoef(clean[:, 0], changed[:, 0])[0, 1] > 0.7
    assert np.abs((clean - changed)[:, 1:].mean(0)).max() > 1

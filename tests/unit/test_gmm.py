"""GMMs against the equations done naively, and against scikit-learn."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from fishervoice.gmm.adapt import MapOptions, adapt_gmm
from fishervoice.gmm.align import Aligner, StatsOptions, Tokenizer
from fishervoice.gmm.model import DiagGmm
from fishervoice.gmm.train import UpdateOptions, reestimate_gmm, sample_frames, train_gmm
from fishervoice.utils.errors import InputError
from fishervoice.vectors.supervector import SupervectorOptions, compute_supervector
from helpers import sample_gmm


def compute_log_densities(gmm, frames):
    return np.log(gmm.weights) + norm.logpdf(frames[:, None], gmm.means, np.sqrt(gmm.variances)).sum(2)


@pytest.mark.parametrize("scale", [1, 0.4])
def test_accumulate_follows_equations_3_to_6(rng, scale):
    gmm = sample_gmm(rng)
    frames = rng.normal(0, 3, (2500, 4)).astype("f")
    posteriors = softmax(scale * compute_log_densities(gmm, frames), axis=1)
    stats, log_likelihood = Aligner(gmm, StatsOptions(posterior_scale=scale)).accumulate(frames)
    expected = posteriors.T @ np.column_stack([np.ones(2500), frames, frames**2])
    np.testing.assert_allclose(stats.to_matrix(), expected, rtol=1e-4, atol=1e-2)
    assert log_likelihood == pytest.approx(
        logsumexp(scale * compute_log_densities(gmm, frames), axis=1).sum(), rel=1e-6
    )


def test_adapt_gmm_follows_equations_7_to_12(rng):
    gmm = sample_gmm(rng)
    frames = rng.normal(0, 3, (90, 4)).astype("f")
    posteriors = softmax(compute_log_densities(gmm, frames), axis=1)
    n = posteriors.sum(0)[:, None]
    alpha, beta, gamma = (n / (n + r) for r in (3, 7, 5))
    weights = (alpha * n / 90).ravel() + (1 - alpha.ravel()) * gmm.weights
    means = beta * (posteriors.T @ frames / n) + (1 - beta) * gmm.means
    variances = gamma * (posteriors.T @ frames**2 / n) + (1 - gamma) * (gmm.variances + gmm.means**2) - means**2
    stats = Aligner(gmm).accumulate(frames)[0]
    adapted = adapt_gmm(gmm, stats, MapOptions("mvw", mean_relevance=7, variance_relevance=5, weight_relevance=3))
    np.testing.assert_allclose(adapted.weights, weights / weights.sum(), atol=1e-5)
    np.testing.assert_allclose(adapted.means, means, atol=1e-4)
    np.testing.assert_allclose(adapted.variances, np.maximum(variances, 1e-3 * gmm.variances), atol=1e-3)
    vector = compute_supervector(gmm, stats, SupervectorOptions(mean_relevance=7))
    np.testing.assert_allclose(vector, (means - gmm.means).ravel(), atol=1e-4)


@pytest.mark.parametrize("flags", ["m", "mvw"])
def test_compute_supervector_is_zero_without_frames(rng, flags):
    gmm = sample_gmm(rng)
    stats = Aligner(gmm).accumulate(np.zeros((0, 0)))[0]
    assert not compute_supervector(gmm, stats, SupervectorOptions(flags, scale=True)).any()


@pytest.mark.parametrize("offset", [0, 1e5])
def test_train_gmm_reaches_scikit_learn_likelihood(rng, offset):
    frames = rng.normal(0, 4, (4, 3))[rng.integers(4, size=4000)] + rng.normal(size=(4000, 3))
    reference = GaussianMixture(6, covariance_type="diag", random_state=0).fit(frames).score(frames)
    shifted = (frames + offset).astype("f")
    gmm = train_gmm(shifted, 6, 3, 30, UpdateOptions(), rng)
    assert logsumexp(compute_log_densities(gmm, shifted), axis=1).mean() > reference - 0.02


def test_reestimate_gmm_replaces_empty_gaussians_and_floors_variances(rng):
    gmm = DiagGmm(np.full(3, 1 / 3), np.array([[0.0, 5], [1, 5], [900, 5]]), np.ones((3, 2)))
    frames = np.column_stack([rng.normal(size=500), np.full(500, 5)]).astype("f")
    updated = reestimate_gmm(Aligner(gmm).accumulate(frames)[0], UpdateOptions(), rng)
    assert updated.num_gauss == 3
    assert np.abs(updated.means[:, 0]).max() < 2
    assert updated.weights.sum() == pytest.approx(1)
    assert (updated.variances[:, 1] == 0.001).all()


def test_sample_frames_is_uniform(rng):
    sample = sample_frames(np.arange(100_000, dtype="f").reshape(100, -1, 1), 2000, rng)
    assert len(np.unique(sample)) == 2000
    assert np.histogram(sample, 4)[0] == pytest.approx([500] * 4, abs=70)


@pytest.mark.parametrize("same_variances", [False, True])
def test_tokenizer_returns_most_likely_gaussians(rng, same_variances):
    models = [sample_gmm(rng) for _ in range(3)]
    frames = rng.normal(0, 3, (1500, 4)).astype("f")
    if same_variances:
        models = [DiagGmm(gmm.weights, gmm.means, models[0].variances) for gmm in models]
    np.testing.assert_array_equal(
        Tokenizer(models)(frames), [compute_log_densities(gmm, frames).argmax(1) for gmm in models]
    )


def test_accumulate_rejects_frames_of_other_dimension(rng):
    with pytest.raises(InputError, match="model has 4 dimensions, the frames 5"):
        Aligner(sample_gmm(rng)).accumulate(np.ones((3, 5)))


def test_train_gmm_rejects_too_few_frames(rng):
    with pytest.raises(InputError, match="5 speech frames cannot train 8 Gaussians"):
        train_gmm(np.ones((5, 2)), 8, 0, 3, UpdateOptions(), rng)


def test_accumulate_with_beam_approximates_exact_statistics(rng):
    gmm = sample_gmm(rng, 300, 12)
    frames = (gmm.means[rng.integers(0, 300, 3000)] + rng.normal(size=(3000, 12))).astype("f")
    (exact, likelihood), (pruned, pruned_likelihood), (rough, _) = (
        Aligner(gmm).accumulate(frames, beam=b) for b in (np.inf, 12, 1)
    )
    np.testing.assert_allclose(pruned.to_matrix(), exact.to_matrix(), rtol=1e-3, atol=0.01)
    assert pruned_likelihood == pytest.approx(likelihood, rel=1e-5)
    assert np.abs(rough.counts - exact.counts).max() > 0.1

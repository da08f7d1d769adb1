"""Scores, their normalization and calibration, and the detection metrics."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm
from sklearn.metrics import roc_curve
from sklearn.metrics.pairwise import cosine_similarity

from fishervoice.backend.logistic import compute_log_odds, fit_log_odds
from fishervoice.backend.plda import train_plda
from fishervoice.backend.scoring import Cosine, Enrollments, NormalizationOptions, Scorer
from fishervoice.data.trials import read_scores, read_trials
from fishervoice.evaluation.detection import DetectionCosts, compute_eer, compute_error_rates, evaluate_scores
from fishervoice.gmm.adapt import MapOptions, adapt_gmm
from fishervoice.gmm.align import Aligner
from fishervoice.model_io.kaldi_models import write_gmm
from fishervoice.utils.errors import InputError
from helpers import (
    add_formatting_noise,
    run_command,
    run_expecting_failure,
    sample_gmm,
    sample_speaker_vectors,
    save_table,
    write_file,
)


@given(st.lists(st.integers(-4, 4), min_size=1), st.lists(st.integers(-4, 4), min_size=1))
def test_eer_and_min_dcf_equal_scikit_learn_roc(targets, nontargets):
    scores = np.array(targets + nontargets, float)
    is_target = np.arange(len(targets + nontargets)) < len(targets)
    false_alarms, hits, _ = roc_curve(is_target, scores)
    crossing = brentq(lambda x: np.interp(x, np.arange(len(hits)), false_alarms + hits - 1), 0, len(hits) - 1)
    rates = compute_error_rates(scores, is_target)
    assert compute_eer(*rates) == pytest.approx(100 * np.interp(crossing, np.arange(len(hits)), false_alarms), abs=1e-6)
    assert DetectionCosts().compute_normalized_cost(*rates).min() == pytest.approx(
        np.min(0.1 * (1 - hits) + 0.99 * false_alarms) / 0.1
    )


def test_compute_eer_is_50_when_all_scores_tie():
    assert run_command("compute-eer.py", "-", input="1 target\n1 NonTarget\n" * 50).stdout == "50.0000\n"


@pytest.mark.parametrize(
    ("text", "message"), [("1 target\nnan nontarget\n", "-:2: expected"), ("", "both target and nontarget")]
)
def test_compute_eer_rejects_bad_scores(text, message):
    assert message in run_expecting_failure("compute-eer.py", "-", input=text)


def sample_gaussian_scores(rng):
    """Return a mask of targets, and two scores per trial, whose LLR is 2 x + y - 2.5."""
    is_target = np.arange(60_000) % 6 == 0
    return is_target, rng.normal(is_target[:, None] * [2, 1], 1)


def test_fit_log_odds_recovers_true_llr(rng):
    is_target, scores = sample_gaussian_scores(rng)
    np.testing.assert_allclose(fit_log_odds(scores, is_target), [2, 1, -2.5], atol=0.07)


def test_evaluate_scores_follows_definitions_of_its_metrics(rng):
    is_target, scores = sample_gaussian_scores(rng)
    llrs = compute_log_odds(scores, np.array([2, 1, -2.5]))
    model_speakers = rng.integers(30, size=len(llrs))
    speakers = model_speakers, np.where(is_target, model_speakers, (model_speakers + 1) % 30)
    actual = evaluate_scores(llrs, is_target, np.ones(len(llrs), bool), speakers, DetectionCosts(), calibrated=True)
    bits = np.log2(1 + np.exp(-llrs[is_target])).mean() + np.log2(1 + np.exp(llrs[~is_target])).mean()
    assert actual["cllr"].value == pytest.approx(bits / 2)
    accepted = llrs > np.log(9.9)
    assert actual["act_dcf"].value == pytest.approx(np.mean(~accepted[is_target]) + 9.9 * np.mean(accepted[~is_target]))
    assert actual["eer"].low < 100 * norm.cdf(-np.sqrt(5) / 2) < actual["eer"].high


def test_evaluate_scores_widens_interval_when_errors_depend_on_speaker(rng):
    models, tests = rng.integers(20, size=(2, 40_000))
    noise = rng.normal(size=40_000)
    widths = []
    for target_offsets in (np.full(20, 2), np.linspace(0, 4, 20)):
        scores = noise + target_offsets[models] * (models == tests)
        eer = evaluate_scores(scores, models == tests, np.ones(40_000, bool), (models, tests), DetectionCosts())["eer"]
        widths.append(eer.high - eer.low)
    assert widths[1] > 3 * widths[0]


def compute_covariances(plda):
    """Return the model's within-speaker and between-speaker covariances in the original space."""
    to_original = np.linalg.inv(plda.transform)
    return to_original @ to_original.T, to_original * plda.psi @ to_original.T


def test_train_plda_recovers_covariances(rng):
    plda = train_plda(*sample_speaker_vectors(rng, speakers=3000, each=3, dim=3, spread=0.8))
    np.testing.assert_allclose(compute_covariances(plda), [0.64 * np.eye(3), np.eye(3)], atol=0.08)


def test_plda_score_equals_gaussian_llr(rng):
    vectors, speakers = sample_speaker_vectors(rng, speakers=100, each=3, dim=3, spread=0.8)
    plda = replace(train_plda(vectors, speakers), normalize_length=False)
    within, between = compute_covariances(plda)

    def compute_log_likelihood(rows):
        """Return that of the rows under the hypothesis of one speaker."""
        covariance = np.kron(np.ones((len(rows),) * 2), between) + np.kron(np.eye(len(rows)), within)
        return multivariate_normal(cov=covariance).logpdf((rows - plda.mean).ravel())

    (actual,) = Scorer(plda)(Enrollments.from_groups([vectors[:2]]), vectors[2:3], np.zeros(1, int), np.zeros(1, int))
    separate_log_likelihood = compute_log_likelihood(vectors[:2]) + compute_log_likelihood(vectors[2:3])
    assert actual == pytest.approx(compute_log_likelihood(vectors[:3]) - separate_log_likelihood, abs=1e-5)


@pytest.mark.parametrize(("count", "scale"), [(5, True), (3000, True), (50, False)])
def test_scorer_equals_naive_as_norm(rng, count, scale):
    models, tests, cohort = (rng.normal(size=(rows, 6)) for rows in (20, 40, 25))
    model_indices = rng.integers(20, size=count)
    test_indices = rng.integers(40, size=count)
    expected = []
    for pair in zip(models[model_indices], tests[test_indices], strict=True):
        closest = np.sort(cosine_similarity(pair, cohort))[:, -7:]
        expected.append(np.mean((cosine_similarity(pair)[0, 1] - closest.mean(1)) / closest.std(1) ** scale))
    scorer = Scorer(Cosine(), cohort, NormalizationOptions(7, scale))
    np.testing.assert_allclose(
        scorer(Enrollments.from_groups(models[:, None]), tests, model_indices, test_indices), expected, atol=1e-4
    )


def test_score_gmm_equals_naive_likelihood_ratio(tmp_path, rng):
    ubm = sample_gmm(rng)
    enrollment, test = rng.normal(1, 2, (2, 80, 4)).astype("f")
    write_gmm("ubm", ubm)
    feats = save_table(tmp_path / "feats", a=enrollment[:30], b=enrollment[30:], t=test, silent=test[:0])
    write_file(tmp_path / "enroll", "m a b\n")
    write_file(tmp_path / "trials", "m t\nm silent\n")
    speaker = adapt_gmm(ubm, Aligner(ubm).accumulate(enrollment)[0], MapOptions())
    likelihoods = [
        logsumexp(np.log(g.weights) + norm.logpdf(test[:, None], g.means, g.variances**0.5).sum(2), 1)
        for g in (speaker, ubm)
    ]
    scores = run_command("score-gmm.py", "ubm", "enroll", feats, "trials", "-").stdout.split()[2::3]
    assert list(map(float, scores)) == pytest.approx([np.mean(likelihoods[0] - likelihoods[1]), 0], abs=1e-4)


def test_read_scores_aligns_untidy_scores_with_trials(tmp_path):
    trials = read_trials(
        write_file(
            tmp_path / "trials", "Model Test Label\r\n" + add_formatting_noise("a x TARGET\na y Nontarget\nb x imp")[1:]
        )
    )
    assert list(trials.values) == [0, 0, 1]
    scores_path = write_file(tmp_path / "scores", add_formatting_noise("b x 1\nc z 9\na y 2\na x 3"))
    assert list(read_scores(scores_path, trials)) == [1, 2, 3]
    with pytest.raises(InputError, match=r"lacks 2 of the 3 trials \(a y, a x\)"):
        read_scores(write_file(tmp_path / "scores", "b x 1\nb z 1\n"), trials)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a x maybe", ":1: expected"),
        ("a x target\na x target", "twice"),
        ("a x target\nb x", "no label"),
    ],
)
def test_read_trials_rejects_malformed_list(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_trials(write_file(tmp_path / "trials", text))


def test_train_plda_rejects_rank_deficient_within_speaker_covariance(rng):
    with pytest.raises(InputError, match="span 9 dimensions, but vary within speakers in only 5"):
        train_plda(*sample_speaker_vectors(rng, speakers=5, each=2, dim=50))
    assert train_plda(*sample_speaker_vectors(rng, speakers=5, each=2, dim=2)).psi.max() < 1e3

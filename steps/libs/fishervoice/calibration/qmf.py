"""Calibration of a score to a log-likelihood ratio (LLR) with quality measure functions (QMFs).

    llr = w(a) w(b) (score - f(a)' B f(b)) - m(a) m(b),  w = exp(u' f),  m = v' f

f holds a recording's duration, bandwidth, SNR and reverberation features. B sets the score at which the LLR is 0,
w shrinks the LLR for recordings of low quality, and m is a bias toward rejection. Like the score, the LLR is an inner
product of one factor per recording, so the mean LLR between two clusters is the product of their mean factors.
"""

from dataclasses import dataclass

import numpy as np

from fishervoice.backend.embedding_batch import QualityMeasures
from fishervoice.utils.arrays import Array, stack_columns

_DURATION_RANGE = 0.4, 30  # Each quality measure is clipped to its range.
_BANDWIDTH_RANGE = 3000, 7500
_SNR_RANGE = 8, 40
_DECAY_RANGE = 7, 14
_L2_PENALTY = 1.5e-3


def compute_quality_features(quality: Array) -> Array:
    """Return f, as (..., 7), for a (..., 4) quality array."""
    measures = QualityMeasures.from_array(quality)
    duration = np.clip(measures.speech_seconds, *_DURATION_RANGE) ** -0.5
    bandwidth = np.interp(measures.bandwidth_hertz, _BANDWIDTH_RANGE, (1, 0))
    noise = np.interp(measures.snr_db, _SNR_RANGE, (1, 0))
    reverberation = np.interp(measures.decay_db, _DECAY_RANGE, (1, 0)) * (1 - noise)  # Noise also masks the decay.
    return np.stack(
        [np.ones_like(duration), duration, bandwidth, noise, bandwidth**2, noise**2, reverberation], axis=-1
    )


@dataclass(frozen=True)
class QmfCalibration:
    weights: Array  # u, the rows of B, and v.

    def __call__(self, scores: Array, enroll_quality: Array, test_quality: Array) -> Array:
        """Return the LLRs. The (..., 4) quality arrays broadcast against the scores."""
        u, *b, v = self.weights
        enroll_features = compute_quality_features(enroll_quality)
        test_features = compute_quality_features(test_quality)
        slopes = np.exp(enroll_features @ u) * np.exp(test_features @ u)
        score_offsets = np.vecdot(enroll_features @ b, test_features)
        llr_biases = (enroll_features @ v) * (test_features @ v)
        return slopes * (scores - score_offsets) - llr_biases

    def compute_factors(self, enroll_factors: Array, test_factors: Array, quality: Array) -> tuple[Array, Array]:
        """Return the LLR factors of some recordings, for their score factors and quality."""
        u, *b, v = self.weights
        features = compute_quality_features(quality)
        slopes = np.exp(features @ u, dtype=np.float32)[:, None]
        biases = features @ v
        enroll_columns = [slopes * enroll_factors, -slopes * features @ b, -biases]
        test_columns = [slopes * test_factors, slopes * features, biases]
        return stack_columns(enroll_columns), stack_columns(test_columns)

    @property
    def llr_bias(self) -> float:
        """The LLR bias for long, clean recordings, in nats."""
        return float(self.weights[-1, 0] ** 2)

    def with_llr_bias(self, nats: float) -> "QmfCalibration":
        """Return the calibration with its LLRs lowered: by `nats` for clean audio, and a little over twice that at 2 s.

        Non-target speakers on one real microphone are more similar than in simulated trials, and short clips often
        contain the same words.
        """
        weights = self.weights.copy()
        short_clip_features = compute_quality_features(np.array([2, 8000, 40, 20]))
        weights[2, 1] += 1.3 * nats / (np.exp(short_clip_features @ weights[0]) * short_clip_features[1]) ** 2
        weights[-1] = np.sqrt(nats) * np.array([1, 0, 0, 0, -0.25, -0.4, 0])
        return QmfCalibration(weights)


def fit_qmf_calibration(scores: Array, enroll_quality: Array, test_quality: Array, is_target: Array) -> QmfCalibration:
    """Return the calibration that minimizes Cllr. A quality feature that is constant in the trials gets no weight."""
    from scipy.optimize import minimize
    from scipy.special import expit

    enroll_features = compute_quality_features(enroll_quality)
    test_features = compute_quality_features(test_quality)
    feature_count = enroll_features.shape[1]
    scale = scores.std()
    # Centered features converge faster, and a constant feature then keeps a zero weight.
    centering = np.eye(feature_count)
    centering[0, 1:] = -np.vstack([enroll_features, test_features]).mean(0)[1:]
    enroll_features = enroll_features @ centering
    test_features = test_features @ centering
    scores = scores / scale
    class_sizes = np.where(is_target, is_target.sum(), (~is_target).sum())
    soft_targets = np.where(is_target, class_sizes + 1, 1) / (class_sizes + 2)  # Platt's soft targets.
    penalties = np.full((feature_count + 1, feature_count), _L2_PENALTY)
    penalties[:2, 0] = 0

    def compute_loss_and_gradient(flat_weights: Array) -> tuple[float, Array]:
        weights = flat_weights.reshape(feature_count + 1, feature_count)
        slopes = np.exp((enroll_features + test_features) @ weights[0])
        llrs = slopes * (scores - np.vecdot(enroll_features @ weights[1:], test_features))
        errors = (expit(llrs) - soft_targets) / class_sizes
        cross_gradient = -(enroll_features.T * errors * slopes) @ test_features
        slope_gradient = errors * llrs @ (enroll_features + test_features)
        offset_gradient = (cross_gradient + cross_gradient.T) / 2
        gradient = np.vstack([slope_gradient, offset_gradient]) + 2 * penalties * weights
        loss = np.sum((np.logaddexp(0, llrs) - soft_targets * llrs) / class_sizes)
        return loss + np.sum(penalties * weights**2), gradient.ravel()

    solution = minimize(compute_loss_and_gradient, np.zeros(penalties.size), jac=True, method="L-BFGS-B").x.reshape(
        penalties.shape
    )
    exponents = centering @ solution[0] - np.log(scale) / 2 * (np.arange(feature_count) == 0)
    offset_weights = scale * centering @ solution[1:] @ centering.T
    return QmfCalibration(np.vstack([exponents, offset_weights, np.zeros(feature_count)]))

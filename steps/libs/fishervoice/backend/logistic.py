"""Logistic regression, for calibration, fusion and the stopping criterion."""

import numpy as np

from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require


def fit_log_odds(features: Array, is_positive: Array, importances: Array | None = None) -> Array:
    """Return the weights, with the offset last.

    Without `importances` the two classes get equal total weight, so the model's output is a log-likelihood ratio.
    """
    from sklearn.linear_model import LogisticRegression

    mean = features.mean(0)
    deviation = features.std(0) + 1e-12
    class_sizes = np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    weights = len(is_positive) / 2 / class_sizes if importances is None else importances / importances.mean()
    # Platt's soft targets: a small set that happens to be separable must not give certainty.
    smoothing = 1 / (class_sizes + 2)
    model = LogisticRegression(C=1e4, solver="newton-cholesky", tol=1e-8).fit(
        np.tile((features - mean) / deviation, (2, 1)),
        np.concatenate([is_positive, ~is_positive]),
        np.concatenate([weights * (1 - smoothing), weights * smoothing]),
    )
    slopes = model.coef_[0] / deviation
    return np.append(slopes, model.intercept_[0] - slopes @ mean)


def compute_log_odds(features: Array, weights: Array) -> Array:
    """Return the model's output for (examples, features)."""
    require(
        len(weights) == features.shape[1] + 1,
        f"the model is for {len(weights) - 1} inputs, not {features.shape[1]}; train it again",
    )
    return features @ weights[:-1] + weights[-1]

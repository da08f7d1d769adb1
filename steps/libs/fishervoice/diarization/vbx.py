"""VBx: Landini, Profant, Diez and Burget (2022), "Bayesian HMM clustering of x-vector sequences (VBx)".

Each speaker is a state of an HMM, with a mean drawn from a Gaussian. The priors of redundant states decay to 0.
The paper's PLDA is spherical here, so that it suits any embedding: its Phi is a scalar.
"""

import numpy as np

from fishervoice.utils.arrays import Array

DIM = 300  # The nominal dimension, to which any embedding is scaled.
_PHI = 0.05
_NUM_ITERATIONS = 10


def run_forward_backward(log_likelihoods: Array, priors: Array, loop_probabilities: Array) -> tuple[Array, Array]:
    """Return the (times, states) posteriors and each state's expected number of entries (equations 19 to 22).

    At time t a state stays with probability loops[t], and is otherwise drawn from `priors` (equation 1).
    """
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(1, keepdims=True)) + 1e-30
    entering = np.outer(1 - loop_probabilities, priors)
    predicted = np.empty_like(likelihoods)
    forward = priors
    for time, loop in enumerate(loop_probabilities):
        predicted[time] = loop * forward + entering[time]
        forward = predicted[time] * likelihoods[time]
        forward /= forward.sum()
    posteriors = predicted * likelihoods
    backward = np.ones(len(priors))
    for time in reversed(range(len(loop_probabilities))):
        posteriors[time] *= backward
        backward *= likelihoods[time]
        backward = loop_probabilities[time] * backward + entering[time] @ backward
        backward /= backward.max()
    posteriors /= posteriors.sum(1, keepdims=True)
    entering /= np.maximum(predicted, 1e-300, out=predicted)
    return posteriors, np.einsum("ts,ts->s", posteriors, entering)


def run_vbx(vectors: Array, fa: Array, fb: float, loop_probabilities: Array, labels: Array) -> Array:
    """Return the labels after variational inference from over-segmented `labels`. `fa` is each vector's own F_A."""
    posteriors = np.eye(labels.max() + 1)[labels]
    priors = np.full(posteriors.shape[1], 1 / posteriors.shape[1])
    root = np.float32(np.sqrt(_PHI))  # Equation 18's rho is root * vectors, which would be a large copy.
    for _ in range(_NUM_ITERATIONS):
        variances = 1 / (1 + fa @ posteriors * _PHI / fb)  # Equation 17.
        means = (posteriors.T * fa * variances[:, None] / fb).astype(np.float32) @ vectors * root  # Equation 16.
        scores = vectors @ (root * means.T) - _PHI / 2 * (variances * DIM + np.vecdot(means, means))  # Equation 23.
        scores *= fa[:, None]
        posteriors, entries = run_forward_backward(scores, priors, loop_probabilities)
        priors = entries / entries.sum()  # Equation 24.
    return posteriors.argmax(1)

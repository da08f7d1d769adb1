"""One linear SVM per target against a shared background (Ma, Zhu, Tong and Li, section 2.4)."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from sklearn.svm import SVC

from fishervoice.backend.sparse import compute_gram_matrix
from fishervoice.utils.arrays import Array, iterate_slices

_TARGETS_PER_BLOCK = 16


def train_svms(background: csr_array, targets: csr_array, cost: float) -> Iterator[tuple[Array, float]]:
    """Yield each target's weight vector and bias. The background's kernel matrix is computed once."""
    background_count = background.shape[0]
    kernel = np.zeros((background_count + 1, background_count + 1))
    labels = np.append(np.zeros(background_count), 1)
    kernel[:background_count, :background_count] = compute_gram_matrix(background)
    for block in iterate_slices(targets.shape[0], _TARGETS_PER_BLOCK):
        dense_targets = targets[block].toarray()
        coefficients = np.zeros((len(dense_targets), background_count + 1), np.float32)
        biases = []
        for row, products in enumerate((background @ dense_targets.T).T):
            kernel[background_count, :background_count] = kernel[:background_count, background_count] = products
            kernel[background_count, background_count] = np.square(dense_targets[row], dtype=np.float64).sum()
            svm = SVC(C=cost, kernel="precomputed", tol=1e-4).fit(kernel, labels)
            coefficients[row, svm.support_] = svm.dual_coef_[0]
            biases.append(float(svm.intercept_[0]))
        background_terms = (background.T @ coefficients[:, :background_count].T).T
        weights = background_terms + coefficients[:, background_count:] * dense_targets
        yield from zip(weights, biases, strict=True)

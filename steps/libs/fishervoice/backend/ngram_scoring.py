"""N-gram likelihood-ratio scoring (Ma, Zhu, Tong and Li, equations 4-5), as a linear model.

Equation 4 is the test's n-gram frequencies, k(n) / sum k, times S(n) - B(n). With the speaker's
probabilities smoothed as (1 - s) p + s b, that difference is log s for every n-gram that the
enrollment lacks, so a sparse vector and a bias hold the whole model.
"""

import numpy as np

from fishervoice.utils.arrays import Array
from fishervoice.vectors.ngram import NgramVectorizer, SparseVector


def build_ngram_model(
    enrollment: SparseVector, background: NgramVectorizer, smoothing: float, fusion_weights: Array
) -> SparseVector:
    """Return an enrollment's linear model, from its joint frequencies of the highest order.

    The last entry, at index `space.dim`, is the bias.
    """
    space = background.space
    tokenizer, order = np.divmod(space.find_blocks(enrollment.indices), space.order)
    is_highest_order = order == space.order - 1
    indices = enrollment.indices[is_highest_order]
    probability_ratios = enrollment.values[is_highest_order] / background.compute_background_probabilities(indices)
    log_ratios = np.log1p((1 - smoothing) / smoothing * probability_ratios)
    weights = fusion_weights[tokenizer[is_highest_order]] * log_ratios  # Equation 5.
    return SparseVector(np.append(indices, space.dim), np.append(weights, fusion_weights.sum() * np.log(smoothing)))

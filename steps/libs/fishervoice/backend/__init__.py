"""Subspace projections, PLDA, SVMs and score normalization."""

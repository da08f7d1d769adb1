"""Diagonal-covariance Gaussian mixture models: alignment, EM training and MAP adaptation."""

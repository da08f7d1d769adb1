"""Utterance embeddings: supervectors, i-vectors, log covariances, n-gram counts and network outputs."""

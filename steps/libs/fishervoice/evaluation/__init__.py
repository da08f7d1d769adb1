"""Metrics of clustering, verification and diarization, with bootstrap confidence intervals."""

"""Maps from scores to log-likelihood ratios, and the quality measures that they use."""

"""Agglomerative hierarchical clustering (AHC), and estimation of the speaker count."""

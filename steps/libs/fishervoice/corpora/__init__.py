"""Corpus layouts, converted to Kaldi data directories."""

"""Kaldi's specifiers, objects and tables."""

"""Synthetic speech, noise, channels and conversations, for training and tests."""

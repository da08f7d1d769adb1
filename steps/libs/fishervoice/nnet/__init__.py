"""Training of the speaker networks and the VAD. This is the only package that imports torch."""

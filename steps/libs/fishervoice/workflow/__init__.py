"""Command lines, launchers, manifests and provenance. It imports no NumPy, so that stages start quickly."""

"""Audio decoding, on the container's timeline."""

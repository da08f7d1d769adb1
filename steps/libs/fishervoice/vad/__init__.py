"""Voice activity detection: by energy, by a small TDNN, and by the segmentation network."""

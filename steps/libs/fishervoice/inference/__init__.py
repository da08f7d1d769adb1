"""A loaded model, embedding extraction, the diarization pipeline, and export."""

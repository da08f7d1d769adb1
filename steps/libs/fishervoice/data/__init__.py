"""Data directories, trials, RTTM and transcripts."""

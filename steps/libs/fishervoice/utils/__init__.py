"""Arrays, errors, text files, locks, the process pool and progress bars."""

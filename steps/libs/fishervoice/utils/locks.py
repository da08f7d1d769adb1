"""An exclusive lock on a directory, for the processes that change its files and manifest."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOCK_FILE = ".fishervoice.lock"


def _is_still_linked(descriptor: int, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False


def _acquire_lock(path: Path) -> int:
    """Return a descriptor that holds the lock on `path`, waiting for other processes."""
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX)
        except OSError as error:
            logging.warning("%s cannot be locked (%s), so start no second run there", path.parent, error.strerror)
            return descriptor
        if _is_still_linked(descriptor, path):  # The previous holder deletes the file.
            return descriptor
        os.close(descriptor)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold its lock. A POSIX lock works over NFS, and ends with its process, not its forks."""
    directory.mkdir(parents=True, exist_ok=True)
    descriptor = _acquire_lock(directory / _LOCK_FILE)
    try:
        yield
    finally:
        (directory / _LOCK_FILE).unlink(missing_ok=True)
        os.close(descriptor)

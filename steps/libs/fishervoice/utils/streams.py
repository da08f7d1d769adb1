"""Kaldi's extended file names (a path, "-" or a pipe) as binary streams."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO, cast

from fishervoice.utils.errors import InputError

PathLike = str | os.PathLike[str]
_BUFFER_BYTES = 1 << 16
_PEEKED_BYTES = 1 << 13  # Each peek copies all of the buffer.
_KILLED_BY_SIGPIPE = (-13, 141)


def is_pipe(name: PathLike) -> bool:
    """Return whether `name` is a command that ends in "|". Only a string can be; a Path is always a file."""
    return isinstance(name, str) and name.rstrip().endswith("|")


@contextmanager
def _open_pipe(command: str, *, writing: bool) -> Iterator[IO[bytes]]:
    import subprocess  # Most programs open no pipe, and start faster without it.

    # As pipefail, except that a producer may die of SIGPIPE, as it does before `head`.
    script = (
        f'{command}\nfor status in "${{PIPESTATUS[@]}}"; do ((status == 0 || status == 141)) || exit "$status"; done'
    )
    process = subprocess.Popen(
        ["bash", "-c", script],
        stdin=subprocess.PIPE if writing else None,
        stdout=None if writing else subprocess.PIPE,
        bufsize=_BUFFER_BYTES,
    )
    stream = cast(IO[bytes], process.stdin if writing else process.stdout)
    failure: Exception | None = None
    try:
        with stream:
            yield stream
    except (InputError, BrokenPipeError) as error:
        failure = error  # If the command failed too, that is the cause to report.
    finally:
        status = process.wait()
    if status != 0 and status not in _KILLED_BY_SIGPIPE:
        raise InputError(f"the pipe '{command.strip()}' failed with status {status}; run it by hand to see why")
    if failure:
        raise failure


@contextmanager
def open_input(name: PathLike) -> Iterator[BufferedReader]:
    if name == "-":
        yield cast(BufferedReader, sys.stdin.buffer)
    elif is_pipe(name):
        with _open_pipe(str(name).rstrip()[:-1], writing=False) as stream:
            yield cast(BufferedReader, stream)
    else:
        try:
            file = open(name, "rb", buffering=_PEEKED_BYTES)  # noqa: SIM115
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(f"cannot open {name}: {reason}; check the path") from None
        with file:
            yield cast(BufferedReader, file)


@contextmanager
def _open_atomically(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}.partial")
    try:
        with partial_path.open("wb", buffering=_BUFFER_BYTES) as stream:
            yield stream
        partial_path.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        partial_path.unlink(missing_ok=True)


def is_regular_output(name: PathLike) -> bool:
    if isinstance(name, str) and (name == "-" or name.lstrip().startswith("|")):
        return False
    path = Path(name)
    is_special_file = path.exists() and not path.is_file() and not path.is_dir()
    return not is_special_file and not str(path).startswith(("/dev/std", "/dev/fd/"))


@contextmanager
def open_output(name: PathLike) -> Iterator[IO[bytes]]:
    """Yield a binary stream. A regular file is written atomically: it gets its name only when it is complete."""
    if is_regular_output(name):
        with _open_atomically(Path(name)) as stream:
            yield stream
    elif name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif str(name).lstrip().startswith("|"):
        with _open_pipe(str(name).lstrip()[1:], writing=True) as stream:
            yield stream
    else:
        with open(name, "ab") as stream:
            yield stream

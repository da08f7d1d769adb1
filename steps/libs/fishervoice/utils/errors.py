"""The exception for bad input, which is shown without a traceback, and the warnings about skipped items."""

import logging
import signal
from collections.abc import Collection, Container, Iterable
from numbers import Integral

TOO_LARGE = "there is not enough memory for it; cut it into parts"


class InputError(ValueError):
    """Bad input. The message names the location, the cause and the remedy."""


class WorkerExitError(RuntimeError):
    """A worker process died. `exit_code` is its exit status, or the negated number of the signal that killed it."""

    def __init__(self, exit_code: int) -> None:
        super().__init__(exit_code)
        self.exit_code = exit_code

    def __str__(self) -> str:
        if self.exit_code >= 0:
            return f"a worker process exited with status {self.exit_code}"
        cause = f"a worker process was killed by signal {-self.exit_code} ({signal.strsignal(-self.exit_code)})"
        if self.exit_code == -signal.SIGKILL:
            return f"{cause}; if memory ran out, lower --nj"
        return cause


class error_context:
    """Prefixes an InputError with the file or key at fault. It is a class because a generator is slower."""

    def __init__(self, location: object) -> None:
        self._location = location

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            raise InputError(f"{self._location}: {error}") from None


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_positive_integer(name: str, value: object) -> None:
    """Raise InputError unless `value` is None or an integer of at least 1."""
    is_valid = value is None or (isinstance(value, Integral) and int(value) >= 1)
    require(is_valid, f"{name} must be an integer of at least 1, got {value!r}")


def summarize_keys(keys: Iterable[str], noun: str) -> str:
    """Return the number of keys and the first three, as in "7 utterance(s) (a, b, c, ...)"."""
    sorted_keys = sorted(keys)
    examples = sorted_keys if len(sorted_keys) <= 3 else [*sorted_keys[:3], "..."]
    return f"{len(sorted_keys)} {noun}(s) ({', '.join(examples)})"


def warn_about(keys: Collection[str], noun: str, predicate: str) -> None:
    """Log a warning about the keys, if there are any.

    The record carries them, so that a stage can merge its jobs' warnings.
    """
    if len(keys):
        logging.warning("%s %s", summarize_keys(keys, noun), predicate, extra={"about": (list(keys), noun, predicate)})


def warn_if_lowered(option: str, requested: int, used: int) -> None:
    if used < requested:
        logging.warning("%s %d is more than the data allow; %d is used", option, requested, used)


def require_keys(table: Container[str], keys: Iterable[str], name: object, noun: str = "utterance") -> None:
    if missing := {key for key in keys if key not in table}:
        raise InputError(f"{name} lacks {summarize_keys(missing, noun)}; make it again, or remove them from the list")

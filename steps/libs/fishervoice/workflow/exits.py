"""Turn errors and signals into an exit status and a one-line message."""

import errno
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from fishervoice.utils.errors import InputError, WorkerExitError

_SIGNAL_STATUS_OFFSET = 128


def _describe_os_error(error: OSError) -> str:
    is_disk_full = error.errno in (errno.EFBIG, errno.ENOSPC, errno.EDQUOT)
    remedy = "free some space and run again" if is_disk_full else "check the path and its permissions"
    return f"{error.filename2 or error.filename or 'I/O'}: {error.strerror or error}; {remedy}"


def exit_cleanly(main: Callable[[], int | None], program_name: str) -> NoReturn:
    """Run `main` as the entire program. Bad input gives one line and status 1, and signals unwind the stack."""
    logging.basicConfig(format=f"%(levelname)s ({program_name}) %(message)s")
    logging.getLogger().setLevel(logging.INFO)
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) == signal.SIG_DFL:  # A signal that nohup ignores stays ignored.
            signal.signal(signal_number, lambda received, _: sys.exit(_SIGNAL_STATUS_OFFSET + received))
    try:
        status = main()
        sys.stdout.flush()
        gc.freeze()  # Skips the collection at exit.
        sys.exit(status)
    except KeyboardInterrupt:
        sys.exit(_SIGNAL_STATUS_OFFSET + signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_SIGNAL_STATUS_OFFSET + signal.SIGPIPE)
    except (InputError, WorkerExitError) as error:
        message = str(error)
    except OSError as error:
        message = _describe_os_error(error)
    except MemoryError:
        message = "out of memory; use a smaller model or a larger machine"
    sys.exit(f"{program_name}: error: {message}")

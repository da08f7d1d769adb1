"""Progress bars, on terminals only. Jobs report to their launcher, which draws one bar for all."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

Item = TypeVar("Item")
_DESCRIPTOR_VARIABLE = "FISHERVOICE_PROGRESS_FD"
_SECONDS_BETWEEN_REPORTS = 0.2


def _make_bar(title: str, **settings: Any) -> Any:
    from tqdm import tqdm

    return tqdm(desc=title, delay=1, leave=False, dynamic_ncols=True, **settings)


def _report_to_launcher(items: Iterable[Item], total: int, descriptor: int) -> Iterator[Item]:
    """Yield the items, and write lines of "newly completed, newly added" counts to the launcher's pipe."""
    unreported_count = 0
    last_report_time = 0.0
    for item in items:
        yield item
        unreported_count += 1
        if time.monotonic() - last_report_time > _SECONDS_BETWEEN_REPORTS:
            with suppress(OSError):
                os.write(descriptor, f"{unreported_count} {total}\n".encode())
            unreported_count = 0
            total = 0
            last_report_time = time.monotonic()


def track_progress(items: Iterable[Item], total: int, title: str = "") -> Iterable[Item]:
    """Return the items, wrapped so that iterating them advances a progress bar."""
    multiprocessing = sys.modules.get("multiprocessing")  # Importing it would slow down every binary.
    if multiprocessing and multiprocessing.parent_process():
        return items  # A worker's parent reports the progress.
    if _DESCRIPTOR_VARIABLE in os.environ:
        return _report_to_launcher(items, total, int(os.environ[_DESCRIPTOR_VARIABLE]))
    return _make_bar(title, iterable=items, total=total) if sys.stderr.isatty() else items


@contextmanager
def open_shared_bar(title: str) -> Iterator[dict[str, str]]:
    """Yield the environment variables with which child processes report to one bar."""
    if not sys.stderr.isatty():
        yield {}
        return
    read_descriptor, write_descriptor = os.pipe()
    os.set_inheritable(write_descriptor, True)

    def draw_bar() -> None:
        with open(read_descriptor) as reports, _make_bar(title, total=0) as bar:
            for report in reports:
                completed_count, added_count = map(int, report.split())
                bar.total += added_count
                bar.update(completed_count)

    drawing_thread = threading.Thread(target=draw_bar, daemon=True)
    drawing_thread.start()
    try:
        yield {_DESCRIPTOR_VARIABLE: str(write_descriptor)}
    finally:
        os.close(write_descriptor)
        drawing_thread.join(1)

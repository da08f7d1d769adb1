"""A parallel map on `concurrent.futures`, whose results do not depend on the number of processes.

The workers are forked, so a model is neither pickled nor loaded again, and a user's script needs no main guard.
"""

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import chain, islice
from multiprocessing.context import ForkContext, ForkProcess
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from fishervoice.utils.errors import WorkerExitError, require_positive_integer

Task = TypeVar("Task")
Result = TypeVar("Result")
_QUEUED_TASKS_PER_WORKER = 2
_BUFFERED_RESULTS_PER_WORKER = 16  # While an earlier task is still running.

_worker_function: Callable[[Any], Any]


class _RecordingContext(ForkContext):
    """Keeps the processes that it creates: the executor exposes neither their exit codes nor a way to kill them."""

    def __init__(self) -> None:
        self.processes: list[ForkProcess] = []

    def Process(self, *args: Any, **kwargs: Any) -> ForkProcess:  # type: ignore[override]
        self.processes.append(ForkProcess(*args, **kwargs))
        return self.processes[-1]


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _initialize_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    faulthandler.enable(2, all_threads=False)  # A crash in native code prints its Python traceback.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _run_task(task: Any) -> Any:
    return _worker_function(task)


@contextmanager
def _open_pool(
    function: Callable[[Task], Result], num_workers: int, context: _RecordingContext
) -> Iterator[ProcessPoolExecutor]:
    """Yield an executor whose workers run `function`. An exception kills them without waiting for their tasks."""
    with ProcessPoolExecutor(num_workers, context, _initialize_worker, (function,)) as executor:
        try:
            yield executor
        except BaseException:
            for process in context.processes:
                if process.pid:
                    process.kill()
            raise
        finally:
            if sys.version_info < (3, 11, 5):  # These block forever on a large task for a dead worker (gh-94777).
                executor._call_queue._reader.close()  # type: ignore[attr-defined]


def run_in_subprocess(function: Callable[[Task], Result], task: Task) -> Result:
    """Return function(task), computed in a new process. Raise WorkerExitError if that process dies."""
    context = _RecordingContext()
    try:
        with _open_pool(function, 1, context) as executor:
            return executor.submit(_run_task, task).result()
    except BrokenProcessPool:
        raise WorkerExitError(context.processes[0].exitcode or 0) from None


def _map_until_broken(
    function: Callable[[Task], Result],
    tasks: Iterator[Task],
    num_workers: int,
    pending: deque[tuple[Task, Future[Result]]],
) -> Iterator[Result]:
    """Yield results in order. If a worker dies, return and leave the tasks that were not yielded in `pending`."""
    with _open_pool(function, num_workers, _RecordingContext()) as executor:
        while True:
            unfinished = [future for _, future in pending if not future.done()]
            free_slots = min(
                _QUEUED_TASKS_PER_WORKER * num_workers - len(unfinished),
                _BUFFERED_RESULTS_PER_WORKER * num_workers - len(pending),
            )
            for task in islice(tasks, free_slots):
                unfinished.append(_submit_task(executor, task))
                pending.append((task, unfinished[-1]))
            if not pending:
                return
            if not pending[0][1].done():
                wait(unfinished, return_when=FIRST_COMPLETED)
            elif isinstance(pending[0][1].exception(), BrokenProcessPool):
                return
            else:
                yield pending.popleft()[1].result()


def _submit_task(executor: ProcessPoolExecutor, task: object) -> Future[Any]:
    """Return the task's future, which holds the error if the pool is already broken."""
    try:
        return executor.submit(_run_task, task)
    except BrokenProcessPool as error:
        future = Future[Any]()
        future.set_exception(error)
        return future


def _map_in_workers(
    function: Callable[[Task], Result],
    tasks: Iterator[Task],
    num_workers: int,
    on_worker_exit: Callable[[Task, WorkerExitError], Result] | None,
) -> Iterator[Result]:
    while True:
        pending = deque[tuple[Task, Future[Result]]]()
        yield from _map_until_broken(function, tasks, num_workers, pending)
        if not pending:
            return
        # One death fails all unfinished tasks, so each runs again alone to find the one that caused it.
        for task, future in pending:
            is_finished = future.done() and not isinstance(future.exception(), BrokenProcessPool)
            try:
                result = future.result() if is_finished else run_in_subprocess(function, task)
            except WorkerExitError as error:
                if on_worker_exit is None:
                    raise
                result = on_worker_exit(task, error)
            yield result


def parallel_map(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    nj: int | None,
    on_worker_exit: Callable[[Task, WorkerExitError], Result] | None = None,
) -> Iterator[Result]:
    """Yield function(task) in order, computed by `nj` processes or by one per core.

    A task whose process dies is retried once. If it dies again, `on_worker_exit` supplies its result, or else
    WorkerExitError is raised. A call from another thread or from a worker process runs serially, since it cannot fork.
    """
    require_positive_integer("--nj", nj)
    if threading.current_thread() is not threading.main_thread():
        yield from map(function, tasks)
        return
    tasks = iter(tasks)
    first_tasks = list(islice(tasks, 2))
    is_serial = len(first_tasks) < 2 or multiprocessing.parent_process() is not None
    max_workers = 1 if is_serial else nj or count_cores()
    first_tasks += islice(tasks, max(max_workers - 2, 0))
    num_workers = min(max_workers, len(first_tasks))
    tasks = chain(first_tasks, tasks)
    del first_tasks
    with threadpool_limits(1):
        if num_workers <= 1:
            yield from map(function, tasks)
        else:
            yield from _map_in_workers(function, tasks, num_workers, on_worker_exit)


def count_cores() -> int:
    """Return the number of cores that this process may use, a container's quota included."""
    from joblib import cpu_count

    return int(cpu_count())

"""Worker processes and threads change no result."""

import os
import signal
import subprocess
import sys
import time
import zlib

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter1d

from fishervoice.utils.checksums import combine_crcs
from fishervoice.utils.errors import InputError, WorkerExitError
from fishervoice.utils.parallel import parallel_map
from fishervoice.vad.detector import apply_sliding_filter


def test_parallel_map_returns_results_in_order():
    def process_task(number):
        time.sleep(0.05 * (number % 7 == 0))
        return number, os.getpid()

    numbers, workers = zip(*parallel_map(process_task, range(100), 3), strict=True)
    assert numbers == tuple(range(100))
    assert len(set(workers) - {os.getpid()}) == 3
    assert not any(map(psutil.pid_exists, workers))


def test_parallel_map_loses_only_tasks_that_kill_their_worker():
    def process_task(number):
        return os.kill(os.getpid(), signal.SIGKILL) if number in (1, 2, 6) else number

    assert list(parallel_map(process_task, range(8), 2, lambda number, _: -number)) == [0, -1, -2, 3, 4, 5, -6, 7]


def test_parallel_map_recovers_while_large_task_is_being_sent():
    def process_task(task):
        return os.kill(os.getpid(), signal.SIGKILL) if task[0] == 1 else task[0]

    tasks = ((number, bytes(5_000_000)) for number in range(6))
    assert list(parallel_map(process_task, tasks, 2, lambda *_: None)) == [0, None, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("terminate", "expected"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), r"signal 9 \(Killed\); if memory ran out"),
        (lambda: os.kill(os.getpid(), signal.SIGSEGV), r"signal 11 \(Segmentation fault\)$"),
        (lambda: os._exit(3), "exited with status 3"),
    ],
)
def test_parallel_map_reports_how_worker_died(terminate, expected):
    with pytest.raises(WorkerExitError, match=expected):
        list(parallel_map(lambda _: terminate(), range(2), 2))


def test_parallel_map_prints_traceback_of_native_crash(capfd):
    def crash_in_native_code(_):
        os.abort()

    with pytest.raises(WorkerExitError):
        list(parallel_map(crash_in_native_code, range(2), 2))
    assert "in crash_in_native_code" in capfd.readouterr().err


def test_parallel_map_keeps_traceback_of_exception():
    def divide_by_zero(number):
        return number / 0

    with pytest.raises(ZeroDivisionError) as raised:
        list(parallel_map(divide_by_zero, range(2), 2))
    assert "in divide_by_zero" in str(raised.value.__cause__)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_parallel_map_workers_exit_with_their_parent(signal_number):
    script = """
import os, signal, time
from fishervoice.utils.parallel import parallel_map
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits SIG_IGN.
list(parallel_map(lambda _: os.write(1, b"started\\n") and time.sleep(600), range(8), 2))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == [b"started\n"] * 2
        parent.send_signal(signal_number)
        assert parent.communicate(timeout=60)[0] == b""  # The pipe closes only when the workers have exited.


def test_parallel_map_reraises_worker_exception():
    def process_task(number):
        raise InputError(f"bad {number}")

    with pytest.raises(InputError, match="bad 0"):
        list(parallel_map(process_task, range(4), 2))


@given(st.binary(), st.binary(), st.integers(0, 70000))
def test_combine_crcs_equals_crc_of_concatenation(first, second, zeros):
    second += bytes(zeros)
    assert combine_crcs(zlib.crc32(first), zlib.crc32(second), len(second)) == zlib.crc32(first + second)


@given(st.lists(st.integers(-9, 9), min_size=1), st.integers(0, 30))
def test_apply_sliding_filter_equals_scipy_maximum_filter(values, context):
    expected = maximum_filter1d(values, 2 * context + 1, mode="nearest")
    np.testing.assert_array_equal(apply_sliding_filter(np.array(values), context, np.maximum), expected)

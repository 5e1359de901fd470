"""Making threads meet, with the GIL or without it."""

import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

N_THREADS = 4
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


@contextmanager
def _racing():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(N_THREADS) as pool:
            yield pool
    finally:
        sys.setswitchinterval(before)
    assert not (IS_FREE_THREADED and sys._is_gil_enabled()), "an import turned the GIL on"


def together(function):
    """What it returns on each of several threads, which start at the same moment."""
    start = threading.Barrier(N_THREADS)

    def run(_):
        start.wait()
        return function()

    with _racing() as pool:
        return list(pool.map(run, range(N_THREADS)))


@contextmanager
def meanwhile(function):
    """Another thread calls it over and over, until the block ends."""
    started, stop = threading.Event(), threading.Event()

    def repeat():
        started.set()
        while not stop.is_set():
            function()

    with _racing() as pool:
        done = pool.submit(repeat)
        started.wait()
        try:
            yield
        finally:
            stop.set()
        done.result()

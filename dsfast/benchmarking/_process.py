"""Running cells in another process, which can be stopped and may crash."""

import multiprocessing
import os
import signal
import warnings
from contextlib import suppress
from typing import Any

from ._cells import Cell, Outcome, Runner


class Supervised:
    """As a `Runner`. One process serves until a cell ends it, so that imports are paid for once."""

    def __init__(self, runner: Runner, timeout: float) -> None:
        self._runner, self._timeout = runner, timeout
        # A fork hands over any function, even a lambda or a notebook's. Elsewhere they must pickle.
        self._context: Any = multiprocessing.get_context("fork" if hasattr(os, "fork") else "spawn")
        self._process: Any = None

    def run(self, cell: Cell) -> Outcome:
        if self._process is None:
            self._pipe, theirs = self._context.Pipe()
            self._process = self._context.Process(
                target=_serve, args=(self._runner, theirs, self._pipe)
            )
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning), theirs:
                self._process.start()
        error = "its process died"
        with suppress(EOFError, ConnectionError):
            self._pipe.send(cell)
            if self._pipe.poll(self._timeout):
                return self._pipe.recv()
            error = f"it took over {self._timeout:g} seconds"
        self.close()
        return Outcome({}, error=error, is_lost=True)

    def close(self) -> None:
        if self._process is not None and self._process.pid is not None:
            with suppress(AttributeError, OSError):  # and whatever a method has started
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process = None


def _serve(runner: Runner, pipe: Any, parents_end: Any) -> None:
    parents_end.close()  # or this process would outlive a parent that was killed
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "setsid"):
        os.setsid()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(runner.run(pipe.recv()))

"""Running cells in another process, which can be stopped and may crash."""

import multiprocessing
import os
import pickle
import signal
import warnings
from contextlib import suppress
from typing import Any

from ...errors import InputError, InputTypeError
from .cells import Cell, Outcome, Runner

_CAN_FORK = hasattr(os, "fork")
_IMPORTABLE = (
    "Where there is no fork, as on Windows, a timeout needs methods and sets that another process "
    "can import: define them at the top level of a file, and call benchmark under "
    'if __name__ == "__main__".'
)


class Supervised:
    """As a `Runner`. One process serves until a cell ends it, so that imports are paid for once."""

    def __init__(self, runner: Runner, timeout: float) -> None:
        self._runner, self._timeout = runner, timeout
        # A fork hands over any function, even a lambda or a notebook's. Elsewhere they must pickle.
        self._context: Any = multiprocessing.get_context("fork" if _CAN_FORK else "spawn")
        self._process: Any = None

    def run(self, cell: Cell) -> Outcome:
        if self._process is None:
            self._start()
        error = "its process died"
        with suppress(EOFError, ConnectionError):
            self._pipe.send(cell)
            if self._pipe.poll(self._timeout):
                return self._pipe.recv()
            error = f"it took over {self._timeout:g} seconds"
        self.close()
        return Outcome({}, error=error, is_lost=True)

    def _start(self) -> None:
        """Returns once the process is ready, so that its imports take none of a cell's time."""
        if not _CAN_FORK:
            _require_pickle(self._runner)
        self._pipe, theirs = self._context.Pipe()
        self._process = self._context.Process(
            target=_serve, args=(self._runner, theirs, self._pipe)
        )
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning), theirs:
                self._process.start()
            self._pipe.recv()
        except (EOFError, ConnectionError):
            self.close()
            raise InputError(f"the process for the timeout did not start. {_IMPORTABLE}") from None

    def close(self) -> None:
        if self._process is not None and self._process.pid is not None:
            with suppress(AttributeError, OSError):  # and whatever a method has started
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process = None


def _require_pickle(runner: Runner) -> None:
    """Before a process starts, which would otherwise be left waiting for the rest."""
    try:
        with open(os.devnull, "wb") as nowhere:
            pickle.dump(runner, nowhere)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputTypeError(f"{error}. {_IMPORTABLE}") from None


def _serve(runner: Runner, pipe: Any, parents_end: Any) -> None:
    parents_end.close()  # or this process would outlive a parent that was killed
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "setsid"):
        os.setsid()
    with suppress(EOFError, ConnectionError):
        pipe.send(None)
        while True:
            pipe.send(runner.run(pipe.recv()))

"""The `dsfast` command. Here is how it starts and ends: its messages, signals and exit status."""

import errno
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ._arguments import parse
from ._outputs import check_files, tell

__all__ = ["main"]

_BAD_INPUT, _INTERRUPTED, _CLOSED_PIPE = 2, 130, 141  # the last two as a shell reports signals
_STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # no system has all three


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `dsfast` command in this process.

    Results go to standard output or to the files named, and messages to standard error.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments, without the program's name. By default, those of the process.

    Returns
    -------
    int
        The exit status: 0 for success, 2 for bad input or a file that cannot be read or written,
        130 after Ctrl-C, and 141 if the reader of standard output has closed it.

    Raises
    ------
    SystemExit
        With 0 after `--help` or `--version`, with 2 for arguments that cannot be parsed, and
        with 128 plus the signal's number if the process is asked to stop.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from dsfast.cli import main
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "labels.csv")
    ...     status = main(["simulate", "--tasks", "10", "-o", str(path)])
    ...     header = path.read_text().splitlines()[0]
    >>> status, header
    (0, 'task,worker,label')
    """
    try:
        with warnings.catch_warnings(action="default", category=UserWarning), _tidy_signals():
            warnings.showwarning = _show_warning
            args = parse(sys.argv[1:] if argv is None else argv)
            check_files(args)
            args.run(args)
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _CLOSED_PIPE
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell(f"dsfast: error: {place}{_cause(error)}")
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        tell(f"dsfast: error: {str(error) or 'there is not enough memory'}")
    finally:
        _settle_output()
    return _BAD_INPUT


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    tell(f"Warning: {message}")


def _cause(error: OSError) -> str:
    """Windows says "Permission denied" of a folder that is opened as a file."""
    is_from_open = sys.platform == "win32" and error.winerror is None  # a listing has a code
    if is_from_open and error.errno == errno.EACCES and os.path.isdir(error.filename or ""):
        return os.strerror(errno.EISDIR)
    return error.strerror or str(error)


@contextmanager
def _tidy_signals() -> Iterator[None]:
    """Let a request to stop unwind the stack, so that no half-written file stays."""
    before = {}
    with suppress(ValueError):  # only the main thread may
        for number in signal.Signals:
            if number.name in _STOP_SIGNALS and signal.getsignal(number) is signal.SIG_DFL:
                before[number] = signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _settle_output() -> None:
    """Drop what could not be written, or Python would try again at exit, and complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())

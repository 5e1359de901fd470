"""The `dsfast` command. Each subcommand is a module with `declare` and `run`."""

import argparse
import errno
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from .. import __version__, get_instruction_set
from . import (
    _aggregate,
    _agreement,
    _benchmark,
    _compare,
    _draw_audit,
    _predict,
    _report,
    _simulate,
)
from ._once import StoreOnce
from ._terminal import tell

__all__ = ["main"]

_COMMANDS = {
    "aggregate": _aggregate,
    "report": _report,
    "agreement": _agreement,
    "draw-audit": _draw_audit,
    "compare": _compare,
    "benchmark": _benchmark,
    "predict": _predict,
    "simulate": _simulate,
}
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
            warnings.showwarning = lambda message, *_: tell(f"Warning: {message}")
            args = _parser().parse_args(_with_negatives(sys.argv[1:] if argv is None else argv))
            _COMMANDS[args.command].run(args)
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dsfast",
        description="Infer true labels, and how far to trust each labeller, from labels that "
        "disagree.",
        epilog="example:\n  dsfast aggregate labels.csv -o answers.csv\n\n"
        "Each command has its own --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    version = f"dsfast {__version__} ({get_instruction_set()})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name,
            usage=f"dsfast {name} {module.USAGE}",
            help=module.SUMMARY,
            description=f"{module.SUMMARY.capitalize()}.",
            epilog="examples:" + "".join(f"\n  {line}" for line in module.EXAMPLES),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # so that a new option never breaks a script
            prog=f"dsfast {name}",
        )
        command.register("action", None, StoreOnce)
        module.declare(command)
    return parser


def _with_negatives(argv: Sequence[str]) -> list[str]:
    """argparse would take the value in `--classes -1,1` for an option."""
    joined: list[str] = []
    for argument in argv:
        if re.match(r"-[\d,]", argument) and joined and re.fullmatch(r"--[\w-]+", joined[-1]):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _settle_output() -> None:
    """Drop what could not be written, or Python would try again at exit, and complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())

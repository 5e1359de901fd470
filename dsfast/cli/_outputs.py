"""Where results, notes and progress go, and making sure that nothing goes over an input."""

import errno
import gzip
import io
import os
import re
import stat
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .._em.shards import Progress
from .._io.options import files_in
from .._io.write import OUTPUT_FORMATS, Columns, write_table
from .._utils.atomic import atomic_write
from .._utils.libraries import import_extra
from .._utils.values import counted
from ..errors import InputError

STANDARD = "-"
"""As a file's name, standard input or standard output."""

_ENDINGS = {f".{name}": name for name in OUTPUT_FORMATS} | {".ndjson": "jsonl", ".pq": "parquet"}
_PAGES = {"": "to_html", ".html": "to_html", ".htm": "to_html"}
_PAPERS = _PAGES | {".md": "to_markdown", ".tex": "to_latex"}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BAR = {"delay": 0.5, "leave": False}  # short work shows nothing, and long work leaves nothing


class Input(str):
    """The type of an argument that names a file to read. `check_files` finds them by type."""


class Output(str):
    """The type of an argument that names a file to write."""


class Table(Output):
    """An output whose ending gives its format."""


class Page(Output):
    """An output in HTML. On standard output, it takes the place of the printed summary."""

    renderers = _PAGES
    """From each ending to the report's method that writes it."""


class PageOrPaper(Page):
    """A benchmark's page, or its table for a paper."""

    renderers = _PAPERS


def check_files(args: Namespace, also_read: Iterable[str] = ()) -> None:
    """Refuse, before any work, outputs that could not be written or that would destroy a file."""
    inputs = [*also_read, *(x for x in vars(args).values() if isinstance(x, Input))]
    inputs += files_in(args.labels) if args.labels else []
    outputs: list[str] = [x for x in vars(args).values() if isinstance(x, Output)]
    if args.prints and getattr(args, "output", None) != STANDARD:
        outputs.append(STANDARD)
    for paths, stream in ((inputs, "input"), (outputs, "output")):
        if paths.count(STANDARD) > 1:
            raise InputError(f"only one file can be standard {stream}")
    if "" in inputs + outputs:
        raise InputError("a file name is empty")
    used = {_identity(path, sys.stdin): "an input" for path in inputs}
    for path in outputs:
        shown = "standard output" if path == STANDARD else path
        if (identity := _identity(path, sys.stdout)) and identity in used:
            raise InputError(f"{shown} is also {used[identity]}, so it will not be written")
        used[identity] = "another output"
        if path != STANDARD and (os.path.isdir(path) or not os.path.basename(path)):
            raise InputError(f"{path} is a folder. Give the name of a file.")
        if path != STANDARD and not os.path.isdir(os.path.dirname(path) or "."):
            raise InputError(f"the folder of {path} does not exist")
        ending = os.path.splitext(path)[1]
        if isinstance(path, Page) and ending.lower() not in path.renderers:
            known = ", ".join(x for x in path.renderers if x not in ("", ".htm"))
            raise InputError(
                f"{path}: it cannot be written as {ending}. End its name with {known}."
            )
        if isinstance(path, Table) and _format(args, path) == "parquet":
            import_extra("pyarrow.parquet", "parquet")
            if path == STANDARD and sys.stdout.isatty():
                raise InputError(
                    "Parquet cannot be written to a terminal. Name a file with --output."
                )


def _identity(path: str, standard: Any) -> Any:
    """Equal for two ways to the same file, by links or redirection. None for a pipe or device."""
    with suppress(OSError, AttributeError):
        status = os.fstat(standard.fileno()) if path == STANDARD else os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        if status.st_ino:  # some of Windows' network drives number no files
            return status.st_dev, status.st_ino
    return None if path == STANDARD else os.path.normcase(os.path.realpath(path))


def _format(args: Namespace, path: str) -> str:
    ending = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    if args.output_format and (path == args.output or ending not in _ENDINGS):
        return args.output_format
    if ending and ending not in _ENDINGS:  # a pipe has none
        known = ", ".join(f".{name}" for name in OUTPUT_FORMATS)
        advice = ", or set --output-format" * (args.command != "benchmark")
        raise InputError(
            f"{path}: dsfast does not write {ending} files. End its name with {known}{advice}."
        )
    return _ENDINGS.get(ending, "csv")


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    if path == STANDARD:
        if sys.stdout is None:
            raise InputError("standard output is closed")
        try:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        except OSError as error:
            if sys.platform == "win32" and error.errno == errno.EINVAL:  # its word for EPIPE
                raise BrokenPipeError from error
            error.filename = "standard output"
            raise
        return
    with atomic_write(path) as file:
        if path.lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as zipped:
                yield zipped
        else:
            yield file


def put_table(args: Namespace, path: str, columns: Columns) -> None:
    with _opened(path) as file:
        shown = io.BytesIO() if file.isatty() else None
        n_changed = write_table(shown or file, columns, _format(args, path), exact=args.exact)
        if shown:
            file.write(_without_controls(shown.getvalue().decode(errors="replace")).encode())
    if n_changed:
        tell(
            f"dsfast put ' before {counted(n_changed, 'cell')} that a spreadsheet would run as a "
            "formula. Use --exact to write them unchanged."
        )


def put_report(args: Namespace, report: Any, **page_options: str) -> None:
    if args.output:
        render = getattr(report, args.output.renderers[os.path.splitext(args.output)[1].lower()])
        put_text(args.output, render(**page_options), is_page=True)
    if args.output != STANDARD:
        put_text(STANDARD, str(report))
        if args.output:
            tell(f"Wrote {args.output}.")


def put_text(path: str, text: str, *, is_page: bool = False) -> None:
    """Text to be read on standard output is in its encoding. A page declares that it is UTF-8."""
    encoding = "utf-8"
    if path == STANDARD:
        text = _without_controls(text)
        encoding = encoding if is_page else getattr(sys.stdout, "encoding", encoding)
    with _opened(path) as file:
        file.write(f"{text.rstrip()}\n".encode(encoding, "backslashreplace"))


def _without_controls(text: str) -> str:
    """Without the characters by which text from a file could command the terminal."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def tell(*lines: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):  # nobody is listening, which is no reason to lose the output
            sys.stderr.writelines(f"{_without_controls(line)}\n" for line in lines)


def _is_watched() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def fit_progress(method: str) -> Iterator[Progress | None]:
    """A callback for `aggregate` that draws a bar on a terminal."""
    if not _is_watched():
        yield None
        return
    from tqdm import tqdm

    def show(iteration: int, max_iter: int) -> None:
        bar.total = max_iter
        bar.update(iteration - bar.n)

    with tqdm(desc=f"Fitting {method}", **_BAR) as bar:
        yield show


@contextmanager
def read_progress(file: Any, size: int | None) -> Iterator[Any]:
    """The file, which draws a bar on a terminal as it is read."""
    if not _is_watched():
        yield file
        return
    from tqdm import tqdm

    with tqdm.wrapattr(file, "read", total=size, desc="Reading", **_BAR) as watched:
        yield watched

"""Where results go, and making sure that they never go over the input."""

import errno
import gzip
import io
import os
import stat
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .._io.options import files_in
from .._io.write import OUTPUT_FORMATS, Columns, write_table
from .._labels.matrix import LabelMatrix
from .._model.prediction import Prediction
from .._utils.atomic import atomic_write
from .._utils.extras import import_extra
from .._utils.values import counted
from ..errors import InputError
from ._inputs import STANDARD
from ._terminal import printable, tell

_ENDINGS = {f".{name}": name for name in OUTPUT_FORMATS} | {".ndjson": "jsonl", ".pq": "parquet"}
_NOT_WRITTEN = (".json", ".xlsx", ".xls", ".ods", ".html", ".zip", ".bz2", ".xz", ".zst")


def declare_table(parser: ArgumentParser) -> Any:
    """Returns the group of options, for a command to add its own."""
    group = parser.add_argument_group("output")
    add = group.add_argument
    add("-o", "--output", metavar="FILE", default=STANDARD, help="default: standard output")
    add(
        "--output-format",
        choices=OUTPUT_FORMATS,
        help="default: by the ending of the file's name, else csv",
    )
    add(
        "--exact",
        action="store_true",
        help="in CSV and TSV, write every digit, and put no ' before text like a formula",
    )
    return group


def declare_answers(parser: ArgumentParser) -> Any:
    """As `declare_table`, for a table of answers."""
    group = declare_table(parser)
    add = group.add_argument
    add("--proba", action="store_true", help="add a column of probabilities for each class")
    add("--votes", action="store_true", help="add each task's n_labels, and their agreement")
    return group


def check_files(
    args: Namespace,
    *,
    tables: tuple[str, ...],
    others: tuple[str, ...] = (),
    also_read: Iterable[str] = (),
) -> None:
    """Refuse, before any work, outputs that could not be written or that would destroy a file.

    `tables` and `others` name the arguments that are outputs.
    """
    inputs = _given(args, ("model", "gold", "audit", "classifier", "truth_file", "weights"))
    inputs += files_in(args.labels) if "labels" in args else []
    inputs += also_read
    outputs = _given(args, tables + others)
    for paths, stream in ((inputs, "input"), (outputs, "output")):
        if paths.count(STANDARD) > 1:
            raise InputError(f"only one file can be standard {stream}")
    if "" in inputs + outputs:
        raise InputError("a file's name is empty")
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
    for path in _given(args, tables):
        if _format(args, path) == "parquet":
            import_extra("pyarrow.parquet", "parquet")
            if path == STANDARD and sys.stdout.isatty():
                raise InputError("Parquet is not for a terminal. Name a file with --output.")


def check_page(path: str | None) -> None:
    ending = os.path.splitext(path or "")[1]
    if ending.lower() not in ("", ".html", ".htm"):
        raise InputError(f"{path}: the page is HTML, not {ending}. End its name with .html.")


def _given(args: Namespace, names: tuple[str, ...]) -> list[str]:
    return [path for name in names if (path := getattr(args, name, None)) is not None]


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
    if ending in _NOT_WRITTEN:
        raise InputError(
            f"{path}: dsfast does not write {ending} files. End the name with .csv, .tsv, .jsonl "
            "or .parquet, or set --output-format."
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
            file.write(printable(shown.getvalue().decode(errors="replace")).encode())
    if n_changed:
        tell(
            f"Put ' before {counted(n_changed, 'cell')} that a spreadsheet would run as a formula. "
            "--exact writes them unchanged."
        )


def put_answers(args: Namespace, votes: LabelMatrix, answers: Prediction) -> None:
    columns = answers._task_columns(args.proba)
    put_table(args, args.output, columns | (answers._vote_columns(votes) if args.votes else {}))


def put_text(path: str, text: str, *, is_page: bool = False) -> None:
    """Text to be read on standard output is in its encoding. A page declares that it is UTF-8."""
    encoding = "utf-8"
    if path == STANDARD:
        text = printable(text)
        encoding = encoding if is_page else getattr(sys.stdout, "encoding", encoding)
    with _opened(path) as file:
        file.write(f"{text.rstrip()}\n".encode(encoding, "backslashreplace"))

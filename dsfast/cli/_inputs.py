"""The options that say how to read labels, and the files that go with them."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from .._io import names as _names
from .._io.formats import FORMAT_NAMES, LONG
from .._io.names import field_of
from .._io.options import files_in
from .._io.read import LabelFile, read
from .._io.write import guarded
from .._labels.cells import find_blanks, identifier_key, label_key, matcher
from .._labels.joined import options_matcher
from .._labels.matrix import DUPLICATES, LabelMatrix
from .._utils.values import to_list
from ..errors import InputError
from ._terminal import read_progress, tell

STANDARD = "-"
"""As a file's name, standard input or standard output."""

_READ_OPTIONS = (
    "format", "task", "worker", "label", "raters", "gold_column", "missing", "classes",
    "duplicates", "header", "delimiter", "encoding", "sheet",
)  # fmt: skip


def comma_list(text: str) -> list[str]:
    try:
        return _names.comma_list(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _condition(text: str) -> tuple[str, list[str]]:
    column, sign, values = text.partition("=")
    if not sign:
        raise ArgumentTypeError("give a column and its values, as in status=submitted,approved")
    return column, comma_list(values)


def declare_labels(parser: ArgumentParser, *, with_classes: bool = True) -> None:
    parser.add_argument(
        "labels",
        nargs="+",
        metavar="LABELS",
        help="files or a folder of CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not; "
        "- is standard input",
    )
    add = parser.add_argument_group("reading the labels (recognised by default)").add_argument
    several: dict[str, Any] = {"type": comma_list, "action": "extend", "metavar": "A,B,..."}
    add("--format", choices=FORMAT_NAMES, metavar="NAME", help=", ".join(FORMAT_NAMES))
    add("--task", metavar="COLUMN", help="the column of the tasks, or several: a,b")
    add("--worker", metavar="COLUMN", help="the column of the workers")
    add("--label", metavar="COLUMN", help="the column of the labels, or one for each class: a,b")
    add("--raters", **several, help="the raters' columns in a wide sheet; 'rater*' names several")
    add("--gold-column", metavar="COLUMN", help="the column of known labels")
    add(
        "--where",
        type=_condition,
        action="append",
        metavar="COLUMN=A,B",
        help="read only such rows",
    )
    or_blank: dict[str, Any] = several | {"type": lambda text: comma_list(text) or [""]}
    add(
        "--missing",
        **or_blank,
        help="more labels that mean no answer, such as NA, or '' for none",
    )
    if with_classes:
        add("--classes", **several, help="the classes, in order; any other label is an error")
        add(
            "--ordered", action="store_true", help="the classes run from low to high, as ratings do"
        )
    add(
        "--duplicates",
        choices=DUPLICATES,
        help="for a worker's repeats on a task (default: last for a platform or form, else keep)",
    )
    add("--header", **several, help="the names of the columns, for a file that has none")
    add("--no-header", action="store_true", help="the file has none: number the columns from 1")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="a character, or the word tab")
    add("--encoding", metavar="NAME", help="such as shift_jis or cp1250")
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or the key of JSON records")


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def read_options(args: Namespace) -> dict[str, Any]:
    options: dict[str, Any] = {name: getattr(args, name, None) for name in _READ_OPTIONS}
    options["ordered"] = vars(args).get("ordered", False) or vars(args).get("method") == "ratings"
    if args.no_header and args.header:
        raise InputError("give only one of --header and --no-header")
    if len(where := dict(args.where or ())) < len(args.where or ()):
        raise InputError("--where names a column twice. List its values, as in status=a,b.")
    return options | {"where": where} | ({"header": False} if args.no_header else {})


@contextmanager
def opened_labels(args: Namespace) -> Iterator[Any]:
    with ExitStack() as stack:
        (file, *others), size = files_in(list(map(source, args.labels))), None
        if isinstance(file, str) and not others:
            size, file = os.path.getsize(file), stack.enter_context(open(file, "rb"))
        yield [file, *others] if others else stack.enter_context(read_progress(file, size))


def read_labels(args: Namespace, **overrides: Any) -> LabelFile:
    options = read_options(args) | overrides
    with opened_labels(args) as file:
        votes = read(file, **options)
    tell(votes.summary)
    return votes


def known_labels(args: Namespace, path: str | None, votes: LabelFile) -> dict[Any, Any] | None:
    """Gold or truth: from a file of its own, from the labels' file, or none."""
    if args.use_gold and not votes.gold:
        raise InputError("the labels' file has no gold. Name its column with --gold-column.")
    if path is None:
        return votes.gold if args.use_gold else None
    return task_labels(args, path, votes)


def task_labels(
    args: Namespace,
    path: Any,
    votes: LabelFile,
    keep_blank: bool = False,
    question: str | None = None,
    is_only: bool = True,
) -> dict[Any, Any]:
    from .._io.companions import read_mapping  # which imports pandas

    known = to_list(votes.classes if votes.options is None else votes.options)
    match, plain = _matcher(known, label_key), set(known).difference(args.missing or ())
    if votes.options is not None:
        match = options_matcher(
            votes.options, *(x.rpartition("=")[2] for x in args.separator or ())
        )

    @cache
    def to_class(text: str) -> Any:
        if text in plain:  # `find_blanks` would go through all the classes, for each of them
            return match(text)
        return None if find_blanks([text], args.missing, known)[0] else match(text)

    tasks = _choice(args.task) + LONG.task
    labels = _choice(args.gold_column) + LONG.gold + _choice(args.label) + LONG.label
    to_task = _matcher(to_list((votes._selectable or votes).tasks))
    return read_mapping(
        source(path), tasks, labels, to_task, to_class, keep_blank, question, is_only, args.encoding
    )


def declare_classifier(group: Any) -> None:
    group.add_argument(
        "--classifier",
        metavar="FILE",
        help="out-of-fold probabilities, with the column task and one named for each class",
    )


def classifier_table(args: Namespace, votes: LabelMatrix) -> dict[str, Any] | None:
    if args.classifier is None:
        return None
    from .._io.companions import read_probabilities

    tasks, to_task = _choice(args.task) + LONG.task, _matcher(to_list(votes.tasks))
    to_class = _matcher(to_list(votes.classes), label_key)
    return read_probabilities(
        source(args.classifier), tasks, to_task, votes.classes, to_class, args.encoding
    )


def worker_weights(args: Namespace, path: str, votes: LabelFile) -> dict[Any, float]:
    from .._io.companions import read_mapping

    def to_weight(text: str) -> float:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise InputError(f"the weight {text!r} is not a number") from None

    workers, to_worker = _choice(args.worker) + LONG.worker, _matcher(to_list(votes.workers))
    return read_mapping(
        source(path), workers, ("weight", "accuracy"), to_worker, to_weight, encoding=args.encoding
    )


def _choice(column: str | None) -> tuple[str, ...]:
    """A column that was named for the labels' file, as choices for a file that goes with it."""
    name = "".join((column or "").split())
    return (name, field_of(name)) if name and "*" not in name else ()


def _matcher(known: list[Any], key: Callable[[str], str] = identifier_key) -> Callable[[str], Any]:
    """It also knows the command's own output, in which =A1 is written '=A1."""
    match, exact = matcher(known, key), set(known)
    return lambda text: match(text[1:] if text not in exact and guarded(text[1:]) == text else text)


def source(path: Any) -> Any:
    if path != STANDARD:
        return path
    if sys.stdin is None:
        raise InputError("standard input is closed")
    return sys.stdin.buffer

"""The door for reading labels."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, Literal

from .._utils.checks import items, one_of
from .._utils.values import preview
from ..labels.joined import check_separator
from ..labels.matrix import DUPLICATES
from ._cells import as_text, trimmed
from ._each_question import read_each
from ._formats import FORMAT_NAMES, FORMATS, LONG
from ._guesses import check_task
from ._layout import lay_out
from ._names import ROLES, header_score
from ._responses import Choices
from ._source import open_table
from ._table import Table
from ._votes import LabelFile, VoteSelector


def read(
    path: str | os.PathLike[str] | IO[Any],
    *,
    format: str | None = None,
    task: str | Iterable[str] | None = None,
    worker: str | None = None,
    label: str | Iterable[str] | None = None,
    raters: Iterable[str] | None = None,
    gold_column: str | None = None,
    where: Mapping[str, Any] | None = None,
    missing: Any = None,
    classes: Any = None,
    ordered: bool = False,
    duplicates: str | None = None,
    header: Iterable[str] | Literal[False] | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> LabelFile:
    """Read labels from CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not.

    Everything is recognised from the content; the options settle what is ambiguous. Tasks,
    workers and labels are text. The result is a LabelMatrix that also has `summary` and `gold`.

    Parameters
    ----------
    path : a path, or an open file
    format : "long", "wide", "form" (a row for each worker), "anonymous" (votes without workers),
        "mturk", "toloka", "label_studio", "appen", "prodigy", "zooniverse" or "argilla"
    task, worker, label, gold_column : the names of those columns. Several columns name a task
        together. Several for the label are the classes, and hold ticks or counts.
    raters : the columns of a wide sheet that hold labels. A name may have one `*`.
    where : a mapping from a column to the value, or the values, of the rows to read
    missing : a label, or several, that mean no answer. A blank cell always does.
    classes : the classes and their order. They need not be text: the cell 1 is the class 1.
    ordered : whether the classes run from low to high. They must be numbers, or be declared.
    duplicates : "keep", "first", "last" or "error", for a worker who labels a task again.
        The default is "last", by time, for a platform's export, and "keep" for a plain table.
    header : the names of the columns, for a file that has none, or False to number them
    delimiter, encoding : those of a text file
    sheet : the name of a workbook's sheet
    """
    with _opened(dict(locals())) as (table, choices):
        responses = lay_out(table, choices)
        votes = VoteSelector(responses).count(choices.missing, classes, duplicates, ordered)
        if responses.format is LONG and not (task or duplicates):
            check_task(responses, votes)
    for doubt in table.doubts:
        warnings.warn(f"{table.name}: {doubt}", stacklevel=2)
    return votes


def read_questions(
    path: str | os.PathLike[str] | IO[Any],
    questions: str | Iterable[str] | None = None,
    *,
    separator: str | Mapping[str, str] | None = None,
    **options: Any,
) -> dict[str, LabelFile]:
    """Read several questions of one export, for `aggregate_questions`.

    A question is a column, a group of ticked columns, a key of a JSON answer, or a value of a
    column named like "question". It is multi-select if some answers hold several labels.

    Parameters
    ----------
    questions : their names, in which a `*` stands for ticked columns. By default, all of them.
    separator : what joins the options in text, where that is not evident. It may be a mapping
        by question.
    **options : those of `read`. `classes` may map each question to its own. `ordered` may list
        questions, and if True, applies to those whose classes are numbers or declared.
    """
    usual = read.__kwdefaults__ or {}
    if unknown := list(options.keys() - usual.keys()):
        raise TypeError(f"read_questions has no option {preview(unknown)}")
    for each in separator.values() if isinstance(separator, Mapping) else [separator]:
        check_separator(each)
    options, wanted = usual | options, _listed(questions)
    with _opened(options | {"path": path, "ordered": False}, wanted or ()) as (table, choices):
        ordered = (
            options["ordered"]
            if isinstance(options["ordered"], bool)
            else _listed(options["ordered"])
        )
        reading = options["classes"], options["duplicates"], ordered
        found = read_each(table, choices, wanted, separator, *reading)
    for doubt in table.doubts:
        warnings.warn(f"{table.name}: {doubt}", stacklevel=2)
    return found


@contextmanager
def _opened(
    options: dict[str, Any], expected: Iterable[str] = ()
) -> Iterator[tuple[Table, Choices]]:
    """From the arguments of `read`, which it checks. `expected` names more of the columns."""
    for keyword in ("task", "label", "worker", "gold_column", "delimiter", "encoding", "sheet"):
        if not isinstance(value := options[keyword], str | None):
            if keyword not in ("task", "label") or not isinstance(value, Iterable):
                raise TypeError(f"{keyword} must be a string, not {value!r}")
            options[keyword] = _listed(value)
    for keyword, known in (("format", FORMAT_NAMES), ("duplicates", DUPLICATES)):
        if options[keyword] is not None:
            one_of(options[keyword], keyword, known)
    if not isinstance(options["ordered"], bool):
        raise TypeError(f"ordered must be True or False, not {options['ordered']!r}")
    where, header = options["where"], options["header"]
    entries = () if where is None else items(where, "where", "column", "values")
    rows = {as_text(column): _listed(values) or [""] for column, values in entries}
    named = {keyword: options[keyword] or None for keyword in ("format", *ROLES, "gold_column")}
    choices = Choices(
        raters=_listed(options["raters"]),
        where=rows,
        missing=_listed(options["missing"]),
        **named,
    )
    usual = (
        [name for kind in FORMATS.values() for name in getattr(kind, x) if "{" not in name]
        for x in ROLES
    )
    score = header_score(
        usual, [*expected, *(name for x in choices[1:5] for name in _listed(x) or ())]
    )
    text = {keyword: options[keyword] for keyword in ("delimiter", "encoding", "sheet")}
    names: Any = header if header is False else _listed(header)
    with open_table(options["path"], score, header=names, **text) as table:
        yield table, choices


def _listed(values: Any) -> list[str] | None:
    if values is None:
        return None
    is_one = isinstance(values, str | bytes) or not isinstance(values, Iterable)
    return [trimmed(as_text(value)) for value in ([values] if is_one else values)]

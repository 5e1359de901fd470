"""The door for reading labels."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import IO, Any, Literal

from .._utils.checks import items, one_of
from ..labels.matrix import DUPLICATES
from ._cells import as_text, trimmed
from ._formats import FORMAT_NAMES, FORMATS, LONG
from ._guesses import check_task
from ._layout import lay_out
from ._names import ROLES, header_score
from ._responses import Choices
from ._source import open_table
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
    duplicates : "keep", "first", "last" or "error", for a worker who labels a task again.
        The default is "last", by time, for a platform's export, and "keep" for a plain table.
    header : the names of the columns, for a file that has none, or False to number them
    delimiter, encoding : those of a text file
    sheet : the name of a workbook's sheet
    """
    task, label = (
        x if isinstance(x, str) or not isinstance(x, Iterable) else _listed(x)
        for x in (task, label)
    )
    texts = {
        "task": "" if isinstance(task, list) else task,
        "label": "" if isinstance(label, list) else label,
    }
    texts |= {"worker": worker, "gold_column": gold_column}
    texts |= {"delimiter": delimiter, "encoding": encoding, "sheet": sheet}
    for keyword, value in texts.items():
        if not isinstance(value, str | None):
            raise TypeError(f"{keyword} must be a string, not {value!r}")
    if format is not None:
        one_of(format, "format", FORMAT_NAMES)
    if duplicates is not None:
        one_of(duplicates, "duplicates", DUPLICATES)
    entries = () if where is None else items(where, "where", "column", "values")
    rows = {as_text(column): _listed(values) or [""] for column, values in entries}
    choices = Choices(format, task, worker, label, _listed(raters), gold_column, rows)
    usual = (
        [name for kind in FORMATS.values() for name in getattr(kind, x) if "{" not in name]
        for x in ROLES
    )
    score = header_score(usual, [name for x in choices[1:5] for name in _listed(x) or ()])
    names: Any = header if header is False else _listed(header)
    with open_table(
        path, score, delimiter=delimiter, encoding=encoding, sheet=sheet, header=names
    ) as table:
        responses = lay_out(table, choices)
        votes = VoteSelector(responses).count(_listed(missing), classes, duplicates)
        if responses.format is LONG and not (task or duplicates):
            check_task(responses, votes)
    for doubt in table.doubts:
        warnings.warn(f"{table.name}: {doubt}", stacklevel=2)
    return votes


def _listed(values: Any) -> list[str] | None:
    if values is None:
        return None
    is_one = isinstance(values, str | bytes) or not isinstance(values, Iterable)
    return [trimmed(as_text(value)) for value in ([values] if is_one else values)]

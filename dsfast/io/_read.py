"""The door for reading labels."""

import os
import warnings
from collections.abc import Iterable
from typing import IO, Any

from .._utils.checks import one_of
from ..labels.matrix import DUPLICATES
from ._cells import as_text, trimmed
from ._formats import FORMAT_NAMES, FORMATS
from ._layout import lay_out
from ._names import ROLES, header_score
from ._open import name_of, open_table
from ._responses import Choices
from ._votes import LabelFile, VoteSelector


def read(
    path: str | os.PathLike[str] | IO[Any],
    *,
    format: str | None = None,
    task: str | None = None,
    worker: str | None = None,
    label: str | None = None,
    raters: Iterable[str] | None = None,
    gold_column: str | None = None,
    missing: Any = None,
    classes: Any = None,
    duplicates: str | None = None,
    header: Iterable[str] | None = None,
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
    format : "long", "wide", "mturk", "toloka" or "label_studio"
    task, worker, label, gold_column : the names of those columns
    raters : the columns of a wide sheet that hold labels. A name may have one `*`.
    missing : a label, or several, that mean no answer. A blank cell always does.
    classes : the classes and their order. They need not be text: the cell 1 is the class 1.
    duplicates : "keep", "first", "last" or "error", for a worker who labels a task again.
        The default is "last", by time, for a platform's export, and "keep" for a plain table.
    header : the names of the columns, for a file that has none
    delimiter, encoding : those of a text file
    sheet : the name of a workbook's sheet
    """
    texts = {"task": task, "worker": worker, "label": label, "gold_column": gold_column}
    texts |= {"delimiter": delimiter, "encoding": encoding, "sheet": sheet}
    for keyword, value in texts.items():
        if not isinstance(value, str | None):
            raise TypeError(f"{keyword} must be a string, not {value!r}")
    if format is not None:
        one_of(format, "format", FORMAT_NAMES)
    if duplicates is not None:
        one_of(duplicates, "duplicates", DUPLICATES)
    choices = Choices(format, task, worker, label, _listed(raters), gold_column)
    score = header_score(
        (
            tuple(name for kind in FORMATS.values() for name in getattr(kind, role))
            for role in ROLES
        ),
        [task, worker, label, *(choices.raters or ())],
    )
    name = name_of(path)
    with open_table(
        path, score, delimiter=delimiter, encoding=encoding, sheet=sheet, header=_listed(header)
    ) as table:
        selector = VoteSelector(lay_out(table, choices), name, table.unit, table.n_above)
        votes = selector.count(_listed(missing), classes, duplicates)
    for doubt in selector.doubts:
        warnings.warn(f"{name}: {doubt}", stacklevel=2)
    return votes


def _listed(values: Any) -> list[str] | None:
    if values is None:
        return None
    is_one = isinstance(values, str | bytes) or not isinstance(values, Iterable)
    return [trimmed(as_text(value)) for value in ([values] if is_one else values)]

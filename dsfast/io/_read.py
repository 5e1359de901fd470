"""`read` and `read_questions`: from a file to checked labels."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, Literal

from .._utils.checks import items, one_of
from .._utils.types import ColumnLike, Duplicates, PathLike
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
    path: PathLike | IO[Any],
    *,
    format: str | None = None,
    task: str | Iterable[str] | None = None,
    worker: str | None = None,
    label: str | Iterable[str] | None = None,
    raters: Iterable[str] | None = None,
    gold_column: str | None = None,
    where: Mapping[str, Any] | None = None,
    missing: object = None,
    classes: ColumnLike | None = None,
    ordered: bool = False,
    duplicates: Duplicates | None = None,
    header: Iterable[str] | Literal[False] | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> LabelFile:
    """Read labels from CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not.

    The format, the encoding and the columns are recognised from the content, and the options
    settle what is ambiguous. Tasks, workers and labels are text.

    Parameters
    ----------
    path : str, path or open file
        What to read.
    format : str, optional
        A layout: "long", "wide", "form" (a row for each worker) or "anonymous" (votes without
        workers). Or a platform: "mturk", "toloka", "label_studio", "appen", "prodigy",
        "zooniverse" or "argilla".
    task : str or list of str, optional
        The tasks' column, or several that name a task together.
    worker : str, optional
        The workers' column.
    label : str or list of str, optional
        The labels' column, or one for each class, which holds ticks or counts. A platform's
        prefix is optional: "mood" finds "Answer.mood".
    raters : list of str, optional
        The columns of a wide sheet that hold labels. A name may have one `*`.
    gold_column : str, optional
        The column of known labels.
    where : dict, optional
        From a column to the value, or the values, of the rows to read.
    missing : object or list, optional
        Labels that mean no answer. A blank cell always does.
    classes : sequence, optional
        The classes and their order. Any other label is then an error. They need not be text: the
        cell 1 is the class 1.
    ordered : bool, default False
        Whether the classes run from low to high. They must then be numbers, or be declared.
    duplicates : str, optional
        "keep", "first", "last" or "error", for a worker who labels a task again. The default is
        "last", by time, for a platform's export, and "keep" for a plain table.
    header : list of str or False, optional
        For a CSV file or sheet that has none: the columns' names, or False to number them from 1.
    delimiter : str, optional
        One character.
    encoding : str, optional
        Any that Python knows. A byte order mark outranks it.
    sheet : str, optional
        The name of a workbook's sheet. By default, the visible one whose header fits best.

    Returns
    -------
    LabelFile
        A LabelMatrix that also has `summary` and `gold`.

    Raises
    ------
    ValueError
        If the file is ambiguous, damaged or past a limit. The message has its name, the line, and
        the option that settles the matter.
    ImportError
        If a Parquet or xlsx file needs an extra that is not installed.

    Warns
    -----
    UserWarning
        If there are signs that the file was misread.

    Examples
    --------
    >>> import dsfast
    >>> import io
    >>> file = io.StringIO("task,worker,label,gold\\n007,ana,cat,cat\\n007,ben,dog,\\n")
    >>> votes = dsfast.read(file)
    >>> votes.tasks.tolist(), votes.classes.tolist()
    (['007'], ['cat', 'dog'])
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
    path: PathLike | IO[Any],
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
    path : str, path or open file
        What to read.
    questions : str or list of str, optional
        Their names, in which a `*` stands for ticked columns. By default, all of them.
    separator : str or dict, optional
        What joins the options in text, where that is not evident: one for all the questions that
        show some sign of it, or a dict by question.
    **options
        Those of `read`. `classes` may be a dict by question. `ordered` may list questions, and if
        True, applies to those whose classes are numbers or declared. `gold_column` needs a `*` for
        the question's name, though "mood_gold" and "gold_mood" are found without it.

    Returns
    -------
    dict
        From each question's name to its `LabelFile`.

    Raises
    ------
    ValueError
        If a question is not in the file, and as in `read`.

    Examples
    --------
    >>> import dsfast
    >>> import io
    >>> file = io.StringIO("task,worker,mood,topics\\n1,ana,calm,food;price\\n1,ben,angry,food\\n")
    >>> questions = dsfast.read_questions(file, separator={"topics": ";"})
    >>> list(questions), questions["topics"].options.tolist()
    (['mood', 'topics'], ['food', 'price'])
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

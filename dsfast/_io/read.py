"""`read` and `read_questions`: from a file to checked labels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, Literal, TypeAlias

from .._labels.cells import listed
from .._labels.coded import DUPLICATES
from .._labels.matrix import LabelMatrix, coded
from .._labels.multi_select import check_separator
from .._utils.checks import items, one_of
from .._utils.types import ColumnLike, Duplicates, PathLike
from .._utils.values import preview
from ..errors import InputError, InputTypeError, warn
from .formats import FORMAT_NAMES
from .options import Choices, files_in
from .text import as_text, trimmed

Files: TypeAlias = PathLike | IO[Any] | Sequence[PathLike | IO[Any]]


class LabelFile(LabelMatrix):
    """The `LabelMatrix` that `dsfast.read` found in a file, with a summary and the file's gold.

    Examples
    --------
    >>> import dsfast
    >>> import io
    >>> file = io.StringIO("task,worker,label,gold\\n007,ana,cat,cat\\n007,ben,dog,\\n")
    >>> dsfast.read(file).gold
    {'007': 'cat'}
    """

    __slots__ = ("_gold", "_gold_conflict", "_kept", "_summary", "_task_columns")
    _gold: dict[str, Any]
    _gold_conflict: str
    _kept: dict[str, dict[str, str]]
    _summary: str
    _task_columns: list[str]

    @property
    def summary(self) -> str:
        """One line that says what was read, what was left out, and why."""
        return self._summary

    @property
    def gold(self) -> dict[str, Any]:
        """A dict from task to the known label that the file gives it.

        It is used only if you pass it on, as `gold` to `aggregate`. If the file's gold contradicts
        itself, asking for it raises InputError.
        """
        if self._gold_conflict:
            raise InputError(self._gold_conflict)
        return dict(self._gold)

    @property
    def kept(self) -> dict[str, dict[str, str]]:
        """For each name in `keep`, a dict from task to its text in that column.

        You can pass one as the `groups` of an audit. A task whose cells are blank is left out.
        """
        return {name: {x: y for x, y in own.items() if y} for name, own in self._kept.items()}


def read(
    path: Files,
    *,
    format: str | None = None,
    task: str | Iterable[str] | None = None,
    worker: str | None = None,
    label: str | Iterable[str] | None = None,
    raters: Iterable[str] | None = None,
    gold_column: str | None = None,
    keep: str | Iterable[str] | None = None,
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

    The column names and the options decide how the file is read. If the cells contradict that
    reading or leave it in doubt, the error suggests options that work. Tasks, workers and labels
    are read as text.

    Parameters
    ----------
    path : str, path, open file, or a list of those
        What to read. Several files, or a folder of them, are read as batches of one project or
        as one file per worker.
    format : str, optional
        A layout: "long", "wide", "form" (a row for each worker) or "anonymous" (votes without
        workers). Or a platform: "mturk", "toloka", "label_studio", "appen", "prodigy",
        "zooniverse" or "argilla".
    task : str or list of str, optional
        The tasks' column, or several that name a task together.
    worker : str, optional
        The workers' column.
    label : str or list of str, optional
        The labels' column, or one column of ticks or counts for each class. A platform's
        prefix is optional: "mood" finds "Answer.mood".
    raters : list of str, optional
        The columns of a wide sheet that hold labels. A name may have one `*` as a wildcard.
    gold_column : str, optional
        The column of known labels.
    keep : str or list of str, optional
        Columns that describe the tasks, such as their text or their system. They are not read as
        labels, and their cells are in the result's `kept`.
    where : dict, optional
        Maps a column to a value or a list of values. Only the rows that have one of them are read.
    missing : object or list, optional
        Extra labels that mean no answer. Give "" if no label means that, not even "NA".
    classes : sequence, optional
        The classes and their order. Any other label is then an error. They need not be text: the
        cell 1 is the class 1.
    ordered : bool, default False
        Whether the classes run from low to high. They must then be numbers, or be declared.
    duplicates : str, optional
        "keep", "first", "last" or "error", for a worker who labels a task again. The default is
        "last" (the latest in time) for a platform's export or a form, and "keep" for a plain table.
    header : list of str or False, optional
        For a CSV file or sheet without a header row: the columns' names, or False to number them
        from 1.
    delimiter : str, optional
        The character that separates the columns.
    encoding : str, optional
        Any text encoding that Python knows. A byte order mark in the file overrides it.
    sheet : str, optional
        A workbook's sheet, or the key of a JSON object that has the records. By default, the one
        whose column names look most like a table of labels.

    Returns
    -------
    LabelFile
        A LabelMatrix that also has `summary`, `gold` and `kept`.

    Raises
    ------
    AmbiguousInputError
        If the file can be read in more than one way. The message gives the file's name, the line,
        and the options that would settle it.
    InputError
        If the file is damaged, exceeds a limit, or lacks something that an option names.
    MissingExtraError
        If a Parquet or xlsx file needs an extra that is not installed.

    Warns
    -----
    InputWarning
        If labels that are spelt alike were read as one, or two workers' names are alike.

    Examples
    --------
    >>> import dsfast
    >>> import io
    >>> file = io.StringIO("task,worker,label,gold\\n007,ana,cat,cat\\n007,ben,dog,\\n")
    >>> votes = dsfast.read(file)
    >>> votes.tasks.tolist(), votes.classes.tolist()
    (['007'], ['cat', 'dog'])
    """
    [votes] = _read(dict(locals()), None).values()
    return votes


def read_questions(
    path: Files,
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
    path : str, path, open file, or a list of those
        What to read. Several files, or a folder of them, are read as batches of one project or
        as one file per worker.
    questions : str or list of str, optional
        The names of the questions to read. A name with a `*` matches a group of ticked columns.
        By default, all questions are read.
    separator : str or dict, optional
        The text between the options of a multi-select answer, if dsfast cannot detect it. A string
        applies to every question whose answers appear to use it. A dict gives one per question.
    **options
        The options of `read`. `classes` may be a dict from question to classes. `ordered` may be a
        list of questions, and True applies to those whose classes are numbers or are declared.
        `gold_column` needs a `*` that stands for the question's name. Columns named like
        "mood_gold" or "gold_mood" are found without that option.

    Returns
    -------
    dict
        From each question's name to its `LabelFile`.

    Raises
    ------
    InputError
        If a question is not in the file, or for any of the reasons in `read`.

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
        raise InputTypeError(f"read_questions has no option {preview(unknown)}")
    for each in separator.values() if isinstance(separator, Mapping) else [separator]:
        check_separator(each)
    return _read(usual | options | {"path": path, "separator": separator}, _texts(questions) or [])


def _read(options: dict[str, Any], questions: list[str] | None) -> dict[str, LabelFile]:
    """From the arguments of `read`, which it checks."""
    from .stages import read_files  # which imports pandas

    for name in ("task", "label", "worker", "gold_column", "delimiter", "encoding", "sheet"):
        if not isinstance(value := options[name], str | None):
            if name not in ("task", "label") or not isinstance(value, Iterable):
                raise InputTypeError(f"{name} must be a string, not {value!r}")
            options[name] = _texts(value)
    for name, known in (("format", FORMAT_NAMES), ("duplicates", DUPLICATES)):
        if options[name] is not None:
            one_of(options[name], name, known)
    if not isinstance(options["ordered"], bool):
        if questions is None:
            raise InputTypeError(f"ordered must be True or False, not {options['ordered']!r}")
        options["ordered"] = _texts(options["ordered"]) or False
    if (sign := options["delimiter"]) is not None and (len(sign) != 1 or sign in '"\r\n\0'):
        raise InputError(f"delimiter must be one character, and not a quote: {sign!r}")
    try:
        "".encode(options["encoding"] or "utf-8")  # refuses the codecs that are not for text, too
    except (LookupError, UnicodeError):
        raise InputError(f"the encoding {options['encoding']!r} is unknown") from None
    where, header, classes = options["where"], options["header"], options["classes"]
    entries = () if where is None else items(where, "where", "column", "values")
    options |= {name: _texts(options[name]) for name in ("raters", "missing", "keep")}
    options["where"] = {as_text(column): _texts(values) or [""] for column, values in entries}
    options["header"] = header if header is None or header is False else tuple(_texts(header) or ())
    options["classes"] = list(classes) if isinstance(classes, Iterator) else classes
    paths = files_in(options.pop("path"))
    found, doubts = read_files(paths, Choices(**options, questions=questions))
    for doubt in doubts:
        warn(doubt)
    files = {name: object.__new__(LabelFile) for name in found}
    for file, each in zip(files.values(), found.values(), strict=True):
        file._coded, file._summary = coded(each.votes)._replace(is_from_file=True), each.summary
        file._gold, file._gold_conflict = each.gold, each.gold_conflict
        file._kept, file._task_columns = each.kept, each.task_columns
    return files


def _texts(values: Any) -> list[str] | None:
    found = listed(values)
    return found and [trimmed(as_text(value)) for value in found]

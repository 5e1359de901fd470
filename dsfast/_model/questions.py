"""Answering several questions in one call, and joining the answers in one table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._labels.cells import numbers_of
from .._labels.coded import Selectable
from .._labels.columns import build_frame, open_frame
from .._labels.matrix import LabelMatrix
from .._labels.multi_select import cells_of, find_joined, is_several
from .._utils.checks import by_question
from .._utils.display import html_table
from .._utils.display import name as shown
from .._utils.types import (
    Backend,
    Flags,
    Floats,
    Frame,
    FrameLike,
    Values,
)
from .._utils.values import counted, to_array, to_list
from ..errors import InputError, InputTypeError, about
from .aggregate import aggregate
from .prediction import Answers
from .result import Result

Columns = dict[str, Values]
_FOR_EACH = ("gold", "audit", "classifier", "class_prior")


def aggregate_questions(
    questions: Mapping[Any, LabelMatrix] | FrameLike,
    method: str | Mapping[Any, str] = "auto",
    **options: Any,
) -> Results:
    """Run `aggregate` on each of several questions. Each has its own fit.

    Parameters
    ----------
    questions : dict or frame
        A mapping from each question's name to its LabelMatrix, as from `read_questions`. Or a frame
        with the columns task and worker, in which every other column is a question. A column of
        lists or sets, or of text that clearly joins several options, is multi-select.
    method : str or dict, default "auto"
        One method for all, or a dict by question in which the default is "auto". If you give just
        "ratings", it is used only for the questions with three or more ordered classes or numbers.
    **options
        The options of `aggregate`. `gold`, `audit`, `classifier` and `class_prior` are dicts by
        question. For a multi-select question, gold and an audit map a task to its set of options.
        The same `groups` serve every question that has an audit.

    Returns
    -------
    Results
        A mapping from each question to its `Result`, or if it is multi-select its `Selection`.

    Raises
    ------
    ValueError
        If an argument names an unknown question. The errors of `aggregate` name their question.

    Examples
    --------
    >>> import dsfast
    >>> export = {
    ...     "task": [1, 1, 1],
    ...     "worker": ["ana", "ben", "cy"],
    ...     "mood": ["calm", "calm", "angry"],
    ...     "topics": [["food"], ["food", "price"], ["food"]],
    ... }
    >>> results = dsfast.aggregate_questions(export, "majority")
    >>> results["mood"].labels.tolist(), results["topics"].labels.tolist()
    (['calm'], [frozenset({'food'})])
    """
    questions = as_questions(questions)
    for_each = {name: by_question(options.pop(name, None), name, questions) for name in _FOR_EACH}
    groups = options.pop("groups", None)  # without any audit, `aggregate` refuses them
    for_each["groups"] = dict.fromkeys(for_each["audit"] or questions, groups)
    if method == "ratings":
        method = dict.fromkeys(_ratings_among(questions), method)
    methods = dict.fromkeys(questions, method) if isinstance(method, str) else method
    methods, results = by_question(methods, "method", questions), dict[Any, Result | Selection]()
    for question, votes in questions.items():
        with about(question):
            own = {name: given[question] for name, given in for_each.items() if question in given}
            result = aggregate(votes, methods.get(question, "auto"), **options, **own)
        choices = result._selectable
        results[question] = Selection(result, choices) if choices else result
    return Results(results)


def _ratings_among(questions: dict[Any, LabelMatrix]) -> list[Any]:
    graded = [
        name
        for name, votes in questions.items()
        if votes.n_classes > 2 and (votes.ordered or not np.isnan(numbers_of(votes.classes)).any())
    ]
    if found := graded or [name for name, votes in questions.items() if votes.ordered]:
        return found
    raise InputError(
        "no question has ratings. Declare the classes of each question that is a rating, and mark "
        "them as ordered."
    )


def as_questions(questions: Any) -> dict[Any, LabelMatrix]:
    """From a mapping to label matrices, or a frame of task, worker and a column for each."""
    if isinstance(questions, Mapping) and all(
        isinstance(x, LabelMatrix) for x in questions.values()
    ):
        found = dict(questions)
    else:
        frame, names = open_frame(questions)
        if names is None or not {"task", "worker"} <= set(names):
            raise InputTypeError(
                "expected a mapping from each question to its LabelMatrix, as read_questions "
                "gives, or a frame with the columns task and worker and a column for each question"
            )
        found = {x: _of_column(frame, x) for x in names if x not in ("task", "worker")}
    if not found:
        raise InputError("there are no questions")
    return found


def _of_column(frame: Any, name: Any) -> LabelMatrix:
    with about(name):
        columns, separator = (frame["task"], frame["worker"], frame[name]), None
        if not any(map(is_several, cells_of(frame[name]))):
            votes = LabelMatrix.from_frame(frame, label=name)
            sign = None if votes.ordered else find_joined(to_list(votes.classes))
            if not (sign and sign.is_clear):
                return votes
            separator = sign.separator
        return LabelMatrix.from_multi_select(*columns, separator=separator)


class Selection(Answers):
    """The answers to a multi-select question, from `aggregate_questions`.

    Attributes
    ----------
    tasks, options : array
        The caller's own values, which give the order of the arrays.
    labels : array of shape (n_tasks,)
        A frozenset of the options that are likelier than not, or None without evidence.
    confidence : float64 array of shape (n_tasks,)
        The probability of exactly that set, if the options are independent.
    tied : bool array of shape (n_tasks,)
        Whether some option is as likely as not. It is then left out.
    proba : float64 array of shape (n_tasks, n_options)
        The probability that each option applies.
    notes : tuple of dsfast.errors.Note
        The notes of `result`.
    result : Result
        The underlying fit, which answers False or True for each `(task, option)`. It has the
        workers, the model and any audit's figures.

    Examples
    --------
    >>> import dsfast
    >>> export = {"task": [1, 1], "worker": ["a", "b"], "topics": [["food"], ["food", "price"]]}
    >>> selection = dsfast.aggregate_questions(export, "majority")["topics"]
    >>> selection.options.tolist(), selection.proba.tolist()
    (['food', 'price'], [[1.0, 0.5]])
    """

    def __init__(self, result: Result, choices: Selectable) -> None:
        self.result, (self.tasks, self.options), self.notes = result, choices, result.notes
        shape = len(self.tasks), len(self.options)
        self.proba: Floats = result.proba[:, 1].reshape(shape)
        self.confidence: Floats = result.confidence.reshape(shape).prod(axis=1)
        self.tied: Flags = result.tied.reshape(shape).sum(axis=1) > 0
        is_answered = result.confidence.reshape(shape).all(axis=1)
        chosen, at = np.unique(
            result.labels.astype(bool).reshape(shape), axis=0, return_inverse=True
        )
        sets = [*(frozenset(to_list(self.options[row])) for row in chosen), None]
        self.labels: Values = np.fromiter(sets, object)[np.where(is_answered, at.ravel(), -1)]

    def _proba_names(self) -> Values:
        return self.options

    def _vote_columns(self, votes: LabelMatrix) -> Columns:
        """Agreement is the mean over the options."""
        columns, size = self.result._vote_columns(votes), max(len(self.options), 1)
        n_labels, agreement = (x.reshape(self.proba.shape).sum(axis=1) for x in columns.values())
        return {"n_labels": n_labels // size, "agreement": agreement / size}

    def __repr__(self) -> str:
        sizes = f"{counted(len(self.tasks), 'task')}, {counted(len(self.options), 'option')}"
        return "\n".join([f"<Selection by {self.result.method}: {sizes}>", *self.notes])


class Results(Mapping[Any, "Result | Selection"]):
    """A mapping from each question to its `Result`, or if it is multi-select its `Selection`.

    `aggregate_questions` returns it.

    Examples
    --------
    >>> import dsfast
    >>> export = {"task": [1, 1], "worker": ["a", "b"], "mood": ["ok", "ok"], "spam": [0, 0]}
    >>> list(dsfast.aggregate_questions(export))
    ['mood', 'spam']
    """

    def __init__(self, results: dict[Any, Result | Selection]) -> None:
        self._results = results

    def __getitem__(self, question: Any) -> Result | Selection:
        return self._results[question]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def task_frame(self, *, proba: bool = False, backend: Backend = "pandas") -> Frame:
        """Return the answers as one frame, with a row for each task and question.

        Parameters
        ----------
        proba : bool, default False
            Whether to add a column `proba_<class>` for each class or option.
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame. Only pandas holds sets and mixed types. In the others a set
            is a JSON list, and labels of several types are text.

        Returns
        -------
        frame
            The columns are task, question, label, confidence and tied, followed by any other
            columns of a single question's result. Those are NaN for the questions that lack them.

        Examples
        --------
        >>> import dsfast
        >>> export = {"task": [1, 1], "worker": ["a", "b"], "mood": ["ok", "ok"], "spam": [0, 0]}
        >>> dsfast.aggregate_questions(export, "majority").task_frame()
           task question label  confidence   tied
        0     1     mood    ok         1.0  False
        1     1     spam     0         1.0  False
        """
        columns = self._task_columns(proba, as_lists=backend != "pandas")
        kinds = set(map(type, labels := to_list(columns["label"]))) - {type(None)}
        if backend != "pandas" and (len(kinds) > 1 or list in kinds):
            import json

            texts = (x if isinstance(x, str | None) else json.dumps(x, default=str) for x in labels)
            columns["label"] = np.fromiter(texts, object)
        return build_frame(columns, backend)

    def worker_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return one frame with a row for each worker and question.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are worker, question, n_labels and accuracy, followed by any other columns
            of a single question's result.
        """
        return build_frame(self._worker_columns(), backend)

    def _fits(self) -> dict[Any, Result]:
        return {name: x.result if isinstance(x, Selection) else x for name, x in self.items()}

    def _task_columns(self, proba: bool, as_lists: bool, votes: Any = None) -> Columns:
        parts = {}
        for name, result in self.items():
            parts[name] = result._task_columns(proba) | (
                result._vote_columns(votes[name]) if votes else {}
            )
            if as_lists and isinstance(result, Selection):
                options = to_list(result.options)
                lists = {x: x and [o for o in options if o in x] for x in set(result.labels)}
                parts[name]["label"] = np.fromiter(
                    map((lists | {frozenset(): []}).get, result.labels), object
                )
        return stacked(parts)

    def _worker_columns(self) -> Columns:
        return stacked({name: fit._worker_columns() for name, fit in self._fits().items()})

    def _repr_html_(self) -> str:
        notes = [f"{name}: {note}" for name, fit in self._fits().items() for note in fit.notes]
        return html_table(
            f"Results for {counted(len(self), 'question')}", self._task_columns(False, True), notes
        )

    def __repr__(self) -> str:
        return "\n".join(f"{shown(name, 200)}: {result!r}" for name, result in self.items())


def stacked(parts: dict[Any, Columns], together: bool = True) -> Columns:
    """One table from each question's, with the rows of one task or worker `together`."""
    if list(parts) == [None]:  # the only question, which has no name
        return parts[None]
    key, *names = dict.fromkeys(name for part in parts.values() for name in part)
    sizes, index = [len(part[key]) for part in parts.values()], dict[Any, int]()
    place = [index.setdefault(x, len(index)) for part in parts.values() for x in to_list(part[key])]
    order = np.argsort(place, kind="stable") if together else slice(None)

    def joined(name: str) -> Values:
        arrays = [
            x.get(name, np.full(n, np.nan)) for x, n in zip(parts.values(), sizes, strict=True)
        ]
        is_mixed = len({array.dtype for array in arrays}) > 1
        return np.concatenate([x.astype(object) if is_mixed else x for x in arrays])[order]

    first = {key: joined(key)} if together else {}
    question = to_array(list(parts)).repeat(sizes)[order]
    return first | {"question": question} | {x: joined(x) for x in (key, *names) if x not in first}

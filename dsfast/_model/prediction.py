"""The answers for a set of tasks."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._em.posteriors import Listed, decided
from .._labels.classes import Classes
from .._labels.coded import Selectable
from .._labels.columns import build_frame
from .._labels.known import place_in, task_probabilities
from .._labels.matrix import LabelMatrix, coded, matrix_of
from .._labels.rows import Rows
from .._utils.checks import offers
from .._utils.display import html_table
from .._utils.memory import require_memory
from .._utils.types import Backend, Codes, Flags, Floats, Frame, Offsets, Values
from .._utils.values import as_array, counted, expanded, read_only, to_list
from ..errors import InputTypeError, Note

_FEW_TASKS = 64
"""For so few, building the labels takes less time than putting it off."""


class _AnswerFields(NamedTuple):
    label: Any
    confidence: float
    tied: bool
    proba: tuple[float, ...]


class Answer(_AnswerFields):
    """The answer for one task, from `Model.predict_one`. It unpacks as its first four fields.

    Attributes
    ----------
    label : object
        The likeliest class, or None without evidence.
    confidence : float
        The probability of that label, or 0 without evidence.
    tied : bool
        Whether another class is as likely.
    proba : tuple of float
        The probability of each class, in the order of the model's classes.
    score, score_error : float or None
        For ordered classes, as in `Prediction`.

    Examples
    --------
    >>> import dsfast
    >>> model = dsfast.one_coin_model({"ana": 0.9, "ben": 0.5}, ["cat", "dog"])
    >>> answer = model.predict_one(["ana", "ben"], ["dog", "cat"])
    >>> answer.label, round(answer.confidence, 2)
    ('dog', 0.9)
    """

    score: float | None = None
    score_error: float | None = None


def scored_answer(fields: tuple[Any, ...], score: float, score_error: float) -> Answer:
    answer = tuple.__new__(Answer, fields)
    answer.score, answer.score_error = score, score_error
    return answer


class Advice(NamedTuple):
    """What to do about one task, from `Model.advise`. It is a named tuple.

    Attributes
    ----------
    settled : bool
        Whether the answer has the confidence that was asked for, and is not tied.
    worker : object
        Whom to ask next. None if the task is settled, or if no available worker's label would give
        any information.
    information : float
        The mutual information of that worker's label and the true class, in nats. It is 0 if
        `worker` is None.
    answer : Answer
        The answer so far, as from `Model.predict_one`.

    Examples
    --------
    >>> import dsfast
    >>> model = dsfast.one_coin_model({"ana": 0.65, "ben": 0.6, "cy": 0.9}, ["no", "yes"])
    >>> advice = model.advise(["ana"], ["yes"], available=["ben", "cy"])
    >>> advice.settled, advice.worker, round(advice.information, 2)
    (False, 'cy', 0.34)
    """

    settled: bool
    worker: Any
    information: float
    answer: Answer


class Answers:
    """The table of answers that a `Prediction` and a `Selection` share."""

    notes: tuple[Note, ...] = ()

    def task_frame(self, *, proba: bool = False, backend: Backend = "pandas") -> Frame:
        """Return the answers as a frame with a row for each task.

        Parameters
        ----------
        proba : bool, default False
            Whether to add a column `proba_<class>` for each class.
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are task, label, confidence and tied. For ordered classes it ends with
            score and score_error.

        Examples
        --------
        >>> import dsfast
        >>> votes = dsfast.LabelMatrix.from_dense([["cat", "cat", "dog"], ["dog", "dog", "dog"]])
        >>> dsfast.aggregate(votes, "majority").task_frame(proba=True).round(2)
           task label  confidence   tied  proba_cat  proba_dog
        0     0   cat        0.67  False       0.67       0.33
        1     1   dog        1.00  False       0.00       1.00
        """
        return build_frame(self._task_columns(proba), backend)

    def _task_columns(self, proba: bool) -> dict[str, Values]:
        own: Any = self
        columns = {"task": own.tasks, "label": own.labels}
        columns |= {"confidence": own.confidence, "tied": own.tied}
        if proba:
            names = [f"proba_{value}" for value in to_list(self._proba_names())]
            columns.update(zip(names, own.proba.T, strict=True))
        return columns

    def _proba_names(self) -> Values:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        caption, *notes = repr(self).splitlines()
        return html_table(caption.strip("<>"), self._task_columns(False), notes)


class Prediction(Answers):
    """One answer for each task, from `Model.predict`.

    The arrays are in the order of `tasks` and `classes`. Each is built when it is first read.

    Attributes
    ----------
    notes : tuple of dsfast.errors.Note
        Anything that should make you doubt these answers.

    Examples
    --------
    >>> import dsfast
    >>> model = dsfast.one_coin_model({0: 0.9, 1: 0.6}, ["cat", "dog"])
    >>> votes = dsfast.LabelMatrix.from_dense([["cat", "dog"], [None, "dog"]])
    >>> prediction = model.predict(votes)
    >>> prediction.labels.tolist(), prediction.confidence.round(2).tolist()
    (['cat', 'dog'], [0.86, 0.6])
    """

    def __init__(
        self,
        tasks: Values | range,
        rows: Rows,
        classes: Classes,
        proba: Floats | Listed,
        silent: Floats | None = None,
        scores: Floats | None = None,
        known: Codes | None = None,
        numbers: dict[Any, float] | None = None,
        selectable: Selectable | None = None,
        given: Classes | None = None,
    ) -> None:
        """`proba` is by row, with a spare one. The fields by task are built when they are read.

        `silent` holds the probabilities of a task without labels, where a method has some.
        The method ratings gives its own `scores` by row, and the `numbers` of known tasks.
        `given` are the rows' own classes, if those are not `classes`.
        """
        self._tasks, self._classes, self._task_counts = tasks, classes, rows.task_counts
        self._own_scores, self._numbers, self._selectable = scores, numbers, selectable
        row, n_blank, choices = rows.of_task, rows.n_blank, classes.values
        blank = len(proba) - 1
        if isinstance(proba, Listed):
            self._listed = rows, given or classes
        elif silent is not None:
            proba[-1] = silent
        self._known, self._stored, self._certain = known, proba, None
        winners, self._confidence, self._tied = decided(proba)
        if known is not None:  # each known class gets a row, whatever the fit has for its tasks
            at = np.flatnonzero(known >= 0)
            n_blank -= int(np.count_nonzero(row[at] == blank))
            self._certain, number = np.unique(known[at], return_inverse=True)
            row, more = row.copy(), (0, len(self._certain))
            row[at], winners = len(proba) + number, np.append(winners, self._certain)
            self._confidence = np.pad(self._confidence, more, constant_values=1)
            self._tied = np.pad(self._tied, more)
        self._row = row
        if n_blank and silent is None:
            self._confidence[blank], winners[blank] = 0, len(classes)
            choices = np.fromiter([*to_list(choices), None], object)
        self._winners, self._choices = winners, choices
        if 0 < len(row) <= _FEW_TASKS:
            self.labels = choices[winners[row]]

    @cached_property
    def tasks(self) -> Values:
        """The task identifiers: shape (n_tasks,)."""
        return read_only(as_array(self._tasks))

    @cached_property
    def classes(self) -> Values:
        """The classes: shape (n_classes,)."""
        return read_only(self._classes.values)

    @cached_property
    def counts(self) -> Offsets:
        """How many tasks each row stands for, as in `LabelMatrix.counts`: shape (n_tasks,)."""
        given = self._task_counts
        return np.ones(len(self._row), np.int64) if given is None else given.astype(np.int64)

    @cached_property
    def labels(self) -> Values:
        """Each task's likeliest class: shape (n_tasks,).

        A tie goes to the first class. A task without evidence has None, unless the method is
        "rules" with a class prior.
        """
        if not len(self._row):
            return self._choices[:0].copy()
        return expanded(expanded(self._choices, self._winners), self._row)

    @cached_property
    def confidence(self) -> Floats:
        """The probability of each task's label, or 0 without evidence: shape (n_tasks,)."""
        return expanded(self._confidence, self._row)

    @cached_property
    def tied(self) -> Flags:
        """Whether another class is equally likely (True without evidence): shape (n_tasks,)."""
        return expanded(self._tied, self._row)

    @cached_property
    def proba(self) -> Floats:
        """The probability of each class for each task: shape (n_tasks, n_classes)."""
        require_memory(8 * len(self._row) * len(self.classes), "the probabilities")
        return expanded(self._by_row(), self._row)

    def _by_row(self) -> Floats:
        """[row, class]"""
        proba = self._stored
        if isinstance(proba, Listed):
            rows, given = self._listed
            proba = proba.table(rows, np.array(self._classes.encode(to_list(given.values)), int))
        if self._certain is None:
            return proba
        return np.vstack([proba, self._certain[:, None] == np.arange(len(self._classes))])

    @property
    def score(self) -> Floats | None:
        """Each task's expected class: shape (n_tasks,). None unless the classes are ordered.

        The method "ratings" gives its own score instead, within the range of the ratings. Classes
        that are not numbers are numbered from 0. The score is NaN for a task without evidence.
        """
        return None if self._classes.scale is None else self._scores[0]

    @property
    def score_error(self) -> Floats | None:
        """The standard deviation of the class about `score`: shape (n_tasks,), or None with it.

        The method "ratings" gives the standard error of its score instead.
        """
        return None if self._classes.scale is None else self._scores[1]

    @cached_property
    def _scores(self) -> Floats:
        """[2, task]"""
        own = np.empty((0, 2)) if self._own_scores is None else self._own_scores
        by_row = np.vstack([own, expected_scores(self._by_row()[len(own) :], self._classes.scale)])
        by_row[self._confidence == 0] = np.nan
        scores = expanded(by_row, self._row).T.copy()
        if self._numbers:
            at = place_in(self._numbers, self._tasks, "gold")
            scores[0, at >= 0] = np.array(list(self._numbers.values()))[at[at >= 0]]
        return scores

    def _proba_names(self) -> Values:
        return self.classes

    def _task_columns(self, proba: bool) -> dict[str, Values]:
        columns = super()._task_columns(proba)
        if self._classes.scale is not None:
            columns["score"], columns["score_error"] = self._scores
        return columns

    def _vote_columns(self, votes: LabelMatrix) -> dict[str, Values]:
        """Each task's number of labels, and the share of them that give its answer."""
        own = coded(votes).on_scale(self._classes)
        given = np.array(self._classes.encode(to_list(own.classes.values)), int)
        task, _, labels = own.triples()
        agrees, size = given[labels] == self._winners[self._row[task]], len(self._row)
        n_labels = np.bincount(task, minlength=size)
        agreement = np.bincount(task, agrees, size) / np.where(n_labels, n_labels, np.nan)
        return {"n_labels": n_labels, "agreement": agreement}

    def __repr__(self) -> str:
        sizes = f"{counted(len(self._tasks), 'task')}, {counted(len(self.classes), 'class')}"
        return "\n".join([f"<Prediction: {sizes}>", *self.notes])


def expected_scores(proba: Floats, scale: Any) -> Floats:
    """[row, 2]: the mean and the standard deviation of the scale."""
    mean = proba @ scale
    variance = np.einsum("rk,rk->r", proba, (scale - mean[:, None]) ** 2)
    return np.column_stack([mean, np.sqrt(variance)])


def plain_prediction(table: Any, votes: LabelMatrix) -> tuple[LabelMatrix, Prediction]:
    """From a caller's own probabilities, with the votes and any tasks that only those have."""
    if isinstance(table, Prediction) or offers(table, "predict"):
        raise InputTypeError(
            "expected what dsfast.aggregate returned, or probabilities [task, class], not a "
            f"{type(table).__name__}"
        )
    proba, others = task_probabilities(table, "the probabilities", votes.tasks, votes.classes)
    own = coded(votes).with_blank_tasks(others)
    rows, by_row = own.rows.one_for_each(proba)
    is_blank = own.rows.of_task == own.rows.size  # and no class is likelier than another
    is_blank[is_blank] = np.isclose(proba[is_blank] * votes.n_classes, 1, 0, 1e-9).all(axis=1)
    rows.of_task[is_blank], by_row[-1] = len(proba), 1 / max(votes.n_classes, 1)
    rows = rows._replace(n_blank=int(is_blank.sum()))
    return matrix_of(own), Prediction(
        own.tasks, rows, own.classes, by_row, selectable=own.selectable
    )

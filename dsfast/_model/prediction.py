"""The answers for a set of tasks."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.score import decide
from .._labels.frames import build_frame
from .._labels.gold import gold_mapping, place_in
from .._labels.matrix import LabelMatrix
from .._labels.probabilities import task_probabilities
from .._labels.rows import Rows
from .._labels.scale import numbers_of, takes_numbers
from .._utils.checks import offers
from .._utils.display import html_table
from .._utils.memory import require_memory
from .._utils.types import (
    Backend,
    Codes,
    Flags,
    Floats,
    Frame,
    Values,
)
from .._utils.values import as_array, counted, expanded, index_of, read_only, to_array, to_list
from ..errors import InputTypeError

_FEW_TASKS = 64
"""For so few, building the labels takes less time than putting it off."""


class Answer(NamedTuple):
    """The answer for one task, from `Model.predict_one`. It is a named tuple.

    For ordered classes it also has the attributes `score` and `score_error`, as in `Prediction`.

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

    Examples
    --------
    >>> import dsfast
    >>> model = dsfast.one_coin_model({"ana": 0.9, "ben": 0.5}, ["cat", "dog"])
    >>> answer = model.predict_one(["ana", "ben"], ["dog", "cat"])
    >>> answer.label, round(answer.confidence, 2)
    ('dog', 0.9)
    """

    label: Any
    confidence: float
    tied: bool
    proba: tuple[float, ...]


class ScoredAnswer(Answer):
    """The `Answer` of a model with ordered classes. Its score is as in `Prediction`."""

    score: float
    score_error: float


class Prediction:
    """One answer for each task, from `Model.predict`.

    The arrays are in the order of `tasks` and `classes`. Each is built when it is first read.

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
        classes: Values,
        proba: Floats,
        gold: Codes | None = None,
        silent: Floats | None = None,
        scale: Floats | None = None,
    ) -> None:
        """`proba` is from `blank_posteriors`. The fields by task are built when they are read.

        `silent` holds the probabilities of a task without labels, where a method has some.
        """
        self._tasks, self._classes, row, n_blank = tasks, classes, rows.of_task, rows.n_blank
        blank = len(proba) - 1
        if silent is not None:
            proba[-1] = silent
        if gold is not None:  # each known class gets a row, whatever the fit has for its tasks
            known = np.flatnonzero(gold >= 0)
            n_blank -= int(np.count_nonzero(row[known] == blank))
            true, number = np.unique(gold[known], return_inverse=True)
            row = row.copy()
            row[known] = len(proba) + number
            proba = np.vstack([proba, true[:, None] == np.arange(len(classes))])
        self._row, self._proba, self._scale = row, proba, scale
        winners, self._confidence, self._tied = decide(proba)
        if n_blank and silent is None:
            self._confidence[blank], winners[blank] = 0, len(classes)
            classes = np.fromiter([*to_list(classes), None], object)
        self._winners, self._choices = winners, classes
        if 0 < len(row) <= _FEW_TASKS:
            self.labels = classes[winners[row]]

    @cached_property
    def tasks(self) -> Values:
        """The task identifiers: shape (n_tasks,)."""
        return read_only(as_array(self._tasks))

    @cached_property
    def classes(self) -> Values:
        """The classes: shape (n_classes,)."""
        return read_only(self._classes)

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
        """Whether another class is as likely, as it is without evidence: shape (n_tasks,)."""
        return expanded(self._tied, self._row)

    @cached_property
    def proba(self) -> Floats:
        """The probability of each class for each task: shape (n_tasks, n_classes)."""
        require_memory(8 * len(self._row) * len(self.classes), "the probabilities")
        return expanded(self._proba, self._row)

    @property
    def score(self) -> Floats | None:
        """Each task's expected class: shape (n_tasks,). None unless the classes are ordered.

        The method "ratings" gives its own score instead, within the range of the ratings. Classes
        that are not numbers count from 0. It is NaN for a task without evidence.
        """
        return None if self._scale is None else self._scores[0]

    @property
    def score_error(self) -> Floats | None:
        """The standard deviation of the class about `score`: shape (n_tasks,), or None with it.

        The method "ratings" gives the standard error of its score instead.
        """
        return None if self._scale is None else self._scores[1]

    @cached_property
    def _scores(self) -> Floats:
        return self._by_task(expected_scores(self._proba, self._scale))

    def _by_task(self, figures: Floats) -> Floats:
        figures[self._confidence == 0] = np.nan
        return expanded(figures, self._row).T.copy()

    def _rate(self, by_row: Floats | None, gold: Any = None) -> None:
        """Take the scores of the method ratings, and the gold's own numbers."""
        if by_row is None or self._scale is None:
            return
        others = expected_scores(self._proba[len(by_row) :], self._scale)
        self._scores = self._by_task(np.vstack([by_row, others]))
        if gold is not None and takes_numbers(self._classes, self._scale):
            known = gold_mapping(gold)
            at, _ = place_in(known, self._tasks, "gold")
            self._scores[0, at >= 0] = numbers_of(to_array(list(known.values())))[at[at >= 0]]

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
        columns = {
            "task": self.tasks,
            "label": self.labels,
            "confidence": self.confidence,
            "tied": self.tied,
        }
        if proba:
            names = [f"proba_{value}" for value in to_list(self.classes)]
            columns.update(zip(names, self.proba.T, strict=True))
        if self._scale is not None:
            columns["score"], columns["score_error"] = self._scores
        return columns

    def _vote_columns(self, votes: LabelMatrix) -> dict[str, Values]:
        """Each task's number of labels, and the share of them that give its answer."""
        if self._scale is not None:
            votes = votes._on_scale(self._classes, self._scale)
        (task, _, labels), index = votes._triples(), index_of(self._classes)
        given = np.array([index.get(value, -1) for value in to_list(votes.classes)], int)[labels]
        agrees, size = given == self._winners[self._row[task]], len(self._row)
        n_labels = np.bincount(task, minlength=size)
        agreement = np.bincount(task, agrees, size) / np.where(n_labels, n_labels, np.nan)
        return {"n_labels": n_labels, "agreement": agreement}

    def _repr_html_(self) -> str:
        caption, *notes = repr(self).splitlines()
        return html_table(caption.strip("<>"), self._task_columns(False), notes)

    def __repr__(self) -> str:
        sizes = f"{counted(len(self._tasks), 'task')}, {counted(len(self.classes), 'class')}"
        return f"<Prediction: {sizes}>"


def expected_scores(proba: Floats, scale: Any) -> Floats:
    """[row, 2]: the mean and the standard deviation of the scale."""
    mean = proba @ scale
    variance = np.einsum("rk,rk->r", proba, (scale - mean[:, None]) ** 2)
    return np.column_stack([mean, np.sqrt(variance)])


def row_for_each(rows: Rows, proba: Floats) -> tuple[Rows, Floats]:
    """The arguments of a `Prediction` in which every task has its own proba[task, class]."""
    by_task = rows._replace(of_task=np.arange(len(proba), dtype=np.int32), n_blank=0)
    return by_task, np.vstack([proba, np.zeros(proba.shape[1])])


def plain_prediction(table: Any, votes: LabelMatrix) -> tuple[LabelMatrix, Prediction]:
    """From a caller's own probabilities, with the votes and any tasks that only those have."""
    if isinstance(table, Prediction) or offers(table, "predict"):
        raise InputTypeError(
            "expected what dsfast.aggregate returned, or probabilities [task, class], not a "
            f"{type(table).__name__}"
        )
    proba, others = task_probabilities(table, "the probabilities", votes.tasks, votes.classes)
    votes = votes._with_blank_tasks(others)
    rows, by_row = row_for_each(votes._rows, proba)
    is_blank = votes._rows.of_task == votes._rows.size  # and no class is likelier than another
    is_blank[is_blank] = np.isclose(proba[is_blank] * votes.n_classes, 1, 0, 1e-9).all(axis=1)
    rows.of_task[is_blank], by_row[-1] = len(proba), 1 / max(votes.n_classes, 1)
    rows = rows._replace(n_blank=int(is_blank.sum()))
    return votes, Prediction(votes._tasks, rows, votes.classes, by_row, scale=votes._scale)

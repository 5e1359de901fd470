"""Scoring answers against the truth."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from .._labels.classes import Classes
from .._labels.columns import open_frame
from .._labels.known import (
    as_table,
    gold_mapping,
    notes_on_unmatched,
    place_in,
    rounded_distributions,
    rounding_slack,
    task_probabilities,
)
from .._labels.matrix import LabelMatrix, as_label_matrix, coded
from .._model.prediction import Prediction, plain_prediction
from .._model.questions import Selection
from .._report.sections import Report, Section, Table
from .._utils.display import cell
from .._utils.types import ArrayLike, Flags, Floats, FrameLike, MappingLike, Offsets
from .._utils.values import lookalike, preview, to_array, to_list
from ..errors import InputError, InputTypeError, Note, warn

_FLOOR = 1e-6
_N_BINS = 10


@dataclass(frozen=True)
class Scores:
    """How good some answers are, on the tasks that have both a truth and an answer.

    A row with a count weighs as that many tasks. A multi-select question is scored on the yes or no
    for each option.

    Attributes
    ----------
    accuracy : float
        The share that are right. A tie among k classes that includes the truth counts as 1/k right.
    coverage : float
        The share of the truth's tasks that were answered.
    macro_f1 : float
        The mean F1 of the classes that are true or chosen.
    log_loss : float
        The mean of -log P(truth), with probabilities floored at 1e-6.
    calibration_error : float
        The mean gap between confidence and accuracy, in ten bins.
    mean_absolute_error, rank_correlation : float or None
        The mean absolute error of the score against the truth, and Spearman's correlation between
        them. They are None unless the classes are ordered. In the other fields, a truth between two
        classes counts as the nearer.

    Examples
    --------
    >>> import dsfast
    >>> round(dsfast.evaluate([[0.5, 0.5]], [1]).log_loss, 3)
    0.693
    """

    accuracy: float
    coverage: float
    macro_f1: float
    log_loss: float
    calibration_error: float
    mean_absolute_error: float | None = None
    rank_correlation: float | None = None

    def _figures(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def _report(self) -> Report:
        rows = [[name, cell(value)] for name, value in self._figures().items()]
        return Report("", [Section("", [Table(["score", "value"], rows)])])

    def _repr_html_(self) -> str:
        return self._report().notebook("Scores")

    def __str__(self) -> str:
        return self._report().text()


def evaluate(
    result: Prediction | Selection | ArrayLike | FrameLike,
    truth: MappingLike | ArrayLike,
    *,
    votes: LabelMatrix | FrameLike | None = None,
) -> Scores:
    """Score answers against the true labels.

    Parameters
    ----------
    result : Result, Prediction, Selection, or array_like or frame of shape (n_tasks, n_classes)
        The answers, or plain probabilities. A table may also hold any scores, of which each task's
        highest wins. Those have no log-loss or calibration error.
    truth : dict, pandas Series or array_like of shape (n_tasks,)
        A mapping from task to true label, or for multi-select to its set of options. An array
        serves only for probabilities without `votes`. Leave out a fit's gold and audit, which are
        always right.
    votes : LabelMatrix or frame, optional
        Names the tasks and classes of plain probabilities. Without it, they are positions.

    Returns
    -------
    Scores
        Accuracy, coverage, macro F1, log-loss and calibration error.

    Raises
    ------
    ValueError
        If the truth shares no task with the answers, or its labels do not match the classes.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.evaluate([[0.9, 0.1], [0.6, 0.4]], [0, 1]).accuracy
    0.5
    """
    if isinstance(result, Selection):
        result = result.result
    if not isinstance(result, Prediction):
        if votes is None:
            votes = _by_position(result)
            if not hasattr(truth, "items") and np.shape(truth) == (votes.n_tasks,):
                truth = dict(enumerate(np.asarray(truth).tolist()))
        votes, name = as_label_matrix(votes), "the probabilities"
        if not _are_probabilities(table := task_scores(result, name, votes)):
            return Truth(truth, votes).scores(Output.of_scores(table, votes, name))
        result = plain_prediction(result, votes)[1]
    return Truth(truth, result).scores(Output.of(result))


def task_scores(given: Any, name: str, votes: LabelMatrix) -> Floats:
    """[task, class] of any numbers, from an array or from a frame that names them."""

    def check(values: Any, name: str, shape: tuple[int, ...], advice: str = "") -> Floats:
        table = np.asarray(values)
        if table.dtype.kind not in "biuf" or table.shape != shape:
            return rounded_distributions(values, name, shape, advice)  # which says what is wrong
        return table.astype(float)

    return task_probabilities(given, name, votes.tasks, votes.classes, check)[0][: votes.n_tasks]


def _are_probabilities(table: Floats) -> bool:
    if not (table >= 0).all():
        return False
    return bool((abs(table.sum(axis=1) - 1) <= rounding_slack(table.shape[1])).all())


def _by_position(table: Any) -> LabelMatrix:
    """Votes with the tasks and classes of these probabilities, and a label on each task."""
    if open_frame(table)[1] is not None:
        raise InputTypeError(
            "to score a frame of probabilities, also pass the labels as the argument votes"
        )
    shape = np.shape(as_table(table))
    if len(shape) != 2 or not all(shape):
        raise InputTypeError(
            "expected the result of aggregate or predict, or probabilities [task, class], not "
            f"{type(table).__name__}"
        )
    zeros = np.zeros(shape[0], np.int32)
    return LabelMatrix.from_csr(np.arange(shape[0] + 1), zeros, zeros, n_classes=shape[1])


class Output(NamedTuple):
    """Any method's answers, in the order of the tasks."""

    classes: Classes
    proba: Floats
    is_answered: Flags
    score: Floats | None
    is_graded: bool = True
    """False for bare labels or scores, whose `proba` only marks the winners."""

    @classmethod
    def of(cls, given: Prediction) -> Output:
        return cls(given._classes, given.proba, given.confidence > 0, given.score)

    @classmethod
    def of_proba(cls, proba: Floats, votes: LabelMatrix) -> Output:
        """A task without an answer has a row of zeros."""
        classes = coded(votes).classes
        score = None if classes.scale is None else proba @ classes.scale
        return cls(classes, proba, proba.sum(axis=1) > 0, score)

    @classmethod
    def of_scores(cls, table: Floats, votes: LabelMatrix, name: str) -> Output:
        """A row of NaN is no answer. So is one of zeros, if the others are probabilities."""
        is_given, proba = ~np.isnan(table).all(axis=1), np.zeros(table.shape)
        if np.isnan(table[is_given]).any():
            raise InputError(
                f"{name} have a row that mixes NaN with numbers. Give each class a number."
            )
        if is_graded := _are_probabilities(table[is_given & table.any(axis=1)]):
            proba[is_given] = table[is_given]
        else:
            proba[is_given] = table[is_given] == table[is_given].max(axis=1, keepdims=True)
        proba /= proba.sum(axis=1, keepdims=True).clip(1e-100)
        return cls.of_proba(proba, votes)._replace(is_graded=is_graded)


class Truth:
    """The true labels of some tasks. On a scale of numbers, they may lie between the classes."""

    def __init__(self, truth: Any, about: LabelMatrix | Prediction) -> None:
        if not (mapping := labels_by_task(truth, about, "truth")):
            raise InputError("truth has no labels")
        at = place_in(mapping, about.tasks, "truth")
        self.known = np.flatnonzero(at >= 0)
        notes_on_unmatched(mapping, len(self.known), "truth")  # refuses a truth of other tasks
        self.counts = about.counts[self.known].astype(float)
        self._size = self.counts.sum() + len(mapping) - len(self.known)
        self._labels, self._at = list(mapping.values()), at[self.known]
        self._encodings: dict[Any, tuple[Offsets, Floats]] = {}

    def credit(self, answers: Output) -> Floats:
        """[known task]: 1 if it is right, its share of a tie, and 0 if it has no answer."""
        shares = _winning_shares(answers.proba[self.known])
        return _at_truth(shares, self._encoded(answers)[0]) * answers.is_answered[self.known]

    def scores(self, answers: Output) -> Scores:
        true, numbers = self._encoded(answers)
        kept = answers.is_answered[self.known] & (self.counts > 0)
        if not kept.any():
            ordered = [np.nan] * 2 * (answers.score is not None)
            return Scores(np.nan, 0.0, np.nan, np.nan, np.nan, *ordered)
        tasks, true, counts = self.known[kept], true[kept], self.counts[kept]
        proba, n_tasks = answers.proba[tasks], counts.sum()
        shares, confidence = _winning_shares(proba), proba.max(axis=1)
        right, n_classes = _at_truth(shares, true), max(proba.shape[1], true.max() + 1)
        sizes = np.bincount(true, counts, n_classes)
        sizes[: proba.shape[1]] += np.einsum("t,tk->k", counts, shares)
        f1 = 2 * np.bincount(true, counts * right, n_classes)[sizes > 0] / sizes[sizes > 0]
        figures = [_mean(right, counts), n_tasks / self._size, f1.mean(), np.nan, np.nan]
        if answers.is_graded:
            figures[3] = _mean(-np.log(_at_truth(proba, true).clip(_FLOOR)), counts)
            bins = (confidence * _N_BINS).astype(int).clip(max=_N_BINS - 1)
            figures[4] = np.abs(np.bincount(bins, counts * (right - confidence))).sum() / n_tasks
        if answers.score is not None:
            figures += _on_scale(numbers[kept], answers.score[tasks], counts)
        return Scores(*map(float, figures))

    def _encoded(self, answers: Output) -> tuple[Offsets, Floats]:
        """[known task]: its class and its number. Most methods share their classes."""
        key = answers.classes.scale is None, *to_list(answers.classes.values)
        if key not in self._encodings:
            codes, numbers = _encode(self._labels, answers.classes)
            self._encodings[key] = codes[self._at], numbers[self._at]
        return self._encodings[key]


def labels_by_task(given: Any, about: LabelMatrix | Prediction, name: str) -> dict[Any, Any]:
    """For multi-select, each task's set becomes a yes or a no for each (task, option)."""
    selectable = about._selectable if isinstance(about, Prediction) else coded(about).selectable
    return gold_mapping(given, name, selectable)


def _encode(labels: list[Any], classes: Classes) -> tuple[Offsets, Floats]:
    """Each true label's class, and its number or NaN. Labels that are no class come after those."""
    if classes.are_numbers:
        nearest, numbers = classes.place(to_array(labels))
        return nearest.astype(np.int64), numbers
    distinct = list(dict.fromkeys(labels))
    index = dict(zip(distinct, classes.encode(distinct), strict=True))
    strangers = [label for label in distinct if index[label] < 0]
    is_mistyped = any(lookalike(label, classes.index) is not None for label in strangers)
    if len(classes) and (strangers == distinct or is_mistyped):
        raise InputError(
            f"the truth's labels ({preview(distinct)}) do not match the classes "
            f"({preview(classes.values)}). Give both the same type and names. If they are ratings, "
            "mark the classes as ordered."
        )
    if strangers:
        text = (
            f"the truth has the label {preview(strangers)}, which is not a class, so every answer "
            "on such a task counts as wrong"
        )
        warn(Note("truth_not_a_class", text))
    index = index | {label: code for code, label in enumerate(strangers, len(classes))}
    codes, numbers = (
        np.array([index[label] for label in labels]),
        np.full(len(classes) + len(strangers), np.nan),
    )
    if classes.scale is not None:
        numbers[: len(classes)] = classes.scale
    return codes, numbers[codes]


def _winning_shares(proba: Floats) -> Floats:
    """Each task's one answer, split evenly among tied classes."""
    winners = proba >= proba.max(axis=1, keepdims=True, initial=0) * (1 - 1e-9)
    return winners / winners.sum(axis=1, keepdims=True)


def _at_truth(table: Floats, true: Offsets) -> Floats:
    """Each task's entry for its true class, or 0 where that is no class."""
    n_classes = table.shape[1]
    return table[np.arange(len(true)), true.clip(max=n_classes - 1)] * (true < n_classes)


def _mean(values: Floats, counts: Floats) -> float:
    return float(np.average(values, weights=counts)) if len(values) else np.nan


def _on_scale(true: Floats, scores: Floats, counts: Floats) -> list[float]:
    """The mean absolute error, and Spearman's correlation, which is NaN for constant values."""
    true, scores, counts = (x[~np.isnan(true)] for x in (true, scores, counts))
    error, ranks = _mean(np.abs(scores - true), counts), []
    for values in (true, scores):
        if not len(values) or not (width := np.ptp(values)) > 1e-12 * np.abs(values).max():
            return [error, np.nan]
        rounded = ((values - values.min()) / width).round(10)  # so that rounding breaks no tie
        place = np.unique(rounded, return_inverse=True)[1]
        sizes = np.bincount(place, counts)
        ranks.append((sizes.cumsum() - sizes / 2)[place])
    spread = np.cov(ranks, ddof=0, aweights=counts)
    return [error, np.clip(spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1]), -1, 1)]

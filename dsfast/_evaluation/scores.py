"""Scoring inferred labels against the truth."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._labels.frames import open_frame
from .._labels.gold import gold_mapping, match_gold, place_in, unmatched_gold_note
from .._labels.matrix import LabelMatrix, as_label_matrix
from .._labels.probabilities import as_table
from .._labels.scale import nearest, rating_numbers, takes_numbers
from .._model.prediction import Prediction, plain_prediction
from .._utils.types import ArrayLike, Flags, Floats, FrameLike, MappingLike, Offsets, Values
from .._utils.values import index_of, lookalike, preview, to_array, to_list
from ..errors import InputError, InputTypeError

_FLOOR = 1e-6
_N_BINS = 10


@dataclass(frozen=True)
class Scores:
    """How good some answers are, on the tasks that have both a truth and an answer.

    Attributes
    ----------
    accuracy : float
        The share that are right. A tie that includes the truth earns its share.
    coverage : float
        The share of the truth's tasks that were answered.
    macro_f1 : float
        The mean F1 of the classes that are true or chosen.
    log_loss : float
        The mean of -log P(truth), with probabilities floored at 1e-6.
    calibration_error : float
        The mean gap between confidence and accuracy, in ten bins.
    mean_absolute_error, rank_correlation : float or None
        Of the score against the truth, the second by Spearman's formula. They are None unless the
        classes are ordered. In the other fields, a truth between two classes counts as the nearer.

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


def evaluate(
    result: Prediction | ArrayLike | FrameLike,
    truth: MappingLike | ArrayLike,
    *,
    votes: LabelMatrix | FrameLike | None = None,
) -> Scores:
    """Score answers against the true labels.

    Parameters
    ----------
    result : Result, Prediction, or array_like or frame of shape (n_tasks, n_classes)
        The answers, or plain probabilities.
    truth : dict, pandas Series or array_like of shape (n_tasks,)
        From task to true label. An array serves only for probabilities without `votes`.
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
    if not isinstance(result, Prediction):
        if votes is None:
            votes = _by_position(result)
            if not hasattr(truth, "items") and np.shape(truth) == (votes.n_tasks,):
                truth = dict(enumerate(np.asarray(truth).tolist()))
        result = plain_prediction(result, as_label_matrix(votes))[1]
    known = Truth(truth, result.tasks, result.classes, result._scale)
    return known.scores(result.proba, result.confidence > 0, result.score)


class Truth:
    """The true labels of some tasks. On a scale of numbers, they may lie between the classes."""

    def __init__(self, truth: Any, tasks: Values, classes: Values, scale: Floats | None) -> None:
        self._classes, self._scale = classes, scale
        mapping, self._numbers = gold_mapping(truth, "truth"), None
        if scale is not None and mapping:
            labels = to_array(list(mapping.values()))
            if takes_numbers(classes, scale):
                numbers = rating_numbers(labels, scale)
                snapped = to_list(classes[nearest(scale, numbers)])
                mapping = dict(zip(mapping, snapped, strict=True))
            else:
                on_scale = dict(zip(to_list(classes), scale.tolist(), strict=True))
                numbers = np.array([on_scale.get(label, np.nan) for label in to_list(labels)])
            at, _ = place_in(mapping, tasks, "truth")
            self._numbers = np.append(numbers, np.nan)[at]
        self.codes, self.size = encode_truth(mapping, tasks, classes)

    def is_for(self, classes: Values, scale: Floats | None) -> bool:
        return np.array_equal(classes, self._classes) and (scale is None) == (self._scale is None)

    def credit(self, proba: Floats) -> Floats:
        """For each task with a truth: 1 if it is right, its share of a tie, and 0 if unanswered."""
        proba, true = proba[self.codes >= 0], self.codes[self.codes >= 0]
        return _at_truth(_winning_shares(proba), true) * proba.any(axis=1)

    def scores(self, proba: Floats, is_answered: Flags, estimates: Floats | None) -> Scores:
        found = score(proba, np.where(is_answered, self.codes, -1), self.size)
        if self._numbers is None or estimates is None:
            return found
        both = is_answered & ~np.isnan(self._numbers)
        true, estimates = self._numbers[both], estimates[both]
        error = float(np.abs(estimates - true).mean()) if both.any() else np.nan
        return replace(
            found, mean_absolute_error=error, rank_correlation=_spearman(true, estimates)
        )


def _spearman(first: Floats, second: Floats) -> float:
    """NaN where either is constant. Values that differ only by rounding are tied."""
    ranks = []
    for values in (first, second):
        if not len(values) or not (width := np.ptp(values)) > 1e-12 * np.abs(values).max():
            return np.nan
        rounded = ((values - values.min()) / width).round(10)
        _, place, sizes = np.unique(rounded, return_inverse=True, return_counts=True)
        ranks.append((sizes.cumsum() - sizes / 2)[place])
    return float(np.corrcoef(*ranks)[0, 1])


def _by_position(table: Any) -> LabelMatrix:
    """Votes with the tasks and classes of these probabilities, and a label on each task."""
    if open_frame(table)[1] is not None:
        raise InputTypeError("to score a frame of probabilities, give the votes too, as votes")
    shape = np.shape(as_table(table))
    if len(shape) != 2 or not all(shape):
        raise InputTypeError(
            "expected the result of aggregate or predict, or probabilities [task, class], not "
            f"{type(table).__name__}"
        )
    zeros = np.zeros(shape[0], np.int32)
    return LabelMatrix.from_csr(np.arange(shape[0] + 1), zeros, zeros, n_classes=shape[1])


def encode_truth(mapping: dict[Any, Any], tasks: Values, classes: Values) -> tuple[Offsets, int]:
    """Each task's true class or -1, and the truth's size. A class never given comes last."""
    known = index_of(classes)
    if not mapping:
        raise InputError("truth has no labels")
    labels = set(mapping.values())
    if known and (
        labels.isdisjoint(known)
        or any(lookalike(x, known) is not None for x in labels - set(known))
    ):
        raise InputError(
            f"the truth's labels ({preview(list(labels))}) do not match the classes "
            f"({preview(classes)}). Give both the same type and spelling."
        )
    if strangers := list(labels - known.keys()):
        warnings.warn(
            f"the truth has the label {preview(strangers)}, which is not a class, so every answer "
            "on such a task counts as wrong",
            stacklevel=4,
        )
    by_task = {task: known.setdefault(label, len(known)) for task, label in mapping.items()}
    codes, n_found = match_gold(by_task, tasks, "truth")
    unmatched_gold_note(by_task, n_found, "truth")
    return codes.astype(np.int64), len(mapping)


def _winning_shares(proba: Floats) -> Floats:
    """Each task's one answer, split evenly among tied classes."""
    winners = proba >= proba.max(axis=1, keepdims=True, initial=0) * (1 - 1e-9)
    return winners / winners.sum(axis=1, keepdims=True)


def _at_truth(table: Floats, true: Offsets) -> Floats:
    """Each task's entry for its true class, or 0 where that is no class."""
    n_classes = table.shape[1]
    return table[np.arange(len(true)), true.clip(max=n_classes - 1)] * (true < n_classes)


def score(proba: Floats, true: Offsets, n_truths: int) -> Scores:
    """`true` is -1 for a task that is not to be scored."""
    proba, true = proba[true >= 0], true[true >= 0]
    if not len(true):
        return Scores(np.nan, 0.0, np.nan, np.nan, np.nan)
    n_classes = max(proba.shape[1], true.max() + 1)
    shares = _winning_shares(proba)
    right, confidence = _at_truth(shares, true), proba.max(axis=1)
    sizes = np.bincount(true, minlength=n_classes).astype(float)
    sizes[: proba.shape[1]] += shares.sum(axis=0)
    f1 = 2 * np.bincount(true, right, n_classes)[sizes > 0] / sizes[sizes > 0]
    bins = (confidence * _N_BINS).astype(int).clip(max=_N_BINS - 1)
    return Scores(
        float(right.mean()),
        len(true) / n_truths,
        float(f1.mean()),
        float(-np.log(_at_truth(proba, true).clip(_FLOOR)).mean()),
        float(np.abs(np.bincount(bins, right - confidence)).sum() / len(true)),
    )

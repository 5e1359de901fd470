"""The answers of a fit: matching them to the votes, their probabilities, and which are in doubt."""

from typing import Any

import numpy as np

from .._core.score import decide
from .._core.tally import highest
from .._em.method import run_method
from .._em.posteriors import blank_posteriors
from .._em.shards import LocalShards
from .._em.stats import log_odds
from .._labels.classes import Classes
from .._labels.coded import Coded
from .._labels.matrix import LabelMatrix, coded, matrix_of
from .._methods.dawid_skene import DawidSkene
from .._model.aggregate import aggregate
from .._model.prediction import Prediction, plain_prediction
from .._model.result import Result
from .._utils.types import Flags, Floats, Values
from .._utils.values import as_array, expanded, index_of, to_list
from ..errors import InputError
from .labels import Checked, FlatLabels, ratio

MISFIT = -3.0
"""Below this score, a task's labels are too divided for the workers who gave them."""

_MISFIT_DOUBT = 0.25
_PSEUDO_FIRINGS = 5


def matched(given: LabelMatrix, result: Any) -> tuple[Coded, Prediction]:
    """The votes as they were fitted, and the answers to them."""
    if not isinstance(result, Result):
        given, prediction = plain_prediction(result, given)
        return coded(given), prediction
    votes = coded(given)
    if result.model._parts.classifier is not None:  # which may have brought tasks without labels
        votes = votes.with_blank_tasks(result.tasks[given.n_tasks :])
    votes = votes.on_scale(result._classes)
    _check_belongs(votes, result)
    return votes, result


def checked_labels(labels: FlatLabels, fit: Result | None) -> tuple[Checked, Values]:
    """Also the positions of their tasks."""
    at, truth = _checked_tasks(fit)
    # Gold is of all the tasks that a row stands for, and an audit of those that it drew.
    counts, weights = labels.counts[at], np.ones(len(at))
    if fit and fit.audit:
        counts = np.ones(len(at))
        weights = np.array([fit.audit._strata.weights[x] for x in to_list(fit.tasks[at])])
    return Checked(labels.distinct.of_tasks(at, counts), truth, weights), at


def _checked_tasks(fit: Result | None) -> tuple[Values, Values]:
    """The positions and the classes of the audit's tasks, or without one of the gold.

    A row with a count comes once for each of its tasks that the audit drew.
    """
    if fit is None:
        return np.zeros(0, int), np.zeros(0, int)
    gold, known = (np.full(len(fit.tasks), -1) if x is None else x for x in (fit._gold, fit._known))
    at = np.flatnonzero((known >= 0) & (gold < 0) if fit.audit else gold >= 0)
    if not fit._draws:
        return at, known[at]
    index = index_of(fit.tasks)
    rows = [task for task in fit._draws if task in index and gold[index[task]] < 0]
    drawn = [(index[task], truth) for task in rows for truth in fit._draws[task]]
    at, truth = np.array([*zip(at, known[at], strict=True), *drawn]).T
    return at, truth


def _check_belongs(votes: Coded, result: Result) -> None:
    given, fitted = votes.pairs, result.model._parts.pairs
    parts = {
        "tasks": [(as_array(votes.tasks), result.tasks)],
        "workers": [(votes.workers, result.workers)],
        "classes": [(votes.classes.values, result.classes)],
        "labels": [(getattr(given, a), getattr(fitted, a)) for a in ("worker", "label", "count")],
    }
    for name, arrays in parts.items():
        if not all(ours is theirs or np.array_equal(ours, theirs) for ours, theirs in arrays):
            raise InputError(
                f"this result is not a fit of these votes: their {name} differ, or are in another "
                "order. Pass the votes that were given to aggregate."
            )


def gives_shares(fit: Result) -> bool:
    """Whether its `proba` holds shares of the vote, by which one label makes a task certain."""
    return not (fit.model._parts.method.gives_probabilities or _is_revised(fit))


def are_dependent_rules(fit: Result | None) -> bool:
    """Whether it is a fit of rules that were not shown to be independent."""
    return bool(fit and fit.method == "rules" and not fit.model._parts.stats["independent_tasks"])


def _is_revised(fit: Result) -> bool:
    return bool(fit.audit) or fit.model._parts.classifier is not None


def posteriors(votes: Coded, result: Prediction, labels: FlatLabels, known: Values) -> Floats:
    """[task, class]: the result's own, unless those are known not to be probabilities."""
    if not isinstance(result, Result) or _is_revised(result) or len(votes.classes) < 2:
        return result.proba
    if gives_shares(result):
        is_known = known >= 0
        gold = to_list(result.tasks[is_known]), to_list(result.classes[known[is_known]])
        declared = votes._replace(classes=Classes(result.classes, True))  # so, never as scores
        result = aggregate(matrix_of(declared), gold=dict(zip(*gold, strict=True)))
    if are_dependent_rules(result):
        return _with_lone_rules_judged(labels.distinct, result.proba, known >= 0)
    return result.proba


def _with_lone_rules_judged(labels: FlatLabels, proba: Floats, is_known: Flags) -> Floats:
    """An answer from one rule alone is as sure as that rule is where something else checks it.

    Among dependent rules, the fit's own figure there is mostly its start, which doubts broad rules.
    """
    right = proba.take(labels.cell)
    is_checked = ((labels.per_task > 1) | is_known)[labels.task]
    usual = ratio(labels.sum_by_worker(right), labels.per_worker)
    precision = (labels.sum_by_worker(right * is_checked) + _PSEUDO_FIRINGS * usual) / (
        labels.sum_by_worker(is_checked) + _PSEUDO_FIRINGS
    )
    lone = labels.where(~is_checked & (labels.given == decide(proba)[0][labels.task]))
    judged, others = proba.copy(), proba[lone.task] + 1e-100
    others[np.arange(len(lone)), lone.given] = 0
    judged[lone.task] = others * ((1 - precision[lone.worker]) / others.sum(axis=1))[:, None]
    judged[lone.task, lone.given] = precision[lone.worker]
    return judged


def sharpened(votes: Coded, proba: Floats, method: str) -> Floats | None:
    """The maximum-likelihood fit nearest to a cautious one, whose doubt lowers all accuracies."""
    # Dawid-Skene learns nothing from rules, since it takes no account of silence.
    if method in ("dawid_skene", "projected_em", "rules", "ratings") or len(votes.classes) < 2:
        return None
    tasks, classes = np.divmod(np.flatnonzero(proba == 1), len(votes.classes))
    gold = np.full(len(proba), -1, np.int32)
    gold[tasks] = classes
    rows = votes.rows.merged().split(gold)
    by_row = blank_posteriors(rows, len(votes.classes))
    by_row[:-1] = rows.by_row(proba)
    shards = LocalShards(rows, gold if len(tasks) else None, by_row)
    shards.given_start = "given"
    run_method(DawidSkene(votes.classes, {}), shards)
    return expanded(by_row, rows.of_task)


def margin(proba: Floats) -> Floats:
    """[task]: the likeliest class's probability less that of the next."""
    if proba.shape[1] < 2:
        return np.ones(len(proba))
    top = np.partition(proba, -2, axis=1)
    return top[:, -1] - top[:, -2]


def misfit(labels: FlatLabels, accuracy: Floats) -> Floats:
    """[task]: the winner's weighted vote, in standard deviations from what the truth's should be.

    With two classes this is (|sum s w| - sum w (2p - 1)) / sqrt(sum 4 p (1 - p) w^2).
    """
    if labels.n_classes < 2 or not len(labels):
        return np.full(labels.n_tasks, np.nan)
    weight = log_odds(accuracy, labels.n_classes)
    won = highest(labels.tally(weight))
    expected = labels.sum_by_task(weight * accuracy, labels.worker)
    variance = labels.sum_by_task(weight**2 * accuracy * (1 - accuracy), labels.worker)
    return ratio(won - expected, np.sqrt(variance))


def relabel_order(confidence: Floats, misfit: Floats, counts: Values) -> Any:
    """Positions of tasks, most doubtful first. Where the model misfits, its confidence is void."""
    doubt = np.maximum(1 - confidence, _MISFIT_DOUBT * (misfit < MISFIT))
    doubt[counts == 0] = -1
    order = np.argsort(-doubt)  # many times faster than a stable sort, which only the ties need
    as_before = np.diff(doubt[order], prepend=np.nan, append=np.nan) == 0
    tied = np.sort(order[is_tied := as_before[:-1] | as_before[1:]])
    order[is_tied] = tied[np.lexsort((misfit[tied], -doubt[tied]))]
    return order

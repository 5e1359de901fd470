"""A pure-NumPy twin of every method, written from the equations, for cross-checking.

It shares no arithmetic with the compiled core, keeps dense tables, and checks little input.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _audit, _default, _em, _own_methods, _rivals
from ._audit import Audit
from ._labels import Array, Fit, Labels, Votes, winners
from ._stream import Stream

__all__ = ["Result", "Stream", "aggregate"]

_METHODS: dict[str, Callable[..., Fit]] = {
    "auto": _default.auto,
    "projected_em": _em.projected_em,
    "dawid_skene": _em.dawid_skene,
    "majority": _rivals.majority,
    "shrunk": _own_methods.shrunk,
    "wawa": _rivals.wawa,
    "mace": _rivals.mace,
    "glad": _rivals.glad,
    "ebcc": _rivals.ebcc,
    "rules": _own_methods.rules,
    "ratings": _own_methods.ratings,
    "kos": _rivals.kos,
    "minimax_entropy": _rivals.minimax_entropy,
}


@dataclass(frozen=True)
class Result:
    """The fields of `dsfast.Result` that come from arithmetic.

    Attributes
    ----------
    tasks, workers, classes, labels, proba, accuracy, history : array
        As in `dsfast.Result`.
    n_iter : int
        The number of iterations.
    audit : object or None
        With an audit, the figures of `dsfast.Audit`, with its `groups` and `difference`.
    score, score_error : float64 array of shape (n_tasks,) or None
        From the method "ratings" only.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.simulate.one_coin(100, 3, 0.8).votes
    >>> dsfast.reference.aggregate(votes, "majority").proba.shape
    (100, 2)
    """

    tasks: Array
    workers: Array
    classes: Array
    labels: Array
    proba: Array
    accuracy: Array
    history: Array
    n_iter: int
    audit: Audit | None = None
    score: Array | None = None
    score_error: Array | None = None


def aggregate(
    votes: Votes,
    method: str = "auto",
    *,
    gold: Mapping[Any, Any] | None = None,
    audit: Mapping[Any, Any] | None = None,
    groups: Mapping[Any, Any] | None = None,
    classifier: ArrayLike | None = None,
    **options: Any,
) -> Result:
    """Run the pure-NumPy twin of `dsfast.aggregate`.

    Parameters
    ----------
    votes : LabelMatrix
        With two classes or more, and without counts.
    method : str, default "auto"
        Any of `dsfast.aggregate`.
    gold, audit : dict, optional
        From task to known label.
    groups : dict, optional
        From each task to its group, for an audit. Each needs checked tasks and others.
    classifier : array_like of shape (n_tasks, n_classes), optional
        Out-of-fold probabilities.
    **options
        `max_iter`, `tol` and the method's own. `class_prior` is a sequence, and `init`, which only
        projected_em takes, is a name.

    Returns
    -------
    Result
        The twin's answers and accuracies.

    Raises
    ------
    ValueError
        If it cannot take these votes, or has more than one of `gold`, `audit` and `classifier`.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.simulate.one_coin(100, 3, 0.8).votes
    >>> twin = dsfast.reference.aggregate(votes, "dawid_skene")
    >>> bool(abs(twin.proba - dsfast.aggregate(votes, "dawid_skene").proba).max() < 1e-9)
    True
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
    if votes.n_classes < 2 or not votes.n_labels:
        raise ValueError("the reference needs labels, and at least two classes")
    if (votes.counts != 1).any():
        raise ValueError("the reference takes no counts. Repeat each row instead.")
    data = Labels(votes, gold or {})
    fit = _METHODS[method](data, **options)
    silent = 1 / data.n_classes if fit.silent is None else fit.silent
    proba = np.where(data.all_gold.any(axis=1, keepdims=True), data.all_gold, silent)
    proba[data.labelled] = fit.q
    figures, is_revised = None, audit is not None or classifier is not None
    if is_revised and sum(x is not None for x in (gold, audit, classifier)) > 1:
        raise ValueError("the reference takes only one of gold, audit and classifier")
    if audit is not None:
        proba, figures = _audited(votes, proba, audit, groups, method == "ratings")
    if classifier is not None:
        proba = _audit.joined(proba, np.asarray(classifier, float), data.labelled)
    labels = votes.classes[winners(proba)]
    has_all = fit.silent is not None or classifier is not None
    if not has_all and (blank := ~data.labelled & ~data.all_gold.any(axis=1)).any():
        labels = np.where(blank, np.array(None), labels)
    right = data.right(
        proba[data.labelled] if is_revised or fit.judged_by is None else fit.judged_by
    )
    accuracy = right / np.where(data.worker_size > 0, data.worker_size, np.nan)
    history = np.array(fit.history)
    arrays = votes.tasks, votes.workers, votes.classes, labels, proba, accuracy, history
    if fit.scores is None or is_revised:
        return Result(*arrays, fit.n_iter, figures)
    scores = np.full((2, votes.n_tasks), np.nan)
    scores[:, data.labelled] = fit.scores
    return Result(*arrays, fit.n_iter, None, *scores)


def _audited(
    votes: Any, proba: Array, audit: Mapping[Any, Any], groups: Any, is_rating: bool
) -> tuple[Array, Audit]:
    if not np.diff(votes.to_csr()[0]).all():
        raise ValueError("with an audit, the reference needs a label on every task")
    tasks, classes = votes.tasks.tolist(), votes.classes.tolist()
    checked = np.array([tasks.index(task) for task in audit])
    truth = np.array([classes.index(label) for label in audit.values()])
    names = [None] if groups is None else sorted({groups[task] for task in tasks})
    group = np.array([0 if groups is None else names.index(groups[task]) for task in tasks])
    is_open = ~np.isin(np.arange(len(tasks)), checked)
    if not {*group[checked]} == {*group[is_open]} == {*group}:
        raise ValueError("the reference needs some tasks of each group checked, and not all")
    proba, h = _audit.corrected(votes, proba, checked, truth, None if groups is None else group)
    by_check = h, truth, proba[checked]
    strata = [
        (proba[is_open & (group == g)], *(x[group[checked] == g] for x in by_check))
        for g in range(len(names))
    ]
    scale = None
    if votes.ordered or is_rating:
        are_numbers = votes.classes.dtype.kind in "iuf"
        scale = 1.0 * (votes.classes if are_numbers else np.arange(len(classes)))
    own = {x: _audit.estimates([y], scale, {}) for x, y in zip(names, strata, strict=True)}
    proba[checked] = np.eye(len(classes))[truth]
    return proba, _audit.estimates(strata, scale, {} if groups is None else own)

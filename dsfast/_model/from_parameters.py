"""Models that come from known parameters instead of a fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.shard import Counts, Pairs, padded_width
from .._em.options import SMALLEST_PRIOR, checked_prior
from .._em.predictors import build_rule
from .._em.stats import typical_accuracy
from .._em.tables import table_predictor
from .._labels.classes import Classes, declared_classes
from .._labels.columns import identifiers
from .._labels.rows import pairs_from_keys
from .._methods.dawid_skene import DawidSkene, correct_of
from .._methods.registry import create_method
from .._utils.checks import aligned, distributions, items, probabilities, real_number
from .._utils.memory import require_memory
from .._utils.types import ArrayLike, ColumnLike, Floats, MappingLike, Values
from ..errors import InputError
from .model import Model
from .parts import Parts


def one_coin_model(
    accuracy: MappingLike,
    classes: ColumnLike,
    *,
    class_prior: ArrayLike | MappingLike | None = None,
    n_labels: float = 1e6,
) -> Model:
    """Build a model from each worker's known accuracy, without a fit.

    A worker gives the true class with probability p, and each of the K - 1 others with
    probability (1 - p) / (K - 1).

    Parameters
    ----------
    accuracy : dict or pandas Series
        A mapping from each worker to their accuracy p.
    classes : sequence of shape (n_classes,)
        Two classes or more, in order.
    class_prior : array_like of shape (n_classes,) or dict, optional
        The class shares. They are even by default.
    n_labels : float, default 1e6
        How many labels each worker's given figures count as, when `Model.update` adds new labels.

    Returns
    -------
    Model
        Its method is "projected_em", without projection.

    Raises
    ------
    ValueError
        If an accuracy is outside 0 to 1, there is no worker, or there are fewer than two classes.

    Examples
    --------
    >>> import dsfast
    >>> model = dsfast.one_coin_model({"ana": 0.9, "ben": 0.6}, ["cat", "dog"])
    >>> model.predict_one(["ana", "ben"], ["cat", "dog"]).label
    'cat'
    """
    workers, values, classes = _parameters(accuracy, "accuracy", classes)
    right = probabilities(values, "accuracy")
    if right.ndim != 1:
        raise InputError("accuracy must hold one number for each worker")
    method = create_method(
        "projected_em", {"projection": 0, "class_prior": class_prior}, Classes(classes)
    )
    # Only a worker's sums matter to this model, so one pair can hold them.
    keys = np.arange(len(workers)) * len(classes)
    n_given = np.full(len(workers), _weight(n_labels))
    pairs = pairs_from_keys(keys, n_given, len(workers), len(classes))
    correct = Counts((right * n_given)[:, None], np.zeros(len(classes)))
    return Model(Parts(method, workers, pairs, {"correct": correct}))


def confusion_model(
    confusion: MappingLike,
    classes: ColumnLike,
    *,
    class_prior: ArrayLike | MappingLike | None = None,
    n_labels: float = 1e6,
) -> Model:
    """Build a model from each worker's known confusion matrix, without a fit.

    Parameters
    ----------
    confusion : dict
        A mapping from each worker to an array_like of shape (n_classes, n_classes). Its row is the
        true class and its column the given one. A pandas frame is matched by its index and columns.
        A zero rules a class out, until `Model.update` gives it a small pseudo-count.
    classes : sequence of shape (n_classes,)
        Two classes or more, in order.
    class_prior : array_like of shape (n_classes,) or dict, optional
        The class shares. They are even by default.
    n_labels : float, default 1e6
        How many labels each worker's given figures count as, when `Model.update` adds new labels.

    Returns
    -------
    Model
        Its method is "dawid_skene", without smoothing.

    Raises
    ------
    ValueError
        If a matrix has the wrong shape, or one of its rows does not sum to 1.

    Examples
    --------
    >>> import dsfast
    >>> model = dsfast.confusion_model({"judge": [[0.6, 0.4], [0.1, 0.9]]}, ["fail", "pass"])
    >>> round(model.predict_one(["judge"], ["pass"]).confidence, 2)
    0.69
    """
    workers, values, classes = _parameters(confusion, "confusion", classes)
    n_workers, n_classes, width = len(workers), len(classes), padded_width(len(classes))
    require_memory(80 * n_workers * n_classes * width, "the confusion matrices")
    values = [aligned(matrix, "a confusion matrix", classes, classes) for matrix in values]
    matrices = distributions(values, "confusion", (n_workers, n_classes, n_classes))
    prior = np.full(n_classes, 1 / n_classes) if class_prior is None else class_prior
    prior = np.array(checked_prior(prior, "class_prior", classes))
    counts = Counts(np.zeros((n_workers * n_classes, width)), np.zeros(width))
    counts.by_state[:n_classes] = _weight(n_labels) * prior
    by_pair: Floats = matrices.transpose(0, 2, 1).reshape(-1, n_classes)
    counts.by_pair[:, :n_classes] = by_pair * counts.by_state[:n_classes]
    keys = np.arange(n_workers * n_classes)
    pairs: Pairs = pairs_from_keys(keys, counts.by_pair.sum(axis=1), n_workers, n_classes)
    method = DawidSkene(Classes(classes), {"smoothing": 0, "class_prior": prior})
    stats = {"correct": correct_of(pairs, counts), "confusion": counts}
    # A zero that is known is exact, as in `steps.e_step`, where a fit would give it a pseudo-count.
    exact_prior = np.where(prior > SMALLEST_PRIOR, prior, 0)
    tables = method.confusions(pairs, stats)._replace(prior=exact_prior, seen=by_pair)
    root = table_predictor(pairs, tables, typical_accuracy(pairs, stats), floor=0)
    return Model(Parts(method, workers, pairs, stats), build_rule(root, pairs))


def _parameters(mapping: Any, name: str, classes: Any) -> tuple[Values, list[Any], Values]:
    entries = list(items(mapping, name, "worker", name))
    workers = identifiers([worker for worker, _ in entries], "worker").values
    if not entries or len(workers) != len(entries):
        raise InputError(f"{name} must name at least one worker, and each only once")
    classes = declared_classes(classes)
    if len(classes) < 2:
        raise InputError("a model needs at least two classes")
    return workers, [value for _, value in entries], classes


def _weight(n_labels: Any) -> float:
    return real_number(n_labels, "n_labels", 1, 1e12)

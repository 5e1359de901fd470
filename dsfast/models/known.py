"""Models that come from known parameters instead of a fit."""

from typing import Any

import numpy as np

from .._core.shard import Counts, Pairs, padded_width
from .._utils.checks import aligned, distributions, items, probabilities, real_number
from .._utils.memory import require_memory
from .._utils.types import Floats, Values
from ..em.options import checked_prior
from ..em.predictors import build_rule
from ..em.stats import typical_accuracy
from ..em.tables import table_predictor
from ..labels.layouts import identifiers
from ..labels.pairs import declared_classes, pairs_from_keys
from ..methods import create_method
from ..methods.dawid_skene import DawidSkene, correct_of
from .model import Model


def one_coin_model(
    accuracy: Any, classes: Any, *, class_prior: Any = None, n_labels: float = 1e6
) -> Model:
    """A projected_em model from a mapping of each worker to a known accuracy.

    `n_labels` is how many labels each accuracy is worth against those of later updates.
    The class prior is even unless it is given.
    """
    workers, values, classes = _parameters(accuracy, "accuracy", classes)
    right = probabilities(values, "accuracy")
    if right.ndim != 1:
        raise ValueError("accuracy must hold one number for each worker")
    method = create_method("projected_em", {"projection": 0, "class_prior": class_prior}, classes)
    # Only a worker's sums matter to this model, so one pair can hold them.
    keys = np.arange(len(workers)) * len(classes)
    n_given = np.full(len(workers), _weight(n_labels))
    pairs = pairs_from_keys(keys, n_given, len(workers), len(classes))
    correct = Counts((right * n_given)[:, None], np.zeros(len(classes)))
    return Model(method, workers, classes, pairs, {"correct": correct})


def confusion_model(
    confusion: Any, classes: Any, *, class_prior: Any = None, n_labels: float = 1e6
) -> Model:
    """A dawid_skene model from a mapping of each worker to a known matrix [true, given].

    `n_labels` is how many labels each matrix is worth against those of later updates.
    The class prior is even unless it is given.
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
    method = DawidSkene(classes, {"smoothing": 0, "class_prior": prior})
    stats = {"correct": correct_of(pairs, counts), "confusion": counts}
    # A zero that is known is exact, as in `steps.e_step`, where a fit would give it a pseudo-count.
    tables = method.confusions(pairs, stats)._replace(seen=by_pair)
    root = table_predictor(pairs, tables, typical_accuracy(pairs, stats), floor=0)
    return Model(method, workers, classes, pairs, stats, rule=build_rule(root, pairs))


def _parameters(mapping: Any, name: str, classes: Any) -> tuple[Values, list[Any], Values]:
    entries = list(items(mapping, name, "worker", name))
    workers = identifiers([worker for worker, _ in entries], "worker").values
    if not entries or len(workers) != len(entries):
        raise ValueError(f"{name} must name at least one worker, and each only once")
    classes = declared_classes(classes)
    if len(classes) < 2:
        raise ValueError("a model needs at least two classes")
    return workers, [value for _, value in entries], classes


def _weight(n_labels: Any) -> float:
    return real_number(n_labels, "n_labels", 1, 1e12)

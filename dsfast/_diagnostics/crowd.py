"""Figures for the crowd as a whole, and the conditions under which they can be believed."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.overlap import connect
from .._em.shards import LocalShards
from .._evaluation.agreement import Agreement
from .._labels.matrix import LabelMatrix
from .._methods.projected_em import IMBALANCE, moment_start
from .._utils.types import Flags, Floats
from .labels import FlatLabels
from .workers import skill

_NEAR_CHANCE = 0.1
_NO_AGREEMENT = 0.02
_NEARLY_ALL = 0.8


class Wisdom(NamedTuple):
    """Gao and Zhou's measures. All but nu are defined for two classes only."""

    nu: float = math.nan
    mu: float = math.nan
    mu_lambda: float = math.nan
    kl: float = math.nan
    exponent: float = math.nan
    ruling_term: str | None = None


def collective_wisdom(labels: FlatLabels, accuracy: Floats, projection: float) -> Wisdom:
    """Each worker counts once for each label, which on a full matrix is the paper's mean."""
    if labels.n_classes < 2 or not len(labels):
        return Wisdom()
    active = labels.per_worker > 0
    p, weights = accuracy[active], labels.per_worker[active] / len(labels)
    nu = float(weights @ skill(p, labels.n_classes) ** 2)
    if labels.n_classes > 2:
        return Wisdom(nu)
    ability = np.maximum(p, 1 - p)
    capped = float(weights @ np.minimum(ability, 1 - projection))
    kl = (2 * capped - 1) * math.log(capped / (1 - capped)) if capped < 1 else math.inf
    exponent = len(labels) / int(np.count_nonzero(labels.per_task)) * max(nu, kl)
    return Wisdom(nu, float(weights @ ability), capped, kl, exponent, "nu" if nu >= kl else "kl")


def affinity(accuracy: Floats, n_classes: int) -> Floats:
    """The Bhattacharyya coefficient between a worker's answers to two different true classes."""
    wrong = (1 - accuracy) / (n_classes - 1)
    return 2 * np.sqrt(accuracy * wrong) + (n_classes - 2) * wrong


def bhattacharyya_bound(labels: FlatLabels, accuracy: Floats, is_known: Flags) -> float:
    """The mean over tasks of the bound on the error, summed over each pair of classes."""
    n_classes = labels.n_classes
    if n_classes < 2 or not len(labels):
        return 0.0 if len(labels) else math.nan
    products = np.exp(labels.sum_by_task(np.log(affinity(accuracy, n_classes)), labels.worker))
    bounds = np.minimum((n_classes - 1) / 2 * products, 1 - 1 / n_classes) * ~is_known
    return float(bounds[labels.per_task > 0].mean())


def group_sizes(labels: FlatLabels) -> Any:
    """The workers in each of the groups that no chain of shared tasks joins."""
    groups = connect(labels.task, labels.worker, labels.n_workers)
    return np.unique(groups[labels.per_worker > 0], return_counts=True)[1]


def balance_warnings(votes: LabelMatrix, init: str) -> list[str]:
    if not init.startswith("moments"):
        return []
    share, _ = moment_start(LocalShards(votes._rows), unbiased=True)
    if abs(2 * share - 1) >= IMBALANCE:
        return []
    return [
        "The fit began from the moment start, which fails on balanced classes such as these. "
        "Fit again with init='auto'."
    ]


def crowd_warnings(
    labels: FlatLabels, accuracy: float, agreement: Agreement, groups: Any
) -> list[str]:
    """Where a crowd with some overlap breaks the paper's conditions."""
    warnings, n_classes = [], labels.n_classes
    n_pairs = labels.per_task @ (labels.per_task - 1.0) / 2
    if len(groups) > 1:
        warnings.append(
            f"The workers form {len(groups):,} unconnected groups that share no task; the largest "
            f"has {groups.max():,} of the {groups.sum():,}. Accuracies cannot be compared between "
            "groups, unless a few tasks go to workers of several."
        )
    alpha, n_degrees = agreement.alpha, n_classes - 1 if agreement.level == "nominal" else 1
    is_slight = alpha < _NO_AGREEMENT or alpha**2 * n_pairs * n_degrees < 4  # two standard errors
    if skill(accuracy, n_classes) < _NEAR_CHANCE and agreement.level == "nominal":
        warnings.append(
            f"The mean accuracy, {accuracy:.0%}, is near chance ({1 / n_classes:.0%}) or below it, "
            "so the fit may have mistaken the wrong workers for the right ones. A few gold labels "
            "would settle it."
        )
    elif is_slight and not agreement.ac1 > _NEARLY_ALL:  # or one class has nearly all the labels
        warnings.append(
            "The workers agree no more than chance could explain, so their accuracies and the "
            "expected error may be far too good. Check some answers against gold labels."
        )
    return warnings

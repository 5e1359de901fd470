"""Simulated crowds whose truth is known.

Tasks, workers and classes are numbered from 0. Every worker labels every task, unless
`labels_per_task` says how many distinct workers to draw for each. The same arguments and seed
give the same crowd.
"""

from __future__ import annotations

import math

import numpy as np

from .._utils.checks import MAX_COUNT, distributions, probabilities, real_number, whole_number
from .._utils.types import ArrayLike
from ..errors import InputError
from ._draw import Draw, Simulation, for_each_worker
from ._projects import project, projects, special_projects

__all__ = [
    "Simulation",
    "confusion",
    "experts_among_spammers",
    "one_coin",
    "project",
    "projects",
    "rules",
    "special_projects",
    "two_types",
]


def one_coin(
    n_tasks: int,
    n_workers: int,
    accuracy: ArrayLike,
    *,
    n_classes: int = 2,
    class_prior: ArrayLike | None = None,
    labels_per_task: int | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw workers who are right with one probability each, and otherwise give any other class.

    Parameters
    ----------
    n_tasks, n_workers : int
        The size of the crowd.
    accuracy : float or array_like of shape (n_workers,)
        One for all the workers, or one for each.
    n_classes : int, default 2
        The number of classes.
    class_prior : array_like of shape (n_classes,), optional
        The probability of each class. It is even by default.
    labels_per_task : int, optional
        How many distinct workers to draw for each task, with equal chances. By default, all.
    seed : int, default 0
        The same arguments and seed give the same crowd, under one version of NumPy.

    Returns
    -------
    Simulation
        The votes and the truth.

    Raises
    ------
    ValueError
        If a size or a probability is out of range, or an array has the wrong shape.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.one_coin(100, 20, 0.8, labels_per_task=3).votes
    <LabelMatrix: 300 labels, 100 tasks, 20 workers, 2 classes>
    """
    draw = Draw(n_tasks, n_workers, n_classes, class_prior, labels_per_task, seed)
    accuracy = for_each_worker(probabilities(accuracy, "accuracy"), "accuracy", n_workers, ())
    return Simulation(draw.coin_votes(accuracy[draw.workers]), draw.truth, accuracy)


def confusion(
    n_tasks: int,
    n_workers: int,
    confusion: ArrayLike,
    *,
    class_prior: ArrayLike | None = None,
    labels_per_task: int | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw workers who answer by a confusion matrix.

    Parameters
    ----------
    n_tasks, n_workers : int
        The size of the crowd.
    confusion : array_like of shape (n_classes, n_classes) or (n_workers, n_classes, n_classes)
        One matrix `[true, given]` for all the workers, or one for each.
    class_prior : array_like of shape (n_classes,), optional
        The probability of each class. It is even by default.
    labels_per_task : int, optional
        How many distinct workers to draw for each task, with equal chances. By default, all.
    seed : int, default 0
        The same arguments and seed give the same crowd, under one version of NumPy.

    Returns
    -------
    Simulation
        The votes and the truth.

    Raises
    ------
    ValueError
        If a size or a probability is out of range, or an array has the wrong shape.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.confusion(100, 2, [[0.9, 0.1], [0.4, 0.6]]).accuracy.round(2).tolist()
    [0.75, 0.75]
    """
    matrices = probabilities(confusion, "confusion")
    if matrices.ndim < 2 or matrices.shape[-1] < 2:
        raise InputError("confusion must hold matrices [true, given] of at least two classes")
    n_classes = matrices.shape[-1]
    draw = Draw(n_tasks, n_workers, n_classes, class_prior, labels_per_task, seed)
    matrices = for_each_worker(matrices, "confusion", n_workers, (n_classes, n_classes))
    matrices = distributions(matrices, "confusion", matrices.shape)
    # Row r of all the matrices covers [r, r + 1), so one search draws from every row at once.
    edges = matrices.cumsum(axis=2).clip(max=1).reshape(-1, n_classes)[:, :-1]
    edges = (edges + np.arange(len(edges))[:, None]).ravel()
    rows = draw.workers.astype(np.int64) * n_classes + draw.truth[:, None]
    found = np.searchsorted(edges, rows + draw.rng.random(rows.shape), side="right")
    labels = np.minimum(found - rows * (n_classes - 1), n_classes - 1)
    accuracy = matrices.diagonal(axis1=1, axis2=2) @ draw.class_prior
    return Simulation(draw.votes(labels), draw.truth, accuracy, confusion=matrices)


def experts_among_spammers(
    n_tasks: int,
    n_workers: int,
    n_experts: int,
    *,
    n_classes: int = 2,
    class_prior: ArrayLike | None = None,
    labels_per_task: int | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw a few workers who are always right, among others who guess.

    Parameters
    ----------
    n_tasks, n_workers : int
        The size of the crowd.
    n_experts : int
        How many are always right. They come first.
    n_classes : int, default 2
        The number of classes.
    class_prior : array_like of shape (n_classes,), optional
        The probability of each class. It is even by default.
    labels_per_task : int, optional
        How many distinct workers to draw for each task, with equal chances. By default, all.
    seed : int, default 0
        The same arguments and seed give the same crowd, under one version of NumPy.

    Returns
    -------
    Simulation
        The votes and the truth.

    Raises
    ------
    ValueError
        If a size or a probability is out of range, or an array has the wrong shape.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.experts_among_spammers(100, 4, 1).accuracy.tolist()
    [1.0, 0.5, 0.5, 0.5]
    """
    draw = Draw(n_tasks, n_workers, n_classes, class_prior, labels_per_task, seed)
    accuracy = np.full(n_workers, 1 / n_classes)
    accuracy[: whole_number(n_experts, "n_experts", 0, n_workers)] = 1
    return Simulation(draw.coin_votes(accuracy[draw.workers]), draw.truth, accuracy)


def two_types(
    n_tasks: int,
    n_workers: int,
    accuracy: float = 0.8,
    *,
    n_rare: int | None = None,
    n_classes: int = 2,
    class_prior: ArrayLike | None = None,
    labels_per_task: int | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw two types of task. The first half of the workers know the common, the rest the rare.

    Parameters
    ----------
    n_tasks, n_workers : int
        The size of the crowd.
    accuracy : float, default 0.8
        A worker's on their own type. They guess on the other.
    n_rare : int, optional
        So many tasks, the last, are rare. By default, the square root of `n_tasks`, rounded up.
    n_classes : int, default 2
        The number of classes.
    class_prior : array_like of shape (n_classes,), optional
        The probability of each class. It is even by default.
    labels_per_task : int, optional
        How many distinct workers to draw for each task, with equal chances. By default, all.
    seed : int, default 0
        The same arguments and seed give the same crowd, under one version of NumPy.

    Returns
    -------
    Simulation
        The votes and the truth.

    Raises
    ------
    ValueError
        If a size or a probability is out of range, or an array has the wrong shape.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.two_types(9, 4).task_type.tolist()
    [0, 0, 0, 0, 0, 0, 1, 1, 1]
    """
    draw = Draw(n_tasks, n_workers, n_classes, class_prior, labels_per_task, seed)
    knowing, guessing = real_number(accuracy, "accuracy", 0, 1), 1 / n_classes
    n_rare = math.ceil(math.sqrt(n_tasks)) if n_rare is None else n_rare
    is_rare = np.arange(n_tasks) >= n_tasks - whole_number(n_rare, "n_rare", 0, n_tasks)
    knows_rare = np.arange(n_workers) >= n_workers / 2
    chances = np.where(knows_rare[draw.workers] == is_rare[:, None], knowing, guessing)
    known = np.where(knows_rare, n_rare, n_tasks - n_rare) / max(n_tasks, 1)
    overall = guessing + known * (knowing - guessing)
    task_type = is_rare.astype(np.int32)
    return Simulation(draw.coin_votes(chances), draw.truth, overall, task_type=task_type)


def rules(
    n_tasks: int,
    n_rules: int,
    recall: ArrayLike = 0.3,
    false_rate: ArrayLike = 0.02,
    *,
    n_classes: int = 2,
    class_prior: ArrayLike | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw independent rules. Rule r gives the class `r % n_classes`, or abstains.

    Parameters
    ----------
    n_tasks, n_rules : int
        Their numbers. Tasks on which nothing fired are kept, without labels.
    recall : float or array_like of shape (n_rules,), default 0.3
        The share of its class's tasks on which a rule fires.
    false_rate : float or array_like of shape (n_rules,), default 0.02
        The share of the other tasks on which it fires.
    n_classes : int, default 2
        The number of classes.
    class_prior : array_like of shape (n_classes,), optional
        The probability of each class. It is even by default.
    seed : int, default 0
        The same arguments and seed give the same crowd, under one version of NumPy.

    Returns
    -------
    Simulation
        The votes and the truth.

    Raises
    ------
    ValueError
        If a size or a probability is out of range, or an array has the wrong shape.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.rules(100, 4, false_rate=0).accuracy.tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    whole_number(n_rules, "n_rules", 1, MAX_COUNT)
    draw = Draw(n_tasks, n_rules, n_classes, class_prior, None, seed)
    recall, false_rate = (
        for_each_worker(probabilities(rates, name), name, n_rules, ())
        for name, rates in (("recall", recall), ("false_rate", false_rate))
    )
    labels = draw.workers % n_classes
    chances = np.where(labels == draw.truth[:, None], recall, false_rate)
    return draw.of_some(draw.rng.random(labels.shape) < chances, draw.workers, labels, n_rules)

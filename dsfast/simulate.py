"""Simulated crowds whose truth is known.

Tasks, workers and classes are numbered from 0. Every worker labels every task, unless
`labels_per_task` says how many distinct workers to draw for each. The same arguments and seed
give the same crowd. Each function checks its arguments as `one_coin` does.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ._labels.matrix import LabelMatrix
from ._utils.checks import (
    MAX_COUNT,
    count_within_limit,
    distributions,
    one_of,
    probabilities,
    real_number,
    whole_number,
)
from ._utils.memory import require_memory
from ._utils.types import ArrayLike, Codes, Flags, Floats
from .errors import InputError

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

_BYTES_PER_LABEL = 48


@dataclass(frozen=True, eq=False)
class Simulation:
    """A crowd's labels, and what they were drawn from.

    Attributes
    ----------
    votes : LabelMatrix
        The labels. A worker who drew no task is still listed.
    truth : int32 array of shape (n_tasks,)
        The true classes. `dict(enumerate(crowd.truth))` makes them a mapping.
    accuracy : float64 array of shape (n_workers,)
        The probability of a right label on a task drawn at random. From `project` and `rules`,
        the share of right labels in this draw.
    confusion : float64 array of shape (n_workers, n_classes, n_classes) or None
        From `confusion` only: `[worker, true, given]`.
    task_type : int32 array of shape (n_tasks,) or None
        From `two_types` only: 0 for the common type and 1 for the rare.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.one_coin(100, 3, 0.8).truth.shape
    (100,)
    """

    votes: LabelMatrix
    truth: Codes
    accuracy: Floats
    confusion: Floats | None = None
    task_type: Codes | None = None


class _Draw:
    """The truth, and int32[task, slot] of the workers on each task."""

    def __init__(
        self, n_tasks: int, n_workers: int, n_classes: int, prior: Any, per_task: Any, seed: int
    ) -> None:
        n_tasks = whole_number(n_tasks, "n_tasks", 0, MAX_COUNT)
        self.n_workers = n_workers = whole_number(n_workers, "n_workers", 1, MAX_COUNT)
        self.n_classes = n_classes = whole_number(n_classes, "n_classes", 2, MAX_COUNT)
        per_task = n_workers if per_task is None else per_task
        per_task = whole_number(per_task, "labels_per_task", 1, n_workers)
        count_within_limit(n_tasks * per_task, "labels")
        n_entries = n_tasks * per_task + n_workers + n_classes
        require_memory(_BYTES_PER_LABEL * n_entries, "the simulated crowd")
        prior = np.full(n_classes, 1 / n_classes) if prior is None else prior
        self.class_prior = distributions(prior, "class_prior", (n_classes,))
        self.rng = np.random.default_rng(whole_number(seed, "seed", 0))
        self.truth = self.rng.choice(n_classes, n_tasks, p=self.class_prior).astype(np.int32)
        self.workers = _distinct_workers(self.rng, n_tasks, n_workers, per_task)

    def by_worker(self, chances: Any, name: str, shape: tuple[int, ...] = ()) -> Floats:
        """[worker, ...], from probabilities of this shape for all the workers, or for each."""
        values, full = probabilities(chances, name), (self.n_workers, *shape)
        if values.shape not in (shape, full):
            one = f"one matrix of the shape {shape}" if shape else "one number"
            raise InputError(
                f"{name} must be {one}, or one for each of the {self.n_workers:,} workers, "
                f"not of the shape {values.shape}"
            )
        require_memory(32 * math.prod(full), f"the workers' {name}")
        return np.broadcast_to(values, full).copy()

    def coin_labels(self, chances: Floats) -> Any:
        """Labels that are right with the probabilities [task, slot]."""
        offsets = self.rng.integers(1, self.n_classes, chances.shape)
        offsets *= self.rng.random(chances.shape) >= chances
        offsets += self.truth[:, None]
        return offsets % self.n_classes

    def coin_votes(self, chances: Floats) -> LabelMatrix:
        return self.votes(self.coin_labels(chances))

    def of_some(self, is_given: Flags, workers: Any, labels: Any, n_workers: int) -> Simulation:
        """From three arrays [task, slot], of which only the given cells are labels."""
        indptr, workers = np.append(0, is_given.sum(axis=1).cumsum()), workers[is_given]
        votes = LabelMatrix.from_csr(
            indptr, workers, labels[is_given], n_workers=n_workers, n_classes=self.n_classes
        )
        right = np.bincount(workers, (labels == self.truth[:, None])[is_given], n_workers)
        counts = np.bincount(workers, minlength=n_workers)
        return Simulation(votes, self.truth, right / np.where(counts, counts, np.nan))

    def votes(self, labels: Any) -> LabelMatrix:
        n_tasks, per_task = self.workers.shape
        return LabelMatrix.from_csr(
            np.arange(n_tasks + 1) * per_task,
            self.workers.ravel(),
            labels.ravel(),
            n_workers=self.n_workers,
            n_classes=self.n_classes,
        )


def _distinct_workers(rng: np.random.Generator, n_tasks: int, n_workers: int, size: int) -> Codes:
    if 4 * size > n_workers:  # a shuffle of everyone costs little more than the labels do
        everyone = np.tile(np.arange(n_workers, dtype=np.int32), (n_tasks, 1))
        if size < n_workers:
            rng.permuted(everyone, axis=1, out=everyone)
        return np.sort(everyone[:, :size], axis=1)
    workers = rng.integers(n_workers, size=(n_tasks, size), dtype=np.int32)
    unsettled = np.arange(n_tasks)
    while len(unsettled):  # each round leaves at most a quarter of the repeats, on average
        rows = np.sort(workers[unsettled], axis=1)
        repeats = rows[:, 1:] == rows[:, :-1]
        rows[:, 1:][repeats] = rng.integers(n_workers, size=repeats.sum(), dtype=np.int32)
        workers[unsettled] = rows
        unsettled = unsettled[repeats.any(axis=1)]
    return workers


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
    draw = _Draw(n_tasks, n_workers, n_classes, class_prior, labels_per_task, seed)
    accuracy = draw.by_worker(accuracy, "accuracy")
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
    class_prior, labels_per_task, seed : optional
        As in `one_coin`.

    Returns
    -------
    Simulation
        The votes and the truth.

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
    draw = _Draw(n_tasks, n_workers, n_classes, class_prior, labels_per_task, seed)
    matrices = draw.by_worker(matrices, "confusion", (n_classes, n_classes))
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
    n_classes, class_prior, labels_per_task, seed : optional
        As in `one_coin`.

    Returns
    -------
    Simulation
        The votes and the truth.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.experts_among_spammers(100, 4, 1).accuracy.tolist()
    [1.0, 0.5, 0.5, 0.5]
    """
    draw = _Draw(n_tasks, n_workers, n_classes, class_prior, labels_per_task, seed)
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
    """Draw a common and a rare type of task, each of which only half of the workers know.

    Parameters
    ----------
    n_tasks, n_workers : int
        The size of the crowd.
    accuracy : float, default 0.8
        A worker's accuracy on the type that they know. They guess on the other type. The first half
        of the workers know the common type, and the rest know the rare one.
    n_rare : int, optional
        The number of rare tasks, which come last. By default, the square root of `n_tasks`, rounded
        up.
    n_classes, class_prior, labels_per_task, seed : optional
        As in `one_coin`.

    Returns
    -------
    Simulation
        The votes and the truth.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.two_types(9, 4).task_type.tolist()
    [0, 0, 0, 0, 0, 0, 1, 1, 1]
    """
    draw = _Draw(n_tasks, n_workers, n_classes, class_prior, labels_per_task, seed)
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
        The numbers of tasks and rules. Tasks on which nothing fired are kept, without labels.
    recall : float or array_like of shape (n_rules,), default 0.3
        The share of its class's tasks on which a rule fires.
    false_rate : float or array_like of shape (n_rules,), default 0.02
        The share of the other tasks on which it fires.
    n_classes, class_prior, seed : optional
        As in `one_coin`.

    Returns
    -------
    Simulation
        The votes and the truth.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.rules(100, 4, false_rate=0).accuracy.tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    whole_number(n_rules, "n_rules", 1, MAX_COUNT)
    draw = _Draw(n_tasks, n_rules, n_classes, class_prior, None, seed)
    recall, false_rate = draw.by_worker(recall, "recall"), draw.by_worker(false_rate, "false_rate")
    labels = draw.workers % n_classes
    chances = np.where(labels == draw.truth[:, None], recall, false_rate)
    return draw.of_some(draw.rng.random(labels.shape) < chances, draw.workers, labels, n_rules)


_ROUTINGS = {  # the most workers on a task, or None for all, and the reviewers beside them
    "three_each": (3, 0),
    "uneven": (7, 0),
    "panel": (None, 0),
    "adjudicated": (2, 1),
    "tie_break": (3, 0),
    "escalated": (1, 2),
    "spot_checked": (3, 0),
    "sorted_teams": (3, 0),
    "five_each": (5, 0),
    "long_tail": (4, 0),
    "retired_early": (8, 0),
    "review_by_many": (3, 0),
    "cascade": (3, 0),
    "specialists": (1, 2),
    "shifts": (3, 0),
    "honeypots": (None, 0),
    "user_reports": (3, 1),
}
_ERRORS = (
    *("independent", "lenient", "spammers", "hard_tasks", "copies"),
    *("swapped_keys", "neighbours", "ambiguous", "leaning", "ring", "pasted", "pre_labelled"),
)
_GRID_ROUTINGS, _GRID_ERRORS = list(_ROUTINGS)[:8], _ERRORS[:5]
_MIXES = ((50, 50), (80, 20), (95, 5), (25, 25, 25, 25), (60, 25, 10, 5))
_SPECIAL: dict[str, tuple[str, str, Any]] = {  # the routing, the errors, and the workers
    "long_tail": ("long_tail", "independent", 1500),
    "retired_early": ("retired_early", "independent", 1500),
    "few_labels_each": ("three_each", "independent", 1500),
    "review_by_many": ("review_by_many", "independent", 600),
    "cascade": ("cascade", "independent", [0.8, 0.9] + [0.95] * 12),
    "specialists": ("specialists", "independent", 20),
    "shifts": ("shifts", "independent", 40),
    "honeypots": ("honeypots", "independent", 60),
    "tiny": ("panel", "independent", 3),
    "one_expert": ("panel", "independent", [0.97, 0.65, 0.65, 0.7, 0.7]),
    "lenient_panel": ("panel", "lenient", 5),
    "swapped_keys": ("three_each", "swapped_keys", 20),
    "neighbours": ("three_each", "neighbours", 20),
    "ambiguous": ("five_each", "ambiguous", 40),
    "leaning": ("three_each", "leaning", 300),
    "ring": ("five_each", "ring", 200),
    "pasted": ("five_each", "pasted", 200),
    "user_reports": ("user_reports", "independent", 400),
    "pre_labelled": ("three_each", "pre_labelled", 20),
}
_SPECIAL_MIXES = ((50, 50), (85, 15), (97, 3), (40, 30, 20, 10), (32, 16, 12, 8, 8, 6, 6, 4, 4, 4))
_REVIEWER_ACCURACY, _COPIED_ACCURACY, _MODEL_ACCURACY = 0.95, 0.65, 0.75
_ON_SHIFT, _TINY_TASKS = 8, 60


def project(
    n_tasks: int,
    n_workers: int,
    accuracy: ArrayLike,
    *,
    routing: str = "three_each",
    errors: str = "independent",
    n_classes: int = 2,
    class_prior: ArrayLike | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw a project as teams run one, in which earlier labels may decide who labels next.

    Parameters
    ----------
    n_tasks, n_workers : int
        The size of the crowd. Reviewers come after these workers, and are right 95% of the time.
    accuracy : float or array_like of shape (n_workers,)
        One for all the workers, or one for each.
    routing : str, default "three_each"
        Who labels each task:

        - "three_each", "uneven", "panel": three workers, one to seven workers, or all of them,
          respectively.
        - "adjudicated", "tie_break": two workers. If they differ, "adjudicated" adds a reviewer and
          "tie_break" adds a third worker.
        - "escalated": one worker, and two reviewers unless that worker says the first class.
        - "spot_checked": one worker, but three on 5% of the tasks.
        - "sorted_teams": tasks are roughly sorted by class, and dealt in blocks to teams of three.
        - "five_each", "long_tail": five workers, or for "long_tail" four, drawn with chances that
          fall as 1 / the worker's rank.
        - "retired_early": eight workers, unless the first two say the first class.
        - "review_by_many": one worker, and two more unless that worker says the first class.
        - "cascade": worker 0 labels every task. Worker 1 labels the tasks that worker 0 flags, and
          a tenth of the rest. Another worker is added if the two differ.
        - "specialists": one worker, and the two reviewers for the class that the worker gave.
        - "shifts": tasks are roughly sorted by class, while a staff of eight turns over.
        - "honeypots": two workers, but all of them on the first 2% of the tasks.
        - "user_reports": three workers, who report only labels other than the first class. A
          reviewer sees what they report, and a fifth of the rest. The other tasks have no labels.
    errors : str, default "independent"
        How the workers err:

        - "independent": as in `one_coin`.
        - "lenient": each also says the last class on 10% to 25% of their tasks.
        - "spammers": the first 30% guess or always say the first class, by turns.
        - "hard_tasks": each task multiplies all their odds of being right by a log-normal factor.
        - "copies": on 97% of their tasks, the first 30% repeat one labeller of accuracy 0.65.
        - "swapped_keys": the first 20% have the classes in reverse order.
        - "neighbours": errors go to a neighbouring class.
        - "ambiguous": each task has a second reading, which some share of the workers take.
        - "leaning": each has a normal bias towards every class, in log-odds.
        - "ring": the first 30% share one random answer sheet.
        - "pasted": on 95% of their tasks, the first 30% paste a model of accuracy 0.75.
        - "pre_labelled": each keeps the answer of such a model on up to 70% of their tasks.
    n_classes, class_prior, seed : optional
        As in `one_coin`.

    Returns
    -------
    Simulation
        The votes and the truth.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.project(100, 10, 0.8, routing="adjudicated").votes.n_workers
    11
    """
    depth, n_reviewers = _ROUTINGS[one_of(routing, "routing", _ROUTINGS)]
    one_of(errors, "errors", _ERRORS)
    whole_number(n_workers, f"n_workers for {routing}", depth or 1, MAX_COUNT)
    draw = _Draw(n_tasks, n_workers, n_classes, class_prior, depth, seed)
    accuracy = draw.by_worker(accuracy, "accuracy")
    workers = _deal(draw, routing)
    labels = _annotate(draw, workers, accuracy, errors)
    is_asked = _ask(draw.rng, routing, labels, workers.shape[1] + n_reviewers)
    reviewers = np.tile(np.arange(n_workers, n_workers + n_reviewers), (n_tasks, 1))
    if routing == "specialists":
        reviewers, n_reviewers = reviewers + n_reviewers * labels[:, :1], n_reviewers * n_classes
    reviews = draw.coin_labels(np.full(reviewers.shape, _REVIEWER_ACCURACY))
    workers, labels = np.hstack([workers, reviewers]), np.hstack([labels, reviews])
    return draw.of_some(is_asked, workers, labels, n_workers + n_reviewers)


def projects(n_tasks: int = 3000) -> dict[str, Callable[..., Simulation]]:
    """List 200 designs of `project`, for `dsfast.benchmark`.

    Each of the first eight routings is combined with the first five kinds of error and five mixes
    of classes. Workers are right from 75% to 95% of the time.

    Parameters
    ----------
    n_tasks : int, default 3000
        The number of tasks in each design.

    Returns
    -------
    dict
        A mapping from each design's name to a function that takes `seed` and returns a
        `Simulation`. The family in the name is the routing.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.projects(100)["panel/copies 80:20"](seed=1).votes
    <LabelMatrix: 700 labels, 100 tasks, 7 workers, 2 classes>
    """
    whole_number(n_tasks, "n_tasks", 1, MAX_COUNT)
    return {
        f"{routing}/{errors} {':'.join(map(str, mix))}": partial(
            _project, n_tasks, routing, errors, mix
        )
        for routing, errors, mix in product(_GRID_ROUTINGS, _GRID_ERRORS, _MIXES)
    }


def _project(
    n_tasks: int, routing: str, errors: str, mix: tuple[int, ...], seed: int = 0
) -> Simulation:
    design = [list(_ROUTINGS).index(routing), _ERRORS.index(errors), _MIXES.index(mix)]
    rng = np.random.default_rng([whole_number(seed, "seed", 0), *design])
    accuracy = rng.uniform(0.75, 0.95, {"panel": 7, "sorted_teams": 30}.get(routing, 20))
    return _of_design(n_tasks, accuracy, routing, errors, mix, rng)


def special_projects(n_tasks: int = 2000) -> dict[str, Callable[..., Simulation]]:
    """List 95 more designs of `project`, on each of which some method goes wrong.

    Each of 19 kinds, such as "ring", "user_reports" or "tiny", is combined with five mixes of
    classes. Unless the kind says otherwise, workers are right from 70% to 96% of the time.

    Parameters
    ----------
    n_tasks : int, default 2000
        The number of tasks in each design, though "tiny" has at most 60.

    Returns
    -------
    dict
        A mapping from each design's name to a function that takes `seed` and returns a
        `Simulation`. The family in the name is the kind.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.special_projects(100)["ring/85:15"](seed=1).votes
    <LabelMatrix: 500 labels, 100 tasks, 200 workers, 2 classes>
    """
    whole_number(n_tasks, "n_tasks", 1, MAX_COUNT)
    return {
        f"{kind}/{':'.join(map(str, mix))}": partial(_special_project, n_tasks, kind, mix)
        for kind, mix in product(_SPECIAL, _SPECIAL_MIXES)
    }


def _special_project(n_tasks: int, kind: str, mix: tuple[int, ...], seed: int = 0) -> Simulation:
    design = [list(_SPECIAL).index(kind), _SPECIAL_MIXES.index(mix)]
    rng = np.random.default_rng([whole_number(seed, "seed", 0), *design])
    routing, errors, workers = _SPECIAL[kind]
    accuracy = workers if isinstance(workers, list) else rng.uniform(0.7, 0.96, workers)
    n_tasks = min(n_tasks, _TINY_TASKS) if kind == "tiny" else n_tasks
    return _of_design(n_tasks, accuracy, routing, errors, mix, rng)


def _of_design(
    n_tasks: int, accuracy: Any, routing: str, errors: str, mix: Any, rng: np.random.Generator
) -> Simulation:
    design: Any = {"routing": routing, "errors": errors, "seed": int(rng.integers(2**62))}
    prior = np.divide(mix, 100)
    return project(
        n_tasks, len(accuracy), accuracy, n_classes=len(mix), class_prior=prior, **design
    )


def _deal(draw: _Draw, routing: str) -> Any:
    """[task, slot]: the workers who may be asked, in their turn."""
    rng, n_workers, (n_tasks, depth) = draw.rng, draw.n_workers, draw.workers.shape
    workers = rng.permuted(draw.workers, axis=1)
    if routing in ("sorted_teams", "shifts"):
        place = (draw.truth + rng.normal(0, 0.4, n_tasks)).argsort().argsort()
        if routing == "shifts":
            n_working = min(_ON_SHIFT, n_workers)
            first = place * (n_workers - n_working + 1) // max(n_tasks, 1)
            return _distinct_workers(rng, n_tasks, n_working, depth) + first[:, None]
        teams = rng.permutation(n_workers)[: n_workers // 3 * 3].reshape(-1, 3)
        return teams[place * len(teams) // max(n_tasks, 1)]
    if routing == "cascade":
        workers[:] = 0, 1, 2
        workers[:, 2] += rng.integers(n_workers - 2, size=n_tasks, dtype=np.int32)
    elif routing == "long_tail":
        shares = 1 / np.arange(1, n_workers + 1)
        for slot in range(depth):
            todo = np.arange(n_tasks)
            while len(todo):  # until nobody is on a task twice
                workers[todo, slot] = rng.choice(n_workers, len(todo), p=shares / shares.sum())
                todo = todo[(workers[todo, :slot] == workers[todo, slot, None]).any(axis=1)]
    return workers


def _annotate(draw: _Draw, workers: Codes, accuracy: Floats, errors: str) -> Any:
    """[task, slot]: what these workers say. Those who differ are the first three in ten."""
    rng, chances, n_tasks, k = draw.rng, accuracy[workers], len(workers), draw.n_classes
    is_special, truth = workers < max(round(0.3 * draw.n_workers), 1), draw.truth[:, None]
    if errors == "hard_tasks":
        ease = rng.lognormal(0.3, 1.2, (n_tasks, 1))  # which multiplies the odds of being right
        chances = ease * chances / (ease * chances + 1 - chances)
    labels = draw.coin_labels(chances)

    def copied(share: Any, right: float) -> Any:
        """This share of the labels repeat one labeller, who is right so often."""
        original = draw.coin_labels(np.full((n_tasks, 1), right))
        return np.where(rng.random(labels.shape) < share, original, labels)

    if errors == "lenient":
        leans = rng.uniform(0.1, 0.25, draw.n_workers)
        labels[rng.random(labels.shape) < leans[workers]] = k - 1
    elif errors == "spammers":
        guesses = np.where(workers % 2, 0, rng.integers(k, size=labels.shape))
        labels = np.where(is_special, guesses, labels)
    elif errors == "copies":
        labels = copied(0.97 * is_special, _COPIED_ACCURACY)
    elif errors == "ring":
        labels = copied(is_special, 1 / k)
    elif errors == "pasted":
        labels = copied(0.95 * is_special, _MODEL_ACCURACY)
    elif errors == "pre_labelled":
        labels = copied(rng.uniform(0, 0.7, draw.n_workers)[workers], _MODEL_ACCURACY)
    elif errors == "swapped_keys":
        labels = np.where(workers < max(round(0.2 * draw.n_workers), 1), k - 1 - labels, labels)
    elif errors == "neighbours":
        step = rng.choice([-1, 1], labels.shape)
        step = np.where((truth + step < 0) | (truth + step == k), -step, step)
        labels = np.where(labels == truth, labels, truth + step)
    elif errors == "ambiguous":
        is_misread = rng.random(labels.shape) < rng.beta(0.5, 2.5, (n_tasks, 1))
        labels = (labels + is_misread * rng.integers(1, k, (n_tasks, 1))) % k
    elif errors == "leaning":
        require_memory(8 * k * (3 * labels.size + draw.n_workers), "the simulated crowd")
        scores = rng.normal(size=(draw.n_workers, k))[workers] + rng.gumbel(size=(*labels.shape, k))
        odds = np.log((chances * (k - 1) + 1e-9) / (1 - chances + 1e-9))
        labels = (scores + odds[..., None] * (truth[..., None] == np.arange(k))).argmax(axis=2)
    return labels


def _ask(rng: np.random.Generator, routing: str, labels: Any, n_slots: int) -> Flags:
    """[task, slot]: who is asked, given what the workers would say. Reviewers come last."""
    n_tasks, is_flagged = len(labels), labels[:, 0] > 0
    is_disputed = (labels[:, :2] != labels[:, :1]).any(axis=1)
    n_asked: Any = np.full(n_tasks, n_slots)
    if routing == "uneven":
        n_asked = rng.integers(1, 8, n_tasks)
    elif routing == "spot_checked":
        n_asked[rng.random(n_tasks) >= 0.05] = 1
    elif routing in ("tie_break", "adjudicated"):
        n_asked = 2 + is_disputed
    elif routing in ("escalated", "review_by_many"):
        n_asked[~is_flagged] = 1
    elif routing == "retired_early":
        n_asked[~is_flagged & ~is_disputed] = 2
    elif routing == "cascade":
        n_asked = np.where(is_flagged | (rng.random(n_tasks) < 0.1), 2 + is_disputed, 1)
    elif routing == "honeypots":
        n_asked[n_tasks // 50 :] = 2
    elif routing == "user_reports":
        is_seen = (labels > 0).any(axis=1) | (rng.random(n_tasks) < 0.2)
        return np.column_stack([labels > 0, is_seen])
    return np.arange(n_slots) < n_asked[:, None]

"""What every aggregation method provides, and the loop that they share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from . import _core
from ._checks import real_number, whole_number
from ._core.score import Rule
from ._core.shard import Pairs, Totals
from ._crowd import Crowd
from ._types import Floats, Values

Learnt = Mapping[str, Totals]
"""All that a fit keeps: sums over tasks, by name. Every method keeps "hits", the expected
number of right labels of each pair, with the expected number of tasks in each class."""


@dataclass
class Run:
    """One course of iterations from one start."""

    init: str
    totals: Any = None
    """What the latest pass over the labels counted."""
    parameters: Any = None
    """What that pass used."""
    history: list[float] = field(default_factory=list)
    n_iter: int = 0
    converged: bool = False
    learnt: dict[str, Totals] = field(default_factory=dict)


class Method(ABC):
    """A method with its options, which are the attributes that its class lists in `defaults`.

    It is a plain class because a dataclass takes a millisecond to define, at every import.
    """

    name: ClassVar[str]
    defaults: ClassVar[dict[str, Any]]
    takes_start: ClassVar[bool] = True
    signed: ClassVar[tuple[str, ...]] = ()
    """Those of its totals that are not counts, and so may be negative."""
    max_iter: int
    tol: float

    def __init__(self, **options: Any) -> None:
        for option in options.keys() - self.defaults.keys():
            raise TypeError(
                f"the method {self.name!r} has no option {option!r}; "
                f"its options are {', '.join(self.defaults)}"
            )
        vars(self).update(self.defaults, **options)
        self.max_iter = whole_number(self.max_iter, "max_iter", 1)
        self.tol = real_number(self.tol, "tol", 0)
        self.check_options()

    def check_options(self) -> None:  # noqa: B027
        """Refuse bad values of the method's own options, and keep the good as plain numbers."""

    def layout(self, n_classes: int) -> dict[str, tuple[int, int]]:
        """For each of the totals that it learns, the columns of counts and the length of mass."""
        return {"hits": (1, n_classes)}

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        """Roughly the bytes that a fit needs."""
        width = max(columns for columns, _ in self.layout(pairs.n_classes).values())
        return 8.0 * (n_tasks * pairs.n_classes + 3 * pairs.size * width)

    @abstractmethod
    def fit(self, crowd: Crowd) -> Run:
        """Leave the posteriors in the crowd, and what was learnt in the run. Needs two classes."""

    def iterate(self, crowd: Crowd, run: Run) -> float:
        """Do one iteration. Returns how much it changed, to compare with `tol`."""
        raise NotImplementedError

    @abstractmethod
    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        """How to score new tasks."""

    def class_shares(self, learnt: Learnt) -> Floats:
        """The probability of each class before any label is seen."""
        n_classes = len(learnt["hits"].mass)
        return np.full(n_classes, 1 / max(n_classes, 1))

    def confusion(self, pairs: Pairs, learnt: Learnt) -> Floats:
        """[worker, true, given]. Unless a method knows better, errors are spread evenly."""
        right = accuracy_with_newcomer(pairs, learnt)[:-1, None, None]
        return np.where(np.eye(pairs.n_classes), right, (1 - right) / (pairs.n_classes - 1))

    def advance(self, crowd: Crowd, run: Run, limit: int | None = None) -> Run:
        """The shared loop: iterate until the run converges, or has had `limit` iterations."""
        limit = self.max_iter if limit is None else min(limit, self.max_iter)
        while run.n_iter < limit and not run.converged:
            run.converged = self.iterate(crowd, run) < self.tol
            run.n_iter += 1
            if crowd.progress:
                crowd.progress(run.n_iter, self.max_iter)
        return run


def run_method(method: Method, crowd: Crowd) -> Run:
    """Fit, unless there is nothing to infer."""
    pairs = crowd.pairs
    if crowd.n_labels and pairs.n_classes > 1:
        return method.fit(crowd)
    run = Run("votes", converged=True)
    for name, (columns, n_mass) in method.layout(pairs.n_classes).items():
        run.learnt[name] = Totals(np.zeros((pairs.size, columns)), np.zeros(n_mass))
    if crowd.n_labels:
        write_vote_shares(crowd)
        run.learnt["hits"] = crowd.total(_core.kernels.count_hits)
    run.learnt = {name: crowd.with_past(name, totals) for name, totals in run.learnt.items()}
    return run


def write_vote_shares(crowd: Crowd, weights: Floats | None = None) -> None:
    """Store each task's shares of the vote, given each worker's weight."""
    by_pair = np.ones(crowd.pairs.size) if weights is None else weights[crowd.pairs.worker]
    crowd.total(_core.kernels.write_vote_shares, by_pair)


def start_from_votes(crowd: Crowd, weights: Floats | None = None) -> str:
    """Store vote shares unless the caller has given a start. Returns the start's name."""
    if crowd.given_start is None:
        if crowd.trust is not None:
            weights = crowd.trust if weights is None else crowd.trust * weights
        write_vote_shares(crowd, weights)
    return crowd.given_start or "votes"


def count_hits(crowd: Crowd, name: str = "hits") -> Totals:
    """The expected right labels of each pair, by the stored posteriors and in the past."""
    return crowd.with_past(name, crowd.total(_core.kernels.count_hits))


def record_objective(crowd: Crowd, run: Run, objective: float) -> float:
    """Add to the history. Returns the change for each label."""
    run.history.append(objective)
    if len(run.history) == 1:
        return np.inf
    return abs(objective - run.history[-2]) / crowd.n_labels


def sum_by_worker(pairs: Pairs, by_pair: Floats) -> Floats:
    return np.bincount(pairs.worker, by_pair, pairs.n_workers).astype(float, copy=False)


def worker_accuracy(pairs: Pairs, learnt: Learnt) -> Floats:
    """Each worker's expected share of right labels. NaN for one without labels."""
    right = sum_by_worker(pairs, learnt["hits"].counts[:, 0])
    return np.minimum(right / np.where(pairs.worker_count > 0, pairs.worker_count, np.nan), 1)


def typical_accuracy(pairs: Pairs, learnt: Learnt) -> float:
    """The crowd's accuracy by Laplace's rule, which is what a new worker is taken to have."""
    return min(float(learnt["hits"].counts.sum() + 1) / (pairs.n_labels + 2), 1 - 1e-12)


def accuracy_with_newcomer(pairs: Pairs, learnt: Learnt) -> Floats:
    """Each worker's accuracy and then a new worker's, which those without labels share."""
    accuracy = np.append(worker_accuracy(pairs, learnt), np.nan)
    return np.nan_to_num(accuracy, nan=typical_accuracy(pairs, learnt))


def log_odds(accuracy: Any, n_classes: int) -> Floats:
    """What a one-coin worker's label adds to its class."""
    return np.log(accuracy * (n_classes - 1) / (1 - accuracy))

"""Labels as three parallel arrays, and the sums that the equations are written in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass
class Fit:
    q: Array
    n_iter: int = 0
    history: list[float] = field(default_factory=list)
    judged_by: Array | None = None
    """What the workers' accuracy is measured against, where that is not q."""
    silent: Array | None = None
    """The probabilities of a task without labels, where a method has some."""
    scores: Array | None = None
    """[score or its standard error, task]."""


class Votes(Protocol):
    """What the twin reads of a LabelMatrix, which it may not import."""

    @property
    def tasks(self) -> Array: ...
    @property
    def workers(self) -> Array: ...
    @property
    def classes(self) -> Array: ...
    @property
    def counts(self) -> Array: ...
    @property
    def n_tasks(self) -> int: ...
    @property
    def n_classes(self) -> int: ...
    @property
    def n_labels(self) -> int: ...
    def to_csr(self) -> tuple[Array, Array, Array]: ...


class Labels:
    """Label e is the answer label[e] of worker[e] on task[e]. Tasks without labels are left out."""

    def __init__(self, votes: Any, gold: Mapping[Any, Any]) -> None:
        indptr, self.worker, self.label = votes.to_csr()
        self.labelled = np.diff(indptr) > 0
        self.task_size = np.diff(indptr)[self.labelled]
        self.task = np.repeat(np.arange(len(self.task_size)), self.task_size)
        self.n_tasks, self.n_labels = len(self.task_size), len(self.label)
        self.n_workers, self.n_classes = votes.n_workers, votes.n_classes
        self.task_ids, self.worker_ids, self.classes = votes.tasks, votes.workers, votes.classes
        self.is_ordered = votes.ordered
        self.said = np.eye(self.n_classes)[self.label]
        self.worker_size = self.by_worker(np.ones(self.n_labels))
        self.all_gold = np.array(
            [[t in gold and gold[t] == k for k in votes.classes] for t in votes.tasks], float
        )
        self.gold = self.all_gold[self.labelled]
        self.has_gold = self.gold.any(axis=1)

    def by_task(self, values: Array) -> Array:
        return sums(self.task, values, self.n_tasks)

    def by_worker(self, values: Array) -> Array:
        return sums(self.worker, values, self.n_workers)

    def counts(self, q: Array) -> Array:
        """[worker, given, ...]: the sum of q[task, ...] over each worker's labels of each class."""
        cells = self.worker * self.n_classes + self.label
        table = sums(cells, q[self.task], self.n_workers * self.n_classes)
        return table.reshape(self.n_workers, self.n_classes, *q.shape[1:])

    def right(self, q: Array) -> Array:
        """Each worker's expected number of right labels."""
        return self.by_worker(q[self.task, self.label])

    def tally(self, weights: Array | None = None) -> Array:
        return self.by_task(self.said * (1 if weights is None else weights[self.worker, None]))

    def vote_shares(self, weights: Array | None = None) -> Array:
        tally = self.tally(weights)
        tally[tally.sum(axis=1) == 0] = 1
        return self.with_gold(normalised(tally))

    def with_gold(self, q: Array) -> Array:
        return np.where(self.has_gold[:, None], self.gold, q)

    def posterior(self, log_joint: Array) -> tuple[Array, float]:
        """Normalise [task, class] or [task, type, class]. Also returns the log-likelihood."""
        states = log_joint.reshape(self.n_tasks, -1, self.n_classes)
        states = np.where((self.has_gold[:, None] & (self.gold == 0))[:, None], -np.inf, states)
        top = states.max(axis=(1, 2), keepdims=True)
        weights = np.exp(states - top)
        total = weights.sum(axis=(1, 2), keepdims=True)
        return (weights / total).reshape(log_joint.shape), float((top + np.log(total)).sum())

    def one_coin_posterior(self, p: Array, prior: Array) -> tuple[Array, float]:
        right = p[self.worker, None]
        chance = np.where(self.said, right, (1 - right) / (self.n_classes - 1))
        return self.posterior(np.log(prior) + self.by_task(np.log(chance)))

    def all_tied(self) -> bool:
        return bool((is_top(self.vote_shares()).sum(axis=1) > 1).all())

    def has_settled(self, history: list[float], tol: float) -> bool:
        return len(history) > 1 and abs(history[-1] - history[-2]) / self.n_labels < tol

    def change(self, new: Array, old: Array) -> float:
        return float(np.abs(new - old).sum() / 2 / self.n_tasks)


def meetings(data: Labels, least_labels: int, is_named: Any = True) -> tuple[Array, Array, Array]:
    """The 256 busiest workers, with the tasks that each two share and those they agree on."""
    counts = data.worker_size * is_named
    compared = counts >= least_labels
    if compared.sum() > 256:
        last = np.sort(counts)[-256]
        compared = counts >= last if (counts >= last).sum() <= 1024 else counts > last
    sheet = np.full((data.n_tasks, data.n_workers), data.n_classes)
    np.minimum.at(sheet, (data.task, data.worker), data.label)
    said = [1.0 * (sheet[:, compared] == k) for k in range(data.n_classes)]
    present = np.sum(said, axis=0)
    return np.flatnonzero(compared), present.T @ present, np.sum([x.T @ x for x in said], axis=0)


def normalised(weights: Array, axis: int = -1) -> Array:
    return weights / weights.sum(axis=axis, keepdims=True)


def softmax(scores: Array) -> Array:
    return normalised(np.exp(scores - scores.max(axis=-1, keepdims=True)))


def is_top(q: Array) -> Array:
    """The likeliest classes, to within rounding."""
    return q >= q.max(axis=1, keepdims=True) * (1 - 1e-9)


def winners(q: Array) -> Array:
    return is_top(q).argmax(axis=1)


def logit(p: Any) -> Array:
    return np.log(p / (1 - p))


def sigmoid(x: Array) -> Array:
    return np.exp(-np.logaddexp(0, -x))


def sums(group: Array, values: Array, size: int) -> Array:
    totals = np.zeros((size, *values.shape[1:]))
    np.add.at(totals, group, values)
    return totals

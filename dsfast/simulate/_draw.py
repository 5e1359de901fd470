"""What all simulated crowds share: the truth, who labels each task, and the result."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._labels.matrix import LabelMatrix
from .._utils.checks import MAX_COUNT, count_within_limit, distributions, whole_number
from .._utils.memory import require_memory
from .._utils.types import Codes, Flags, Floats
from ..errors import InputError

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


class Draw:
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
        self.workers = distinct_workers(self.rng, n_tasks, n_workers, per_task)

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


def distinct_workers(rng: np.random.Generator, n_tasks: int, n_workers: int, size: int) -> Codes:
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


def for_each_worker(values: Floats, name: str, n_workers: int, shape: tuple[int, ...]) -> Floats:
    full = (int(n_workers), *shape)
    if values.shape not in (shape, full):
        one = f"one matrix of the shape {shape}" if shape else "one number"
        raise InputError(
            f"{name} must be {one}, or one for each of the {n_workers:,} workers, "
            f"not of the shape {values.shape}"
        )
    require_memory(32 * math.prod(full), f"the workers' {name}")
    return np.broadcast_to(values, full).copy()

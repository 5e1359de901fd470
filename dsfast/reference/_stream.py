"""A stream from nothing, on dense tables [worker, given, true]. docs/serving.md has the method."""

from collections.abc import Sequence
from copy import copy
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._default import Sources, Tilts, fit_sources, skew_evidence, tempered, trust_of
from ._default_lists import caution_of
from ._labels import Array, Labels, normalised, softmax

_Task = tuple[Array, Array, int]
"""Its workers, their classes, and its gold or -1."""
_WINDOW = 32768


class Stream:
    """The pure-NumPy twin of `dsfast.Stream`, from nothing.

    It does not search for copies, so it agrees with the compiled stream until that finds some. It
    is for at most 2,048 named workers and 255 votes on a task, and never closes a task by itself.

    Parameters
    ----------
    classes : sequence
        From 2 to 32, and all that will come.
    half_life : float or None, default 500
        As in `dsfast.Stream`.

    Examples
    --------
    >>> import dsfast
    >>> twin = dsfast.reference.Stream(["ok", "spam"])
    >>> twin.add("post-1", "ana", "spam").round(2).tolist()
    [0.25, 0.75]
    """

    def __init__(self, classes: Sequence[Any], half_life: float | None = 500) -> None:
        self._classes, self._decay = list(classes), 0.5 ** (1 / (half_life or np.inf))
        self._index: dict[Any, int] = {}
        self._open: dict[Any, dict[Any, int]] = {}
        self._gold: dict[Any, int] = {}
        self._history: list[_Task] = []
        self._n_votes, self._n_to_refit, k = 0, 64, len(classes)
        by_class = [(name, float, k) for name in ("lean", "labels", "correct")]
        numbers = [(name, float) for name in ("skill", "checked", "surprise", "alarm")]
        # The last is blank, and stands for any new worker.
        self._workers: Any = np.zeros(1, [*numbers, *by_class, ("counts", float, (k, k))])
        self._tasks, self._answers, self._dependence = np.zeros(k), np.zeros(k), np.zeros(3)
        self._fit_crowd()

    @property
    def accuracy(self) -> dict[Any, float]:
        """Each worker's expected share of right labels."""
        own = self._workers[:-1]
        shares = own["correct"].sum(axis=1) / own["labels"].sum(axis=1)
        return dict(zip(self._index, shares.tolist(), strict=True))

    def add(self, task: Any, worker: Any, label: Any) -> Array:
        """Take a vote.

        Parameters
        ----------
        task, worker, label : hashable
            As in `dsfast.Stream.add`.

        Returns
        -------
        float64 array of shape (n_classes,)
            The task's probabilities so far.
        """
        self._open.setdefault(task, {})[worker] = self._classes.index(label)
        return self._infer(self._read(task)).q

    def add_gold(self, task: Any, label: Any) -> None:
        """Give a task's true class.

        Parameters
        ----------
        task, label : hashable
            As in `dsfast.Stream.add_gold`.
        """
        self._gold[task] = self._classes.index(label)

    def close(self, task: Any) -> Array:
        """Learn from a task.

        Parameters
        ----------
        task : hashable
            An open one, with votes.

        Returns
        -------
        float64 array of shape (n_classes,)
            Its final probabilities.
        """
        for worker in self._open[task]:
            if self._index.setdefault(worker, len(self._index)) == len(self._workers) - 1:
                self._workers = np.append(self._workers, self._workers[-1:])
        workers, labels, gold = read = self._read(task)
        del self._open[task]
        found, own = self._infer(read), self._workers
        self._history.append(read)
        if self._decay < 1 and (len(workers) > 1 or gold >= 0):
            surprise = (own["surprise"][workers] + found.surprise).clip(0)
            own["alarm"][workers[surprise > 10]] = len(self._history)
            own["surprise"][workers] = surprise * (surprise <= 10)
        self._count(read, len(self._history), found, self._shares())
        tilts, counts = self._tilts_of(workers)[:2]
        tilts.step(self._crowd, counts)
        own["skill"][workers], own["lean"][workers] = tilts.skill, tilts.lean
        self._n_votes += len(workers)
        self._allowance -= np.bincount(labels, minlength=len(self._classes))
        if self._n_to_refit <= self._n_votes < _WINDOW:
            self._refit()
        elif self._allowance.min() < 0:
            self._fit_crowd()
        return found.q

    def _read(self, task: Any) -> _Task:
        votes = self._open[task]
        workers = np.array([self._index.get(worker, -1) for worker in votes])
        return workers, np.array(list(votes.values())), self._gold.get(task, -1)

    def _shares(self) -> Array:
        return normalised(self._tasks + self._tilts.in_use)

    def _tilts_of(self, workers: Array) -> tuple[Tilts, Array, Array]:
        """Also returns their trusted counts, and their trust."""
        own, tilts = self._workers[workers], copy(self._tilts)
        given = own["counts"].sum(axis=2)
        tilts.skill, tilts.lean, tilts.is_given = own["skill"], own["lean"], given > 0
        trust = trust_of(given, own["checked"], np.ones(len(own)))[0]
        return tilts, trust[:, None, None] * own["counts"], trust

    def _infer(self, task: _Task) -> SimpleNamespace:
        (workers, labels, gold), shares, k = task, self._shares(), len(self._classes)
        (tilts, counts, trust), each = self._tilts_of(workers), np.arange(len(workers))
        met, said = counts.sum(axis=1), np.eye(k)[labels]
        table = normalised(counts + tilts.strength * tilts.expected(self._crowd), axis=1)
        n, usual = met.sum(axis=1, keepdims=True), np.sort([shares, self._usual], axis=0)
        excess = met - np.clip(met, n * usual[0], n * usual[1])
        ratio = 1 + self._skew_weight * excess / shares / (n - trust[:, None] + 2)
        skew = np.clip(1, ratio.min(axis=0), ratio.max(axis=0).clip(1e-6))
        logs = np.log(shares.clip(1e-6 / k) * skew) + np.log(chance := table[each, labels]).sum(
            axis=0
        )
        r, guess = softmax(logs[None])[0], normalised(tilts.in_use)
        q = tempered(logs[None], said.sum(axis=0)[None], guess, self._caution, self._doubt)[0]
        z = self._own_share * r + (1 - self._own_share) * said.mean(axis=0)
        if gold >= 0:
            r = q = z = np.eye(k)[gold]
        by_own_counts = (counts[each, labels] + 3 * chance) / (met + 3)
        others = r / chance, r / chance * tilts.in_use / shares.clip(1e-6 / k)
        expected = (normalised(np.array(others)) * by_own_counts).sum(axis=2).max(axis=0)
        accuracy = np.einsum("wkk->wk", table)
        u, most = (
            z @ (x.sum(axis=0) ** 2 - (x**2).sum(axis=0)) / len(workers)
            for x in (said - accuracy, np.sqrt(accuracy * (1 - accuracy)))
        )
        surprise = -np.log(tilts.n_in_use * expected)
        return SimpleNamespace(z=z, q=q, dependence=np.array([u, u * u, most]), surprise=surprise)

    def _count(self, task: _Task, number: int, found: SimpleNamespace, shares: Array) -> None:
        (workers, labels, gold), each = task, np.arange(len(task[0]))
        own, n_before = self._workers[workers], self._workers["labels"].sum()
        is_checked, lost = len(workers) > 1 or gold >= 0, own["labels"].sum()
        if is_checked:
            keep = self._decay / (own["checked"] * (1 - self._decay)).clip(1)
            alarmed = own["alarm"] == number
            keep[alarmed] = np.minimum(keep, 50 / (own["checked"] + 1e-100))[alarmed]
            for name in "checked", "labels", "correct", "counts":
                own[name].T[...] *= keep
            own["correct"][alarmed] = own["labels"][alarmed] * shares
            own["counts"][alarmed] = own["counts"][alarmed].sum(axis=2, keepdims=True) * shares
        keep = 1 - (lost - own["labels"].sum()) / (n_before + 1e-100)
        own["checked"] += is_checked
        own["labels"][each, labels] += 1
        own["correct"][each, labels] += found.q[labels]
        own["counts"][each, labels] += found.z
        self._workers[workers] = own
        self._tasks, self._answers = keep * self._tasks + found.z, keep * self._answers + found.q
        self._dependence = keep * self._dependence + found.dependence

    def _fit_crowd(self) -> None:
        own = self._workers
        given, n_votes = own["counts"].sum(axis=2), own["labels"].sum(axis=0)
        trust, self._own_share, self._doubt, in_use = trust_of(
            given, own["checked"], np.ones(len(own))
        )
        counts = trust[:, None, None] * own["counts"]
        tilts = self._tilts = Tilts(given > 0, in_use)
        met, unevenness, self._skew_weight = counts.sum(axis=1), 0.0, 0.0
        if n_workers := len(self._index):
            evidence = skew_evidence(met, self._shares(), n_workers, tilts.n_in_use)
            self._skew_weight, unevenness = evidence[1:]
        self._usual = normalised(met.sum(axis=0) + 1e-300)
        tilts.table(counts, trust, 12, unevenness)
        tilts.limit_leans(unevenness)
        self._crowd, own["skill"], own["lean"] = tilts.crowd, tilts.skill, tilts.lean
        self._caution = caution_of(self._dependence, self._answers.sum(), tilts.spread)
        self._allowance = n_votes.clip(max=max(4 * n_workers, 1024))

    def _refit(self) -> None:
        """A whole fit gives the parameters by which the tasks are scored and counted anew."""
        own, (workers, labels, gold) = self._workers, zip(*self._history, strict=True)
        csr = np.cumsum([0, *map(len, workers)]), np.hstack(workers), np.hstack(labels)
        tasks, names, classes = (np.arange(len(x)) for x in (gold, self._index, self._classes))
        sizes = {"n_workers": len(names), "n_classes": len(classes), "ordered": False}
        votes = SimpleNamespace(
            to_csr=lambda: csr, tasks=tasks, workers=names, classes=classes, **sizes
        )
        data = Labels(votes, {task: k for task, k in enumerate(gold) if k >= 0})
        ending = fit_sources(data, Sources(names, np.ones(len(names))), 20, 1e-3, None)
        z, self._dependence = ending.statistics
        is_checked = ((data.task_size > 1) | data.has_gold)[data.task]
        own["counts"][:-1], own["checked"][:-1] = data.counts(z), data.by_worker(1.0 * is_checked)
        self._tasks, self._answers = z.sum(axis=0), ending.q.sum(axis=0)
        self._fit_crowd()
        found, shares = list(map(self._infer, self._history)), self._shares()
        own["checked"] = own["labels"] = own["correct"] = own["counts"] = 0
        self._tasks, self._answers, self._dependence = 0 * shares, 0 * shares, np.zeros(3)
        for number, task in enumerate(self._history):
            self._count(task, number + 1, found[number], shares)
        self._fit_crowd()
        self._n_to_refit = int(1.5 * self._n_votes)

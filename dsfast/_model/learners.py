"""How a stream scores its tasks and learns from them. docs/serving.md has the method."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import _core
from .._core.score import Scorer
from .._core.shard import Counts, Pairs, padded_width
from .._em.stats import Stats, count_tasks, sum_by_worker
from .._labels.coded import assemble, is_nameless
from .._labels.columns import Column
from .._methods import recent
from .._methods.auto import DEPENDENCE, tempering
from .._methods.auto_tables import SETTLING_STEPS, TableAuto
from .._methods.sources import Groups
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Values
from .._utils.values import index_of, to_array
from ..errors import InputError
from .parts import Parts
from .updating import updated

Votes = dict[Any, Any]
"""From a worker to their class. The nameless one has a dict from class to its number of votes."""
Fields = tuple[Any, float, bool, tuple[float, ...]]
"""Those of an `Answer`."""

MOST_SAMPLED = 2048
"""What the workers have in common is fitted on at most so many of them."""
FIRST_REFIT, REFIT_GROWTH = 64, 1.5
"""A young stream fits all of its votes again at so many, and whenever they grow by this factor."""
WAIT_PER_SAMPLED, LEAST_WAIT = 4.0, 1024.0
"""The crowd is fitted again once a class has doubled its votes, or has so many more per worker."""
BATCH_SHARE = 0.25
"""Of the labels that a model has: the most that wait for an update."""


class Learner(Protocol):
    is_young: bool
    known: dict[Any, int]
    """The index of the workers of its start and of all the tasks since. It is never replaced."""

    def answer(self, votes: Votes) -> Fields: ...

    def learn(self, votes: Votes, gold: int) -> Fields:
        """`gold` is a class or -1. Returns the answer from before it learnt."""

    def model(self) -> Parts: ...

    def state(self) -> list[Floats]:
        """What it needs beside its model to go on exactly as it would have."""


def entries_of(votes: Votes) -> Iterator[tuple[Any, int, int]]:
    """Each worker and class, with their number of votes."""
    for worker, given in votes.items():
        for code, number in given.items() if isinstance(given, dict) else [(given, 1)]:
            yield worker, code, number


def learner_for(model: Parts, decay: float, is_young: bool, state: list[Floats] | None) -> Learner:
    """`decay` is the share of a worker's evidence that outlasts one more label of theirs."""
    if type(model.method) is TableAuto and len(model.classes) > 1 and model.correction is None:
        return _ByTask(model, decay, is_young, state)
    return _ByBatch(model, decay)


class Crowd(NamedTuple):
    """What the workers have in common, which stays as it is between two fits of it."""

    off_diagonal: Floats
    diagonal: Floats
    use: Floats
    usual: Floats
    """[class]: its share of the labels."""
    skill_variance: float
    lean_variance: float
    spread: float
    skew_weight: float
    own_share: float
    guess: Floats
    tempering: Floats


_NUMBERS = "group", "worth", "surprise", "alarm_task", "skill", "checked"
_BESIDE_MODEL = "surprise", "alarm_task", "skill", "lean"


@cache
def _record(n_classes: int) -> np.dtype[Any]:
    """The compiled learner's `Record`, with the arrays that follow it."""
    by_class = [(name, float, (n_classes,)) for name in ("lean", "labels", "correct")]
    counts = "counts", float, (n_classes, n_classes)
    return np.dtype([*((name, float) for name in _NUMBERS), *by_class, counts])


def _fields(records: Floats, n_classes: int) -> Any:
    return records.view(_record(n_classes))[:, 0]


def _sample(n_workers: int, votes: Codes) -> Values:
    """Of a large crowd, half are evenly spaced. The latest votes bring in the busiest."""
    if n_workers <= MOST_SAMPLED:
        return np.arange(n_workers)
    spaced = np.arange(0, n_workers, 2 * n_workers // MOST_SAMPLED + 1)
    return np.union1d(spaced, votes[-MOST_SAMPLED // 2 :, 1])


class _ByTask:
    """Around the compiled learner, which takes each task as it closes.

    Such steps settle on the nearest explanation of the labels, and a whole fit finds better ones.
    So while it `is_young`, with all that it has learnt among the recent votes, it also fits those.
    """

    def __init__(
        self, model: Parts, decay: float, is_young: bool, state: list[Floats] | None
    ) -> None:
        method, workers, pairs, stats, _, self._classifier, votes, _ = model
        assert isinstance(method, TableAuto)
        self._method, self._n_classes, self.is_young = method, (k := pairs.n_classes), is_young
        require_memory(16 * pairs.n_workers * (k + 2) ** 2, "the workers' counts")
        room = np.zeros((recent.WINDOWS[-1], 4), np.int32)
        room[: len(votes)] = votes
        self.known = index_of(workers)
        arrays = np.zeros((pairs.n_workers, len(_NUMBERS) + k * (3 + k))), np.zeros(4 + 2 * k), room
        self._core = _core.kernels.Learner(tuple(model.classes.index), self.known, *arrays, decay)
        self.answer, self._core.n_recent = self._core.answer, len(votes)
        self._load(pairs, stats)
        self._fit_crowd(np.arange(pairs.n_workers if state is None else 0))
        self._n_to_refit = max(int(REFIT_GROWTH * len(votes)), FIRST_REFIT)
        if state is not None:
            self._resume(state)
        self._schedule()

    def learn(self, votes: Votes, gold: int) -> Fields:
        answer = self._core.learn(votes, gold)
        if self._core.n_recent >= self._n_due or self._core.is_stale:
            self._keep_up()
        return answer

    def model(self) -> Parts:
        core, workers = self._core, to_array(list(self.known))
        votes = core.recent[: core.n_recent].copy()
        pairs, stats = self._statistics(self._workers)
        return Parts(self._method, workers, pairs, stats, None, self._classifier, votes)

    def state(self) -> list[Floats]:
        core, own = self._core, (self._workers[name] for name in _BESIDE_MODEL)
        arrays = self._n_to_refit * self.is_young, core.totals, core.pools, core.allowance
        return [np.array(x, float) for x in (*arrays, *own, *self._crowd)]

    def _resume(self, state: list[Floats]) -> None:
        if [x.shape for x in state] != [x.shape for x in self.state()]:
            raise InputError("the arrays of its stream do not match its model")
        n_to_refit, self._core.totals[:], self._core.pools[:], allowance, *rest = state
        self._n_to_refit, self.is_young = int(n_to_refit), bool(n_to_refit)
        for name in _BESIDE_MODEL:
            self._workers[name] = rest.pop(0)
        self._follow(Crowd._make(rest), allowance)

    @property
    def _workers(self) -> Any:
        return _fields(self._core.records[: len(self.known)], self._n_classes)

    def _load(self, pairs: Pairs, stats: Stats) -> None:
        own, at, k = self._workers, (pairs.worker, pairs.label), self._n_classes
        own["group"], own["worth"] = recent.numbered(Groups(stats["group"], stats["worth"]))
        own["checked"], own["labels"][at] = stats["checked"], pairs.count
        own["correct"][at] = stats["correct"].by_pair[:, 0]
        own["counts"][at] = stats["confusion"].by_pair[:, :k]
        tasks = stats["confusion"].by_state[:k], stats["correct"].by_state
        self._core.totals[:] = np.hstack([pairs.n_labels, *(stats[x] for x in DEPENDENCE), *tasks])
        self._pool(np.flatnonzero(own["group"]))

    def _statistics(self, workers: Any) -> tuple[Pairs, Stats]:
        k, totals = self._n_classes, self._core.totals
        worker, label = at = tuple(x.astype(np.int32) for x in workers["labels"].nonzero())
        pairs = Pairs(worker, label, workers["labels"][at], len(workers), k)
        counts = Counts(np.zeros((pairs.size, padded_width(k))), np.zeros(padded_width(k)))
        counts.by_pair[:, :k], counts.by_state[:k] = workers["counts"][at], totals[4 : 4 + k]
        return pairs, {
            "correct": Counts(workers["correct"][at][:, None], totals[4 + k :].copy()),
            "confusion": counts,
            **{name: workers[name].copy() for name in ("checked", *Groups._fields)},
            **dict(zip(DEPENDENCE, totals[1:4].tolist(), strict=True)),
        }

    def _pool(self, positions: Values) -> None:
        """Make the groups' records from their members'."""
        self._members, members = positions, self._workers[positions]
        group = members["group"].astype(int)
        records = np.zeros((group.max(initial=0) + 1, self._core.records.shape[1]))
        pools = _fields(records, self._n_classes)
        for name in "worth", "skill", "lean":
            pools[name][group] = members[name]
        pools["worth"] = pools["worth"].clip(1)
        for name in "checked", "counts":
            np.add.at(pools[name], group, members[name])
        self._core.set_pools(records)

    def _fit_crowd(self, sample: Values) -> None:
        """The fit's whole M-step, for these workers."""
        workers, method = self._workers, self._method
        pairs, stats = self._statistics(workers[sample])
        sources, trust, counts = method.settled(pairs, stats)
        tilts = _core.kernels.Tilts(trust)
        tilts.fit(counts, SETTLING_STEPS)
        pools, group = _fields(self._core.pools, self._n_classes), stats["group"].astype(int)
        for name, values in ("skill", tilts.skill), ("lean", tilts.lean):
            workers[name][sample] = values = values[sources.of_worker[:-1]]
            pools[name][group[group > 0]] = values[group > 0]
        guess = trust.even if (fixed := method.fixed_shares) is None else fixed
        settings = tempering(trust.doubt, tilts.spread, stats, count_tasks(stats))
        n_votes = np.bincount(pairs.label, pairs.count, self._n_classes)
        allowance = np.minimum(n_votes, max(WAIT_PER_SAMPLED * len(sample), LEAST_WAIT))
        self._follow(Crowd(*tilts.crowd(), guess, np.array(settings)), allowance)

    def _follow(self, crowd: Crowd, allowance: Floats) -> None:
        self._crowd = crowd
        self._core.set_crowd(crowd, allowance, self._method.class_prior is not None)

    def _keep_up(self) -> None:
        """Search the recent votes, and fit the crowd or everything again, where that is due."""
        core, n_workers = self._core, len(self.known)
        votes = core.recent[: core.n_recent]
        window, is_done = recent.due(votes, self._n_seen, n_workers)
        self.is_young &= len(votes) < len(core.recent)
        if self.is_young and len(votes) >= self._n_to_refit:
            self._refit(votes)
        elif self._regroup(window) or core.is_stale:
            self._fit_crowd(_sample(n_workers, votes))
        if is_done and not self.is_young:
            core.n_recent = 0
        self._schedule()

    def _regroup(self, votes: Codes, as_first_fit: bool = False) -> bool:
        workers = self._workers
        groups = Groups(workers["group"], workers["worth"])
        if change := recent.regrouped(self._method, votes, groups, self._members, as_first_fit):
            own = workers[change.workers]
            own["group"], own["worth"] = change.groups
            keeps = change.keeps(n_labels := own["labels"].sum(axis=1))
            for name in "checked", "labels", "correct", "counts":
                own[name].T[...] *= keeps
            workers[change.workers] = own
            self._core.totals[0] -= n_labels @ (1 - keeps)
            self._pool(change.workers[own["group"] > 0])
        return change is not None

    def _refit(self, votes: Codes) -> None:
        """The groups are sought anew: in all the votes as a fit would, and then in the latest."""
        workers, everyone = self._workers, np.arange(len(self.known))
        workers["group"][self._members], workers["worth"][self._members] = 0, 1
        self._pool(everyone[:0])
        self._regroup(votes, as_first_fit=True)
        self._regroup(votes[-recent.WINDOWS[0] :])
        groups = Groups(workers["group"].copy(), workers["worth"].copy())
        self._load(*recent.fitted(self._method, votes, groups))
        self._fit_crowd(everyone)
        self._core.recount()
        self._fit_crowd(everyone)
        self._n_to_refit = int(REFIT_GROWTH * len(votes))

    def _schedule(self) -> None:
        self._n_seen, step = self._core.n_recent, recent.WINDOWS[0]
        self._n_due = (self._n_seen // step + 1) * step
        if self.is_young:
            self._n_due = min(self._n_due, self._n_to_refit)


class _ByBatch:
    """For models that the compiled learner cannot hold.

    Closed tasks wait for an update until they are enough to pay for it.
    """

    is_young = False

    def __init__(self, model: Parts, decay: float) -> None:
        self._decay, self.known = decay, index_of(model.workers)
        self._start(model)

    def _start(self, model: Parts) -> None:
        self._model, self._classes = model, list(model.classes.index)
        self._scorer = Scorer(
            model.rule(), self.known.copy(), model.classes.index, lambda x: not is_nameless(x), int
        )
        self._workers: list[int] = []
        self._labels: list[int] = []
        self._right: list[float] = []
        self._tasks: list[tuple[int, int]] = []  # each one's number of votes, and its gold
        size = model.pairs.size + len(model.stats.get("cells", model.pairs).count)
        self._n_due = max(min(BATCH_SHARE * model.pairs.n_labels, max(size, recent.WINDOWS[0])), 8)

    def _scored(self, votes: Votes) -> tuple[Fields, list[Any], list[int]]:
        """Also returns the worker and the class of each vote."""
        workers, codes = [], []
        for worker, code, number in entries_of(votes):
            workers += [worker] * number
            codes += [code] * number
        return self._scorer.score_one(workers, [self._classes[k] for k in codes]), workers, codes

    def answer(self, votes: Votes) -> Fields:
        return self._scored(votes)[0]

    def learn(self, votes: Votes, gold: int) -> Fields:
        answer, workers, codes = self._scored(votes)
        self._workers += [self.known.setdefault(x, len(self.known)) for x in workers]
        self._labels += codes
        self._right += [answer[-1][code] if gold < 0 else code == gold for code in codes]
        self._tasks.append((len(codes), gold))
        if len(self._labels) >= self._n_due:
            self.model()
        return answer

    def model(self) -> Parts:
        if self._tasks:
            self._start(self._updated())
        return self._model

    def _updated(self) -> Parts:
        old, (sizes, gold) = self._model, np.array(self._tasks, np.int32).T.copy()
        task, worker, label = triples = (
            Column(np.arange(len(sizes), dtype=np.int32).repeat(sizes), np.arange(len(sizes))),
            Column(np.array(self._workers, np.int32), to_array(list(self.known))),
            Column(np.array(self._labels, np.int32), old.classes.values),
        )
        is_checked, size = ((sizes > 1) | (gold >= 0))[task.codes], len(old.workers)
        n_checked = np.bincount(worker.codes, is_checked, size)[:size]
        past = old.stats["checked"] * (1 - self._decay) * (n_checked > 0)
        keeps = self._decay**n_checked / past.clip(1)
        if self._decay < 1:  # the compiled learner's alarm, on how often they are right
            n_right = np.bincount(worker.codes, is_checked * self._right, size)[:size]
            right = sum_by_worker(old.pairs, old.stats["correct"].by_pair[:, 0])
            usual, even = (right + 1) / (old.pairs.worker_count + 2), 1 / max(len(old.classes), 2)
            surprise = n_right * np.log(even / usual)
            surprise += (n_checked - n_right) * np.log((1 - even) / (1 - usual))
            left = _core.kernels.LEFT_AT_ALARM / old.stats["checked"].clip(1)
            keeps = np.where(surprise > _core.kernels.ALARM, np.minimum(keeps, left), keeps)
        keep = float(keeps @ old.pairs.worker_count) / max(old.pairs.n_labels, 1e-100)
        batch = assemble(triples, label.values, "keep")
        return updated(old, self.known, keeps, keep, batch, gold if gold.max() >= 0 else None)

    def state(self) -> list[Floats]:
        return []

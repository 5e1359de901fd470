"""The default with many classes, on dense tables [source, true, given], and what both forms share.

docs/methods/default.md has the equations.
"""

from typing import Any, NamedTuple

import numpy as np

from ._labels import Array, Labels, normalised, softmax, sums


class Ending(NamedTuple):
    q: Array
    n_iter: int
    skill: Array
    """As the last round left it."""
    statistics: Any = None
    """With tables: the z[task, class] that the counts hold, and the sums of dependence."""


class Trust(NamedTuple):
    """The votes, each a source's label with the weight d, and how far they are trusted."""

    task: Array
    source: Array
    label: Array
    d: Array
    by_source: Array
    own_share: float
    doubt: float
    in_use: Array
    given: Array
    """[source, class]"""
    start: Array
    """[task, class]: the first vote."""

    def by_task(self, x: Any) -> Array:
        return sums(self.task, self.d[:, None] * x, len(self.start))

    def counted(self, z: Array) -> Array:
        """[source, given, true]"""
        n_sources, k = self.given.shape
        cells = self.source * k + self.label
        return sums(cells, self.d[:, None] * z[self.task], n_sources * k).reshape(-1, k, k)

    def dependence(self, r: Array, said: Array, accuracy: Array) -> Array:
        """`r` is by task, and the next two by vote."""
        meeting, of_vote = np.unique(self.task * len(self.given) + self.source, return_inverse=True)

        def products(x: Array) -> Array:
            """[task]: the sum of x[source] x[another source], given the class, for each vote."""
            own = sums(of_vote, self.d[:, None] * x, len(meeting))
            cross = self.by_task(x) ** 2 - sums(meeting // len(self.given), own**2, len(r))
            return (r * cross / self.by_task(1)).sum(axis=1)

        u = products(said - accuracy)
        most = products(np.sqrt((accuracy * (1 - accuracy)).clip(0))).sum()
        return np.array([u.sum(), u @ u, most])


def caution_of(sums: Array, n_tasks: float, spread: float) -> float:
    """From those of `Trust.dependence`."""
    dependence = max(sums[0] - 1.5 * np.sqrt(sums[1]), 0) / (abs(sums[2]) + 1e-9)
    dependence += 2 / (n_tasks + 1) + 0.08 * min(spread, 0.3)
    return float(dependence**2 / (dependence**2 + 0.01**2))


def _moments(counts: Array, shares: Any, purity: Any, unit: Any = 1) -> tuple[Array, Array]:
    """Each row's excess and room. Rows lie along the last axis, and a task adds at most `unit`."""
    n, own = counts.sum(axis=-1), (counts * np.minimum(counts, unit)).sum(axis=-1)
    pairs, cross = (n**2 - own).clip(0), (counts * shares).sum(axis=-1) / (n + 1e-100)
    excess = (counts**2).sum(axis=-1) - own - pairs * (2 * cross - purity)
    return excess / (n + 10), pairs * np.clip(1 - purity, 0, 1) / (n + 10)


def _spread(*rows: Any) -> float:
    excess, room = _moments(*rows)
    return float(max(excess.sum(), 0) / (room.sum() + 1e-9))


def _strength(spread: Any, least: float, most: float = np.inf) -> Any:
    return np.clip(1 / (spread + 1e-9), least, most)


class _Crowd:
    """The M-step, from z[task, class]. What a row of z lacks is the rest's."""

    def __init__(self, it: Trust, z: Array) -> None:
        (n_sources, k), trust = it.given.shape, it.by_source
        unit, even, n_in_use = (
            it.own_share * trust[:, None],
            normalised(it.in_use),
            max(it.in_use.sum(), 2),
        )
        self.counts = counts = trust[:, None, None] * it.counted(z).transpose(0, 2, 1)
        self.met, right = counts.sum(axis=2), np.einsum("wkk->wk", counts)
        self.errors = errors = (trust[:, None] * it.given - right).clip(0)
        mean = (right.sum() + 1) / (right.sum() + errors.sum() + 2)

        record, shares = np.c_[right.sum(axis=1), errors.sum(axis=1)], np.array([mean, 1 - mean])
        strength = _strength(_spread(record, shares, shares @ shares, unit), 3, 1000)
        accuracy, self.miss = normalised(record + strength * shares).T
        variety = 1 - (errors**2).sum(axis=1) / (errors.sum(axis=1) ** 2 + 1e-100)
        say = np.maximum((accuracy / mean).clip(0, 1) ** 2, variety)
        self.confused = confused = np.einsum("w,wkj->kj", say, counts) * (1 - np.eye(k))

        tasks, met, said = z.sum(axis=0), self.met.sum(axis=0), say @ errors
        more = _strength(_spread(tasks, even, even @ even), n_in_use) * even
        self.prior, self.usual = normalised(tasks + more), normalised(met + more)
        more = _strength(_spread(said, even, even @ even), n_in_use) * even
        self.habit = habit = normalised(said + more)
        on_rest = errors.sum() + right.sum() - met.sum()
        by_class = np.c_[right.sum(axis=0), met + on_rest * self.prior - right.sum(axis=0)]
        by_class += _strength(_spread(by_class, shares, shares @ shares), 3) * shares
        self.ease = by_class[:, 0] / by_class[:, 1] / _odds(mean) / _odds(habit)

        others = habit * (1 - np.eye(k)) / (1 - habit[:, None])
        spread = min(_spread(confused, others, (others**2).sum(axis=1)), 1)
        self.learnt = n_in_use / (n_in_use + 4) * spread / (spread * confused.sum(axis=1) + 1)
        self.even = 1 - self.learnt * confused.sum(axis=1)

        uneven = _spread(self.met, normalised(met), normalised(met) @ normalised(met), unit)
        self.skew = max(1 / (uneven + 1e-12), 2)
        rows = errors, habit, habit @ habit, unit
        excess, room = _moments(*rows)
        spread = (excess + 3 * _spread(*rows)).clip(0) / (room + 3 + 1e-9)
        self.lean = _strength(spread, max(3, 30 * n_in_use**2 * uneven))
        habits = self.habits(np.arange(n_sources), 0, 0)

        self.odds = accuracy / self.miss
        expected = (self.met * self.accuracy(np.arange(n_sources), habits)).sum(axis=1)
        expected = (expected + strength * accuracy) / (self.met.sum(axis=1) + strength)
        self.odds = self.odds**2 / _odds(expected)

        self.right = p = self.accuracy(np.arange(n_sources), habits)
        wrong = self.learnt[:, None] * confused
        spread_out = (self.even / (1 - habits))[:, :, None] * habits[:, None, :]
        table = np.where(np.eye(k), p[:, :, None], (1 - p[:, :, None]) * (wrong + spread_out))
        own = (((habits**2).sum(axis=1, keepdims=True) - habits**2) / (1 - habits) ** 2).clip(0, 1)
        purity = (wrong * (wrong + 2 * self.even[:, None] * others)).sum(
            axis=1
        ) + self.even**2 * own
        self.spread = _spread(counts, table, p**2 + (1 - p) ** 2 * purity, unit[:, :, None])

    def habits(self, source: Array, out: Any, out_in_all: Any) -> Array:
        """[source, class]: the shares of its wrong answers, with some of those left out."""
        errors, lean = self.errors[source], self.lean[source, None]
        total = (errors.sum(axis=1, keepdims=True) - out_in_all).clip(0) + lean
        return (((errors - out).clip(0) + lean * self.habit) / total).clip(0, 1 - 1e-9)

    def accuracy(self, source: Array, habits: Array) -> Array:
        hit = self.odds[source, None] * self.ease * habits
        return hit / (hit + 1 - habits)

    def log_weights(self, it: Trust, r: Array) -> tuple[Array, Array]:
        """In logs: each task's skew times its chance by class, and its chance under the rest."""
        said, own = np.eye(r.shape[1])[it.label], it.own_share * it.by_source[it.source, None]
        d, left_out = it.d[:, None], own * r[it.task]
        error = d * (own - (left_out * said).sum(axis=1, keepdims=True))
        habits = self.habits(it.source, error * said, error)
        habit, p = (habits * said).sum(axis=1, keepdims=True), self.accuracy(it.source, habits)
        wrong = self.learnt * self.confused.T[it.label] + self.even * habit / (1 - habits)
        count = (self.counts[it.source, :, it.label] - d * left_out).clip(0)
        met, strength = (self.met[it.source] - left_out).clip(0), _strength(self.spread, 3, 1000)
        chance = (count + strength * np.where(said, p, (1 - p) * wrong)) / (met + strength)
        all_met = (self.met.sum(axis=1)[it.source, None] - own).clip(0)
        ratio = (met / self.usual + self.skew) / (all_met + self.skew)
        first = np.flatnonzero(np.diff(it.task, prepend=-1))
        skew = np.clip(1, np.minimum.reduceat(ratio, first), np.maximum.reduceat(ratio, first))
        others = it.by_task(np.log(self.miss[it.source, None] * habit))
        return it.by_task(np.log(chance)) + np.log(skew), others


def _odds(p: Any) -> Any:
    return p / (1 - p)


def _hints(counts: Array) -> Array:
    """From counts[..., given, true]."""
    shares = (counts - 2) / (counts.sum(axis=-1, keepdims=True) + 1e-100)
    return shares * (32 * shares > 1 - 1e-9) * (1 - np.eye(counts.shape[-1]))


def fit_lists(data: Labels, it: Trust, max_iter: int, tol: float, prior: Array | None) -> Ending:
    said = np.eye(data.n_classes)[it.label]
    votes, size = it.by_task(said), it.by_task(1)

    def best(support: Array, most: int) -> Array:
        place = np.argsort(-support.round(9), axis=1, kind="stable").argsort(axis=1)
        return (32 * support >= votes.max(axis=1, keepdims=True) * (1 - 1e-9)) & (place < most)

    r = start = data.with_gold(normalised(it.start * best(votes, 32)))
    counts = it.counted(start)
    hints = _hints(counts)[it.source, it.label] + _hints(counts.sum(axis=0))[it.label]
    listed = best(votes, 32) | best(it.by_task(hints) * (votes == 0), 2)

    def with_rest(z: Array) -> Array:
        return np.c_[z, 1 - z.sum(axis=1)]

    def rest_prior(shares: Array) -> Array:
        return (~listed @ shares)[:, None].clip(1e-100)

    def posterior(logs: Array, of_rest: Array) -> Array:
        return softmax(np.c_[np.where(listed, logs, -np.inf), of_rest])[:, :-1]

    n_iter, change, crowd = 0, np.inf, _Crowd(it, r)
    while n_iter < max_iter and change >= tol:
        (logs, others), skill = crowd.log_weights(it, r), -crowd.miss
        new = posterior(logs + np.log(crowd.prior), others + np.log(rest_prior(crowd.prior)))
        new = data.with_gold(new)
        r, change, n_iter = new, data.change(with_rest(new), with_rest(r)), n_iter + 1
        crowd = _Crowd(it, it.own_share * r + (1 - it.own_share) * start)
    shares, guess = (crowd.prior, normalised(it.in_use)) if prior is None else (prior, prior)
    accuracy = np.c_[crowd.right, 1 - crowd.miss][it.source]
    dependence = it.dependence(with_rest(r), np.c_[said, 0 * it.d], accuracy)
    caution = caution_of(dependence, len(r), crowd.spread)
    (logs, others), left = crowd.log_weights(it, r), rest_prior(shares)
    coolness, power = 1 / (1 + 0.7 * caution * (size - 1)), 0.4 * caution
    typical = (1 - coolness - power) * np.log(max(it.in_use.sum(), 2))
    u = posterior(
        coolness * (logs + np.log(shares)) + power * np.log(votes + guess),
        np.log(left) + coolness * others + typical,
    )
    belief = 1 - it.doubt**2
    vote_share, guess_share = (
        1 - belief + belief * 0.025 * caution,
        belief * (0.025 * caution + 1e-4),
    )
    q = (1 - vote_share - guess_share) * u + (
        vote_share / (size + 1) + guess_share
    ) * guess * listed
    q += vote_share * votes / (size + 1)
    q += (1 - q.sum(axis=1, keepdims=True)) * ~listed * shares / left
    return Ending(data.with_gold(q), n_iter, skill)

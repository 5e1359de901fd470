"""The default, on dense tables [source, given, true]. docs/methods/default.md has the equations."""

from typing import Any, NamedTuple

import numpy as np

from ._copies import Sources, find_bloc, find_copies
from ._labels import Array, Fit, Labels, normalised, sums
from ._ratings import ratings
from ._rules import rules


class _Ending(NamedTuple):
    q: Array
    n_iter: int
    skill: Array
    """As the last round left it."""


def auto(data: Labels, max_iter: int = 30, tol: float = 1e-3, class_prior: Any = None) -> Fit:
    if class_prior is None and data.is_ordered and data.n_classes > 11:
        return ratings(data, max_iter, tol)
    prior = None if class_prior is None else normalised(np.array(class_prior))
    if _are_rules(data):
        return rules(data, class_prior=class_prior, label_silent=False)
    sources = find_copies(data)
    ending = _fit(data, sources, max_iter, tol, prior)
    if with_bloc := find_bloc(data, sources, ending.skill):
        ending = _fit(data, with_bloc, max_iter, tol, prior)
    return Fit(ending.q, ending.n_iter)


def _fit(data: Labels, sources: Sources, max_iter: int, tol: float, prior: Array | None) -> _Ending:
    k, n_tasks = data.n_classes, data.n_tasks
    task, source, label, d = sources.votes(data)

    def by_task(x: Any) -> Array:
        return sums(task, d[:, None] * x, n_tasks)

    def count(z: Array) -> Array:
        return sums(source * k + label, d[:, None] * z[task], data.n_workers * k).reshape(-1, k, k)

    said, given = np.eye(k)[label], sums(source, d[:, None] * np.eye(k)[label], data.n_workers)
    meeting, of_vote = np.unique(task * data.n_workers + source, return_inverse=True)

    is_checked = (np.bincount(meeting // data.n_workers) > 1) | data.has_gold
    checked = sums(source, d * is_checked[task], data.n_workers)
    trust = (checked / (checked + (given.sum(axis=1) - checked) / 10 + 1e-100)).clip(1e-6)
    checks = (checked - 1).clip(0) @ np.isfinite(sources.worth) / 100
    in_use = (5 * k * normalised(given.sum(axis=0) + 1e-9)).clip(1e-6, 1)
    doubt = 1 / (1 + checks**2)
    own_share = max(checks**2 / (checks**2 + max(in_use.sum() - 1, 1) ** 1.5), 1e-3)

    start = data.with_gold(normalised(by_task(said * _variety(given)[source, None])))
    r = normalised(start * _prevalence_tilt(count(start), start.sum(axis=0), normalised(in_use)))
    tilts = _Tilts(given > 0, in_use)

    def log_weights(n_steps: int, fixed: Array | None = None) -> tuple[Array, Array]:
        """An M-step, and then each task's log r. Also returns each source's accuracy by class."""
        z = own_share * r + (1 - own_share) * start
        counts = trust[:, None, None] * count(z)
        shares, own = normalised(z.sum(axis=0) + in_use), own_share * trust
        sizes = given.any(axis=1).sum(), tilts.n_in_use
        skew, unevenness = _skew(task, source, counts.sum(axis=1), shares, own, r, *sizes)
        table = tilts.table(counts, own, n_steps, unevenness)
        totals, left_out = table.sum(axis=1), own[source, None] * r[task]
        above = table[source, label] - d[:, None] * left_out + 1e-9 * own[source, None]
        evidence = by_task(np.log(above / (totals[source] - left_out)))
        logs = evidence + np.log((shares if fixed is None else fixed) * skew)
        return logs, np.einsum("wkk->wk", table) / totals

    n_iter, change = 0, np.inf
    while n_iter < max_iter and change >= tol:
        new = data.posterior(log_weights(1 if n_iter else 3)[0])[0]
        r, change, n_iter = new, data.change(new, r), n_iter + 1
    skill = tilts.skill.copy()
    logs, accuracy = log_weights(1, prior)

    size = by_task(1)

    def products(x: Array) -> Array:
        """[task]: the sum of x[source] x[another source], given the class, for each vote."""
        own = sums(of_vote, d[:, None] * x, len(meeting))
        cross = by_task(x) ** 2 - sums(meeting // data.n_workers, own**2, n_tasks)
        return (r * cross / size).sum(axis=1)

    u = products(said - accuracy[source])
    most = products(np.sqrt((accuracy * (1 - accuracy)).clip(0))[source]).sum()
    dependence = max(u.sum() - 1.5 * np.sqrt(u @ u), 0) / (abs(most) + 1e-9)
    dependence += 2 / (n_tasks + 1) + 0.08 * min(tilts.spread, 0.3)
    caution = dependence**2 / (dependence**2 + 0.01**2)
    guess = normalised(in_use) if prior is None else prior
    vote = (by_task(said) + guess) / (size + 1)
    q = data.posterior(logs / (1 + 0.7 * caution * (size - 1)) + 0.4 * caution * np.log(vote))[0]
    q = (1 - 0.05 * caution - 1e-4) * q + 0.025 * caution * (vote + guess) + 1e-4 * guess
    return _Ending(data.with_gold(q + doubt**2 * (vote - q)), n_iter, skill)


class _Tilts:
    """Each source's expected confusion: the crowd's, tilted by a habit, a skill and some leans."""

    def __init__(self, is_given: Array, in_use: Array) -> None:
        self.is_given, self.in_use, self.spread = is_given, in_use, 0.0
        self.skill, self.lean = np.zeros(len(is_given)), np.zeros(is_given.shape)
        self.habit, self.n_in_use = np.zeros(len(in_use)), max(in_use.sum(), 2)
        self.skill_variance = self.lean_variance = 0.3

    def table(self, counts: Array, own: Array, n_steps: int, unevenness: float) -> Array:
        """The counts with their pseudo-labels. `own` is what one task adds to a source's counts."""
        mean = (np.einsum("wkk->", counts) + 1) / (counts.sum() + 2)
        crowd = self._crowd(counts.sum(axis=0), mean)
        for _ in range(n_steps):
            self.lean_variance = min(self.lean_variance, 1 / (30 * unevenness + 1e-100))
            self._improve(crowd, counts)
        expected, rows = self._expected(crowd), counts.sum(axis=1)
        variety, noise = 1 - (expected**2).sum(axis=1), rows * own[:, None] * mean
        distance = ((counts - rows[:, None] * expected) ** 2).sum(axis=1)
        excess = ((distance - variety * noise) / (rows + 10)).sum()
        room = (variety * (rows**2 - noise).clip(0) / (rows + 10)).sum()
        self.spread = max(excess, 0) / (room + 1e-9)
        return counts + np.clip(1 / (self.spread + 1e-9), 3, 1000) * expected

    def _crowd(self, pooled: Array, mean: float) -> Array:
        k, wrong = self.n_in_use, 1 - np.eye(len(pooled))
        right = ((pooled.diagonal() + k * mean) / (pooled.sum(axis=0) + k) + mean) / 2
        errors, even = wrong * pooled, normalised(wrong * self.in_use[:, None], axis=0)
        n, variety = errors.sum(axis=0), 1 - (even**2).sum(axis=0)
        excess = ((errors - n * even) ** 2).sum() - n @ variety
        spread = np.clip(excess / ((n * (n - 1).clip(0)) @ variety + 1e-9), 0, 1)
        learnt = normalised(spread * errors + even, axis=0)
        return np.diag(right) + (1 - right) * (k * learnt + 4 * even) / (k + 4)

    def _expected(self, crowd: Array) -> Array:
        logs = self.skill[:, None, None] * np.eye(len(crowd)) + (self.habit + self.lean)[:, :, None]
        return normalised(crowd * np.exp(logs), axis=1)

    def _improve(self, crowd: Array, counts: Array) -> None:
        rows, free = counts.sum(axis=1), 1 - 1 / self.n_in_use
        right = np.einsum("wkk->wk", self._expected(crowd))
        information, precision = (rows * right * (1 - right)).sum(axis=1), 1 / self.skill_variance
        gradient = np.einsum("wkk->w", counts) - (rows * right).sum(axis=1)
        self.skill += ((gradient - precision * self.skill) / (information + precision)).clip(-1, 1)
        n_known = (information / (information + precision)).sum()
        self.skill_variance = (self.skill @ self.skill + 0.3) / (n_known + 1)

        g, precision = self._expected(crowd), 1 / self.lean_variance
        expected = np.einsum("wjk,wk->wj", g, rows)
        information = np.einsum("wjk,wk->wj", g * (1 - g), rows) / free * self.is_given
        gradient, known = counts.sum(axis=2) - expected, information / (information + precision)
        step = ((gradient - precision * self.lean) / (information + precision)).clip(-1, 1)
        step *= self.is_given
        pull = (gradient - information * step).sum(axis=0) - self.habit / 0.3
        curvature = np.where(self.is_given, known * precision, expected / free).sum(axis=0)
        shift = (pull / (curvature + 1 / 0.3)).clip(-1, 1)
        self.habit += shift
        self.lean += step - known * shift
        self.lean_variance = ((self.lean**2).sum() + 0.3) / (free * known.sum() + 1)


def _variety(given: Array) -> Array:
    n, usual = given.sum(axis=1), 1 - (normalised(given.sum(axis=0) + 1e-9) ** 2).sum() + 1e-9
    differing, others = n - (given**2).sum(axis=1) / n.clip(1e-100), (n - 1).clip(0)
    typical = np.append(differing[n > 1.5] / others[n > 1.5], usual).mean()
    return ((differing + 2 * typical) / (others + 2) / (0.25 * usual)).clip(1e-3, 1)


def _prevalence_tilt(counts: Array, voted: Array, even: Array) -> Array:
    n_tasks = voted.sum()
    agreement = (np.einsum("wkk->", counts) - n_tasks + 1) / (counts.sum() - n_tasks + 1)
    knowing = np.sqrt(np.clip((agreement - even @ even) / (1 - even @ even), 0.01, 1))
    shares = voted / n_tasks + 1e-9
    return ((shares - (1 - knowing) * even) / knowing / shares).clip(0.4)


def _skew(
    task: Array,
    source: Array,
    met: Array,
    shares: Array,
    own: Array,
    r: Array,
    n_sources: int,
    n_in_use: float,
) -> tuple[Array, float]:
    """[task, class]: how far all of a task's sources lean to the class, on their other tasks."""
    n, usual = (
        met.sum(axis=1, keepdims=True),
        np.sort([shares, normalised(met.sum(axis=0))], axis=0),
    )
    excess = met - np.clip(met, n * usual[0], n * usual[1])
    chi_squared, k = (excess**2 / shares / (n + 2)).sum(axis=1), n_in_use - 1
    largest = chi_squared.max() / (2 * (k + np.log(100 * n_sources)))
    total = (chi_squared.sum() - k * n_sources) / (4 * np.sqrt(k * n_sources))
    weight, own = np.clip(max(largest, total) - 1, 0, 1), own[source, None]
    ratio = 1 + weight * ((excess[source] - own * r[task]) / shares + own) / (n[source] - own + 2)
    first = np.flatnonzero(np.diff(task, prepend=-1))
    low, high = np.minimum.reduceat(ratio, first), np.maximum.reduceat(ratio, first)
    return np.clip(1, low, high.clip(1e-6)), max(chi_squared.sum() - k * n_sources, 0) / n.sum()


def _are_rules(data: Labels) -> bool:
    given = data.by_worker(data.said)
    varied = (given > 0).sum(axis=1) > 1
    share_of_answer = normalised(given.sum(axis=0))[given.argmax(axis=1)].clip(1e-300)
    habitual = -(data.worker_size - 1).clip(0) * np.log(share_of_answer) > 5
    like_rules = ~varied & habitual & (data.worker_size < data.n_tasks)
    if data.worker_size[varied].sum() >= data.n_labels / 4:
        like_rules &= _is_borne_out(data, 1.0 * varied)
        if (like_rules @ given > 0).sum() == 1:  # users' reports look like such rules
            like_rules &= data.worker_size[like_rules].mean() >= 0.02 * data.n_tasks
            like_rules &= data.worker_size.max() >= len(data.labelled)
    enough = like_rules.sum() > varied.sum() or like_rules @ data.worker_size >= data.n_labels / 4
    return bool(data.n_labels > data.n_tasks and enough)


def _is_borne_out(data: Labels, voters: Array) -> Array:
    others = data.vote_shares(voters)
    chance = others.mean(axis=0)[data.label]
    excess = data.right(others) - data.by_worker(chance)
    return excess > 3 * np.sqrt(data.by_worker(chance * (1 - chance)) + 1)

"""An audit's correction and intervals, and a classifier's weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._labels import Array, normalised, softmax, winners

SPREADS = 0.25, 0.5, 1.0, 2.0
Z = 1.959963984540054


@dataclass(frozen=True)
class Difference:
    """The figures of `dsfast.Difference`."""

    shares: Array
    shares_low: Array
    shares_high: Array
    score: float | None
    score_low: float | None
    score_high: float | None


@dataclass(frozen=True)
class Audit(Difference):
    """The figures of `dsfast.Audit`."""

    accuracy: float
    accuracy_low: float
    accuracy_high: float
    groups: dict[Any, "Audit"]

    def difference(self, first: Any, second: Any) -> Difference:
        one, other, figures = self.groups[first], self.groups[second], list[Any]()
        for name in ("shares", "score"):
            (a, a_low, a_high), (b, b_low, b_high) = (
                [getattr(x, name + end) for end in ("", "_low", "_high")] for x in (one, other)
            )
            if a is None:
                figures += [None] * 3
                continue
            below, above = np.hypot(a - a_low, b_high - b), np.hypot(a_high - a, b - b_low)
            figures += [a - b, a - b - below, a - b + above]
        return Difference(*figures)


def corrected(
    votes: Any, p: Array, checked: Array, truth: Array, group: Array | None
) -> tuple[Array, Array]:
    """Every task's probabilities, and the held-out ones of the tasks at the positions `checked`."""
    n_tasks, n_classes = p.shape
    indptr, worker, label = votes.to_csr()
    said = np.zeros((n_tasks, votes.n_workers, n_classes))
    np.add.at(said, (np.arange(n_tasks).repeat(np.diff(indptr)), worker, label), 1)
    said /= np.sqrt(np.maximum(np.diff(indptr), 1))[:, None, None]

    def content(i: int) -> tuple[Any, ...]:
        task, own = checked[i], slice(*indptr[checked[i] : checked[i] + 2])
        usual = p[slice(None) if group is None else group == group[task], truth[i]].mean()
        labels = sorted(zip(votes.workers[worker[own]].tolist(), label[own], strict=True))
        return truth[i], p[task, truth[i]].round(4), usual.round(4), labels

    fold = np.empty(n := len(checked), int)
    fold[sorted(range(n), key=content)] = np.random.default_rng(0).permutation(n) % 5
    q, h = _averaged(*_by_spread(p, said, checked, truth, fold), truth)
    if group is None:
        return q, h
    # Each group's own correction learns from h, which stands last here, and is applied to q.
    both, group = np.vstack([q, h]), np.append(group, group[checked])
    whole = np.array([np.log(both + 0.001 / n_classes)] * (1 + len(SPREADS)))
    held_out = whole[:, n_tasks:].copy()
    for code in np.unique(group):
        own, drawn = group == code, group[n_tasks:] == code
        last, no_votes = np.arange(-drawn.sum(), 0), np.zeros((own.sum(), 0, n_classes))
        found = _by_spread(both[own], no_votes, last, truth[drawn], fold[drawn])
        whole[1:, own], held_out[1:, drawn] = found
    return _averaged(whole[:, :n_tasks], held_out, truth)


def _averaged(whole: Array, held_out: Array, truth: Array) -> tuple[Array, Array]:
    weights = softmax(np.log(softmax(held_out)[:, np.arange(len(truth)), truth]).sum(axis=1))
    return softmax(np.tensordot(weights, whole, 1)), softmax(np.tensordot(weights, held_out, 1))


def _by_spread(
    p: Array, said: Array, checked: Array, truth: Array, fold: Array
) -> tuple[Array, Array]:
    """The scores of every task, and the held-out ones of those that are checked."""
    n_tasks, n_classes = p.shape
    z = np.log(p + 0.001 / n_classes)
    by_class = np.hstack([p * (n_classes <= 32), said.reshape(n_tasks, -1)])
    # The prior covariance of each [task, class] score with those of the checked tasks.
    shared = np.einsum("tf,uf,kl->tkul", by_class, by_class[checked], np.eye(n_classes))
    shared += np.einsum("twk,uwl->tkul", said, said[checked])
    by_power = 0.4**2 * np.einsum("tk,ul->tkul", z, z[checked])

    def scores(spread: float, kept: Array) -> Array:
        """At the optimum they are z + covariance @ (truth - q), which Newton's method solves."""
        covariance = (by_power + spread**2 * shared)[:, :, kept].reshape(n_tasks, n_classes, -1)
        own, y = covariance[checked[kept]], np.eye(n_classes)[truth[kept]]
        residual, size = np.zeros(y.shape), y.size

        def loss(r: Array) -> float:
            s = z[checked[kept]] + own @ r.ravel()
            lse = np.logaddexp.reduce(s, axis=1)
            return float(lse.sum() - (y * s).sum() + (r * (own @ r.ravel())).sum() / 2)

        for _ in range(40 * bool(size)):
            q = softmax(z[checked[kept]] + own @ residual.ravel())
            slopes = q[:, :, None] * (own - np.einsum("tk,tkf->tf", q, own)[:, None])
            jacobian = np.eye(size) + slopes.reshape(size, size)
            step = np.linalg.solve(jacobian, (y - q - residual).ravel()).reshape(y.shape)
            while loss(residual + step) > loss(residual) + 1e-9:
                step /= 2
            residual = residual + step
            if np.abs(step).max() < 1e-11:
                break
        return z + covariance @ residual.ravel()

    fits = np.array([[scores(spread, fold != out) for out in range(5)] for spread in SPREADS])
    return fits.mean(axis=1), fits[:, fold, checked]


def wilson(p: Any, n: Any) -> tuple[Any, Any]:
    centre, half = p + Z**2 / (2 * n), Z * np.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    return (centre - half) / (1 + Z**2 / n), (centre + half) / (1 + Z**2 / n)


Stratum = tuple[Array, ...]
"""Of one group: q of the tasks that were not checked, and h, the truth and q of those that were."""


def estimates(strata: list[Stratum], scale: Array | None, groups: dict[Any, Audit]) -> Audit:
    """For some groups together. Every task has an answer, and every group some of both kinds."""
    n_classes = strata[0][0].shape[1]
    n, m = (np.array([len(x[at]) for x in strata]) for at in (1, 0))
    by_fit, alone = _means(strata, np.eye(n_classes), True)
    shares = np.where(np.ptp(alone, axis=0) < np.ptp(by_fit, axis=0) - 1e-9, alone, by_fit)
    shares[0] = normalised(shares[0])
    figures: list[Any] = [shares[0], shares.min(axis=0), shares.max(axis=0), None, None, None]
    if scale is not None:
        unit = (scale[:, None] - scale.min()) / np.ptp(scale)
        found = _means(strata, unit, False)
        figures[3:] = scale.min() + np.ptp(scale) * min(found, key=np.ptp)[:, 0]
    right = [
        q.max(axis=1).mean() + np.mean((winners(h) == truth) - h.max(axis=1))
        for q, h, truth, _ in strata
    ]
    accuracy = float(np.clip(np.average(right, weights=m), 0, 1))
    low, high = wilson(accuracy, 1 / np.sum((m / m.sum()) ** 2 * (1 / n + 1 / m)))
    moved = np.average([np.mean(winners(h) != winners(q)) for _, h, _, q in strata], weights=m)
    below, above = np.hypot([accuracy - low, high - accuracy], moved / 2)
    figures += [accuracy, max(accuracy - below, 0), min(accuracy + above, 1), groups]
    return Audit(*figures)


def _means(strata: list[Stratum], values: Array, are_shares: bool) -> list[Array]:
    """The mean, low and high of values[class, column]: with the fit, and by the audit alone."""
    n, m = (np.array([len(x[at]) for x in strata]) for at in (1, 0))
    w, y = (n + m) / (n + m).sum(), [values[truth] for _, _, truth, _ in strata]
    a = w**2 * m / (n * (n + m))
    mean = w @ [x.mean(axis=0) for x in y]
    pseudo = (1 if are_shares else max(mean[0], 1 - mean[0]) ** 2) * a / a.sum() / n

    def variances(samples: list[Array]) -> Array:
        return np.array([x.var(0, ddof=1) if len(x) > 1 else 0 * x[0] + 0.25 for x in samples])

    spread, found = mean * (1 - mean) + w**2 / n @ variances(y) + a @ pseudo / a.sum(), []
    for weights in (n >= 20, 0 * n):  # of the fit in each group
        e = [x - c * h @ values for x, c, (_, h, *_) in zip(y, weights, strata, strict=True)]
        fitted = (weights * m) @ [q.mean(axis=0) @ values for q, *_ in strata] / m.sum()
        rest = (fitted + np.average([x.mean(axis=0) for x in e], 0, m)).clip(0, 1)
        rest = normalised(rest) if are_shares else rest
        centre = (np.vstack(y).sum(axis=0) + m.sum() * rest) / (n + m).sum()
        found.append(np.array([centre, *wilson(centre, spread / (a @ variances(e) + a @ pseudo))]))
    return found


def joined(p: Array, classifier: Array, has_votes: Array) -> Array:
    p = normalised(p + 0.001 / p.shape[1])

    def tempered(log_power: float) -> tuple[Array, Array]:
        c = softmax(np.exp(log_power) * np.log(classifier + 1e-9))
        return c, c / c[has_votes].mean(axis=0)

    def log_likelihood(log_power: float) -> float:
        own, r = p[has_votes], tempered(log_power)[1][has_votes]
        return float(np.log((own * r).sum(axis=1) / (r @ own.mean(axis=0))).sum())

    c, r = tempered(max(np.linspace(-5, 2.5, 2561), key=log_likelihood))
    return np.where(has_votes[:, None], 0.8 * normalised(p * r) + 0.2 * p, c)

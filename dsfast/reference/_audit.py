"""An audit's correction and intervals, and a classifier's weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._labels import Array, normalised, softmax, winners

SPREADS = 0.25, 0.5, 1.0, 2.0
Z = 1.959963984540054


@dataclass(frozen=True)
class Audit:
    """The figures of `dsfast.Audit`."""

    shares: Array
    shares_low: Array
    shares_high: Array
    accuracy: float
    accuracy_low: float
    accuracy_high: float


def corrected(votes: Any, p: Array, checked: Array, truth: Array) -> tuple[Array, Array]:
    """Every task's probabilities, and the held-out ones of the tasks at the positions `checked`."""
    n_tasks, n_classes = p.shape
    indptr, worker, label = votes.to_csr()
    said = np.zeros((n_tasks, votes.n_workers, n_classes))
    np.add.at(said, (np.arange(n_tasks).repeat(np.diff(indptr)), worker, label), 1)
    said /= np.sqrt(np.maximum(np.diff(indptr), 1))[:, None, None]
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

    fold = np.arange(len(checked)) % 5
    held_out = np.empty((len(SPREADS), len(checked), n_classes))
    for at, spread in enumerate(SPREADS):
        for out in np.unique(fold):
            held_out[at, fold == out] = scores(spread, fold != out)[checked[fold == out]]
    weights = softmax(np.log(softmax(held_out)[:, np.arange(len(truth)), truth]).sum(axis=1))
    whole = np.array([scores(spread, fold >= 0) for spread in SPREADS])
    return softmax(np.tensordot(weights, whole, 1)), softmax(np.tensordot(weights, held_out, 1))


def wilson(p: Any, n: Any) -> tuple[Any, Any]:
    centre, half = p + Z**2 / (2 * n), Z * np.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    return (centre - half) / (1 + Z**2 / n), (centre + half) / (1 + Z**2 / n)


def estimates(others: Array, held_out: Array, truth: Array) -> Audit:
    """`others` are the probabilities of the tasks that were not checked. All have an answer."""
    y, n, m = np.eye(others.shape[1])[truth], len(truth), len(others)
    rest = normalised((others.mean(axis=0) + (y - held_out).mean(axis=0)).clip(0, 1))
    shares = (y.sum(axis=0) + m * rest) / (n + m)
    worth = n * (n * y.var(axis=0) + 1) / (n * (y - held_out).var(axis=0) + 1) * (n + m) / m
    surplus = np.mean((winners(held_out) == truth) - held_out.max(axis=1))
    accuracy = float(np.clip(others.max(axis=1).mean() + surplus, 0, 1))
    return Audit(shares, *wilson(shares, worth), accuracy, *wilson(accuracy, n * m / (n + m)))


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

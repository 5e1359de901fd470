"""The shrunk leave-one-out model, and the default that is built from it."""

from typing import NamedTuple

import numpy as np

from ._labels import Array, Fit, Labels, logit, normalised, sigmoid, winners

_TIERS = np.array([-1.25, 0, 1.25])


class _LeaveOneOutFit(NamedTuple):
    q: Array
    accuracy: Array
    log_likelihood: float
    n_iter: int


def shrunk(data: Labels, max_iter: int = 30, tol: float = 1e-4, blend: bool = True) -> Fit:
    u = shares = data.vote_shares()
    votes = shares * data.task_size[:, None]
    for _ in range(10):
        accuracy = ((u * votes).sum() + 1) / (data.n_labels + 2)
        scores = votes * max(float(logit(accuracy)) + np.log(data.n_classes - 1), 0.1)
        u = normalised(np.exp(scores - scores.max(axis=1, keepdims=True)) * (1 + u.sum(axis=0)))
    start = normalised(shares * ((1 + u.sum(axis=0)) / (1 + shares.sum(axis=0))) ** 0.4)
    fit = _leave_one_out(data, start[:, None, :], np.zeros(1), max_iter, tol)
    return Fit(_blend(data, fit.q, fit.accuracy) if blend else fit.q, fit.n_iter)


def auto(data: Labels, max_iter: int = 30, tol: float = 1e-3) -> Fit:
    shares = data.vote_shares(_starting_weights(data))
    plain = _leave_one_out(data, shares[:, None, :], np.zeros(1), max_iter, tol, local_prior=True)
    if (data.by_worker(data.said) > 0).sum(axis=1).max() == 1:
        return Fit(_blend(data, np.ones_like(shares), np.ones(data.n_workers)), plain.n_iter)
    q, rich = plain.q, plain.log_likelihood
    if data.n_classes <= 32:
        tiered = _leave_one_out(
            data, _tiered_start(data, shares), _TIERS, min(max_iter, 10), 0, True
        )
        q, rich = 0.2 * q + 0.8 * tiered.q, 0.2 * rich + 0.8 * tiered.log_likelihood
    cautious = sharp = _blend(data, q, plain.accuracy)

    def one_coin(q: Array) -> tuple[Array, float]:
        return data.one_coin_posterior(_accuracy(data, q)[0], normalised(1 + q.sum(axis=0)))

    history: list[float] = []
    reach = 0.03 * max(data.n_labels - data.n_tasks, 1)
    for _ in range(max_iter):
        sharp, log_likelihood = one_coin(sharp)
        history.append(log_likelihood)
        behind = rich - log_likelihood + 10
        if len(history) > 1 and (
            behind - 2 * abs(history[-1] - history[-2]) >= reach or data.has_settled(history, 1e-6)
        ):
            break
    sharp = one_coin(sharp)[0]
    regret = (sharp.max(axis=1) - sharp[np.arange(data.n_tasks), winners(cautious)]).mean()
    caution = np.clip(behind / reach * max(regret / 0.02, 1), 0, 1) ** 2
    return Fit(caution * cautious + (1 - caution) * sharp, plain.n_iter)


def _starting_weights(data: Labels) -> Array:
    given = data.by_worker(data.said)
    varied = data.worker_size - given.max(axis=1)
    expected = data.worker_size * (1 - normalised(given.sum(axis=0)).max())
    weights = np.minimum((4 * varied + 4) / (expected + 4), 1)
    others = data.vote_shares(1.0 * (weights == 1))
    chance = others.mean(axis=0)[data.label]
    excess = data.right(others) - data.by_worker(chance)
    return np.where(excess > 3 * np.sqrt(data.by_worker(chance * (1 - chance)) + 1), 1, weights)


def _tiered_start(data: Labels, shares: Array) -> Array:
    votes = (shares * data.task_size[:, None])[:, None, :]
    agreement = ((shares * votes[:, 0]).sum() + 1) / (data.n_labels + 2)
    p = sigmoid(logit(agreement) + _TIERS)[:, None]
    dissent = data.task_size[:, None, None] - votes
    scores = votes * np.log(p) + dissent * np.log((1 - p) / (data.n_classes - 1))
    return shares[:, None] * normalised(np.exp(scores - scores.max(axis=1, keepdims=True)), axis=1)


def _accuracy(data: Labels, q: Array) -> tuple[Array, float]:
    """Each worker's, shrunk towards the crowd's, and the crowd's."""
    right = data.right(q)
    mean = (right.sum() + 1) / (data.n_labels + 2)
    return (right + 15 * mean) / (data.worker_size + 15), mean


def _leave_one_out(
    data: Labels, start: Array, offsets: Array, max_iter: int, tol: float, local_prior: bool = False
) -> _LeaveOneOutFit:
    """`start` is [task, tier, class]."""
    n_classes, same = data.n_classes, np.eye(data.n_classes, dtype=bool)
    r, change, n_iter = start, np.inf, 0
    while n_iter < max_iter and change >= tol:
        z = 0.85 * r + 0.15 * start
        counts = data.counts(z)  # [worker, given, tier, true]
        accuracy, mean = _accuracy(data, z.sum(axis=1))
        even = np.where(same, mean, (1 - mean) / (n_classes - 1))
        crowd = 0.3 * normalised(n_classes * even + counts.sum(axis=(0, 2)), axis=0) + 0.7 * even
        skill = (logit(accuracy) - logit(mean))[:, None, None, None]
        right = sigmoid(logit(np.diag(crowd)) + offsets[:, None] + skill)
        errors = (crowd / (1 - np.diag(crowd)))[:, None, :]
        cells = counts + 4 * np.where(same[:, None, :], right, (1 - right) * errors) + 1e-9
        rows = counts.sum(axis=1) + 4
        own = z[data.task]
        chance = (cells[data.worker, data.label] - own) / (rows[data.worker] - own)
        prior = (1 + r.sum(axis=0)) / (data.n_tasks + r[0].size)
        if local_prior:
            prior = data.by_task(counts.sum(axis=1)[data.worker] - own + 4 * len(offsets) * prior)
            prior /= prior.sum(axis=(1, 2), keepdims=True)
        new, log_likelihood = data.posterior(np.log(prior) + data.by_task(np.log(chance)))
        r, change, n_iter = new, data.change(new, r), n_iter + 1
    return _LeaveOneOutFit(r.sum(axis=1), accuracy, log_likelihood, n_iter)


def _blend(data: Labels, q: Array, accuracy: Array) -> Array:
    n_classes = data.n_classes
    weights = np.clip((n_classes * accuracy - 1) / (n_classes - 1) / 0.3, 0, 1)
    weights /= (weights * data.worker_size).sum() / data.n_labels + 1e-12
    tempered = (q + 2e-4 / n_classes) ** 0.35 * (data.tally(weights) + 1 / n_classes) ** 0.7
    return data.with_gold(normalised(tempered))

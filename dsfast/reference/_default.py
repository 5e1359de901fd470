"""The shrunk leave-one-out model, and the default that is built from it."""

from typing import Any, NamedTuple

import numpy as np

from ._copies import copy_weights
from ._labels import Array, Fit, Labels, is_top, logit, normalised, sigmoid
from ._rules import rules

_TIERS = np.array([-1.25, 0, 1.25])


class _LeaveOneOutFit(NamedTuple):
    q: Array
    accuracy: Array
    log_likelihood: float
    z: Array
    n_iter: int


def shrunk(data: Labels, max_iter: int = 30, tol: float = 1e-4, blend: bool = True) -> Fit:
    u = shares = data.vote_shares()
    votes = shares * data.task_size[:, None]
    for _ in range(10):
        accuracy = ((u * votes).sum() + 1) / (data.n_labels + 2)
        scores = votes * max(float(logit(accuracy)) + np.log(data.n_classes - 1), 0.1)
        u = normalised(np.exp(scores - scores.max(axis=1, keepdims=True)) * (1 + u.sum(axis=0)))
    start = normalised(shares * ((1 + u.sum(axis=0)) / (1 + shares.sum(axis=0))) ** 0.4)
    ones = np.ones(data.n_workers)
    fit = _leave_one_out(data, start[:, None, :], np.zeros(1), max_iter, tol, ones)
    votes = data.tally(_vote_weights(data, fit.accuracy, ones))
    return Fit(_blend(data, fit.q, votes, caution=1, smoothing=0) if blend else fit.q, fit.n_iter)


def auto(data: Labels, max_iter: int = 30, tol: float = 1e-3, class_prior: Any = None) -> Fit:
    if _are_rules(data):
        return rules(data, class_prior=class_prior, label_silent=False)
    given = None if class_prior is None else normalised(np.array(class_prior))
    e = copy_weights(data)
    variety = _variety(data, e)
    shares = data.vote_shares(e * np.where(_is_borne_out(data, e * (variety == 1)), 1, variety))
    top = is_top(shares)
    leaning = normalised(top * (1 + shares.sum(axis=0) if given is None else given))
    shares = np.where(top, leaning * (top * shares).sum(axis=1, keepdims=True), shares)
    plain = tiered = _leave_one_out(
        data, shares[:, None], np.zeros(1), max_iter, tol, e, given, True
    )
    if (data.by_worker(data.said) > 0).sum(axis=1).max() == 1:
        prior = np.full(data.n_classes, 1 / data.n_classes) if given is None else given
        q = (prior + 2e-4 / data.n_classes) ** 0.1 * (data.tally(e) + 1 / data.n_classes) ** 0.7
        return Fit(data.with_gold(normalised(q)), plain.n_iter)

    def one_coin(q: Array) -> tuple[Array, float]:
        prior = normalised(1 + q.sum(axis=0)) if given is None else given
        return data.one_coin_posterior(_accuracy(data, q, e)[0], prior, e)

    sharp, coin = plain.q, -np.inf
    for _ in range(max_iter):
        before, (sharp, coin) = coin, one_coin(sharp)
        if abs(coin - before) < max(1e-6 * data.n_labels, 0.05 * (plain.log_likelihood - coin)):
            break
    extra = max(e @ data.worker_size - data.n_tasks, 0)
    has_lost_a_class = (sharp.sum(axis=0) < 0.1 * shares.sum(axis=0)).any()
    is_skewed = bool((_skew(data, plain.z, e) != 1).any())
    is_demoted = data.right(plain.z - sharp) > 0.25 * (data.worker_size + 15)
    has_collapsed = is_demoted.any() or variety.min() < 0.25 or (has_lost_a_class and is_skewed)
    n_wrong = e @ (data.worker_size - data.right(sharp))
    optimism = 0.3 * min(data.n_classes * (data.n_classes - 1), n_wrong)

    def coin_share(rival: float) -> float:
        benefit = min(extra / 2000, 1) if (data.worker_size > 0).sum() > 2 else 0
        share = min(np.clip(benefit + (coin - rival + optimism) / 10, 0, 1), extra / data.n_tasks)
        return 0 if has_collapsed else float(share)

    answer = one_coin(sharp)[0]
    if coin_share(plain.log_likelihood) == 1 and _dispersion(data, sharp, answer, e) < 2:
        return Fit(answer, plain.n_iter)
    if data.n_classes <= 32:
        start, rounds = _tiered_start(data, shares, e), min(max_iter, 8)
        tiered = _leave_one_out(data, start, _TIERS, rounds, 15 * tol, e, given, is_skewed, plain)
    best = max(plain.log_likelihood, tiered.log_likelihood)
    share = coin_share(best)
    best -= optimism
    gain = tiered.log_likelihood - plain.log_likelihood if data.n_classes <= 32 else best - coin
    caution = float(np.clip((gain + 10) / max(extra, 1) / 0.02, 0, 1))
    misfit = max(best - coin, 0) / max(extra, 1)
    tier_share = min(6 * data.n_tasks / (data.n_tasks + extra) + 0.6 * caution, 0.8)
    q = (1 - tier_share) * plain.q + tier_share * tiered.q
    votes = data.tally(e * _vote_weights(data, plain.accuracy, e))
    q = _blend(data, q, votes, caution, smoothing=caution * misfit / (misfit + 0.3))
    return Fit((1 - share) * q + share * answer, plain.n_iter)


def _dispersion(data: Labels, fitted: Array, q: Array, e: Array) -> float:
    """The score test for difficult tasks, under the accuracies that `fitted` gives."""
    p, weight = _accuracy(data, fitted, e)[0][data.worker], e[data.worker]
    excess = data.tally(e) - data.by_task(weight * p)[:, None]
    u = (q * excess**2).sum(axis=1) - data.by_task(weight * p * (1 - p))
    return float(u.sum() / np.sqrt(max(u @ u, 1e-100)))


def _are_rules(data: Labels) -> bool:
    given = data.by_worker(data.said)
    varied = (given > 0).sum(axis=1) > 1
    share_of_answer = normalised(given.sum(axis=0))[given.argmax(axis=1)].clip(1e-300)
    habitual = -(data.worker_size - 1).clip(0) * np.log(share_of_answer) > 5
    like_rules = ~varied & habitual & (data.worker_size < data.n_tasks)
    if data.worker_size[varied].sum() >= data.n_labels / 4:
        like_rules &= _is_borne_out(data, 1.0 * varied)
    enough = like_rules.sum() > varied.sum() or like_rules @ data.worker_size >= data.n_labels / 4
    return bool(data.n_labels > data.n_tasks and enough)


def _variety(data: Labels, e: Array) -> Array:
    given = data.by_worker(data.said)
    varied = data.worker_size - given.max(axis=1)
    expected = data.worker_size * (1 - normalised(e @ given).max())
    return np.minimum((4 * varied + 4) / (expected + 4), 1)


def _is_borne_out(data: Labels, voters: Array) -> Array:
    others = data.vote_shares(voters)
    chance = others.mean(axis=0)[data.label]
    excess = data.right(others) - data.by_worker(chance)
    return excess > 3 * np.sqrt(data.by_worker(chance * (1 - chance)) + 1)


def _tiered_start(data: Labels, shares: Array, e: Array) -> Array:
    size = data.by_task(e[data.worker])
    votes = (shares * size[:, None])[:, None, :]
    agreement = ((shares * votes[:, 0]).sum() + 1) / (size.sum() + 2)
    p = sigmoid(logit(agreement) + _TIERS)[:, None]
    dissent = size[:, None, None] - votes
    scores = votes * np.log(p) + dissent * np.log((1 - p) / (data.n_classes - 1))
    return shares[:, None] * normalised(np.exp(scores - scores.max(axis=1, keepdims=True)), axis=1)


def _accuracy(data: Labels, q: Array, e: Array) -> tuple[Array, float]:
    """Each worker's, shrunk towards the crowd's, and the crowd's."""
    right = data.right(q)
    mean = (e @ right + 1) / (e @ data.worker_size + 2)
    return (right + 15 * mean) / (data.worker_size + 15), mean


def _leave_one_out(
    data: Labels,
    start: Array,
    offsets: Array,
    max_iter: int,
    tol: float,
    e: Array,
    class_prior: Array | None = None,
    local_prior: bool = False,
    rival: _LeaveOneOutFit | None = None,
) -> _LeaveOneOutFit:
    """`start` is [task, tier, class], and `e` holds the workers' weights.

    With a rival, its lead over that must settle too.
    """
    n_classes, same = data.n_classes, np.eye(data.n_classes, dtype=bool)
    r, is_settled, n_iter, lead = start, False, 0, -np.inf
    while n_iter < max_iter and not is_settled:
        z = 0.85 * r + 0.15 * start
        counts = data.counts(z)  # [worker, given, tier, true]
        accuracy, mean = _accuracy(data, z.sum(axis=1), e)
        even = np.where(same, mean, (1 - mean) / (n_classes - 1))
        pooled = np.einsum("w,wlhk->lk", e, counts)
        crowd = 0.3 * normalised(n_classes * even + pooled, axis=0) + 0.7 * even
        skill = (logit(accuracy) - logit(mean))[:, None, None, None]
        right = sigmoid(logit(np.diag(crowd)) + offsets[:, None] + skill)
        errors = (crowd / (1 - np.diag(crowd)))[:, None, :]
        cells = counts + 4 * np.where(same[:, None, :], right, (1 - right) * errors) + 1e-9
        rows = counts.sum(axis=1) + 4
        weight = e[data.worker, None, None]
        own, cell, row = weight * z[data.task], cells[data.worker, data.label], rows[data.worker]
        chance = (cell / row) ** (weight - 1) * (cell - own) / (row - own)
        prior = (1 + r.sum(axis=0)) / (data.n_tasks + r[0].size)
        if class_prior is not None:
            prior *= class_prior / prior.sum(axis=0)
        if local_prior:
            prior = prior * _skew(data, z.sum(axis=1), e)[:, None]
            prior /= prior.sum(axis=(1, 2), keepdims=True)
        evidence = data.by_task(np.log(chance))
        new, log_likelihood = data.posterior(np.log(prior) + evidence)
        r, is_settled, n_iter = new, data.change(new, r) < tol, n_iter + 1
        if rival is not None:
            before, lead = lead, log_likelihood - rival.log_likelihood
            is_settled &= abs(lead - before) < tol * lead
    return _LeaveOneOutFit(
        r.sum(axis=1), accuracy, log_likelihood, (0.85 * r + 0.15 * start).sum(axis=1), n_iter
    )


def _skew(data: Labels, z: Array, e: Array) -> Array:
    """[task, class]: how far all of a task's workers lean to the class, on their other tasks."""
    crowd, met, n = normalised(1 + z.sum(axis=0)), data.by_worker(z[data.task]), data.worker_size
    usual = np.sort([crowd, e @ met / (e @ n)], axis=0)  # by task and by label
    excess = met - np.clip(met, np.outer(n, usual[0]), np.outer(n, usual[1]))
    chi_squared, freedom = (
        (excess**2 / crowd).sum(axis=1) / (n + 4),
        (data.n_classes - 1) * (n > 0).sum(),
    )
    one_stands_out = chi_squared.max() > 2 * (data.n_classes - 1 + np.log(100 * data.n_workers))
    if not (one_stands_out or chi_squared.sum() > freedom + 4 * np.sqrt(freedom)):
        return np.ones_like(z)
    size = n[data.worker, None]
    ratio = ((excess[data.worker] - z[data.task]) / crowd + size + 4) / (size + 3)
    first = data.task_size.cumsum() - data.task_size
    return np.clip(
        1, np.minimum.reduceat(ratio, first), np.maximum.reduceat(ratio, first).clip(1e-6)
    )


def _vote_weights(data: Labels, accuracy: Array, e: Array) -> Array:
    weights = np.clip((data.n_classes * accuracy - 1) / (data.n_classes - 1) / 0.3, 0, 1)
    return weights / (weights * e @ data.worker_size / (e @ data.worker_size) + 1e-12)


def _blend(data: Labels, q: Array, votes: Array, caution: float, smoothing: float) -> Array:
    even = 1 / data.n_classes
    tempered = (q + 2e-4 * even) ** (0.7 - 0.35 * caution) * (votes + even) ** (0.7 * caution)
    smoothed = (2 * normalised(votes + even) + even) / 3
    return data.with_gold((1 - smoothing) * normalised(tempered) + smoothing * smoothed)

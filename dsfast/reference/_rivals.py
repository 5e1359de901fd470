"""The other published methods: majority vote, Wawa, KOS, minimax entropy, EBCC, MACE and GLAD."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._labels import Array, Fit, Labels, is_top, normalised, sigmoid


def majority(
    data: Labels, weights: Mapping[Any, float] | None = None, max_iter: int = 1, tol: float = 0
) -> Fit:
    given = None if weights is None else np.array([weights.get(w, 0) for w in data.worker_ids])
    q = data.vote_shares(given)
    return Fit(q, judged_by=normalised(is_top(q)))


def wawa(data: Labels, max_iter: int = 1, tol: float = 0) -> Fit:
    winners = normalised(is_top(data.vote_shares()))
    agreement = data.right(winners) / np.maximum(data.worker_size, 1)
    return Fit(data.vote_shares(agreement), judged_by=winners)


def kos(data: Labels, max_iter: int = 100, tol: float = 1e-5) -> Fit:
    if data.n_classes > 2:
        raise ValueError("kos is for two classes")
    a, task, worker = 2.0 * data.label - 1, data.task, data.worker

    def rms(values: Array) -> float:
        return float(np.sqrt(np.mean(values**2)))

    y = totals = np.ones(data.n_labels)
    n_iter, change = 0, np.inf
    while n_iter < max_iter and change >= tol:
        x = data.by_task(a * y)[task] - a * y
        x = np.where(data.has_gold[task], (data.gold @ [-1, 1] * data.by_task(abs(y)))[task], x)
        x = x / rms(x) if rms(x) > 1e-10 * rms(totals) else 0 * x
        old, totals = totals, data.by_worker(a * x)[worker]
        y, n_iter = totals - a * x, n_iter + 1
        change = rms(totals / (rms(totals) or 1) - old / (rms(old) or 1))
    score = data.by_task(a * (y / (rms(totals) or 1) + 1e-8))
    return Fit(data.with_gold(np.column_stack([sigmoid(-score), sigmoid(score)])), n_iter)


def minimax_entropy(
    data: Labels,
    max_iter: int = 100,
    tol: float = 1e-4,
    penalty: float | None = None,
    class_prior: Any = None,
) -> Fit:
    if penalty is None and class_prior is None and data.said.mean(axis=0).max() < 0.5:
        fit = _minimax_entropy(data, max_iter, tol, None, None, True)
        if data.right(fit.q).sum() >= data.right(data.vote_shares()).sum():
            return fit
    return _minimax_entropy(data, max_iter, tol, penalty, class_prior, False)


def _minimax_entropy(
    data: Labels, max_iter: int, tol: float, penalty: Any, class_prior: Any, is_published: bool
) -> Fit:
    size, task, worker = data.n_classes, data.task, data.worker

    def chances() -> Array:
        """[label, true, given]"""
        return normalised(np.exp(s[worker] + t[task]))

    def derivatives(sum_by: Any) -> tuple[Array, Array]:
        p, weight = chances(), q[task][:, :, None]
        return sum_by(weight * (data.said[:, None] - p)), 2 * sum_by(weight * p * (1 - p))

    def centre() -> Array:
        right = (data.right(q).sum() + 1) / (data.n_labels + 2)
        return np.eye(size) * np.log(right * (size - 1) / (1 - right))

    q, t = data.vote_shares(), np.zeros((data.n_tasks, size, size))
    s, a, n_iter, change = np.tile(centre(), (data.n_workers, 1, 1)), penalty or 1.0, 0, np.inf
    if is_published:
        a = penalty = size**2 / 4
        class_prior = np.ones(size)
    while n_iter < max_iter and (change >= tol or n_iter <= 4):
        gradient, curvature = derivatives(data.by_worker)
        s = s + ((gradient - a * (s - (0 if is_published else centre()))) / (curvature + a)).clip(
            -1, 1
        )
        if n_iter >= 3 and penalty is None:
            fixed = (1 - 1 / size) * (curvature / (curvature + a)).sum()
            a = (fixed + 1) / (((s - centre()) ** 2).sum() + 1)
        b = max(a, 1) * data.n_tasks / np.count_nonzero(data.worker_size)
        gradient, curvature = derivatives(data.by_task)
        t = t + ((gradient - b * t) / (curvature + b)).clip(-1, 1)
        prior = normalised(q.sum(axis=0) + 1 if class_prior is None else np.array(class_prior))
        likelihood = np.log(chances()[np.arange(data.n_labels), :, data.label])
        old, q = q, data.posterior(np.log(prior) + data.by_task(likelihood))[0]
        change, n_iter = data.change(q, old), n_iter + 1
    return Fit(q, n_iter)


def ebcc(
    data: Labels,
    max_iter: int = 500,
    tol: float = 1e-7,
    n_subtypes: int = 10,
    n_restarts: int = 3,
    seed: int = 0,
) -> Fit:
    shares, rng = data.vote_shares(), np.random.default_rng(seed)
    alpha = np.maximum(shares.sum(axis=0), 1) if n_subtypes > 1 else np.ones(data.n_classes)
    beta = 1 + 3 * np.eye(data.n_classes)[None, :, None, :]  # [worker, given, subtype, true]

    def run() -> Fit:
        draws = rng.standard_exponential((len(data.task_ids), n_subtypes, data.n_classes))
        if data.all_tied():
            draws[:] = 1
        r = shares[:, None, :] * normalised(draws[_ranks(data.task_ids)][data.labelled], axis=1)
        fit = Fit(shares)
        while fit.n_iter < max_iter and not data.has_settled(fit.history, tol):
            classes, class_kl = _dirichlet(alpha, r.sum(axis=(0, 1)), axis=0)
            subtypes, subtype_kl = _dirichlet(np.array(0.1 / n_subtypes), r.sum(axis=0), axis=0)
            confusion, confusion_kl = _dirichlet(beta, data.counts(r), axis=1)
            r, evidence = data.posterior(
                classes + subtypes + data.by_task(confusion[data.worker, data.label])
            )
            fit.q = r.sum(axis=1)
            fit.history.append(evidence - class_kl - subtype_kl - confusion_kl)
            fit.n_iter += 1
        return fit

    return _best_of(data, run, n_restarts)


def mace(
    data: Labels, max_iter: int = 50, tol: float = 1e-7, n_restarts: int = 10, seed: int = 0
) -> Fit:
    rng, ranks = np.random.default_rng(seed), _ranks(data.worker_ids)
    given = data.by_worker(data.said)

    def e_step(know: Array, guess: Array, habit: Array) -> tuple[Array, Array, float]:
        knowing = know[data.worker]
        guessing = guess[data.worker] * habit[data.worker, data.label]
        chance = guessing[:, None] + knowing[:, None] * data.said
        q, log_likelihood = data.posterior(data.by_task(np.log(chance)) - np.log(data.n_classes))
        return q, q[data.task, data.label] * knowing / (knowing + guessing), log_likelihood

    def run() -> Fit:
        know, guess = normalised(rng.uniform(1, 1.5, (2, data.n_workers))[:, ranks], axis=0)
        habit, occurs = np.full(given.shape, 1.25), given[np.argsort(ranks)] > 0
        habit[occurs] = rng.uniform(1, 1.5, occurs.sum())
        q, knew, _ = e_step(know, guess, normalised(habit[ranks]))
        if data.all_tied():
            q = data.vote_shares()
            knew = q[data.task, data.label]
        fit = Fit(q)
        while fit.n_iter < max_iter and not data.has_settled(fit.history, tol):
            guessed = data.by_worker(data.said * (1 - knew[:, None]))
            choices = np.array([data.by_worker(knew), guessed.sum(axis=1)])
            know, guess = np.exp(_dirichlet(np.array(0.5), choices, axis=0)[0])
            habit = np.exp(_dirichlet(np.array(10.0), guessed, axis=1)[0])
            fit.q, knew, log_likelihood = e_step(know, guess, habit)
            fit.history.append(log_likelihood)
            fit.n_iter += 1
        return fit

    return _best_of(data, run, n_restarts)


def glad(data: Labels, max_iter: int = 100, tol: float = 1e-5) -> Fit:
    ability, easiness = np.ones(data.n_workers), np.ones(data.n_tasks)
    fit, change = Fit(data.vote_shares()), np.inf

    def log_odds() -> Array:
        return ability[data.worker] * np.exp(easiness[data.task])

    def step(value: Array, slope: Array, total: Callable[[Array], Array]) -> Array:
        p = sigmoid(log_odds())
        gradient = total((fit.q[data.task, data.label] - p) * slope) - (value - 1)
        return value + np.clip(gradient / (1 + total(p * (1 - p) * slope**2)), -0.25, 0.25)

    while fit.n_iter < max_iter and change >= tol:
        for _ in range(2):
            ability = step(ability, np.exp(easiness[data.task]), data.by_worker)
            easiness = step(easiness, log_odds(), data.by_task)
        weight = log_odds() + np.log(data.n_classes - 1)
        q, _ = data.posterior(data.by_task(data.said * weight[:, None]))
        fit.q, change = q, data.change(q, fit.q)
        fit.n_iter += 1
    return fit


def _best_of(data: Labels, run: Callable[[], Fit], n_restarts: int) -> Fit:
    best = run()
    for _ in range(n_restarts - 1):
        if (fit := run()).history[-1] > best.history[-1] + 1e-9 * data.n_labels:
            best = fit
    return best


def _ranks(identifiers: Array) -> Array:
    return np.argsort(np.argsort(identifiers))


def _dirichlet(prior: Array, counts: Array, axis: int) -> tuple[Array, float]:
    """The expected logs under the posterior, and its KL divergence from the prior."""
    prior = np.broadcast_to(prior, counts.shape)
    logs = _digamma(prior + counts) - _digamma((prior + counts).sum(axis=axis, keepdims=True))
    return logs, _log_beta(prior, axis) - _log_beta(prior + counts, axis) + (counts * logs).sum()


def _log_beta(x: Array, axis: int) -> float:
    return math.fsum(map(math.lgamma, x.flat)) - math.fsum(map(math.lgamma, np.ravel(x.sum(axis))))


def _digamma(x: Array) -> Array:
    """By the recurrence psi(x) = psi(x + 1) - 1 / x, and then the asymptotic series."""
    y = x + 30
    series = np.log(y) - 1 / (2 * y) - y**-2 / 12 + y**-4 / 120 - y**-6 / 252 + y**-8 / 240
    return series - sum(1 / (x + step) for step in range(30))

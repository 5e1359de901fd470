"""EBCC, MACE and GLAD."""

import math
from collections.abc import Callable

import numpy as np

from ._labels import Array, Fit, Labels, normalised, sigmoid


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

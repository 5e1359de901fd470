"""Rules that fire or abstain."""

from typing import Any

import numpy as np

from ._copies import meetings
from ._labels import Array, Fit, Labels, normalised


def rules(
    data: Labels,
    max_iter: int = 1,
    tol: float = 0,
    class_prior: Any = None,
    label_silent: bool = True,
) -> Fit:
    given = None if class_prior is None else normalised(np.array(class_prior))
    compared, shared, agreed = meetings(data, 1)
    jaccard = agreed / (np.add.outer(shared.diagonal(), shared.diagonal()) - shared)
    once = 1 / (jaccard == 1).sum(axis=1)
    e = np.ones(data.n_workers)
    e[compared] = once / ((jaccard**2 * (jaccard >= 0.8)) @ once)
    q, q_silent, expected = _em(data, e, given)
    distinct = [i for i, row in enumerate(jaccard) if (row >= 0.8).argmax() == i]
    seen, expected = shared[np.ix_(distinct, distinct)], expected[np.ix_(*[compared[distinct]] * 2)]
    tested = np.triu(np.maximum(seen, expected) >= 5, 1)
    squares = (abs(seen - expected) - 0.05 * expected).clip(0) ** 2 / expected.clip(1)
    if seen[tested].sum() < 500 or squares[tested].mean() >= 1:
        e[compared] = once / (jaccard**2 @ once)
        q, q_silent = _anchored(data, e, given)
    q += 20 / (20 + data.n_tasks) * (data.vote_shares(e) - q)
    return Fit(q, silent=q_silent if given is not None and label_silent else None)


def _em(data: Labels, e: Array, given: Array | None) -> tuple[Array, Array, Array]:
    """The posteriors, a silent task's, and the tasks on which each two rules should both fire."""
    n_blank = len(data.labelled) - data.n_tasks
    q, silent = data.vote_shares(e), n_blank * (1 / data.n_classes if given is None else given)
    for _ in range(41):  # the last is for the silent tasks alone
        answer, tasks = q, q.sum(axis=0) + silent
        prior = normalised(1 + tasks) if given is None else given
        fire = _firing(data, q, tasks, prior)
        q, log_silent = _e_step(data, fire, prior, e)
        q_silent = normalised(np.exp(log_silent - log_silent.max()))
        silent = max(tasks.sum() * np.exp(log_silent).sum(), n_blank) * q_silent
    return answer, q_silent, fire.sum(axis=1) * tasks @ fire.sum(axis=1).T


def _anchored(data: Labels, e: Array, given: Array | None) -> tuple[Array, Array]:
    n_silent = 0 if given is None else len(data.labelled) - data.n_tasks
    q_silent = prior = np.ones(data.n_classes) if given is None else given
    firings = data.by_worker(data.said)[data.worker, data.label]
    rarity = e[data.worker] * np.log((data.n_tasks + n_silent + 1) / firings).clip(0)
    q = start = data.posterior(np.log(prior) + data.by_task(rarity[:, None] * data.said))[0]
    if given is None:
        prior = normalised(1 + start.sum(axis=0))
    for _ in range(4):  # the last is for the silent tasks alone
        answer, z = q, (start + q) / 2
        tasks = z.sum(axis=0) + n_silent * (prior + q_silent) / 2
        q, log_silent = _e_step(data, _firing(data, z, tasks, prior), prior, e)
        q_silent = normalised(np.exp(log_silent - log_silent.max()))
    return answer, q_silent


def _firing(data: Labels, z: Array, tasks: Array, prior: Array) -> Array:
    """[worker, given, true]."""
    firings = data.by_worker(data.said)[..., None]
    share = (data.counts(z) + 5 * (0.6 * np.eye(data.n_classes) + 0.4 * prior)) / (firings + 5)
    fire = (share * firings / tasks.clip(1e-100)).clip(1e-5) * (firings > 0)
    return fire * 0.95 / fire.sum(axis=1, keepdims=True).clip(0.95)


def _e_step(data: Labels, fire: Array, prior: Array, e: Array) -> tuple[Array, Array]:
    """The posteriors, and the log of the chance of each class with no rule firing."""
    silent = 1 - fire.sum(axis=1)
    log_silent = np.log(prior) + e @ np.log(silent)
    log_odds = np.log(fire[data.worker, data.label] / silent[data.worker])
    return data.posterior(log_silent + data.by_task(e[data.worker, None] * log_odds))[0], log_silent

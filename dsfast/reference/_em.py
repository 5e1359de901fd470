"""Projected EM with its moment estimator, and Dawid-Skene EM."""

from typing import Any

import numpy as np

from ._labels import Array, Fit, Labels, normalised


def moments(data: Labels, unbiased: bool) -> tuple[float, Array]:
    """The share of the second class, NaN if it is not determined, and the starting accuracies."""
    t, r, m = data.by_task(2.0 * data.label - 1), data.task_size, data.n_tasks
    u, several = t / r, r >= 2
    if not several.any() or (unbiased and m < 2):
        return np.nan, np.empty(0)
    if unbiased:
        lean = (u.sum() ** 2 - (u**2).sum()) / (m * (m - 1))
        spread = ((t**2 - r)[several] / (r * (r - 1))[several]).mean()
    else:
        lean, spread = u.mean() ** 2, (u**2).mean()
    if spread <= 1e-12 or lean <= 1e-24:
        return np.nan, np.empty(0)
    share = (1 + np.sign(u.sum()) * np.sqrt(min(lean / spread, 1))) / 2
    mean_label = data.by_worker(data.label) / np.maximum(data.worker_size, 1)
    return share, np.clip((mean_label - (1 - share)) / (2 * share - 1), 1 / 6, 5 / 6)


def projected_em(
    data: Labels,
    max_iter: int = 100,
    tol: float = 1e-7,
    projection: float = 0.01,
    init: str = "auto",
    class_prior: Any = None,
) -> Fit:
    prior = normalised(np.ones(data.n_classes) if class_prior is None else np.array(class_prior))
    bound = max(projection, 1e-12)

    def advance(fit: Fit, limit: int) -> Fit:
        while fit.n_iter < min(limit, max_iter) and not data.has_settled(fit.history, tol):
            p = np.clip(data.right(fit.q) / np.maximum(data.worker_size, 1), bound, 1 - bound)
            fit.q, log_likelihood = data.one_coin_posterior(p, prior)
            fit.history.append(log_likelihood)
            fit.n_iter += 1
        return fit

    fit = advance(Fit(data.vote_shares()), 3)
    if init.startswith("moments") or (init == "auto" and data.n_classes == 2):
        share, p = moments(data, unbiased=init != "moments_plug_in")
        if init != "auto" and np.isnan(share):
            raise ValueError("the moment estimator is unusable")
        if init != "auto" or abs(2 * share - 1) >= 0.2:
            rival = advance(Fit(data.one_coin_posterior(p, prior)[0]), 3)
            if init != "auto" or rival.history[-1] > fit.history[-1] + 1e-9 * data.n_labels:
                fit = rival
    advance(fit, max_iter)
    may_flip = data.n_classes == 2 and not data.all_gold.any() and prior[0] == prior[1]
    if may_flip and data.right(fit.q).sum() / data.n_labels < 0.5 - 1e-9:
        fit.q = fit.q[:, ::-1]
    return fit


def dawid_skene(
    data: Labels,
    max_iter: int = 100,
    tol: float = 1e-7,
    smoothing: float = 0.5,
    class_prior: Any = None,
) -> Fit:
    pseudo_count = max(smoothing / data.n_classes, 1e-10)
    fit = Fit(data.vote_shares())
    while fit.n_iter < max_iter and not data.has_settled(fit.history, tol):
        log_confusion = np.log(normalised(data.counts(fit.q) + pseudo_count, axis=1))
        n_tasks = fit.q.sum(axis=0) + pseudo_count if class_prior is None else np.array(class_prior)
        log_prior = np.log(normalised(n_tasks))
        fit.q, log_likelihood = data.posterior(
            log_prior + data.by_task(log_confusion[data.worker, data.label])
        )
        penalty = log_confusion.sum() + (log_prior.sum() if class_prior is None else 0)
        fit.history.append(log_likelihood + pseudo_count * penalty)
        fit.n_iter += 1
    return fit

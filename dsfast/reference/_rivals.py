"""KOS, and minimax entropy."""

from typing import Any

import numpy as np

from ._labels import Array, Fit, Labels, normalised, sigmoid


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
    while n_iter < max_iter and (change >= tol or n_iter <= 4):
        gradient, curvature = derivatives(data.by_worker)
        s = s + ((gradient - a * (s - centre())) / (curvature + a)).clip(-1, 1)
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

"""The shrunk leave-one-out model."""

import numpy as np

from ._labels import Fit, Labels, logit, normalised, sigmoid


def shrunk(data: Labels, max_iter: int = 30, tol: float = 1e-4, blend: bool = True) -> Fit:
    k, same = data.n_classes, np.eye(data.n_classes, dtype=bool)
    u = shares = data.vote_shares()
    votes = shares * data.task_size[:, None]
    for _ in range(10):
        mean = ((u * votes).sum() + 1) / (data.n_labels + 2)
        scores = votes * max(float(logit(mean)) + np.log(k - 1), 0.1)
        u = normalised(np.exp(scores - scores.max(axis=1, keepdims=True)) * (1 + u.sum(axis=0)))
    r = start = normalised(shares * ((1 + u.sum(axis=0)) / (1 + shares.sum(axis=0))) ** 0.4)
    n_iter, change = 0, np.inf
    while n_iter < max_iter and change >= tol:
        z = 0.85 * r + 0.15 * start
        counts = data.counts(z)  # [worker, given, true]
        mean = (data.right(z).sum() + 1) / (data.n_labels + 2)
        accuracy = (data.right(z) + 15 * mean) / (data.worker_size + 15)
        even = np.where(same, mean, (1 - mean) / (k - 1))
        crowd = 0.3 * normalised(k * even + counts.sum(axis=0), axis=0) + 0.7 * even
        right = sigmoid(logit(np.diag(crowd)) + (logit(accuracy) - logit(mean))[:, None, None])
        cells = (
            counts + 4 * np.where(same, right, (1 - right) * crowd / (1 - np.diag(crowd))) + 1e-9
        )
        rows, own = counts.sum(axis=1) + 4, z[data.task]
        chance = (cells[data.worker, data.label] - own) / (rows[data.worker] - own)
        new = data.posterior(np.log(1 + r.sum(axis=0)) + data.by_task(np.log(chance)))[0]
        r, change, n_iter = new, data.change(new, r), n_iter + 1
    if not blend:
        return Fit(r, n_iter)
    weights = np.clip((k * accuracy - 1) / (k - 1) / 0.3, 0, 1)
    votes = data.tally(weights / (weights @ data.worker_size / data.n_labels + 1e-12))
    return Fit(data.with_gold(normalised((r + 2e-4 / k) ** 0.35 * (votes + 1 / k) ** 0.7)), n_iter)

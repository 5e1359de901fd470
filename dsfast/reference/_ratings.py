"""Ratings, in standard units. Each worker has an offset a, a slope b and a noise."""

from typing import Any

import numpy as np

from ._labels import Array, Fit, Labels, normalised


def ratings(data: Labels, max_iter: int = 30, tol: float = 1e-3) -> Fit:
    scale = _scale(data.classes)
    centre, unit = scale[data.label].mean(), scale[data.label].std()
    scale = (scale - centre) / unit
    x, w, n = scale[data.label], data.worker, data.worker_size

    def posterior(a: Array, b: Array, noise: Array, mu: float, tau2: float) -> tuple[Array, Array]:
        v = 1 / (data.by_task((b**2 / noise)[w]) + 1 / tau2)
        m = v * (data.by_task(b[w] * (x - a[w]) / noise[w]) + mu / tau2)
        return np.where(data.has_gold, data.gold @ scale, m), np.where(data.has_gold, 0, v)

    means = np.where(data.has_gold, data.gold @ scale, data.by_task(x) / data.task_size)
    spare = data.n_labels - np.count_nonzero(~data.has_gold)
    within = ((x - means[data.task]) ** 2).sum() / spare if spare else 0.5
    old: Any = 0 * n, 1 + 0 * n, max(within, 0.01) + 0 * n, 0, np.inf
    new, n_iter, change = _m_step(data, x, *posterior(*old)), 0, np.inf
    while n_iter < max_iter and change >= tol:
        a, b, noise, mu, _ = new
        moves = abs(b - old[1]) + abs(np.log(noise / old[2])) / 2
        moves += abs(a - old[0] + mu * (b - old[1])) / np.sqrt(noise)
        change, n_iter = n @ moves / n.sum(), n_iter + 1
        old, new = new, _m_step(data, x, *posterior(*new))
    m, v = posterior(new[0], new[1], new[2], new[3], 10 * new[4])
    m, step = m.clip(scale.min(), scale.max()), np.median(np.diff(np.sort(scale)))
    distance = (scale - m[:, None]) ** 2 / (2 * (v[:, None] + step**2 / 2))
    q = data.with_gold(normalised(np.exp(distance.min(axis=1, keepdims=True) - distance)))
    return Fit(q, n_iter, scores=np.array([centre + unit * m, unit * np.sqrt(v)]))


def _scale(classes: Array) -> Array:
    try:
        return classes.astype(float)
    except ValueError:
        return np.arange(len(classes), dtype=float)


def _m_step(data: Labels, x: Array, m: Array, v: Array) -> tuple[Any, ...]:
    mu, tau2, n, w = m.mean(), max(m.var() + v.mean(), 0.01), data.worker_size, data.worker
    m, v = m[data.task], v[data.task]
    sums, pull = data.by_worker(m), 20 * max(tau2, 1 / 3)
    normal = np.array([[n + 20, sums], [sums, data.by_worker(m**2 + v) + pull]])
    targets = np.array([[data.by_worker(x)], [data.by_worker(x * m) + pull]])
    a, b = np.linalg.solve(normal.transpose(2, 0, 1), targets.transpose(2, 0, 1))[..., 0].T
    squares = data.by_worker((x - a[w] - b[w] * m) ** 2 + b[w] ** 2 * v)
    noise = ((squares + 20 * squares.sum() / n.sum()) / (n + 20)).clip(0.01)
    weights, free = normalised(n * b.clip(0, 1) ** 2), 1 - data.has_gold.mean()
    shift, stretch = free * (weights @ a), 1 + free * (weights @ b - 1)
    return a - b * shift / stretch, b / stretch, noise, shift + stretch * mu, stretch**2 * tau2

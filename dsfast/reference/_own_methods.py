"""dsfast's own methods beside the default: shrunk, ratings and rules."""

from typing import Any

import numpy as np

from ._labels import Array, Fit, Labels, logit, meetings, normalised, sigmoid, softmax


def shrunk(data: Labels, max_iter: int = 30, tol: float = 1e-4, blend: bool = True) -> Fit:
    """Smoothed confusion matrices that leave each task out."""
    k, same = data.n_classes, np.eye(data.n_classes, dtype=bool)
    u = shares = data.vote_shares()
    votes = shares * data.task_size[:, None]
    for _ in range(10):
        mean = ((u * votes).sum() + 1) / (data.n_labels + 2)
        scores = votes * max(float(logit(mean)) + np.log(k - 1), 0.1)
        u = normalised(softmax(scores) * (1 + u.sum(axis=0)))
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


def ratings(data: Labels, max_iter: int = 30, tol: float = 1e-3) -> Fit:
    """In standard units. Each worker has an offset a, a slope b and a noise."""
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
    new, n_iter, change = _ratings_m_step(data, x, *posterior(*old)), 0, np.inf
    while n_iter < max_iter and change >= tol:
        a, b, noise, mu, _ = new
        moves = abs(b - old[1]) + abs(np.log(noise / old[2])) / 2
        moves += abs(a - old[0] + mu * (b - old[1])) / np.sqrt(noise)
        change, n_iter = n @ moves / n.sum(), n_iter + 1
        old, new = new, _ratings_m_step(data, x, *posterior(*new))
    m, v = posterior(new[0], new[1], new[2], new[3], 10 * new[4])
    m, step = m.clip(scale.min(), scale.max()), np.median(np.diff(np.sort(scale)))
    distance = (scale - m[:, None]) ** 2 / (2 * (v[:, None] + step**2 / 2))
    q = data.with_gold(softmax(-distance))
    return Fit(q, n_iter, scores=np.array([centre + unit * m, unit * np.sqrt(v)]))


def _scale(classes: Array) -> Array:
    try:
        return classes.astype(float)
    except ValueError:
        return np.arange(len(classes), dtype=float)


def _ratings_m_step(data: Labels, x: Array, m: Array, v: Array) -> tuple[Any, ...]:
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
    q, q_silent, expected = _rules_em(data, e, given)
    distinct = [i for i, row in enumerate(jaccard) if (row >= 0.8).argmax() == i]
    seen, expected = shared[np.ix_(distinct, distinct)], expected[np.ix_(*[compared[distinct]] * 2)]
    tested = np.triu(np.maximum(seen, expected) >= 5, 1)
    squares = (abs(seen - expected) - 0.05 * expected).clip(0) ** 2 / expected.clip(1)
    if seen[tested].sum() < 500 or squares[tested].mean() >= 1:
        e[compared] = once / (jaccard**2 @ once)
        q, q_silent = _rules_anchored(data, e, given)
    q += 20 / (20 + data.n_tasks) * (data.vote_shares(e) - q)
    return Fit(q, silent=q_silent if given is not None and label_silent else None)


def _rules_em(data: Labels, e: Array, given: Array | None) -> tuple[Array, Array, Array]:
    """The posteriors, a silent task's, and the tasks on which each two rules should both fire."""
    n_blank = len(data.labelled) - data.n_tasks
    q, silent = data.vote_shares(e), n_blank * (1 / data.n_classes if given is None else given)
    for _ in range(41):  # the last is for the silent tasks alone
        answer, tasks = q, q.sum(axis=0) + silent
        prior = normalised(1 + tasks) if given is None else given
        fire = _firing(data, q, tasks, prior)
        q, log_silent = _rules_e_step(data, fire, prior, e)
        q_silent = softmax(log_silent)
        silent = max(tasks.sum() * np.exp(log_silent).sum(), n_blank) * q_silent
    return answer, q_silent, fire.sum(axis=1) * tasks @ fire.sum(axis=1).T


def _rules_anchored(data: Labels, e: Array, given: Array | None) -> tuple[Array, Array]:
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
        q, log_silent = _rules_e_step(data, _firing(data, z, tasks, prior), prior, e)
        q_silent = softmax(log_silent)
    return answer, q_silent


def _firing(data: Labels, z: Array, tasks: Array, prior: Array) -> Array:
    """[worker, given, true]."""
    firings = data.by_worker(data.said)[..., None]
    share = (data.counts(z) + 5 * (0.6 * np.eye(data.n_classes) + 0.4 * prior)) / (firings + 5)
    fire = (share * firings / tasks.clip(1e-100)).clip(1e-5) * (firings > 0)
    return fire * 0.95 / fire.sum(axis=1, keepdims=True).clip(0.95)


def _rules_e_step(data: Labels, fire: Array, prior: Array, e: Array) -> tuple[Array, Array]:
    """The posteriors, and the log of the chance of each class with no rule firing."""
    silent = 1 - fire.sum(axis=1)
    log_silent = np.log(prior) + e @ np.log(silent)
    log_odds = np.log(fire[data.worker, data.label] / silent[data.worker])
    return data.posterior(log_silent + data.by_task(e[data.worker, None] * log_odds))[0], log_silent

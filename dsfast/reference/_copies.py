"""The default's search for copies, on dense tables of workers by workers."""

from typing import Any

import numpy as np

from ._labels import Array, Labels, normalised


def meetings(data: Labels, least_labels: int) -> tuple[Array, Array, Array]:
    """The 256 busiest workers, with the tasks that each two share and those they agree on."""
    counts = data.worker_size
    compared = counts >= least_labels
    if compared.sum() > 256:
        last = np.sort(counts)[-256]
        compared = counts >= last if (counts >= last).sum() <= 1024 else counts > last
    sheet = np.full((data.n_tasks, data.n_workers), data.n_classes)
    np.minimum.at(sheet, (data.task, data.worker), data.label)
    said = [1.0 * (sheet[:, compared] == k) for k in range(data.n_classes)]
    present = np.sum(said, axis=0)
    return np.flatnonzero(compared), present.T @ present, np.sum([x.T @ x for x in said], axis=0)


def copy_weights(data: Labels) -> Array:
    compared, shared, agreed = meetings(data, 20)
    own, same = shared.diagonal(), np.eye(len(compared), dtype=bool)
    n, d = shared * ~same, (shared - agreed) * ~same
    habits = normalised(data.by_worker(data.said)[compared])

    def weights(together: Array) -> Array:
        return own / (shared * together).sum(axis=1)

    def rate(counts: Array, among: Array) -> Any:
        return (counts * among).sum() / max((n * among).sum(), 1e-6)

    far = _evidence(n, d / n.clip(1), (d.sum(axis=1) / n.sum(axis=1).clip(1))[:, None]) < 3
    usual = (d * far).sum(axis=1) / (n * far).sum(axis=1).clip(1)
    usual = np.minimum.outer(usual, usual)
    clear = _evidence(n, d / n.clip(1), usual) > max(np.log((n > 0).sum() / 2 + 1), 3)
    varies = (habits > 0).sum(axis=1) > 1
    clear &= varies[:, None] | varies | (shared >= 0.9 * np.maximum.outer(own, own))
    for level in (0.05, 0.35):
        joined = same | (clear & (d + 1 < level * n * usual))
        for _ in range(10):  # each round doubles the length of the chains
            joined = (1.0 * joined) @ joined > 0
        scale, accepted = np.outer(weights(same), weights(same)) * ~same, same.copy()
        for group in np.unique(joined[(joined != same).any(axis=1)], axis=0):
            within = rate(d, scale * np.outer(group, group))
            between = rate(d, scale * np.outer(group, ~group))
            others = scale * np.outer(~group, ~group) * ~joined
            among, n_among = rate(d, others), (n * others).sum() / 2
            n_repeated = (own * (1 - weights(joined)))[group].sum()
            if n_among <= 1 or within >= level * between or n_repeated * between <= 20:
                continue
            chance = rate(n * (1 - habits @ habits.T), others)
            others_agree = chance - among > max(
                2 * np.sqrt(abs(chance * (1 - chance)) / n_among), 0.02 * chance
            )
            mostly_alone, between_here, among_here = _on_own_tasks(data, compared[group])
            if mostly_alone:
                are_copies = _evidence(n_repeated, among, between) > 3
            else:
                are_copies = others_agree and among_here > 1e-9
                are_copies &= level == 0.05 or between_here >= among_here
            if are_copies and (level == 0.05 or between >= among):
                accepted |= np.outer(group, group)
        same = accepted
    e = np.ones(data.n_workers)
    e[compared] = weights(same)
    return e


def _evidence(n: Any, rate: Any, usual: Any) -> Any:
    """n times the Kullback-Leibler divergence, where the rate is under the usual one."""
    q = np.clip(usual, 1e-9, 1 - 1e-9)
    p = np.clip(rate, 1e-300, q)
    return n * (p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))


def _on_own_tasks(data: Labels, members: Array) -> tuple[bool, float, float]:
    """Whether they mostly meet alone, and how far two others differ from them and each other."""
    inside = np.isin(np.arange(data.n_workers), members)
    ours, theirs = data.tally(1.0 * inside), data.tally(1.0 * ~inside)
    m, n = ours.sum(axis=1), theirs.sum(axis=1)
    mostly_alone = ((m > 1) & (n == 0)).sum() > ((m > 1) & (n > 0)).sum()
    ours, theirs, m, n = (x[(m > 0) & (n > 1)] for x in (ours, theirs, m, n))
    between = 1 - (ours * theirs).sum(axis=1) / (m * n)
    among = 1 - (theirs * (theirs - 1)).sum(axis=1) / (n * (n - 1))
    return bool(mostly_alone), between.sum(), among.sum()

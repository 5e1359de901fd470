"""The default's searches for copies: in pairs, on dense tables, and as a bloc."""

from typing import Any, NamedTuple

import numpy as np

from ._labels import Array, Labels, normalised, sums


class Sources(NamedTuple):
    """By worker: the first worker of their group, and the most votes that it has on a task."""

    first: Array
    worth: Array

    def votes(self, data: Labels) -> tuple[Array, Array, Array, Array]:
        """The task, source, label and weight of each class that a source gave on a task."""
        given = np.array([data.task, self.first[data.worker], data.label])
        (task, source, label), n = np.unique(given, axis=1, return_counts=True)
        meeting = np.unique(task * data.n_workers + source, return_inverse=True)[1]
        total = np.bincount(meeting, n)[meeting]
        return task, source, label, n * np.minimum(total, self.worth[source]) / total

    def joined(self, members: Array, size: float, ratio: float) -> "Sources":
        inside = np.isin(self.first, self.first[members])
        worth = round(1 + (size - 1) * (ratio / 0.35) ** 6, 1)
        return Sources(
            np.where(inside, inside.argmax(), self.first), np.where(inside, worth, self.worth)
        )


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


def find_copies(data: Labels) -> Sources:
    is_nameless = [worker == "(unknown)" for worker in data.worker_ids.tolist()]
    found = Sources(np.arange(data.n_workers), np.where(is_nameless, np.inf, 1))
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
                are_copies = others_agree and among_here > 3.1
                are_copies &= level == 0.05 or between_here >= among_here
            if are_copies and (level == 0.05 or between >= among):
                accepted |= np.outer(group, group)
                size = (own @ (weights(same) * group)) / (own @ (weights(joined) * group))
                found = found.joined(compared[group], size, within / between)
        same = accepted
    return found


def find_bloc(data: Labels, sources: Sources, skill: Array) -> Sources | None:
    task, source, label, d = sources.votes(data)
    n_votes, said = sums(source, d, data.n_workers), np.eye(data.n_classes)[label]
    is_named = (n_votes > 0) & np.isfinite(sources.worth)
    if is_named.sum() <= 10:
        return None

    def meet(others: Array) -> tuple[Array, Array, Array]:
        """[source]: the votes of these others that it met and that agreed. Then theirs by task."""
        own = d * others[source]
        tally = sums(task, own[:, None] * said, data.n_tasks)
        met, agreed = tally.sum(axis=1)[task] - own, tally[task, label] - own
        return (
            sums(source, d * met, len(others)),
            sums(source, d * agreed, len(others)),
            tally.sum(axis=1),
        )

    proposed = is_named & (skill >= np.sort(skill[is_named])[int(0.8 * is_named.sum())] - 1e-9)
    for n_rounds in range(8):
        inside = proposed
        (met, agreed, ours), (met_rest, agreed_rest, theirs) = meet(inside), meet(~inside)
        n = np.array([met @ inside, met @ ~inside, met_rest @ ~inside])
        if n.min() < 1 or 2 * n_votes @ inside >= n_votes.sum():
            return None
        same = np.array([agreed @ inside, agreed @ ~inside, agreed_rest @ ~inside])
        within, between, among = (n - same + 1) / (n + 2)
        if n_rounds and within > 0.55 * between:
            return None
        share = inside.sum() / is_named.sum()
        odds = agreed * np.log((1 - within) / (1 - between)) + (met - agreed) * np.log(
            within / between
        )
        proposed = is_named & (odds + np.log(share / (1 - share + 1e-9)) > 0)
        if (proposed == inside).all():
            break
    given = sums(sources.first[data.worker], data.said, data.n_workers)
    habits = given / given.sum(axis=1, keepdims=True).clip(1e-100)
    rest, members, partners = (
        normalised(x @ habits) for x in (met_rest * ~inside, met_rest * inside, met * ~inside)
    )
    chance, chance_between = 1 - rest @ rest, 1 - members @ partners
    margin = 3 * np.sqrt(between * (1 - between) / n[1] + among * (1 - among) / (n[2] / 2))
    rest_agree = chance - among > max(
        2 * np.sqrt(abs(chance * (1 - chance)) / (n[2] / 2)), 0.02 * chance
    )
    near = 0.35 if chance - among > chance_between - between + margin else 0.15
    own = d * inside[source]
    meets_rest = 2 * (own * (ours[task] - own)) @ (theirs[task] > 0) > n[0]
    is_close = within < near * between and among < between - margin
    if is_close and rest_agree and meets_rest and inside.sum() >= 10:
        return sources.joined(np.flatnonzero(inside), 1 + n[0] / ours.sum(), within / between)
    return None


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

"""Pairs of workers who agree far more than their accuracies explain."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import rel_entr

from .._core.overlap import cohen_kappas, count_meetings
from .._utils.types import Flags, Floats
from .._utils.values import expanded
from .labels import Checked, FlatLabels, ratio
from .workers import FALSE_ALARM, Accuracies

_MOST_PAIRS = 1000
_LEAST_SHARED = 20
"""Fewer shared tasks than this prove nothing about a pair."""
_BUDGET, _BUDGET_PER_LABEL = 30_000_000, 16
_ROUNDS = 3
_ENOUGH_SHARED = 5000
_SWAY = 0.05
"""Workers who meet on under this share of their labels have not swayed the fit together."""
_FAR_MORE = 1 / 3
"""The share of a pair's expected disagreements that must be missing."""
_BENEFIT_OF_DOUBT = 3.0
"""The standard errors by which a pair may be better than it looks."""


class Overlap(NamedTuple):
    """[pair] arrays: the two workers, their shared tasks, and on how many they agree."""

    first: Any
    second: Any
    shared: Any
    agreed: Any


def find_pairs(
    labels: FlatLabels, proba: Floats, by_dawid_skene: Accuracies | None, audited: Checked | None
) -> tuple[Overlap, Floats, bool]:
    """The pairs, the agreement expected of each, and whether the search was complete.

    Copies can capture a fit: they look perfect, and everyone else seems to err together. So the
    closest pairs are kept apart, with one label from them on a task, and the crowd is fitted again.
    Two experts look like copies if all the others err together, which only an audit can show.
    """
    overlap, complete = _count_overlap(labels, proba)
    if labels.n_classes < 2 or not len(overlap.first):
        return Overlap(*np.zeros((4, 0), int)), np.zeros(0), complete
    distance = (overlap.shared - overlap.agreed + 2) / (overlap.shared + 4)
    apart, at = np.zeros(len(distance), bool), None
    for _ in range(_ROUNDS):
        apart |= distance <= 1.5 * distance[~apart].min() + 0.02
        links = np.ones(apart.sum()), (overlap.first[apart], overlap.second[apart])
        # Unlike coo_array, coo_matrix narrows its indices to the 32 bits that SciPy 1.11 needs.
        group = connected_components(sparse.coo_matrix(links, (labels.n_workers,) * 2))[1]
        if not _others_know_better(labels, group):
            break
        apart = group[overlap.first] == group[overlap.second]
        pieces = labels.in_pieces()
        at, expected = _test(pieces, overlap, _refitted(pieces.one_from_each(group)))
        if apart[at].all():
            break
    if at is None:
        at, expected = _test(labels, overlap, by_dawid_skene or _refitted(labels))
    complete &= len(at) < _MOST_PAIRS
    if audited and len(at):
        n, explained = _on_shared_tasks(audited.labels, audited.proba, overlap, at)
        explained = (n * explained + 1) / (n + 2)  # a few right labels do not prove two oracles
        observed = overlap.agreed[at] / overlap.shared[at]
        stands = (n < _LEAST_SHARED) | _is_far_more(observed, explained)
        at, expected = at[stands], expected[stands]
    return Overlap(*(column[at] for column in overlap)), expected, complete


def _refitted(labels: FlatLabels) -> Accuracies:
    return Accuracies(labels, labels.refit())


def _count_overlap(labels: FlatLabels, proba: Floats) -> tuple[Overlap, bool]:
    """The pairs that share enough tasks, and whether every pair was looked at.

    No worker may label a task twice. Time and memory are linear in the labels.
    """
    labels = labels.of_workers(labels.per_worker >= _LEAST_SHARED)
    # Two labels are compared when they meet at a venue, which is a task. If that is too much work,
    # the workers are cut into blocks of similar ones, and a venue is a task within a block.
    sizes, n_blocks, rank = labels.per_task, 1, None
    order: Any = slice(None)
    budget = _BUDGET + _BUDGET_PER_LABEL * len(labels)
    while (cost := sizes @ sizes) > budget:
        rank = _rank_by_mistakes(labels, proba) if rank is None else rank
        n_blocks *= int(cost // budget) + 1
        venue = (rank * n_blocks).astype(np.int64)[labels.worker] * labels.n_tasks + labels.task
        order, sizes = venue.argsort(), np.unique(venue, return_counts=True)[1]
    by_venue = np.append(0, sizes.cumsum()), labels.worker[order], labels.given[order]
    if labels.weights is None:
        found = count_meetings(*by_venue, labels.per_worker, _LEAST_SHARED)
    else:  # this slower loop takes counts
        n_labels = np.bincount(labels.worker, minlength=labels.n_workers)
        scale = np.ones(labels.n_classes)
        most = min(int(cost), labels.n_workers**2) // 2
        rows = cohen_kappas(*by_venue, labels.weights[order], n_labels, scale, _LEAST_SHARED, most)
        found = np.c_[rows[:, :3], rows[:, 2] * rows[:, 3]].round().astype(np.int64)
    return Overlap(*found[np.lexsort(found.T[1::-1])].T), n_blocks == 1


def _rank_by_mistakes(labels: FlatLabels, proba: Floats) -> Any:
    """[worker] from 0 to 1, in an order that puts those with the same mistakes side by side."""
    rng, mistakes = np.random.default_rng(0), labels.where(proba.take(labels.cell) < 0.5)
    min_hashes = np.ones((6, labels.n_workers))
    for row in min_hashes:
        hashes = rng.random(labels.n_tasks)[mistakes.task]
        hashes += rng.random(labels.n_classes)[mistakes.given]
        np.minimum.at(row, mistakes.worker, hashes % 1)
    order = np.lexsort(min_hashes)
    rank = np.empty(labels.n_workers)
    rank[order] = (labels.per_worker[order].cumsum() - 1) / labels.total
    return rank


def _others_know_better(labels: FlatLabels, group: Any) -> bool:
    """Whether the other workers contradict the grouped ones together, more than by chance.

    If they do not, the grouped workers may simply be right, and no fit could show otherwise.
    """
    is_grouped = np.bincount(group)[group] > 1
    n_theirs = labels.per_worker[is_grouped].sum()
    labels = labels.where(expanded(labels.sum_by_task(is_grouped, labels.worker) > 1, labels.task))
    if labels.per_worker[is_grouped].sum() < _SWAY * n_theirs:
        return False
    grouped = is_grouped[labels.worker]
    answer = np.zeros(labels.n_tasks, np.int64)
    answer[labels.task[grouped]] = labels.given[grouped]
    others = labels.where(~grouped)
    answers = answer[others.task]
    agrees = others.given == answers
    cell = np.unique(answers * labels.n_workers + others.worker, return_inverse=True)[1]
    counts = others.counts[others.task]
    residuals = agrees - (np.bincount(cell, counts * agrees) / np.bincount(cell, counts))[cell]
    products = others.sum_by_task(residuals) ** 2 - others.sum_by_task(residuals**2)
    return bool(products @ others.counts > _BENEFIT_OF_DOUBT * np.sqrt(products**2 @ others.counts))


def _test(labels: FlatLabels, overlap: Overlap, accuracies: Accuracies) -> tuple[Any, Floats]:
    """Test the pairs against a Dawid-Skene fit: by accuracy, then on the tasks that they share.

    It returns the positions of the suspects, clearest first, and the agreement expected of each.
    """
    proba, p = accuracies.proba, accuracies.estimate
    best = accuracies.interval(_BENEFIT_OF_DOUBT)[1]
    first, second = overlap.first, overlap.second
    doubt = np.nan_to_num(ratio(2 - best[first] - best[second], 2 - p[first] - p[second]))
    expected = p[first] * p[second] + (1 - p[first]) * (1 - p[second]) / (labels.n_classes - 1)
    at = _significant(overlap, np.arange(len(first)), expected, doubt)[:_MOST_PAIRS]
    expected[at] = np.fmax(expected[at], _on_shared_tasks(labels, proba, overlap, at)[1])
    at = _significant(overlap, at, expected, doubt)
    return at, expected[at]


def _significant(overlap: Overlap, at: Any, expected: Floats, doubt: Floats) -> Any:
    """Those of the pairs `at` that pass, by Chernoff's bound on the binomial tail."""
    observed = overlap.agreed[at] / overlap.shared[at]
    allowed = 1 - (1 - expected[at]) * doubt[at]
    surprise = overlap.shared[at] * (
        rel_entr(observed, allowed) + rel_entr(1 - observed, 1 - allowed)
    )
    passes: Flags = (observed > allowed) & (surprise > np.log(len(expected) / FALSE_ALARM))
    passes &= _is_far_more(observed, expected[at])
    return at[passes][np.argsort(-surprise[passes], kind="stable")]


def _is_far_more(observed: Floats, expected: Floats) -> Flags:
    return 1 - observed < (1 - _FAR_MORE) * (1 - expected)


def _on_shared_tasks(labels: FlatLabels, proba: Floats, overlap: Overlap, at: Any) -> Floats:
    """[2, pair]: the tasks that the two share, and how often they would agree if independent.

    Each has their confusion matrix on these very tasks. So a shared bias explains agreement, and
    so does a shared batch of easy tasks.
    """
    found = np.zeros((2, len(at)))
    for i, (first, second, n_shared, _) in enumerate(zip(*(x[at] for x in overlap), strict=True)):
        a, b = sorted(map(labels.of_worker, (first, second)), key=len)
        in_a = np.arange(0, len(a), max(min(n_shared, len(a)) // _ENOUGH_SHARED, 1))
        in_b = b.task.searchsorted(a.task[in_a]).clip(max=len(b) - 1)
        if not (met := a.task[in_a] == b.task[in_b]).any():
            continue
        tasks, said = a.task[in_a[met]], np.array([a.given[in_a[met]], b.given[in_b[met]]])
        counts, rows = labels.counts[tasks] * 1.0, np.unique(said, return_inverse=True)[1]
        own, shape = proba[tasks], (rows.max() + 1, len(tasks))
        by_a, by_b = (  # [given, true]
            sparse.csr_array((counts, (row, np.arange(len(tasks)))), shape) @ own
            for row in rows.reshape(2, -1)
        )
        explained = np.nansum(ratio((by_a * by_b).sum(axis=0), counts @ own))
        found[:, i] = counts.sum(), explained / counts.sum()
    return found

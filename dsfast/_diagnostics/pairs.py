"""Pairs of workers who agree far more than their accuracies explain."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import rel_entr

from .._labels.pairs import pair_keys
from .._utils.types import Flags, Floats
from .labels import FlatLabels, ratio
from .overlap import Overlap, count_overlap
from .workers import FALSE_ALARM, Accuracies

MOST_PAIRS = 1000

_ROUNDS = 3
_FAR_MORE = 1 / 3
"""The share of a pair's expected disagreements that must be missing."""
_BENEFIT_OF_DOUBT = 3.0
"""The standard errors by which a pair may be better than it looks."""


class Suspects(NamedTuple):
    """Positions in an Overlap, strongest evidence first, and the agreement expected of each."""

    at: Any
    expected: Floats


def find_pairs(
    labels: FlatLabels, proba: Floats, by_dawid_skene: Accuracies | None
) -> tuple[Overlap, Floats, bool]:
    """The pairs, the agreement expected of each, and whether the search was complete.

    Copies can capture a fit: they look perfect, and everyone else seems to err together. So the
    closest pairs are kept apart, with one label from them on a task, and the crowd is fitted again.
    """
    overlap, complete = count_overlap(labels, proba)
    if labels.n_classes < 2 or not len(overlap.first):
        return Overlap(*np.zeros((4, 0), int)), np.zeros(0), complete
    distance = (overlap.shared - overlap.agreed + 2) / (overlap.shared + 4)
    apart, suspects = np.zeros(len(distance), bool), None
    for _ in range(_ROUNDS):
        apart |= distance <= 1.5 * distance[~apart].min() + 0.02
        links = np.ones(apart.sum()), (overlap.first[apart], overlap.second[apart])
        # Unlike coo_array, coo_matrix narrows its indices to the 32 bits that SciPy 1.11 needs.
        group = connected_components(sparse.coo_matrix(links, (labels.n_workers,) * 2))[1]
        if not _others_know_better(labels, group):
            break
        apart = group[overlap.first] == group[overlap.second]
        thinned = labels.one_from_each(group, np.random.default_rng(0).random(len(labels)))
        suspects = _test(thinned, overlap, None)
        if apart[suspects.at].all():
            break
    if suspects is None:
        suspects = _test(labels, overlap, by_dawid_skene)
    return Overlap(*(column[suspects.at] for column in overlap)), suspects.expected, complete


def _others_know_better(labels: FlatLabels, group: Any) -> bool:
    """Whether the other workers contradict the grouped ones together, more than by chance.

    If they do not, the grouped workers may simply be right, and no fit could show otherwise.
    """
    is_grouped = np.bincount(group)[group] > 1
    labels = labels.where((labels.sum_by_task(is_grouped, labels.worker) > 1).take(labels.task))
    grouped = is_grouped[labels.worker]
    answer = np.zeros(labels.n_tasks, np.int64)
    answer[labels.task[grouped]] = labels.given[grouped]
    others = labels.where(~grouped)
    answers = answer[others.task]
    agrees = others.given == answers
    cell = np.unique(answers * labels.n_workers + others.worker, return_inverse=True)[1]
    residuals = agrees - (np.bincount(cell, agrees) / np.bincount(cell))[cell]
    products = others.sum_by_task(residuals) ** 2 - others.sum_by_task(residuals**2)
    return bool(products.sum() > _BENEFIT_OF_DOUBT * np.sqrt(products @ products))


def _test(labels: FlatLabels, overlap: Overlap, accuracies: Accuracies | None) -> Suspects:
    """Test the pairs against a Dawid-Skene fit: by accuracy, then by confusion matrix."""
    accuracies = accuracies or Accuracies(labels, labels.refit())
    proba, p = accuracies.proba, accuracies.estimate
    best = accuracies.interval(_BENEFIT_OF_DOUBT)[1]
    first, second = overlap.first, overlap.second
    doubt = np.nan_to_num(ratio(2 - best[first] - best[second], 2 - p[first] - p[second]))
    expected = p[first] * p[second] + (1 - p[first]) * (1 - p[second]) / (labels.n_classes - 1)
    at = _significant(overlap, np.arange(len(first)), expected, doubt)[:MOST_PAIRS]
    if len(at):
        by_confusion = _agreement_by_confusion(labels, proba, first[at], second[at])
        expected[at] = np.maximum(expected[at], by_confusion)
        at = _significant(overlap, at, expected, doubt)
    return Suspects(at, expected[at])


def _significant(overlap: Overlap, at: Any, expected: Floats, doubt: Floats) -> Any:
    """Those of the pairs `at` that pass, by Chernoff's bound on the binomial tail."""
    observed = overlap.agreed[at] / overlap.shared[at]
    allowed = 1 - (1 - expected[at]) * doubt[at]
    surprise = overlap.shared[at] * (
        rel_entr(observed, allowed) + rel_entr(1 - observed, 1 - allowed)
    )
    passes: Flags = (observed > allowed) & (surprise > np.log(len(expected) / FALSE_ALARM))
    passes &= 1 - observed < (1 - _FAR_MORE) * (1 - expected[at])
    return at[passes][np.argsort(-surprise[passes], kind="stable")]


def _agreement_by_confusion(labels: FlatLabels, proba: Floats, first: Any, second: Any) -> Floats:
    """How often each pair would agree if independent. Workers who share a bias agree more."""
    theirs = labels.of_workers(np.isin(np.arange(labels.n_workers), [first, second]))
    n_classes = labels.n_classes
    keys, rows = np.unique(pair_keys(theirs.worker, theirs.given, n_classes), return_inverse=True)
    expected = theirs.class_counts(rows, len(keys), proba)  # for each (worker, given) that occurs
    starts = np.searchsorted(keys, np.arange(labels.n_workers + 1) * n_classes)
    agreement = np.empty(len(first))
    for i, pair in enumerate(zip(first, second, strict=True)):
        a, b = (slice(starts[worker], starts[worker + 1]) for worker in pair)
        _, in_a, in_b = np.intersect1d(
            keys[a] % n_classes, keys[b] % n_classes, assume_unique=True, return_indices=True
        )
        total_a, total_b = expected[a].sum(axis=0), expected[b].sum(axis=0)
        by_class = ratio((expected[a][in_a] * expected[b][in_b]).sum(axis=0), total_a * total_b)
        shared = np.minimum(total_a, total_b)
        agreement[i] = ratio(np.nansum(shared * by_class), shared.sum())
    return agreement

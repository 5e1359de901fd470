"""A model from an earlier one: with more classes or a batch of tasks, or without some workers."""

from collections.abc import Container, Iterable, Set
from contextlib import suppress
from typing import Any

import numpy as np

from .._core.score import in_order
from .._core.shard import Counts, Pairs
from .._em.method import run_method
from .._em.posteriors import blank_lists, blank_posteriors
from .._em.shards import LocalShards
from .._em.stats import CellCounts, Stats, sum_by_worker
from .._labels.cells import label_key
from .._labels.classes import Classes
from .._labels.coded import Coded
from .._labels.columns import encode_column
from .._labels.rows import gathered_pairs
from .._methods import recent
from .._methods.auto import Auto
from .._methods.registry import create_method
from .._methods.sources import Groups
from .._utils.types import Codes, Flags, Floats, Values
from .._utils.values import preview, to_array, to_list
from ..errors import InputTypeError, Note, warn
from .parts import Parts, admit_worker, unknown_label

_LEAST_LEFT = 1e-6
"""Counts that have all but faded go altogether, before rounding can distort their ratios."""


def current(model: Parts) -> Parts:
    """With the method and the statistics that today's release goes on from."""
    method, stats = model.method.for_update(model.pairs, model.stats)
    return model._replace(method=method, stats=stats)


def with_classes(model: Parts, labels: list[Any], are_declared: bool = False) -> Parts:
    """With a further class for each of these labels that is not one yet.

    Unless they `are_declared`, spellings of one label make one class.
    """
    classes = model.classes
    if not (new := [x for x, code in zip(labels, classes.encode(labels), strict=True) if code < 0]):
        return model
    if not are_declared:
        new = list({label_key(x) if isinstance(x, str) else (x,): x for x in new}.values())
    values = encode_column(list(classes.index) + new, "label").values  # which checks their types
    obstacles = {
        "order": classes.scale,
        "class_prior": getattr(model.method, "class_prior", None),
        "audit": model.correction,
        "classifier": model.classifier,
    }
    for name, obstacle in obstacles.items():
        if obstacle is not None:
            reason = (
                f". The model's {name} covers only those classes, so a new one cannot be added. "
                "Fit again with all the classes."
            )
            raise unknown_label(classes, new[0], reason)
    method, _, old, stats, *_ = model = current(model)
    options = {name: getattr(method, name) for name in method.declared}
    method = create_method(method.name, options, Classes(values))
    method.require_few_classes()
    pairs = Pairs(old.worker, old.label, old.count, old.n_workers, len(method.classes))
    method.require_room(pairs, 0)
    return model._replace(method=method, pairs=pairs, stats=method.widened(old, stats, pairs))


def named_workers(workers: Any, *known: Container[Any]) -> set[Any]:
    """Those of the caller's workers that are known. Ignoring a mistyped one would be a leak."""
    is_one = isinstance(workers, str | bytes) or not isinstance(workers, Iterable)
    with suppress(TypeError):
        is_one = is_one or any(workers in x for x in known)  # as a tuple may be
    given = [workers] if is_one else workers
    given = given if isinstance(given, Set) else in_order(given, "workers", "worker")
    try:
        unknown = [worker for worker in given if not any(worker in x for x in known)]
    except TypeError:
        raise InputTypeError(f"each worker must be a single value: {workers!r}") from None
    for worker in unknown:
        admit_worker(worker, *known)
    if unknown:
        warn(
            Note(
                "unknown_workers",
                f"Nothing was erased for {preview(unknown)}, because the model knows no such "
                "worker.",
            )
        )
    return set(given).difference(unknown)


def without(model: Parts, workers: set[Any]) -> Parts:
    stays = np.array([worker not in workers for worker in to_list(model.workers)], bool)
    return _carried(current(model), 1.0 * stays, 1.0, stays)[0]


def updated(
    model: Parts,
    index: dict[Any, int],
    keeps: Floats,
    keep: float,
    votes: Coded,
    gold: Codes | None,
    n_threads: Any = 1,
) -> Parts:
    """From a batch, and the shares of its statistics that `_carried` takes.

    `index` is that of its workers. It gains the batch's, unless it has them already.
    """
    model = current(model)
    worker_at = np.array([index.setdefault(w, len(index)) for w in to_list(votes.workers)], int)
    n_new = len(index) - len(keeps)
    stays = (keeps * model.pairs.worker_count > _LEAST_LEFT) | (keeps == 1)
    stays = np.append(stays, np.ones(n_new, bool))
    stays[worker_at] = True  # the others leave, or updates would grow slower for ever
    new, class_at = votes.pairs, np.array(model.classes.encode(to_list(votes.classes.values)), int)
    workers = to_array(list(index)) if n_new else model.workers
    batch = workers, worker_at[new.worker], class_at[new.label], new.count
    weights = np.append(_start_weights(model.pairs, model.stats, keeps), np.ones(n_new))
    model, at = _carried(model, keeps, keep, stays, batch)
    method, rows = model.method, model.method.arranged(votes.rows, gold)
    method.require_room(model.pairs, rows.size)
    shards = LocalShards(
        rows.with_pairs(model.pairs, at),
        gold,
        (blank_lists if method.lists_classes else blank_posteriors)(rows, len(model.classes)),
        tasks=votes.tasks,
        workers=model.workers,
        previous=model.stats,
        own_labels=np.bincount(worker_at, new.worker_count, len(stays)).astype(float)[stays],
        start_weights=weights[stays],
    )
    with shards.threads(n_threads):
        model = model._replace(stats=run_method(method, shards).stats)
    if isinstance(method, Auto) and shards.n_labels and len(model.classes) > 1:
        return _searched(method, model, recent.appended(model.recent, shards.rows, gold))
    return model


def _searched(method: Auto, model: Parts, votes: Codes) -> Parts:
    """With these as its recent votes, and with any copies that they show."""
    pairs, stats = model.pairs, model.stats
    window, is_done = recent.due(votes, len(model.recent), pairs.n_workers)
    model = model._replace(recent=recent.NO_VOTES if is_done else votes)
    groups, keeps = Groups(stats["group"].copy(), stats["worth"].copy()), np.ones(pairs.n_workers)
    if not (change := recent.regrouped(method, window, groups, np.flatnonzero(groups.group))):
        return model
    groups.group[change.workers], groups.worth[change.workers] = change.groups
    keeps[change.workers] = change.keeps(pairs.worker_count[change.workers])
    model = model._replace(stats={**stats, **groups._asdict()})
    return _carried(model, keeps, 1.0, np.ones(len(keeps), bool))[0]


def _carried(
    model: Parts,
    keeps: Floats,
    keep: float,
    stays: Flags,
    batch: tuple[Values, Values, Values, Floats] | None = None,
) -> tuple[Parts, Codes]:
    """With the share keeps[worker] of their statistics, and `keep` of those of the tasks.

    A batch is all the workers with its new ones, and then the worker, class and count of its pairs.
    The model's pairs take those in, and their positions are returned. Only those who stay are left.
    """
    method, workers, old, stats, correction, _, votes, _ = model
    workers, worker, label, count = batch or (workers, old.worker[:0], old.label[:0], old.count[:0])
    is_present, counts = keeps * old.worker_count > _LEAST_LEFT, keeps[old.worker] * old.count
    alive, renumbered = is_present[old.worker] & (counts > 1e-100), stays.cumsum() - 1
    pairs, at = gathered_pairs(
        renumbered[np.append(old.worker[alive], worker)],
        np.append(old.label[alive], label),
        np.append(counts[alive], count),
        int(stays.sum()),
        old.n_classes,
    )
    old_at, new_at = np.split(at, [np.count_nonzero(alive)])

    def carried(name: str, statistic: Any) -> Any:
        if isinstance(statistic, Counts):
            by_pair = np.zeros((pairs.size, statistic.by_pair.shape[1]))
            by_pair[old_at] = keeps[old.worker[alive], None] * statistic.by_pair[alive]
            return Counts(by_pair, keep * statistic.by_state)
        if isinstance(statistic, CellCounts):
            cells = statistic.where(alive[statistic.pair])
            pair = old_at[alive.cumsum()[cells.pair] - 1]
            return CellCounts(pair, cells.true, keeps[old.worker[cells.pair]] * cells.count)
        if np.ndim(statistic):
            faded = ((1 if name in method.identifiers else keeps) * is_present * statistic.T).T
            blank = np.zeros((len(stays) - len(keeps), *faded.shape[1:]))
            return np.concatenate([faded, blank])[stays]
        return keep * statistic

    if correction is not None:
        correction = correction.moved(old, model.workers, pairs, workers[stays])
    votes = votes[is_present[votes[:, 1]]]
    votes[:, 1] = renumbered[votes[:, 1]]
    stats = {name: carried(name, statistic) for name, statistic in stats.items()}
    model = model._replace(workers=workers[stays], pairs=pairs, stats=stats)
    return model._replace(correction=correction, recent=votes), new_at


def _start_weights(pairs: Pairs, stats: Stats, keeps: Floats) -> Floats:
    """A full vote for all but the workers whom the model has found no better than chance.

    The model's own posteriors would be a worse start: they never find a class that earlier
    batches lacked. Four right pseudo-labels give a worker with few the benefit of the doubt.
    """
    right = keeps * sum_by_worker(pairs, stats["correct"].by_pair[:, 0])
    accuracy = (right + 4) / (keeps * pairs.worker_count + 4)
    skill = (pairs.n_classes * accuracy - 1) / max(pairs.n_classes - 1, 1)
    return (skill / 0.3).clip(1e-3, 1)

"""Ordering the classes, and numbering the (worker, class) pairs that occur."""

from typing import Any

import numpy as np

from .._core import csr
from .._core.shard import Pairs
from .._utils.checks import MAX_COUNT
from .._utils.types import Codes, Offsets, Values
from .._utils.values import counted, index_of, preview, sort_order, to_list
from ..errors import InputError
from .columns import Column, encode_column


def declared_classes(classes: Any) -> Values:
    column = encode_column(classes, "class")
    if len(column.values) != len(column.codes):
        raise InputError(f"classes must be distinct and not missing: {preview(column.values)}")
    return column.values


def order_classes(label: Column, declared: Any) -> tuple[Values, Codes]:
    """The classes, and the class of each label code: -1 for a missing label."""
    if declared is None:
        order = sort_order(label.values)
        classes, class_of = label.values[order], order.argsort().astype(np.int32)
    else:
        classes = declared_classes(declared)
        index = index_of(classes)
        values = to_list(label.values)
        if unknown := [value for value in values if value not in index]:
            raise InputError(
                f"the label {preview(unknown)} is not among the classes {preview(classes, 20)}"
            )
        class_of = np.array([index[value] for value in values], np.int32)
    return classes, label.by_code(class_of, -1)


def number_pairs(
    worker: Column, labels: Codes, class_of: Codes, n_classes: int
) -> tuple[Pairs, Codes]:
    """The pairs that occur, and each row's pair: -1 for a missing label."""
    n_workers = len(worker.values)
    if n_workers * n_classes <= min(4 * len(labels) + 2**16, MAX_COUNT):
        return csr.number_pairs(worker.codes, labels, class_of, n_workers, n_classes), worker.codes
    classes = class_of[labels]
    given = classes >= 0
    keys, codes, counts = np.unique(
        pair_keys(worker.codes[given], classes[given], n_classes),
        return_inverse=True,
        return_counts=True,
    )
    classes[given] = codes
    return pairs_from_keys(keys, counts, n_workers, n_classes), classes


def pair_keys(workers: Values, labels: Values, n_classes: int) -> Offsets:
    """One number for each (worker, class), in the order that pairs are sorted in."""
    return workers.astype(np.int64) * n_classes + labels


def pairs_from_keys(keys: Values, counts: Values, n_workers: int, n_classes: int) -> Pairs:
    """From sorted `pair_keys`."""
    workers, labels = np.divmod(keys, max(n_classes, 1))
    return Pairs(
        workers.astype(np.int32),
        labels.astype(np.int32),
        counts.astype(float),
        n_workers,
        n_classes,
    )


def without_repeats(
    task: Column, workers: Values, pairs: Pairs, codes: Codes, duplicates: str
) -> tuple[Pairs, Codes]:
    rows = np.flatnonzero(codes >= 0)[:: -1 if duplicates == "last" else 1]
    keys = task.codes[rows].astype(np.int64) * pairs.n_workers + pairs.worker[codes[rows]]
    repeats = np.delete(rows, np.unique(keys, return_index=True)[1])
    if duplicates == "error":
        row = repeats[0]
        raise InputError(
            f"in row {row}, worker {preview(workers[[pairs.worker[codes[row]]]])} labels task "
            f"{preview(task.values[[task.codes[row]]])} again ({counted(len(repeats), 'repeat')} "
            "in all). Set duplicates to 'keep', 'first' or 'last'."
        )
    counts = pairs.count - np.bincount(codes[repeats], minlength=pairs.size)
    codes[repeats] = -1
    kept = counts > 0
    renumbered = np.append(np.cumsum(kept) - 1, -1).astype(np.int32)
    return (
        Pairs(
            pairs.worker[kept], pairs.label[kept], counts[kept], pairs.n_workers, pairs.n_classes
        ),
        renumbered[codes],
    )

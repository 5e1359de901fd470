"""The validated, immutable labels that every method reads."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._core import csr
from .._core.shard import Pairs, realigned
from .._utils.checks import MAX_COUNT, one_of
from .._utils.types import Codes, Offsets, Values
from .._utils.values import counted, index_of, preview, read_only, sort_order, to_list
from . import layouts
from .columns import Column, encode_column

DUPLICATES = ("keep", "first", "last", "error")


class LabelMatrix:
    """Who gave which label to which task, as a sparse matrix. Build one with a `from_` method.

    Every builder takes `duplicates`, which says what to do when a worker labels a task again:
    "keep" counts each label, "first" or "last" counts one, and "error" refuses.
    `classes` declares the classes and their order; by default they are the labels, sorted.
    """

    # The rows are the tasks that have labels, grouped by length. `_row_task` says which task
    # each row is, and `_codes` holds each label as the index of its (worker, class) pair.
    __slots__ = (
        "_classes", "_codes", "_indptr", "_n_missing", "_n_repeats", "_pairs", "_repeats_kept",
        "_row_task", "_tasks", "_workers",
    )  # fmt: skip
    _tasks: Values
    _workers: Values
    _classes: Values
    _pairs: Pairs
    _indptr: Offsets
    _codes: Codes
    _row_task: Codes
    _n_missing: int
    _n_repeats: int
    _repeats_kept: bool

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("build a LabelMatrix with from_triples, from_frame or another from_ method")

    @classmethod
    def from_triples(
        cls, tasks: Any, workers: Any, labels: Any, classes: Any = None, duplicates: str = "keep"
    ) -> "LabelMatrix":
        """From three sequences of one length. A label of None or NaN is no vote."""
        return assemble(layouts.from_triples(tasks, workers, labels), classes, duplicates)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        task: Any = "task",
        worker: Any = "worker",
        label: Any = "label",
        classes: Any = None,
        duplicates: str = "keep",
    ) -> "LabelMatrix":
        """From three columns of a pandas, polars or Arrow frame, or of a dict."""
        return assemble(layouts.from_frame(frame, (task, worker, label)), classes, duplicates)

    @classmethod
    def from_dense(cls, array: Any, missing: Any = -1, classes: Any = None) -> "LabelMatrix":
        """From a tasks x workers array. `missing`, NaN, None and masked cells are blank.

        A frame's index and columns name the tasks and workers; otherwise their positions do.
        """
        triples = layouts.from_dense(array, missing, warn=classes is None)
        return assemble(triples, classes, "keep")

    @classmethod
    def from_sparse(
        cls, matrix: Any, classes: Any = None, duplicates: str = "keep"
    ) -> "LabelMatrix":
        """From a tasks x workers SciPy matrix. Each stored entry is a label, a stored 0 too."""
        return assemble(layouts.from_sparse(matrix), classes, duplicates)

    @classmethod
    def from_csr(
        cls,
        indptr: Any,
        workers: Any,
        labels: Any,
        *,
        n_workers: int | None = None,
        n_classes: int | None = None,
        duplicates: str = "keep",
    ) -> "LabelMatrix":
        """From integer codes: task t has the entries indptr[t]:indptr[t + 1] of the other two."""
        triples = layouts.from_csr(indptr, workers, labels, n_workers, n_classes)
        return assemble(triples, None, duplicates)

    def to_csr(self) -> tuple[Offsets, Codes, Codes]:
        """New arrays (indptr, workers, labels), coded by position in tasks, workers and classes."""
        lengths = np.zeros(self.n_tasks, np.int64)
        lengths[self._row_task] = np.diff(self._indptr)
        indptr = np.concatenate([[0], np.cumsum(lengths)])
        shift = np.zeros(self.n_tasks, np.int64)
        shift[self._row_task] = self._indptr[:-1] - indptr[self._row_task]
        codes = self._codes[np.arange(self.n_labels) + np.repeat(shift, lengths)]
        return indptr, self._pairs.worker[codes], self._pairs.label[codes]

    @property
    def tasks(self) -> Values:
        """The task identifiers, in order of first appearance."""
        return read_only(self._tasks)

    @property
    def workers(self) -> Values:
        """The worker identifiers, in order of first appearance."""
        return read_only(self._workers)

    @property
    def classes(self) -> Values:
        """The classes, sorted or as declared."""
        return read_only(self._classes)

    @property
    def n_tasks(self) -> int:
        return len(self._tasks)

    @property
    def n_workers(self) -> int:
        return len(self._workers)

    @property
    def n_classes(self) -> int:
        return len(self._classes)

    @property
    def n_labels(self) -> int:
        """The labels that vote."""
        return len(self._codes)

    @property
    def n_missing(self) -> int:
        """The rows whose label was missing."""
        return self._n_missing

    @property
    def n_repeats(self) -> int:
        """The rows in which a worker labelled a task again, whether or not they were kept."""
        return self._n_repeats

    @classmethod
    def _from_fields(cls, **fields: Any) -> Self:
        votes = object.__new__(cls)
        for name, value in fields.items():
            setattr(votes, name, value)
        return votes

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in LabelMatrix.__slots__}

    def _with_workers(self, workers: Values) -> "LabelMatrix":
        """The same labels, with other names for the workers."""
        renamed = {"_workers": workers.reshape(self._workers.shape)}
        return LabelMatrix._from_fields(**self._fields() | renamed)

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        for name, value in {**(state[0] or {}), **state[1]}.items():
            setattr(self, name, realigned(value))

    def __repr__(self) -> str:
        sizes = [
            counted(self.n_labels, "label"),
            counted(self.n_tasks, "task"),
            counted(self.n_workers, "worker"),
            counted(self.n_classes, "class"),
        ]
        sizes += [counted(self._n_repeats, "repeat")] * bool(self._n_repeats)
        sizes += [f"{self._n_missing:,} missing"] * bool(self._n_missing)
        return f"<LabelMatrix: {', '.join(sizes)}>"


class Sizes(NamedTuple):
    """The counts that add up over partitions."""

    n_labels: int
    n_tasks: int
    n_blank: int
    """Tasks without a label."""
    n_missing: int
    n_repeats: int
    n_repeats_kept: int


def sizes_of(votes: LabelMatrix) -> Sizes:
    n_blank, n_kept = votes.n_tasks - len(votes._row_task), votes.n_repeats * votes._repeats_kept
    return Sizes(votes.n_labels, votes.n_tasks, n_blank, votes.n_missing, votes.n_repeats, n_kept)


def as_label_matrix(votes: Any) -> LabelMatrix:
    return votes if isinstance(votes, LabelMatrix) else LabelMatrix.from_frame(votes)


def declared_classes(classes: Any) -> Values:
    column = encode_column(classes, "class")
    if len(column.values) != len(column.codes):
        raise ValueError(f"classes must be distinct and not missing: {preview(column.values)}")
    return column.values


def assemble(
    triples: layouts.Triples, classes: Any, duplicates: str, n_dropped: int = 0
) -> LabelMatrix:
    """Build the matrix. The columns' codes are its own to overwrite.

    `n_dropped` counts the repeats that the caller has already left out.
    """
    task, worker, label = triples
    del triples
    one_of(duplicates, "duplicates", DUPLICATES)
    classes, class_of = order_classes(label, classes)
    pairs, codes = number_pairs(worker, label.codes, class_of, len(classes))
    del label  # at a hundred million rows, its memory matters to the next step
    rows = csr.build(task.codes, codes, len(task.values), pairs.size)
    n_missing, n_repeats = len(codes) - len(rows[1]), csr.count_repeats(rows[0], rows[1], pairs)
    if n_repeats and duplicates != "keep":
        pairs, codes = _without_repeats(task, worker.values, pairs, codes, duplicates)
        rows = csr.build(task.codes, codes, len(task.values), pairs.size)
    return LabelMatrix._from_fields(
        _tasks=task.values,
        _workers=worker.values,
        _classes=classes,
        _pairs=pairs,
        _indptr=rows[0],
        _codes=rows[1],
        _row_task=rows[2],
        _n_missing=n_missing,
        _n_repeats=n_repeats + n_dropped,
        _repeats_kept=duplicates == "keep",
    )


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
            raise ValueError(
                f"the label {preview(unknown)} is not among the classes {preview(classes, 20)}"
            )
        class_of = np.array([index[value] for value in values], np.int32)
    if label.present is not None:
        class_of, of_present = np.full(len(label.present), -1, np.int32), class_of
        class_of[label.present] = of_present
    return classes, class_of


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


def _without_repeats(
    task: Column, workers: Values, pairs: Pairs, codes: Codes, duplicates: str
) -> tuple[Pairs, Codes]:
    rows = np.flatnonzero(codes >= 0)[:: -1 if duplicates == "last" else 1]
    keys = task.codes[rows].astype(np.int64) * pairs.n_workers + pairs.worker[codes[rows]]
    repeats = np.delete(rows, np.unique(keys, return_index=True)[1])
    if duplicates == "error":
        row = repeats[0]
        raise ValueError(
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

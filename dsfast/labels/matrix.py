"""The validated, immutable labels that every method reads."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._core import csr
from .._core.shard import Pairs, realigned
from .._utils.checks import one_of
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Offsets, Values
from .._utils.values import as_array, counted, expanded, preview, read_only, to_array, to_list
from . import layouts
from .columns import Column, ordered_categories
from .dense import read_dense
from .frames import build_frame
from .multi_select import NO_OR_YES, Selectable, encode_answers, yes_or_no
from .pairs import number_pairs, order_classes
from .rows import Rows, build_rows
from .scale import Order, declare_order, rating_numbers, scale_of, snapped_rows, takes_numbers
from .subset import chosen, chosen_tasks, renumbered, thinned

DUPLICATES = ("keep", "first", "last", "error")
UNKNOWN_WORKER = "(unknown)"
"""It gives all the votes of a file that name no worker."""


class LabelMatrix:
    """Who gave which label to which task, as a sparse matrix. Build one with a `from_` method.

    Every builder takes `duplicates`, which says what to do when a worker labels a task again:
    "keep" counts each label, "first" or "last" counts one, and "error" refuses.
    `classes` declares the classes and their order; by default they are the labels, sorted.
    `ordered` says that they run from low to high, as ratings do. They must then be numbers, or be
    declared. An ordered categorical declares its categories, and is ordered.
    """

    __slots__ = (
        "_classes", "_n_labels", "_n_missing", "_n_repeats", "_order", "_repeats_kept", "_rows",
        "_selectable", "_tasks", "_workers",
    )  # fmt: skip
    _tasks: Values | range
    _workers: Values
    _classes: Values
    _order: Order
    _rows: Rows
    _selectable: Selectable | None
    _n_labels: int
    _n_missing: int
    _n_repeats: int
    _repeats_kept: bool

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("build a LabelMatrix with from_triples, from_frame or another from_ method")

    @classmethod
    def from_triples(
        cls,
        tasks: Any,
        workers: Any,
        labels: Any,
        classes: Any = None,
        duplicates: str = "keep",
        *,
        ordered: bool = False,
    ) -> "LabelMatrix":
        """From three sequences of one length. A label of None or NaN is no vote."""
        if classes is None and type(labels) is not list:
            classes = ordered_categories(labels)
            ordered = ordered or classes is not None
        return assemble(layouts.from_triples(tasks, workers, labels), classes, duplicates, ordered)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        task: Any = "task",
        worker: Any = "worker",
        label: Any = "label",
        classes: Any = None,
        duplicates: str = "keep",
        *,
        ordered: bool = False,
    ) -> "LabelMatrix":
        """From three columns of a pandas, polars or Arrow frame, or of a dict."""
        tasks, workers, labels = layouts.frame_columns(frame, (task, worker, label))
        return cls.from_triples(tasks, workers, labels, classes, duplicates, ordered=ordered)

    @classmethod
    def from_dense(
        cls,
        array: Any,
        missing: Any = -1,
        classes: Any = None,
        *,
        counts: Any = None,
        task: Any = None,
        ordered: bool = False,
    ) -> "LabelMatrix":
        """From a tasks x workers array. `missing`, NaN, None and masked cells are blank.

        A frame's index and columns name the tasks and workers; otherwise their positions do.
        `task` is a frame's column that names the tasks instead.
        With `counts`, row t stands for counts[t] equal tasks in a fit, and still gets one answer.
        """
        dense = read_dense(array, missing, classes, counts, task, ordered)
        fields = {f"_{name}": value for name, value in dense._asdict().items()}
        return LabelMatrix._from_fields(
            **fields, _n_missing=0, _n_repeats=0, _repeats_kept=True, _selectable=None
        )

    @classmethod
    def from_sparse(
        cls, matrix: Any, classes: Any = None, duplicates: str = "keep", *, ordered: bool = False
    ) -> "LabelMatrix":
        """From a tasks x workers SciPy matrix. Each stored entry is a label, a stored 0 too."""
        return assemble(layouts.from_sparse(matrix), classes, duplicates, ordered)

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
        ordered: bool = False,
    ) -> "LabelMatrix":
        """From integer codes: task t has the entries indptr[t]:indptr[t + 1] of the other two."""
        triples = layouts.from_csr(indptr, workers, labels, n_workers, n_classes)
        return assemble(triples, None, duplicates, ordered)

    @classmethod
    def from_multi_select(
        cls,
        tasks: Any,
        workers: Any,
        answers: Any,
        options: Any = None,
        duplicates: str = "keep",
        *,
        separator: str | None = None,
    ) -> "LabelMatrix":
        """From answers that each tick any number of options: lists, sets, or joined text.

        None or NaN is no answer. The matrix has a task (task, option) for each option, and the
        classes False and True. `aggregate_questions` turns its result back into sets.
        """
        task, worker = layouts.identifiers(tasks, "task"), layouts.identifiers(workers, "worker")
        return assemble_options(
            task, worker, *encode_answers(answers, separator, options), options, duplicates
        )

    def to_csr(self) -> tuple[Offsets, Codes, Codes]:
        """New arrays (indptr, workers, labels), coded by position in tasks, workers and classes."""
        require_memory(12 * self._n_labels, f"{self._n_labels:,} labels")
        pairs, rows = self._pairs, self._rows
        indptr, codes = csr.take(rows.indptr, rows.codes, rows.of_task)
        return indptr, expanded(pairs.worker, codes), expanded(pairs.label, codes)

    def to_frame(self, *, backend: str = "pandas") -> Any:
        """A frame of task, worker and label, with a row for each label that votes.

        `backend` is "pandas", "polars" or "pyarrow". Given counts, it also has the column count.
        """
        task, worker, label = self._triples()
        columns = {
            "task": self.tasks[task],
            "worker": self._workers[worker],
            "label": self._classes[label],
        }
        if self._rows.task_counts is not None:
            columns["count"] = self.counts[task]
        return build_frame(columns, backend)

    def subset(
        self,
        tasks: Any = None,
        workers: Any = None,
        *,
        labels_per_task: int | None = None,
        seed: int = 0,
    ) -> "LabelMatrix":
        """The labels on these tasks by these workers: identifiers, or a True or False for each.

        With `labels_per_task`, each task keeps at most so many, at random. The classes and all
        orders stay. So do tasks that lose their labels, but not such workers.
        """
        has_task, selectable = chosen_tasks(tasks, self.tasks, self._selectable)
        task, worker, label = self._triples()
        kept = has_task[task] & chosen(workers, self._workers, "worker")[worker]
        if labels_per_task is not None:
            kept = thinned(task, kept, labels_per_task, seed, selectable)
        is_counted = has_task & (self.counts > 0)  # which are the tasks that `with_counts` expects
        active = np.bincount(worker[kept], minlength=self.n_workers) > 0
        triples = (
            renumbered(task[kept], self.tasks, is_counted),
            renumbered(worker[kept], self._workers, active),
            Column(label[kept], self._classes),
        )
        votes = assemble(triples, self._classes, "keep")
        votes._tasks, votes._order, votes._selectable = (
            self.tasks[has_task],
            self._order,
            selectable,
        )
        if self._rows.task_counts is not None:
            votes._rows = votes._rows.with_counts(self._rows.task_counts[has_task])
        return votes

    @property
    def tasks(self) -> Values:
        """The task identifiers, in order of first appearance."""
        self._tasks = as_array(self._tasks)
        return read_only(self._tasks)

    @property
    def counts(self) -> Offsets:
        """How many tasks each stands for: 1, unless `from_dense` was given counts."""
        given = self._rows.task_counts
        return np.ones(self.n_tasks, np.int64) if given is None else given.astype(np.int64)

    @property
    def workers(self) -> Values:
        """The worker identifiers, in order of first appearance."""
        return read_only(self._workers)

    @property
    def classes(self) -> Values:
        """The classes, sorted or as declared."""
        return read_only(self._classes)

    @property
    def ordered(self) -> bool:
        """Whether the classes run from low to high."""
        return self._order is Order.ORDERED

    @property
    def options(self) -> Values | None:
        """Those of a multi-select question, and otherwise None."""
        return self._selectable and read_only(self._selectable.options)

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
        return self._n_labels

    @property
    def n_missing(self) -> int:
        """The rows whose label was missing."""
        return self._n_missing

    @property
    def n_repeats(self) -> int:
        """The rows in which a worker labelled a task again, whether or not they were kept."""
        return self._n_repeats

    @property
    def _pairs(self) -> Pairs:
        return self._rows.pairs

    @property
    def _scale(self) -> Floats | None:
        return scale_of(self._classes, self._order) if self.ordered else None

    def _triples(self) -> tuple[Codes, Codes, Codes]:
        """The codes of each label's task, worker and class, in order of task."""
        indptr, workers, labels = self.to_csr()
        return np.arange(self.n_tasks, dtype=np.int32).repeat(np.diff(indptr)), workers, labels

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

    def _on_scale(self, classes: Values, scale: Floats) -> "LabelMatrix":
        """The same ratings with these classes, if numbers can lie between them."""
        if np.array_equal(self._classes, classes) or not takes_numbers(classes, scale):
            return self
        rows = snapped_rows(self._rows, rating_numbers(self._classes, scale), scale)
        return LabelMatrix._from_fields(**self._fields() | {"_classes": classes, "_rows": rows})

    def _with_blank_tasks(self, tasks: Values) -> "LabelMatrix":
        """The same labels, and then these tasks without any."""
        if not len(tasks):
            return self
        rows, blank = self._rows, np.full(len(tasks), self._rows.size, np.int32)
        of_task, n_blank = np.append(rows.of_task, blank), rows.n_blank + len(tasks)
        more = {
            "_tasks": to_array(to_list(self.tasks) + to_list(tasks)),
            "_rows": rows._replace(of_task=of_task, n_blank=n_blank, task_counts=None),
        }
        return LabelMatrix._from_fields(**self._fields() | more)

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        for name, value in {**(state[0] or {}), **state[1]}.items():
            setattr(self, name, value.realigned() if name == "_rows" else realigned(value))

    def __repr__(self) -> str:
        sizes = [
            counted(self.n_labels, "label"),
            counted(self.n_tasks, "task"),
            counted(self.n_workers, "worker"),
            counted(self.n_classes, "ordered class" if self.ordered else "class"),
        ]
        sizes += [counted(self._n_repeats, "repeat")] * bool(self._n_repeats)
        sizes += [f"{self._n_missing:,} missing"] * bool(self._n_missing)
        if self._rows.task_counts is not None:
            sizes += [f"standing for {counted(int(self._rows.task_counts.sum()), 'task')}"]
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
    n_blank, n_kept = votes._rows.n_blank, votes.n_repeats * votes._repeats_kept
    return Sizes(votes.n_labels, votes.n_tasks, n_blank, votes.n_missing, votes.n_repeats, n_kept)


def as_label_matrix(votes: Any) -> LabelMatrix:
    return votes if isinstance(votes, LabelMatrix) else LabelMatrix.from_frame(votes)


def assemble(
    triples: layouts.Triples, classes: Any, duplicates: str, ordered: bool = False
) -> LabelMatrix:
    """Build the matrix. The columns' codes are its own to overwrite."""
    task, worker, label = triples
    del triples
    one_of(duplicates, "duplicates", DUPLICATES)
    classes, order = declare_order(label.values, classes, ordered)
    classes, class_of = order_classes(label, classes)
    pairs, codes = number_pairs(worker, label.codes, class_of, len(classes))
    del label  # at a hundred million rows, its memory matters to the next step
    rows = build_rows(task.codes, codes, len(task.values), pairs)
    n_missing = len(codes) - len(rows.codes)
    n_repeats = csr.count_repeats(rows.indptr, rows.codes, pairs)
    if n_repeats and duplicates != "keep":
        pairs, codes = _without_repeats(task, worker.values, pairs, codes, duplicates)
        rows = build_rows(task.codes, codes, len(task.values), pairs)
    votes = object.__new__(LabelMatrix)  # `_from_fields` would show in the time of one small task
    votes._tasks, votes._workers, votes._classes = task.values, worker.values, classes
    votes._rows, votes._n_labels, votes._n_missing = rows, len(rows.codes), n_missing
    votes._n_repeats, votes._repeats_kept = n_repeats, duplicates == "keep"
    votes._order, votes._selectable = order, None
    return votes


def assemble_options(
    task: Column, worker: Column, codes: Codes, answers: list[Any], options: Any, duplicates: str
) -> LabelMatrix:
    """As `assemble`, where each row's code is that of a list of options, or of None."""
    triples, selectable = yes_or_no(task, worker, codes, answers, options)
    votes = assemble(triples, NO_OR_YES, duplicates)
    votes._selectable, votes._n_missing = (
        selectable,
        votes.n_missing // max(len(selectable.options), 1),
    )
    return votes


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

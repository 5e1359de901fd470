"""The validated, immutable labels that every method reads."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._core import csr
from .._core.shard import Pairs, realigned
from .._utils.checks import one_of
from .._utils.memory import require_memory
from .._utils.types import (
    ArrayLike,
    Backend,
    Codes,
    ColumnLike,
    Duplicates,
    Flags,
    Floats,
    Frame,
    FrameLike,
    Offsets,
    SparseLike,
    Values,
)
from .._utils.values import as_array, counted, expanded, read_only, to_array, to_list
from ..errors import InputTypeError
from . import layouts
from .cells import listed
from .columns import Column, ordered_categories
from .dense import read_dense
from .frames import build_frame
from .multi_select import NO_OR_YES, Selectable, cleaned_answers, encode_answers, yes_or_no
from .pairs import declared_classes, number_pairs, order_classes, without_repeats
from .rows import Rows, build_rows, repeated_rows
from .scale import Order, declare_order, rating_numbers, scale_of, snapped_rows, takes_numbers
from .subset import chosen, chosen_tasks, renumbered, thinned

DUPLICATES = ("keep", "first", "last", "error")
UNKNOWN_WORKER = "(unknown)"
"""It gives all the votes of a file that name no worker."""


def is_nameless(worker: Any) -> bool:
    return isinstance(worker, str) and worker == UNKNOWN_WORKER


def find_nameless(workers: Values) -> Flags:
    """[worker]: whether it stands for everyone without a name, so that no label of it repeats."""
    if workers.dtype.kind not in "OU":
        return np.zeros(len(workers), bool)
    return np.asarray(workers == UNKNOWN_WORKER)


class LabelMatrix:
    """Who gave which label to which task, as a sparse matrix that never changes.

    Build one with a `from_` method or with `dsfast.read`, and reuse it: identifiers are encoded
    once, and the matrix keeps its own copy. Identifiers and labels may be any hashable values,
    and come back as you gave them. 1 and 1.0 are one value. It holds at most 2,147,483,647
    labels; `dsfast.dask.aggregate` takes more.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.LabelMatrix.from_triples([1, 1, 2], ["ana", "ben", "ana"], ["cat", "dog", "cat"])
    <LabelMatrix: 3 labels, 2 tasks, 2 workers, 2 classes>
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
        raise InputTypeError(
            "build a LabelMatrix with from_triples, from_frame or another from_ method"
        )

    @classmethod
    def from_triples(
        cls,
        tasks: ColumnLike,
        workers: ColumnLike,
        labels: ColumnLike,
        classes: ColumnLike | None = None,
        duplicates: Duplicates = "keep",
        *,
        ordered: bool = False,
        missing: object = None,
    ) -> LabelMatrix:
        """Build from three columns of one length, with a row for each label.

        Parameters
        ----------
        tasks, workers : sequence of shape (n_rows,)
            Identifiers, in a list, a NumPy array, or a pandas, polars or Arrow column.
        labels : sequence of shape (n_rows,)
            None, NaN and text such as "" or "#N/A" are no vote, and "cat" and "Cat " are one class.
            An ordered categorical declares its categories as ordered classes. An unordered one
            declares nothing.
        classes : sequence, optional
            The classes and their order. Any other label is then an error. By default they are
            the labels that occur, sorted.
        duplicates : {"keep", "first", "last", "error"}
            If a worker labels a task again: keep every label, keep one, or refuse.
        ordered : bool, default False
            Whether the classes run from low to high. They must then be numbers, or be declared.
        missing : object or list, optional
            More labels that mean no answer. Give "" to say that none does, not even "NA".

        Returns
        -------
        LabelMatrix
            Its tasks and workers are in order of first appearance.

        Raises
        ------
        ValueError
            If the lengths differ, a task or a worker is missing, a column holds both 1 and "1",
            a label is not among `classes`, or a cell such as "NA" is ambiguous.
        TypeError
            If a label is a list or a set. Use `from_multi_select`.

        Examples
        --------
        >>> import dsfast
        >>> votes = dsfast.LabelMatrix.from_triples([7, 7, 8], ["a", "b", "a"], ["y", "n", None])
        >>> votes.tasks.tolist(), votes.classes.tolist(), votes.n_missing
        ([7, 8], ['n', 'y'], 1)
        """
        return _from_columns((tasks, workers, labels), classes, duplicates, ordered, missing)

    @classmethod
    def from_frame(
        cls,
        frame: FrameLike,
        task: Hashable = "task",
        worker: Hashable = "worker",
        label: Hashable = "label",
        classes: ColumnLike | None = None,
        duplicates: Duplicates = "keep",
        *,
        ordered: bool = False,
        missing: object = None,
    ) -> LabelMatrix:
        """Build from three columns of a frame, which are read as in `from_triples`.

        Parameters
        ----------
        frame : frame
            A pandas, polars or Arrow frame, a stream of Arrow batches, or a dict of columns.
        task : hashable, default "task"
            The name of the column of tasks.
        worker : hashable, default "worker"
            The name of the column of workers.
        label : hashable, default "label"
            The name of the column of labels.
        classes : sequence, optional
            The classes and their order. Any other label is then an error. By default they are
            the labels that occur, sorted.
        duplicates : {"keep", "first", "last", "error"}
            If a worker labels a task again: keep every label, keep one, or refuse.
        ordered : bool, default False
            Whether the classes run from low to high. They must then be numbers, or be declared.
        missing : object or list, optional
            More labels that mean no answer. Give "" to say that none does, not even "NA".

        Returns
        -------
        LabelMatrix
            Its tasks and workers are in order of first appearance.

        Raises
        ------
        ValueError
            If a column is absent, and as in `from_triples`.
        TypeError
            If the frame is lazy.

        Examples
        --------
        >>> import dsfast
        >>> frame = {"photo": [1, 1], "worker": ["ana", "ben"], "label": ["cat", "dog"]}
        >>> dsfast.LabelMatrix.from_frame(frame, task="photo")
        <LabelMatrix: 2 labels, 1 task, 2 workers, 2 classes>
        """
        columns = layouts.frame_columns(frame, (task, worker, label))
        return _from_columns(columns, classes, duplicates, ordered, missing)

    @classmethod
    def from_dense(
        cls,
        array: ArrayLike | Sequence[Sequence[Any]] | FrameLike,
        missing: object = ...,
        classes: ColumnLike | None = None,
        *,
        counts: ArrayLike | None = None,
        task: Hashable | None = None,
        ordered: bool = False,
    ) -> LabelMatrix:
        """Build from a table with a row for each task and a column for each worker.

        Parameters
        ----------
        array : array_like or frame of shape (n_tasks, n_workers)
            The labels. NaN, None and masked cells are blank. A frame's index and columns name
            the tasks and workers. Otherwise their positions do.
        missing : object or list, optional
            More values that are blank, or None for no more. By default, -1 is blank beside classes
            such as 0, 1 and 2, and a class beside NaN or other negative numbers.
        classes : sequence, optional
            The classes and their order. Any other label is then an error. By default they are
            the labels that occur, sorted.
        counts : array_like of int, shape (n_tasks,), optional
            How many equal tasks each row stands for. A fit is that of the repeated rows, with
            one answer for each row, and none where the count is 0. `evaluate` and `compare`
            score each row once. `diagnose`, audits and classifiers refuse counts.
        task : hashable, optional
            The column of a frame that names the tasks.
        ordered : bool, default False
            Whether the classes run from low to high. They must then be numbers, or be declared.

        Returns
        -------
        LabelMatrix
            It keeps every row and column, in order.

        Raises
        ------
        ValueError
            If the array is not 2-D, or a column is named like gold. Without `classes`, also if a
            frame's first column looks like the tasks' names, or if a cell is ambiguous, as -1 is
            beside only 0 and 1.

        Examples
        --------
        >>> import dsfast
        >>> dsfast.LabelMatrix.from_dense([[0, 0, 1], [1, -1, 1]], missing=-1)
        <LabelMatrix: 5 labels, 2 tasks, 3 workers, 2 classes>
        >>> counted = dsfast.LabelMatrix.from_dense([[0, 0, 1], [1, 1, 1]], counts=[90, 10])
        >>> counted.counts.tolist()
        [90, 10]
        """
        dense = read_dense(array, missing, classes, counts, task, ordered)
        fields = {f"_{name}": value for name, value in dense._asdict().items()}
        return LabelMatrix._from_fields(
            **fields, _n_repeats=0, _repeats_kept=True, _selectable=None
        )

    @classmethod
    def from_sparse(
        cls,
        matrix: SparseLike,
        classes: ColumnLike | None = None,
        duplicates: Duplicates = "keep",
        *,
        ordered: bool = False,
    ) -> LabelMatrix:
        """Build from a SciPy sparse matrix, in which each stored entry is a label.

        Parameters
        ----------
        matrix : sparse matrix of shape (n_tasks, n_workers)
            A stored 0 is a label too, and two entries in one cell are two labels.
        classes : sequence, optional
            The classes and their order. Any other label is then an error. By default they are
            the labels that occur, sorted.
        duplicates : {"keep", "first", "last", "error"}
            If a worker labels a task again: keep every label, keep one, or refuse.
        ordered : bool, default False
            Whether the classes run from low to high. They must then be numbers, or be declared.

        Returns
        -------
        LabelMatrix
            Its tasks and workers are numbered from 0.

        Raises
        ------
        TypeError
            If `matrix` is not a 2-D sparse matrix.

        Examples
        --------
        >>> import dsfast
        >>> from scipy.sparse import coo_array
        >>> dsfast.LabelMatrix.from_sparse(coo_array(([0, 1, 1], ([0, 0, 1], [0, 2, 1]))))
        <LabelMatrix: 3 labels, 2 tasks, 3 workers, 2 classes>
        """
        return assemble(layouts.from_sparse(matrix), classes, duplicates, ordered)

    @classmethod
    def from_csr(
        cls,
        indptr: ArrayLike,
        workers: ArrayLike,
        labels: ArrayLike,
        *,
        n_workers: int | None = None,
        n_classes: int | None = None,
        duplicates: Duplicates = "keep",
        ordered: bool = False,
    ) -> LabelMatrix:
        """Build from integer codes in compressed sparse rows, as `to_csr` returns them.

        Parameters
        ----------
        indptr : array_like of int, shape (n_tasks + 1,)
            Task t has the entries `indptr[t]:indptr[t + 1]` of the other two.
        workers, labels : array_like of int, shape (n_labels,)
            Codes from 0.
        n_workers, n_classes : int, optional
            By default, the largest code plus 1.
        duplicates : {"keep", "first", "last", "error"}
            If a worker labels a task again: keep every label, keep one, or refuse.
        ordered : bool, default False
            Whether the classes run from low to high.

        Returns
        -------
        LabelMatrix
            Its tasks, workers and classes are numbered from 0.

        Raises
        ------
        ValueError
            If a code is out of range, or `indptr` does not rise from 0 to `len(labels)`.

        Examples
        --------
        >>> import dsfast
        >>> dsfast.LabelMatrix.from_csr([0, 2, 3], [0, 1, 0], [1, 1, 0], n_classes=3)
        <LabelMatrix: 3 labels, 2 tasks, 2 workers, 3 classes>
        """
        triples = layouts.from_csr(indptr, workers, labels, n_workers, n_classes)
        return assemble(triples, None, duplicates, ordered)

    @classmethod
    def from_multi_select(
        cls,
        tasks: ColumnLike,
        workers: ColumnLike,
        answers: ColumnLike,
        options: ColumnLike | None = None,
        duplicates: Duplicates = "keep",
        *,
        separator: str | None = None,
        missing: object = None,
    ) -> LabelMatrix:
        """Build from answers that each tick any number of options.

        Parameters
        ----------
        tasks, workers : sequence of shape (n_rows,)
            Identifiers, as in `from_triples`.
        answers : sequence of shape (n_rows,)
            Lists, sets or joined text. None or NaN is no answer, and an empty list is no to
            every option.
        options : sequence, optional
            The options and their order. By default they are those that occur, sorted.
        duplicates : {"keep", "first", "last", "error"}
            If a worker labels a task again: keep every label, keep one, or refuse.
        separator : str, optional
            What joins the options in text.
        missing : object or list, optional
            More labels that mean no answer. Give "" to say that none does, not even "NA".

        Returns
        -------
        LabelMatrix
            It has a task `(task, option)` for each option, and the classes False and True.
            `aggregate_questions` turns its answers back into sets.

        Raises
        ------
        ValueError
            If the lengths differ, or an answer is not among `options`.

        Examples
        --------
        >>> import dsfast
        >>> votes = dsfast.LabelMatrix.from_multi_select(
        ...     [1, 1], ["ana", "ben"], ["food;price", "food"], separator=";"
        ... )
        >>> votes.tasks.tolist()
        [(1, 'food'), (1, 'price')]
        """
        missing = listed(missing)
        task, worker = layouts.tasks_and_workers(tasks, workers, missing)
        codes, lists = encode_answers(answers, separator, options)
        known = None if options is None else to_list(declared_classes(options))
        lists = cleaned_answers(task, worker, codes, lists, missing, known)
        return assemble_options(task, worker, codes, lists, options, duplicates)

    def to_csr(self) -> tuple[Offsets, Codes, Codes]:
        """Return the labels as three new arrays, in compressed sparse rows.

        Returns
        -------
        indptr : int64 array of shape (n_tasks + 1,)
            Task t has the entries `indptr[t]:indptr[t + 1]` of the other two.
        workers : int32 array of shape (n_labels,)
            Positions in `workers`.
        labels : int32 array of shape (n_labels,)
            Positions in `classes`.

        Examples
        --------
        >>> import dsfast
        >>> votes = dsfast.LabelMatrix.from_triples([7, 7, 8], ["a", "b", "a"], ["y", "n", "y"])
        >>> [array.tolist() for array in votes.to_csr()]
        [[0, 2, 3], [0, 1, 0], [1, 0, 1]]
        """
        require_memory(12 * self._n_labels, f"{self._n_labels:,} labels")
        pairs, rows = self._pairs, self._rows
        indptr, codes = csr.take(rows.indptr, rows.codes, rows.of_task)
        return indptr, expanded(pairs.worker, codes), expanded(pairs.label, codes)

    def to_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each label that votes.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are task, worker and label, and count if the matrix has counts.

        Examples
        --------
        >>> import dsfast
        >>> dsfast.LabelMatrix.from_dense([["cat", "dog"], [None, "dog"]]).to_frame()
           task  worker label
        0     0       0   cat
        1     0       1   dog
        2     1       1   dog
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
        tasks: ColumnLike | None = None,
        workers: ColumnLike | None = None,
        *,
        labels_per_task: int | None = None,
        seed: int = 0,
    ) -> LabelMatrix:
        """Take the labels on some tasks, by some workers.

        Parameters
        ----------
        tasks, workers : sequence, optional
            Identifiers, or a True or False for each. By default, all.
        labels_per_task : int, optional
            Each task keeps at most this many labels, chosen at random.
        seed : int, default 0
            The seed of that choice.

        Returns
        -------
        LabelMatrix
            The classes and all orders stay. Tasks that lose all their labels stay too, and
            workers who lose all theirs are dropped.

        Raises
        ------
        ValueError
            If an identifier is unknown, or there are too many flags or too few.

        Examples
        --------
        >>> import dsfast
        >>> votes = dsfast.LabelMatrix.from_dense([[0, 0, 1], [1, 1, 1]])
        >>> votes.subset(workers=[0, 2])
        <LabelMatrix: 4 labels, 2 tasks, 2 workers, 2 classes>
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
        """The task identifiers, in order of first appearance: shape (n_tasks,)."""
        self._tasks = as_array(self._tasks)
        return read_only(self._tasks)

    @property
    def counts(self) -> Offsets:
        """How many tasks each stands for: shape (n_tasks,). 1, unless `from_dense` had counts."""
        given = self._rows.task_counts
        return np.ones(self.n_tasks, np.int64) if given is None else given.astype(np.int64)

    @property
    def workers(self) -> Values:
        """The worker identifiers, in order of first appearance: shape (n_workers,)."""
        return read_only(self._workers)

    @property
    def classes(self) -> Values:
        """The classes, sorted or as declared: shape (n_classes,)."""
        return read_only(self._classes)

    @property
    def ordered(self) -> bool:
        """Whether the classes run from low to high."""
        return self._order is Order.ORDERED

    @property
    def options(self) -> Values | None:
        """The options of a multi-select question: shape (n_options,). Otherwise None."""
        return self._selectable and read_only(self._selectable.options)

    @property
    def n_tasks(self) -> int:
        """The number of tasks, with those that have no label."""
        return len(self._tasks)

    @property
    def n_workers(self) -> int:
        """The number of workers."""
        return len(self._workers)

    @property
    def n_classes(self) -> int:
        """The number of classes, with those that are declared and never given."""
        return len(self._classes)

    @property
    def n_labels(self) -> int:
        """The number of labels that vote."""
        return self._n_labels

    @property
    def n_missing(self) -> int:
        """The number of rows whose label was missing."""
        return self._n_missing

    @property
    def n_repeats(self) -> int:
        """The number of rows in which a worker labelled a task again, kept or not."""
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

    def _with_workers(self, workers: Values) -> LabelMatrix:
        """The same labels, with other names for the workers."""
        renamed = {"_workers": workers.reshape(self._workers.shape)}
        return LabelMatrix._from_fields(**self._fields() | renamed)

    def _as_classes(self) -> LabelMatrix:
        """The same labels, which the default will not take for scores."""
        return LabelMatrix._from_fields(**self._fields() | {"_order": Order.DECLARED})

    def _on_scale(self, classes: Values, scale: Floats) -> LabelMatrix:
        """The same ratings with these classes, if numbers can lie between them."""
        if np.array_equal(self._classes, classes) or not takes_numbers(classes, scale):
            return self
        rows = snapped_rows(self._rows, rating_numbers(self._classes, scale), scale)
        return LabelMatrix._from_fields(**self._fields() | {"_classes": classes, "_rows": rows})

    def _with_blank_tasks(self, tasks: Values) -> LabelMatrix:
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
    """A multi-select answer counts once, and not for each of its options."""
    width = max(len(votes._selectable.options), 1) if votes._selectable else 1
    sizes = votes.n_labels, votes.n_tasks, votes._rows.n_blank, votes.n_repeats
    n_labels, n_tasks, n_blank, n_repeats = (size // width for size in sizes)
    n_kept = n_repeats * votes._repeats_kept
    return Sizes(n_labels, n_tasks, n_blank, votes.n_missing, n_repeats, n_kept)


def as_label_matrix(votes: Any, known: Values | None = None) -> LabelMatrix:
    """A frame's labels take the spellings of the `known` classes, such as a model's."""
    if isinstance(votes, LabelMatrix):
        return votes
    return _from_columns(layouts.frame_columns(votes, ("task", "worker", "label")), known=known)


def _from_columns(
    columns: Sequence[Any],
    classes: Any = None,
    duplicates: str = "keep",
    ordered: bool = False,
    missing: Any = None,
    known: Values | None = None,
) -> LabelMatrix:
    missing, labels = listed(missing), columns[2]
    if (
        classes is None
        and type(labels) is not list
        and (order := ordered_categories(labels)) is not None
    ):
        classes, ordered = [x for x in order if x not in (missing or ())], True
    if classes is not None:
        classes = known = declared_classes(classes)
    usual = None if known is None else to_list(known)
    return assemble(  # with no name here for the columns, whose memory `assemble` frees
        layouts.cleaned(layouts.from_triples(*columns, missing=missing), missing, usual),
        classes,
        duplicates,
        ordered,
    )


def assemble(
    triples: layouts.Triples,
    classes: Any,
    duplicates: str,
    ordered: bool = False,
    counts: Values | None = None,
) -> LabelMatrix:
    """Build the matrix. The columns' codes are its own to overwrite.

    With `counts`, each row stands for so many votes, and `duplicates` must be "keep".
    """
    task, worker, label = triples
    del triples
    one_of(duplicates, "duplicates", DUPLICATES)
    classes, order = declare_order(label.values, classes, ordered)
    classes, class_of = order_classes(label, classes)
    pairs, codes = number_pairs(worker, label.codes, class_of, len(classes))
    del label  # at a hundred million rows, its memory matters to the next step
    if counts is None:
        rows = build_rows(task.codes, codes, len(task.values), pairs)
        n_missing = len(codes) - len(rows.codes)
    else:
        rows = repeated_rows(task.codes, codes, counts, len(task.values), pairs)
        n_missing = int(np.count_nonzero(codes < 0))
    n_repeats = csr.count_repeats(rows.indptr, rows.codes, pairs)
    if n_repeats and duplicates != "keep":
        pairs, codes = without_repeats(task, worker.values, pairs, codes, duplicates)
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

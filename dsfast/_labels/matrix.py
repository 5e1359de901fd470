"""The validated, immutable labels that every method reads."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._utils.types import (
    ArrayLike,
    Backend,
    Codes,
    ColumnLike,
    Duplicates,
    Frame,
    FrameLike,
    Offsets,
    SparseLike,
    Values,
)
from .._utils.values import as_array, counted, read_only, to_array, to_list
from ..errors import InputTypeError
from . import layouts
from .cells import listed
from .classes import declared_classes
from .coded import Coded, assemble
from .columns import build_frame
from .dense import read_dense
from .multi_select import assemble_options, cleaned_answers, encode_answers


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

    __slots__ = ("_coded",)
    _coded: Coded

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
        """Build from three columns of equal length, with a row for each label.

        Parameters
        ----------
        tasks, workers : sequence of shape (n_rows,)
            Identifiers, in a list, a NumPy array, or a pandas, polars or Arrow column.
        labels : sequence of shape (n_rows,)
            None, NaN and text such as "" or "#N/A" count as no answer, and "cat" and "Cat " are one
            class. The categories of an ordered categorical become the ordered classes. Those of
            an unordered one are ignored.
        classes : sequence, optional
            The classes and their order. Any other label is then an error. By default they are
            the labels that occur, sorted.
        duplicates : {"keep", "first", "last", "error"}
            What to do if a worker labels a task again: keep every label, keep only the first or
            the last, or raise an error.
        ordered : bool, default False
            Whether the classes run from low to high. They must then be numbers, or be declared.
        missing : object or list, optional
            Extra labels that mean no answer. Give "" if no label means that, not even "NA".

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
        columns = tasks, workers, labels
        return matrix_of(layouts.from_columns(columns, classes, duplicates, ordered, missing))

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
            What to do if a worker labels a task again: keep every label, keep only the first or
            the last, or raise an error.
        ordered : bool, default False
            Whether the classes run from low to high. They must then be numbers, or be declared.
        missing : object or list, optional
            Extra labels that mean no answer. Give "" if no label means that, not even "NA".

        Returns
        -------
        LabelMatrix
            Its tasks and workers are in order of first appearance.

        Raises
        ------
        ValueError
            If a column is absent, or for any of the reasons in `from_triples`.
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
        return matrix_of(layouts.from_columns(columns, classes, duplicates, ordered, missing))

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
            the tasks and workers. In an array, they are numbered by position.
        missing : object or list, optional
            Extra values that mean a blank cell, or None if there are none. By default, -1 is
            blank if the other values are classes such as 0, 1 and 2. It is a class if the table
            also has NaN or other negative numbers.
        classes : sequence, optional
            The classes and their order. Any other label is then an error. By default they are
            the labels that occur, sorted.
        counts : array_like of int, shape (n_tasks,), optional
            How many identical tasks each row stands for. Fits, scores and diagnoses are the same
            as if each row were repeated that often. Each row gets one answer, unless its count
            is 0.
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
            If the array is not 2-D, or a column's name suggests gold labels. Without `classes`,
            also if a frame's first column looks like the tasks' names, or if a cell is ambiguous,
            such as -1 when the only other values are 0 and 1.

        Examples
        --------
        >>> import dsfast
        >>> dsfast.LabelMatrix.from_dense([[0, 0, 1], [1, -1, 1]], missing=-1)
        <LabelMatrix: 5 labels, 2 tasks, 3 workers, 2 classes>
        >>> counted = dsfast.LabelMatrix.from_dense([[0, 0, 1], [1, 1, 1]], counts=[90, 10])
        >>> counted.counts.tolist()
        [90, 10]
        """
        return matrix_of(read_dense(array, missing, classes, counts, task, ordered))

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
            What to do if a worker labels a task again: keep every label, keep only the first or
            the last, or raise an error.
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
        return matrix_of(assemble(layouts.from_sparse(matrix), classes, duplicates, ordered))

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
            Task t has the entries `indptr[t]:indptr[t + 1]` of `workers` and `labels`.
        workers, labels : array_like of int, shape (n_labels,)
            The worker and the class of each label, as integer codes that start at 0.
        n_workers, n_classes : int, optional
            By default, the largest code plus 1.
        duplicates : {"keep", "first", "last", "error"}
            What to do if a worker labels a task again: keep every label, keep only the first or
            the last, or raise an error.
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
        return matrix_of(assemble(triples, None, duplicates, ordered))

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
            Lists, sets or joined text. None or NaN means no answer, and an empty list means
            that the worker chose none of the options.
        options : sequence, optional
            The options and their order. By default they are those that occur, sorted.
        duplicates : {"keep", "first", "last", "error"}
            What to do if a worker labels a task again: keep every label, keep only the first or
            the last, or raise an error.
        separator : str, optional
            The text between the options of an answer, such as ";".
        missing : object or list, optional
            Extra labels that mean no answer. Give "" if no label means that, not even "NA".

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
        return matrix_of(assemble_options(task, worker, codes, lists, options, duplicates))

    def to_csr(self) -> tuple[Offsets, Codes, Codes]:
        """Return the labels as three new arrays, in compressed sparse rows.

        Returns
        -------
        indptr : int64 array of shape (n_tasks + 1,)
            Task t has the entries `indptr[t]:indptr[t + 1]` of `workers` and `labels`.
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
        return self._coded.to_csr()

    def to_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each label that counts as a vote.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are task, worker and label. If the matrix has counts above 1, each of its
            rows becomes as many tasks as its count: row 7 gives "7:0", "7:1" and so on.

        Examples
        --------
        >>> import dsfast
        >>> dsfast.LabelMatrix.from_dense([["cat", "dog"], [None, "dog"]]).to_frame()
           task  worker label
        0     0       0   cat
        1     0       1   dog
        2     1       1   dog
        """
        own, names, counts = self._coded, self.tasks, self.counts
        if (counts > 1).any():
            own, rows = own.without_counts()
            copies = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
            names = to_array([f"{x}:{i}" for x, i in zip(names[rows], copies, strict=True)])
        task, worker, label = own.triples()
        columns = {
            "task": names[task],
            "worker": self.workers[worker],
            "label": self.classes[label],
        }
        return build_frame(columns, backend)

    def subset(
        self,
        tasks: ColumnLike | None = None,
        workers: ColumnLike | None = None,
        *,
        labels_per_task: int | None = None,
        seed: int = 0,
    ) -> LabelMatrix:
        """Return a matrix with only the labels of the chosen tasks and workers.

        Parameters
        ----------
        tasks, workers : sequence, optional
            The identifiers to keep, or a True or False for each. By default, all are kept.
        labels_per_task : int, optional
            Each task keeps at most this many labels, chosen at random.
        seed : int, default 0
            The seed of that choice.

        Returns
        -------
        LabelMatrix
            It has the same classes, and keeps the order of tasks, workers and classes. A task
            that loses all its labels stays, but a worker who loses all of theirs is dropped.

        Raises
        ------
        ValueError
            If an identifier is unknown, or a list of True and False has the wrong length.

        Examples
        --------
        >>> import dsfast
        >>> votes = dsfast.LabelMatrix.from_dense([[0, 0, 1], [1, 1, 1]])
        >>> votes.subset(workers=[0, 2])
        <LabelMatrix: 4 labels, 2 tasks, 2 workers, 2 classes>
        """
        return matrix_of(self._coded.subset(tasks, workers, labels_per_task, seed))

    @property
    def tasks(self) -> Values:
        """The task identifiers, in order of first appearance: shape (n_tasks,)."""
        if isinstance(tasks := self._coded.tasks, range):
            self._coded = self._coded._replace(tasks=(tasks := as_array(tasks)))
        return read_only(tasks)

    @property
    def counts(self) -> Offsets:
        """How many tasks each row stands for: shape (n_tasks,).

        Every count is 1, unless `from_dense` was given `counts`.
        """
        return self._coded.rows.counts_by_task()

    @property
    def workers(self) -> Values:
        """The worker identifiers, in order of first appearance: shape (n_workers,)."""
        return read_only(self._coded.workers)

    @property
    def classes(self) -> Values:
        """The classes, sorted or as declared: shape (n_classes,)."""
        return read_only(self._coded.classes.values)

    @property
    def ordered(self) -> bool:
        """Whether the classes run from low to high."""
        return self._coded.classes.scale is not None

    @property
    def options(self) -> Values | None:
        """The options of a multi-select question: shape (n_options,). Otherwise None."""
        return self._coded.selectable and read_only(self._coded.selectable.options)

    @property
    def n_tasks(self) -> int:
        """The number of tasks, including those that have no label."""
        return len(self._coded.tasks)

    @property
    def n_workers(self) -> int:
        """The number of workers."""
        return len(self._coded.workers)

    @property
    def n_classes(self) -> int:
        """The number of classes, including declared ones that no worker gave."""
        return len(self._coded.classes)

    @property
    def n_labels(self) -> int:
        """The number of labels that count as votes."""
        return self._coded.n_labels

    @property
    def n_missing(self) -> int:
        """The number of rows whose label was missing."""
        return self._coded.n_missing

    @property
    def n_repeats(self) -> int:
        """The number of rows in which a worker labelled a task again, kept or not."""
        return self._coded.n_repeats

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        for name, value in {**(state[0] or {}), **state[1]}.items():
            setattr(self, name, value)
        self._coded = self._coded._replace(rows=self._coded.rows.realigned())

    def __repr__(self) -> str:
        sizes = [
            counted(self.n_labels, "label"),
            counted(self.n_tasks, "task"),
            counted(self.n_workers, "worker"),
            counted(self.n_classes, "ordered class" if self.ordered else "class"),
        ]
        sizes += [counted(self.n_repeats, "repeat")] * bool(self.n_repeats)
        sizes += [f"{self.n_missing:,} missing"] * bool(self.n_missing)
        if self._coded.rows.task_counts is not None:
            sizes += [f"standing for {counted(int(self.counts.sum()), 'task')}"]
        return f"<LabelMatrix: {', '.join(sizes)}>"


def matrix_of(votes: Coded) -> LabelMatrix:
    matrix = object.__new__(LabelMatrix)
    matrix._coded = votes
    return matrix


def coded(votes: Any, known: Values | None = None) -> Coded:
    """From a matrix, or from a frame, whose labels take the spellings of the `known` classes."""
    if isinstance(votes, LabelMatrix):
        return votes._coded
    columns = layouts.frame_columns(votes, ("task", "worker", "label"))
    return layouts.from_columns(columns, known=known)


def as_label_matrix(votes: Any, known: Values | None = None) -> LabelMatrix:
    return votes if isinstance(votes, LabelMatrix) else matrix_of(coded(votes, known))

"""The labels as the package holds them, and their assembly from three coded columns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._core import csr
from .._core.shard import Pairs
from .._utils.checks import aligned, offers, one_of, whole_number
from .._utils.memory import require_memory
from .._utils.types import Codes, Flags, Offsets, Values
from .._utils.values import as_array, expanded, index_of, preview, to_array, to_list
from ..errors import InputError
from .classes import Classes, find_classes
from .columns import Column, encode_column
from .rows import Rows, build_rows, number_pairs, repeated_rows, without_repeats

DUPLICATES = ("keep", "first", "last", "error")
UNKNOWN_WORKER = "(unknown)"
"""It gives all the votes of a file that name no worker."""
Triples = tuple[Column, Column, Column]


class Selectable(NamedTuple):
    """The label matrix has a task (task, option) for each of these, in this order."""

    tasks: Values
    options: Values


class Sizes(NamedTuple):
    """The counts that a fit reports, which add up over partitions."""

    n_labels: int
    n_tasks: int
    n_blank: int
    """Tasks without a label."""
    n_missing: int
    n_repeats: int
    n_repeats_kept: int


class Coded(NamedTuple):
    """What a `LabelMatrix` holds. Its indices are checked once, and trusted from then on."""

    tasks: Values | range
    workers: Values
    classes: Classes
    rows: Rows
    n_labels: int
    """Without the caller's counts."""
    n_missing: int = 0
    n_repeats: int = 0
    repeats_kept: bool = True
    selectable: Selectable | None = None
    is_from_file: bool = False
    """If so, its reader has already looked for labels that join several options."""

    @property
    def pairs(self) -> Pairs:
        return self.rows.pairs

    @property
    def width(self) -> int:
        """The tasks here for each of the caller's: a multi-select question's options, or 1."""
        return max(len(self.selectable.options), 1) if self.selectable else 1

    @property
    def sizes(self) -> Sizes:
        """With the rows' counts. A multi-select answer counts once, and not for each option."""
        width, (n_labels, n_labelled, n_blank) = self.width, self.rows.totals()
        sizes = n_labels // width, (n_labelled + n_blank) // width, n_blank // width
        n_repeats = self.n_repeats // width
        return Sizes(*sizes, self.n_missing, n_repeats, n_repeats * self.repeats_kept)

    def to_csr(self) -> tuple[Offsets, Codes, Codes]:
        require_memory(12 * self.n_labels, f"{self.n_labels:,} labels")
        indptr, codes = csr.take(self.rows.indptr, self.rows.codes, self.rows.of_task)
        return indptr, expanded(self.pairs.worker, codes), expanded(self.pairs.label, codes)

    def triples(self) -> tuple[Codes, Codes, Codes]:
        """The codes of each label's task, worker and class, in order of task."""
        indptr, workers, labels = self.to_csr()
        return np.arange(len(self.tasks), dtype=np.int32).repeat(np.diff(indptr)), workers, labels

    def on_scale(self, classes: Classes) -> Coded:
        """With each rating at the nearest of these classes, if they take any number."""
        if not classes.takes_numbers or np.array_equal(self.classes.values, classes.values):
            return self
        return self._replace(classes=classes, rows=self.rows.snapped(self.classes.values, classes))

    def with_blank_tasks(self, more: Values) -> Coded:
        """The same labels, and then these tasks without any."""
        tasks, rows = with_blank_tasks(self.tasks, self.rows, more)
        return self._replace(tasks=tasks, rows=rows)

    def without_counts(self) -> tuple[Coded, Values]:
        """With a numbered task for each that a row stands for. Also returns each one's row."""
        counts, rows = self.rows.counts_by_task(), self.rows
        require_memory(200.0 * counts.sum(dtype=float), "expanding the counts into separate tasks")
        source = np.arange(len(counts)).repeat(counts)
        of_task = rows.of_task[source]
        n_blank = int(np.count_nonzero(of_task == rows.size))
        rows = rows._replace(of_task=of_task, n_blank=n_blank, task_counts=None)
        each = self._replace(tasks=range(len(source)), rows=rows, n_labels=rows.totals()[0])
        return each, source

    def subset(self, tasks: Any, workers: Any, labels_per_task: Any, seed: Any) -> Coded:
        """As `LabelMatrix.subset`. A multi-select question's task stands for all its options."""
        names, selectable, counts = as_array(self.tasks), self.selectable, self.rows.task_counts
        has_task = _chosen(tasks, selectable.tasks if selectable else names, "task")
        if selectable:
            selectable = selectable._replace(tasks=selectable.tasks[has_task])
            has_task = has_task.repeat(len(selectable.options))
        task, worker, label = self.triples()
        kept = has_task[task] & _chosen(workers, self.workers, "worker")[worker]
        if labels_per_task is not None:
            kept = _thinned(task, kept, labels_per_task, seed, self.width)
        is_counted = has_task if counts is None else has_task & (counts > 0)  # see `with_counts`
        is_active = np.bincount(worker[kept], minlength=len(self.workers)) > 0
        triples = (
            _renumbered(task[kept], names, is_counted),
            _renumbered(worker[kept], self.workers, is_active),
            Column(label[kept], self.classes.values),
        )
        part = assemble(triples, self.classes.values, "keep")
        rows = part.rows if counts is None else part.rows.with_counts(counts[has_task])
        return part._replace(
            tasks=names[has_task], classes=self.classes, rows=rows, selectable=selectable
        )


def assemble(
    triples: Triples,
    classes: Any,
    duplicates: str,
    ordered: bool = False,
    counts: Values | None = None,
) -> Coded:
    """The columns' codes are its own to overwrite.

    With `counts`, each row stands for so many votes, and `duplicates` must be "keep".
    """
    task, worker, label = triples
    del triples
    one_of(duplicates, "duplicates", DUPLICATES)
    classes, class_of = find_classes(label, classes, ordered)
    pairs, codes = number_pairs(worker, label.codes, class_of, len(classes.values))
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
    sizes = len(rows.codes), n_missing, n_repeats
    fields = task.values, worker.values, classes, rows, *sizes, duplicates == "keep", None, False
    return tuple.__new__(Coded, fields)  # the usual call would show in the time of one small task


def with_blank_tasks(
    tasks: Values | range, rows: Rows, more: Values
) -> tuple[Values | range, Rows]:
    if not len(more):
        return tasks, rows
    counts = rows.task_counts
    return to_array(to_list(as_array(tasks)) + to_list(more)), rows._replace(
        of_task=np.append(rows.of_task, np.full(len(more), rows.size, np.int32)),
        n_blank=rows.n_blank + len(more),
        task_counts=None if counts is None else np.append(counts, np.ones(len(more))),
    )


def is_nameless(worker: Any) -> bool:
    return isinstance(worker, str) and worker == UNKNOWN_WORKER


def are_all_nameless(workers: Values) -> bool:
    return len(workers) == 1 and bool(find_nameless(workers)[0])


def find_nameless(workers: Values) -> Flags:
    """[worker]: whether it stands for everyone without a name, so that no label of it repeats."""
    if workers.dtype.kind not in "OU":
        return np.zeros(len(workers), bool)
    return np.asarray(workers == UNKNOWN_WORKER)


def _chosen(given: Any, names: Values, role: str) -> Flags:
    """From identifiers, or a flag for each, which in pandas goes by its index. None is all."""
    if given is None:
        return np.ones(len(names), bool)
    listed = (
        list(given) if isinstance(given, set | frozenset) or offers(given, "mapping") else given
    )
    codes, values, present = encode_column(listed, role)
    if present is not None:
        raise InputError(f"a {role} is missing")
    if values.dtype == bool and names.dtype != bool:
        if len(codes) != len(names):
            raise InputError(
                f"there are {len(codes):,} flags for {len(names):,} {role}s. Give one True or "
                f"False for each {role}."
            )
        return (
            np.asarray(aligned(given, f"the {role}s' flags", names), bool)
            if offers(given, "reindex")
            else values[codes]
        )
    index, flags = index_of(names), np.zeros(len(names), bool)
    if unknown := [value for value in to_list(values) if value not in index]:
        raise InputError(f"{preview(unknown)} is not among the {role}s: {preview(names)}")
    flags[[index[value] for value in to_list(values)]] = True
    return flags


def _thinned(task: Codes, kept: Flags, most: Any, seed: Any, width: int) -> Flags:
    """At most so many of each task's kept labels. All its `width` options keep the same workers."""
    most, seed = whole_number(most, "labels_per_task", 1), whole_number(seed, "seed", 0)
    sizes = np.bincount(task)
    first = sizes.cumsum() - sizes
    place = np.arange(len(task)) - first[task]
    priority = np.random.default_rng(seed).random(len(task))[first[task - task % width] + place]
    is_early = np.empty(len(task), bool)
    is_early[np.lexsort((priority, ~kept, task))] = place < most
    return kept & is_early


def _renumbered(codes: Codes, names: Values, stays: Flags) -> Column:
    return Column((stays.cumsum() - 1).astype(np.int32)[codes], names[stays])

"""Turning triples, frames and sparse matrices into coded labels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._utils.checks import MAX_COUNT, count_within_limit, offers, whole_number
from .._utils.memory import require_memory
from .._utils.types import Codes, Values
from .._utils.values import preview, to_list
from ..errors import InputError, InputTypeError, Note, warn
from .cells import are_plain, check_names, listed, read_labels
from .classes import declared_classes
from .coded import Coded, Triples, assemble
from .columns import Column, encode_column, identifiers, open_frame, ordered_categories


def tasks_and_workers(tasks: Any, workers: Any, missing: Any) -> tuple[Column, Column]:
    task, worker = identifiers(tasks, "task"), identifiers(workers, "worker")
    check_names(task.values, "task", missing)
    check_names(worker.values, "worker", missing)
    return task, worker


def from_triples(tasks: Any, workers: Any, labels: Any, *, missing: Any) -> Triples:
    task, worker = tasks_and_workers(tasks, workers, missing)
    label = encode_column(labels, "label")
    if not len(task.codes) == len(worker.codes) == len(label.codes):
        raise InputError(
            f"the columns differ in length: {len(task.codes):,} tasks, "
            f"{len(worker.codes):,} workers and {len(label.codes):,} labels"
        )
    return task, worker, label


def cleaned(
    triples: Triples, missing: Any, known: list[Any] | None, tell: Callable[[Note], Any] = warn
) -> Triples:
    """With the labels as the rules for cells read them, given the `known` classes."""
    task, worker, label = triples
    if not missing and (label.values.dtype != object or are_plain(label.values, known)):
        return triples

    def votes() -> tuple[Values, Values, Values]:
        at = label.by_code(np.arange(len(label.values)), -1)[label.codes]
        return task.codes[at >= 0], worker.codes[at >= 0], at[at >= 0]

    read, note = read_labels(label.values, votes, missing, known)
    if note:
        tell(note)
    return task, worker, label.through(read)


def from_columns(
    columns: Sequence[Any],
    classes: Any = None,
    duplicates: str = "keep",
    ordered: bool = False,
    missing: Any = None,
    known: Values | None = None,
) -> Coded:
    """Unless the `classes` are declared, labels take the spellings of any `known` ones."""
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
        cleaned(from_triples(*columns, missing=missing), missing, usual),
        classes,
        duplicates,
        ordered,
    )


def frame_columns(frame: Any, names: tuple[Any, Any, Any]) -> list[Any]:
    frame, found = open_frame(frame)
    if found is None:
        raise InputTypeError(
            "expected a LabelMatrix, a pandas, polars or Arrow frame or a dict of columns, not a "
            f"{type(frame).__name__}. For a file, use dsfast.read. For an array, use "
            "LabelMatrix.from_dense or from_sparse."
        )
    check_column_names(found, names)
    return [frame[name] for name in names]


def check_column_names(found: list[Any], names: tuple[Any, Any, Any]) -> None:
    for name in names:
        if found.count(name) != 1:
            raise InputError(
                f"the frame has {found.count(name) or 'no'} columns named {name!r}; it has "
                f"{preview(found, 20)}. Say which columns to use with "
                "LabelMatrix.from_frame(frame, task=..., worker=..., label=...)."
            )
        if names.count(name) > 1:
            raise InputError(f"task, worker and label must be three different columns: {names}")


def from_sparse(matrix: Any) -> Triples:
    if not offers(matrix, "tocoo") or len(matrix.shape) != 2:
        raise InputTypeError(f"expected a 2-D SciPy sparse matrix, not a {type(matrix).__name__}")
    # SciPy's conversions trust these indices, which a caller can have overwritten.
    if matrix.format in ("csr", "csc", "bsr"):
        _row_numbers(matrix.indptr, len(matrix.indices))
        matrix = matrix.copy()
        matrix.check_format(full_check=True)
    entries = matrix.tocoo()
    return (
        _positions(entries.row, matrix.shape[0], "task"),
        _positions(entries.col, matrix.shape[1], "worker"),
        encode_column(entries.data, "label"),
    )


def from_csr(indptr: Any, workers: Any, labels: Any, n_workers: Any, n_classes: Any) -> Triples:
    workers, labels = _integers(workers, "workers"), _integers(labels, "labels")
    if len(workers) != len(labels):
        raise InputError(f"there are {len(workers):,} workers but {len(labels):,} labels")
    tasks = _row_numbers(indptr, len(labels))
    return (
        Column(tasks, np.arange(len(indptr) - 1)),
        _positions(workers, _size(workers, n_workers, "n_workers"), "worker"),
        _positions(labels, _size(labels, n_classes, "n_classes"), "label"),
    )


def _integers(values: Any, name: str) -> Values:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputTypeError(
            f"{name} must be a 1-D array of integers, not {array.dtype} {array.shape}"
        )
    count_within_limit(len(array), "rows")
    return array if array.size else np.zeros(0, np.int32)


def _size(codes: Values, declared: Any, name: str) -> int:
    if declared is None:
        return max(int(codes.max()) + 1, 0) if len(codes) else 0
    return whole_number(declared, name, 0, MAX_COUNT)


def _row_numbers(indptr: Any, n_labels: int) -> Codes:
    bounds = _integers(indptr, "indptr").astype(np.int64)
    if not len(bounds) or bounds[0] or bounds[-1] != n_labels or (bounds[1:] < bounds[:-1]).any():
        raise InputError(f"indptr must rise from 0 to the number of labels, {n_labels:,}")
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))


def _positions(codes: Values, size: int, name: str) -> Column:
    """A column whose codes are positions on an axis."""
    count_within_limit(size, f"{name}s")
    require_memory(40 * size, f"an axis of {size:,} {name}s")
    if len(codes) and not 0 <= codes.min() <= codes.max() < size:
        row = ((codes < 0) | (codes >= size)).argmax()
        raise InputError(f"the {name} in row {row} is {codes[row]}, outside 0 to {size - 1}")
    return Column(codes.astype(np.int32), np.arange(size))

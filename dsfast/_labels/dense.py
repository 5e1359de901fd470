"""Reading a tasks x workers array or frame, as one byte for each cell where that is enough."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._core import csr
from .._core.distinct import bytes_used, distinct_cells
from .._utils.checks import aligned, count_within_limit, offers
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Values
from .._utils.values import as_array, expanded, to_list
from ..errors import InputError, InputTypeError, warn
from .cells import check_names, listed, read_labels
from .classes import Classes, declared_classes, find_classes
from .coded import Coded
from .columns import Column, encode_column, identifiers, open_frame, ordered_categories
from .rows import Rows, build_rows, number_pairs

_PIECE = 2**16
_TASK_NAME = re.compile(r"task|item|index|(.*[\W_])?id", re.IGNORECASE)
_GOLD_NAME = re.compile(r"(gold|(ground[ _]?)?truth|true(?=[ _]))([ _]labels?)?", re.IGNORECASE)
_MOST_LABELS = 1e15  # up to here, doubles count exactly


def read_dense(
    array: Any, missing: Any, classes: Any, counts: Any, task: Any, ordered: Any
) -> Coded:
    if offers(array, "tocoo"):
        raise InputTypeError("this matrix is sparse: use LabelMatrix.from_sparse")
    missing = None if missing is ... else listed(missing) or []
    array, names = (array, None) if isinstance(array, Mapping) else open_frame(array)
    index = getattr(array, "index", None)
    given = array.columns if offers(array, "reindex") and names is not None else names
    workers = as_array(_axis(given, len(names or ()), "worker"))
    if task is not None:
        if names is None or task not in names:
            raise InputError(
                f"task must name a column of a frame, and there is none named {task!r}"
            )
        index, workers = array[task], np.delete(workers, names.index(task))
        names.remove(task)
    elif names and classes is None:
        _refuse_task_column(array, names)
    for name in (x for x in names or () if isinstance(x, str) and _GOLD_NAME.fullmatch(x)):
        raise InputError(
            f"the column {name!r} has a name that suggests known labels, but it would be counted "
            "as a worker. Drop it and pass it to aggregate as gold. If it really is a worker, "
            "rename it."
        )
    source = _array_or_columns(array, names)
    if classes is None and isinstance(source, list) and source:
        first, *others = map(ordered_categories, source)
        if first is not None and all(each == first for each in others):
            classes, ordered = first, True
    shape = (len(array), len(source)) if isinstance(source, list) else source.shape
    tasks = _axis(None if callable(index) else index, shape[0], "task")
    if task is not None:
        check_names(as_array(tasks), "task", missing)
    workers = as_array(_axis(None, shape[1], "worker")) if names is None else workers
    require_memory(2 * shape[0] * shape[1], f"a dense matrix of {shape[0] * shape[1]:,} cells")
    cells, values = _coded(source, shape)
    if counts is not None:
        counts = _checked_counts(counts, tasks, len(workers))
        cells = cells if counts.all() else cells[counts > 0]

    if in_bytes := cells.dtype == np.uint8:
        numbers, cells, repeats = distinct_cells(cells)
        used = bytes_used(cells)
    else:
        used = np.zeros(len(values.codes), bool)
        used[cells] = True
    every_row = partial(expanded, cells, numbers) if in_bytes else cells.view
    found, class_of, n_missing = _classes(values, every_row, used, missing, classes, ordered)
    if in_bytes:
        rows = _rows_of_bytes(cells, numbers, repeats, class_of, len(found))
    else:
        task, worker = (x.astype(np.int32) for x in (class_of >= 0)[cells].nonzero())
        count_within_limit(len(task), "labels")
        pairs, codes = number_pairs(
            Column(worker, workers), cells[task, worker], class_of, len(found)
        )
        rows = build_rows(task, codes, len(cells), pairs)
    n_labels = int(rows.pairs.n_labels)
    rows = rows if counts is None else rows.with_counts(counts)
    return Coded(tasks, workers, found, rows, n_labels, n_missing)


def _refuse_task_column(frame: Any, names: list[Any]) -> None:
    """A pivot's first column names its tasks. Unlike a worker, it never gives a value twice."""
    if {"task", "worker", "label"} <= set(names):
        raise InputError("this frame has a row for each label: use LabelMatrix.from_frame")
    if len(names) < 2 or (n_rows := min(len(frame), 1000)) < 2:
        return
    first, second = (encode_column(_head(frame[x], n_rows), "label").values for x in names[:2])
    is_named = isinstance(names[0], str) and _TASK_NAME.fullmatch(names[0])
    if len(first) == n_rows and (is_named or (n_rows > 20 and len(second) < n_rows / 4)):
        raise InputError(
            f"the column {names[0]!r} looks like the tasks' names, not a worker's labels. Pass "
            f"task={names[0]!r}. If it really is a worker, declare the classes."
        )


def _head(column: Any, size: int) -> Any:
    return getattr(column, "iloc", column)[:size]


def _array_or_columns(array: Any, names: list[Any] | None) -> Values | list[Any]:
    if names is not None:
        is_whole = offers(array, "reindex") and len(names) == len(array.columns)
        dtypes = set(array.dtypes) if is_whole else set()
        if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
            return np.asarray(array)
        return [array[name] for name in names]
    # As objects, a list's 1 and "1" stay apart.
    cells = np.asanyarray(array, dtype=None if hasattr(array, "dtype") else object)
    cells = cells.reshape(0, 0) if cells.shape == (0,) else cells
    if cells.ndim != 2:
        raise InputError(
            "a dense matrix must be tasks x workers with rows of equal length, but its shape is "
            f"{cells.shape}"
        )
    return cells if np.ma.is_masked(cells) else np.asarray(cells)


def _axis(names: Any, size: int, name: str) -> Values | range:
    count_within_limit(size, f"{name}s")
    require_memory(16 * size, f"an axis of {size:,} {name}s")
    is_plain = type(names).__name__ == "RangeIndex" and (names.start, names.step) == (0, 1)
    if names is None or is_plain:
        return range(size)
    values = identifiers(names, name).values
    if len(values) != size:
        raise InputError(f"two {name}s of the matrix have the same name")
    return values


def _checked_counts(counts: Any, tasks: Values | range, n_workers: int) -> Floats:
    array = np.asarray(aligned(counts, "counts", as_array(tasks)))
    if np.ma.is_masked(counts) or (array.size and array.dtype.kind not in "iuf"):
        raise InputTypeError("counts must hold a number for each row")
    if array.shape != (len(tasks),):
        raise InputError(
            f"counts has the shape {array.shape}, but the matrix has {len(tasks):,} rows"
        )
    array = array.astype(float)
    if (wrong := ~(array >= 0) | (array != array.round())).any():
        raise InputError(f"counts must be whole numbers from 0 up, not {array[wrong][0]}")
    if max(array.max(initial=0), array.clip(max=_MOST_LABELS).sum() * n_workers) > _MOST_LABELS:
        raise InputError(
            f"the counts are too large: the repeated rows may have at most {_MOST_LABELS:g} cells"
        )
    return array


def _coded(source: Values | list[Any], shape: tuple[int, ...]) -> tuple[Values, Column]:
    """The cells as codes, and a column of what each code means. Bytes are their own codes."""
    by_rows = False
    if not isinstance(source, list):
        by_rows = abs(source.strides[0]) >= abs(source.strides[1])
        if source.dtype in (bool, np.int8, np.uint8) and not np.ma.is_masked(source):
            every_byte = np.arange(256, dtype=np.uint8).view(source.dtype)
            return source.view(np.uint8), encode_column(every_byte, "label")
    cells = np.zeros(shape, np.uint8, "C" if by_rows else "F")
    index: dict[Any, int] = {None: 0}
    dtypes = set()
    for place, piece in _pieces(source, by_rows):
        codes, values, _ = column = encode_column(piece, "label")
        numbers = [index.setdefault(value, len(index)) for value in to_list(values)]
        table = column.by_code(np.array(numbers, np.int32), 0)
        dtypes |= {values.dtype} if len(values) else set()
        if len(index) > 256 and cells.dtype == np.uint8:
            require_memory(30 * cells.size, f"{cells.size:,} cells with over 255 classes")
            cells = cells.astype(np.int32)
        coded = expanded(table.astype(cells.dtype), codes)
        cells[place] = coded.reshape(cells[place].shape)
    cell_values = encode_column(list(index), "label")
    if len(dtypes) == 1:
        return cells, cell_values._replace(values=cell_values.values.astype(dtypes.pop()))
    return cells, cell_values


def _pieces(source: Values | list[Any], by_rows: bool) -> Iterator[tuple[Any, Any]]:
    """Places among the cells with their contents, in the order of the source's memory."""
    if isinstance(source, list):
        yield from (((slice(None), j), column) for j, column in enumerate(source))
        return
    n_rows, n_columns = source.shape
    height = max(_PIECE // max(n_columns, 1), 1) if by_rows else _PIECE
    width = max(n_columns if by_rows else _PIECE // max(n_rows, 1), 1)
    for j in range(0, n_columns, width):
        for i in range(0, n_rows, height):
            place = slice(i, i + height), slice(j, j + width)
            yield place, source[place].ravel()


def _classes(
    cell_values: Column, every_row: Any, used: Any, missing: Any, declared: Any, ordered: Any
) -> tuple[Classes, Codes, int]:
    """The classes, the class of each code or -1, and how many cells' text means no vote."""
    codes, values, _ = cell_values
    at = np.where(used[: len(codes)], cell_values.by_code(np.arange(len(values)), -1)[codes], -1)
    occurring = np.unique(at[at >= 0])
    has_gaps = bool((used[: len(codes)] & (at < 0)).any())
    at = np.where(at < 0, -1, occurring.searchsorted(at))

    def votes() -> tuple[Values, Values, Values]:
        task, worker = (at >= 0)[cells := every_row()].nonzero()
        return task, worker, at[cells[task, worker]]

    declared = None if declared is None else declared_classes(declared)
    known = None if declared is None else to_list(declared)
    sheet = {"is_sheet": True, "has_gaps": has_gaps, "ordered": ordered}
    labels, note = read_labels(values[occurring], votes, missing, known, **sheet)
    if note:
        warn(note)
    classes, class_of = find_classes(labels, declared, ordered)
    padding = np.full(max(256 - len(codes), 0), -1)
    by_value, at = np.append(class_of[labels.codes], np.int32(-1)), np.append(at, padding)
    is_text = [isinstance(x, str) and bool(x.strip()) for x in to_list(values[occurring])]
    is_mark = (np.append(is_text, False).astype(bool) & (by_value < 0))[at]
    n_marks = np.count_nonzero(is_mark[every_row()]) if is_mark.any() else 0
    return classes, by_value[at], int(n_marks)


def _rows_of_bytes(
    distinct: Values, numbers: Codes, repeats: Floats, class_of: Codes, n_classes: int
) -> Rows:
    n_workers = distinct.shape[1]
    require_memory(4 * distinct.size + 24 * n_workers * n_classes, f"{distinct.size:,} labels")
    pairs, indptr, codes, row = csr.from_cells(distinct, repeats, class_of, n_classes)
    counts = np.bincount(row, repeats, len(indptr)).astype(float)
    is_merged = bool((counts[:-1] > 1).any())
    of_task = expanded(row, numbers)
    return Rows(pairs, indptr, codes, of_task, int(counts[-1]), counts[:-1] if is_merged else None)

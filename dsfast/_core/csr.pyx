"""Building the CSR arrays from coded triples."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t

from .arrays cimport doubles, empty, frozen, int32s, int64s, zeros
from .shard cimport Pairs

cnp.import_array()

cdef extern from "vector.h" nogil:
    void ds_prefetch(const void* address)

cdef enum:
    # Rows are grouped by length up to here. Past it, a mispredicted loop end costs little.
    LONG_ROW = 64
    # Rows in any order reach their tasks at random, so these are fetched ahead.
    AHEAD = 16


def number_pairs(workers, labels, class_of, Py_ssize_t n_workers, Py_ssize_t n_classes):
    """Overwrite each row's worker with its pair, or with -1 where it has no label.

    class_of maps a label's code to its class, or to -1. Takes n_workers * n_classes of memory.
    """
    cdef Py_ssize_t row, k, w, pair = 0, size = len(workers), n_codes = len(class_of)
    cdef Py_ssize_t n_cells = n_workers * n_classes
    cdef int32_t* worker = int32s(workers, size)
    cdef const int32_t* label = int32s(labels, size)
    cdef const int32_t* classes = int32s(class_of, n_codes)
    table = zeros(n_cells, cnp.NPY_INT32)
    cdef int32_t* cells = int32s(table, n_cells)
    with nogil:
        for row in range(size):
            if <uint32_t>worker[row] >= n_workers or <uint32_t>label[row] >= n_codes:
                with gil:
                    raise ValueError(f"row {row} has a code that is out of range")
            k = classes[label[row]]
            if 0 <= k < n_classes:
                worker[row] = worker[row] * n_classes + k
                pair += cells[worker[row]] == 0
                cells[worker[row]] += 1
            else:
                worker[row] = -1
    pair_workers, pair_labels = empty(pair, cnp.NPY_INT32), empty(pair, cnp.NPY_INT32)
    pair_counts = empty(pair, cnp.NPY_FLOAT64)
    cdef int32_t* pair_worker = int32s(pair_workers, pair)
    cdef int32_t* pair_label = int32s(pair_labels, pair)
    cdef double* pair_count = doubles(pair_counts, pair)
    with nogil:
        pair = 0
        for w in range(n_workers):
            for k in range(n_classes):
                if cells[w * n_classes + k]:
                    pair_worker[pair], pair_label[pair] = w, k
                    pair_count[pair] = cells[w * n_classes + k]
                    cells[w * n_classes + k] = pair
                    pair += 1
        for row in range(size):
            if worker[row] >= 0:
                worker[row] = cells[worker[row]]
    return Pairs(pair_workers, pair_labels, pair_counts, n_workers, n_classes)


def build(tasks, pair_codes, Py_ssize_t n_tasks, Py_ssize_t n_pairs):
    """Returns indptr, codes and each row's task. A task without labels has no row.

    Tasks with equally many labels are neighbours, so the CPU predicts where each row ends.
    Within a row, the labels keep their order.
    """
    cdef Py_ssize_t i, t, length, group, size = len(tasks), n_rows = 0, n_labels = 0
    cdef const int32_t* task = int32s(tasks, size)
    cdef const int32_t* pair = int32s(pair_codes, size)
    cursors = zeros(n_tasks, cnp.NPY_INT32)
    cdef int32_t* cursor = int32s(cursors, n_tasks)
    cdef int64_t[LONG_ROW + 1] next_row, next_label
    with nogil:
        for i in range(size):
            if <uint32_t>task[i] >= n_tasks or pair[i] >= n_pairs:
                with gil:
                    raise ValueError(f"row {i} has a code that is out of range")
            cursor[task[i]] += pair[i] >= 0
        for group in range(LONG_ROW + 1):
            next_row[group] = next_label[group] = 0
        for t in range(n_tasks):
            group = min(cursor[t], <int32_t>LONG_ROW)
            next_row[group] += 1
            next_label[group] += cursor[t]
        for group in range(1, LONG_ROW + 1):
            next_row[group], n_rows = n_rows, n_rows + next_row[group]
            next_label[group], n_labels = n_labels, n_labels + next_label[group]
    indptr, codes = empty(n_rows + 1, cnp.NPY_INT64), empty(n_labels, cnp.NPY_INT32)
    row_tasks = empty(n_rows, cnp.NPY_INT32)
    cdef int64_t* start = int64s(indptr, n_rows + 1)
    cdef int32_t* code = int32s(codes, n_labels)
    cdef int32_t* row_task = int32s(row_tasks, n_rows)
    with nogil:
        start[n_rows] = n_labels
        for t in range(n_tasks):
            length = cursor[t]
            if length:
                group = min(length, <Py_ssize_t>LONG_ROW)
                row_task[next_row[group]] = t
                start[next_row[group]] = cursor[t] = next_label[group]
                next_row[group] += 1
                next_label[group] += length
        for i in range(size):
            if i + 2 * AHEAD < size:
                ds_prefetch(cursor + task[i + 2 * AHEAD])
                ds_prefetch(code + cursor[task[i + AHEAD]])
            if pair[i] >= 0:
                code[cursor[task[i]]] = pair[i]
                cursor[task[i]] += 1
    return frozen(indptr), frozen(codes), frozen(row_tasks)


def count_repeats(indptr, codes, Pairs pairs not None):
    """How many labels come from a worker who has already labelled that task."""
    cdef Py_ssize_t row, n_rows = len(indptr) - 1, repeats = 0
    cdef const int64_t* start = int64s(indptr, n_rows + 1)
    cdef const int32_t* code = int32s(codes, start[n_rows])
    latest_rows = zeros(pairs.n_workers, cnp.NPY_INT32)
    cdef int32_t* latest = int32s(latest_rows, pairs.n_workers)
    cdef const int32_t* worker = pairs.workers
    cdef int64_t e
    with nogil:
        for row in range(n_rows):
            for e in range(start[row], start[row + 1]):
                repeats += latest[worker[code[e]]] == row + 1
                latest[worker[code[e]]] = row + 1
    return repeats

"""Building the CSR arrays from coded triples or cells."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from .arrays cimport doubles, empty, flags, frozen, int32s, int64s, zeros
from .shard cimport Pairs

from ..errors import InputError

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
                    raise InputError(f"row {row} has a code that is out of range")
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


cdef tuple arrange(int32_t* lengths, Py_ssize_t n_tasks):
    """Give each task that has labels a row, and overwrite its length with where the row begins.

    Returns indptr, and each task's row. That of a task without labels is one past the last.
    Rows of one length are neighbours, so the CPU predicts where each ends.
    """
    cdef Py_ssize_t t, length, group, n_rows = 0, n_labels = 0
    cdef int64_t[LONG_ROW + 1] next_row, next_label
    with nogil:
        for group in range(LONG_ROW + 1):
            next_row[group] = next_label[group] = 0
        for t in range(n_tasks):
            group = min(lengths[t], <int32_t>LONG_ROW)
            next_row[group] += 1
            next_label[group] += lengths[t]
        for group in range(1, LONG_ROW + 1):
            next_row[group], n_rows = n_rows, n_rows + next_row[group]
            next_label[group], n_labels = n_labels, n_labels + next_label[group]
    indptr, rows = empty(n_rows + 1, cnp.NPY_INT64), empty(n_tasks, cnp.NPY_INT32)
    cdef int64_t* start = int64s(indptr, n_rows + 1)
    cdef int32_t* row = int32s(rows, n_tasks)
    with nogil:
        start[n_rows] = n_labels
        for t in range(n_tasks):
            length, row[t] = lengths[t], n_rows
            if length:
                group = min(length, <Py_ssize_t>LONG_ROW)
                row[t] = next_row[group]
                start[next_row[group]] = lengths[t] = next_label[group]
                next_row[group] += 1
                next_label[group] += length
    return frozen(indptr), frozen(rows), n_labels


def build(tasks, pair_codes, Py_ssize_t n_tasks, Py_ssize_t n_pairs):
    """Returns indptr, codes and each task's row. Within a row, the labels keep their order."""
    cdef Py_ssize_t i, size = len(tasks)
    cdef const int32_t* task = int32s(tasks, size)
    cdef const int32_t* pair = int32s(pair_codes, size)
    cursors = zeros(n_tasks, cnp.NPY_INT32)
    cdef int32_t* cursor = int32s(cursors, n_tasks)
    with nogil:
        for i in range(size):
            if <uint32_t>task[i] >= n_tasks or pair[i] >= n_pairs:
                with gil:
                    raise InputError(f"row {i} has a code that is out of range")
            cursor[task[i]] += pair[i] >= 0
    indptr, rows, n_labels = arrange(cursor, n_tasks)
    codes = empty(n_labels, cnp.NPY_INT32)
    cdef int32_t* code = int32s(codes, n_labels)
    with nogil:
        for i in range(size):
            if i + 2 * AHEAD < size:
                ds_prefetch(cursor + task[i + 2 * AHEAD])
                ds_prefetch(code + cursor[task[i + AHEAD]])
            if pair[i] >= 0:
                code[cursor[task[i]]] = pair[i]
                cursor[task[i]] += 1
    return indptr, frozen(codes), rows


def from_cells(const uint8_t[:, ::1] cells, counts, class_of, Py_ssize_t n_classes):
    """The pairs, and then as `build`, for private tasks x workers bytes that occur `counts` times.

    class_of maps each of the 256 bytes to its class, or to -1.
    """
    cdef Py_ssize_t t, w, k, n_tasks = cells.shape[0], n_workers = cells.shape[1]
    cdef Py_ssize_t n_cells = n_workers * (n_classes + 1)
    cdef const double* count = doubles(counts, n_tasks)
    cdef const int32_t* classes = int32s(class_of, 256)
    cursors, totals = empty(n_tasks, cnp.NPY_INT32), zeros(n_cells, cnp.NPY_FLOAT64)
    cdef int32_t* cursor = int32s(cursors, n_tasks)
    cdef double* total = doubles(totals, n_cells)  # each worker's blanks, and then classes
    cdef int64_t at, n_labels = 0
    with nogil:
        for t in range(n_tasks):
            at = 0
            for w in range(n_workers):
                k = classes[cells[t, w]]
                total[w * (n_classes + 1) + k + 1] += count[t]
                at += k >= 0
            cursor[t] = at
            n_labels += at
    if n_labels > INT32_MAX:
        raise InputError(f"a label matrix holds at most {INT32_MAX:,} labels in distinct rows")
    table = totals.reshape(n_workers, n_classes + 1)
    table[:, 0] = 0
    workers, labels = table.nonzero()
    pairs = Pairs(
        workers.astype("i4"), labels.astype("i4") - 1, table[workers, labels], n_workers, n_classes
    )
    numbers = (totals > 0).cumsum(dtype="i4") - 1
    indptr, rows, _ = arrange(cursor, n_tasks)
    codes, scratch = empty(n_labels, cnp.NPY_INT32), empty(n_workers, cnp.NPY_INT32)
    cdef const int32_t* number = int32s(numbers, n_cells)
    cdef int32_t* code = int32s(codes, n_labels)
    cdef int32_t* found = int32s(scratch, n_workers)
    with nogil:
        for t in range(n_tasks):
            at = 0
            for w in range(n_workers):  # no branch, since the blanks are unpredictable
                k = classes[cells[t, w]]
                found[at] = number[w * (n_classes + 1) + k + 1]
                at += k >= 0
            memcpy(code + cursor[t], found, at * sizeof(int32_t))
    return pairs, indptr, frozen(codes), rows


def take(indptr, codes, chosen):
    """The indptr and codes of the chosen rows. The row one past the last is empty."""
    cdef Py_ssize_t i, n_rows = len(indptr) - 1, size = len(chosen)
    cdef const int64_t* start = int64s(indptr, n_rows + 1)
    cdef const int32_t* code = int32s(codes, start[n_rows])
    cdef const int32_t* row = int32s(chosen, size)
    new_indptr = zeros(size + 1, cnp.NPY_INT64)
    cdef int64_t* new_start = int64s(new_indptr, size + 1)
    for i in range(size):
        if not 0 <= row[i] <= n_rows:
            raise ValueError(f"the row {row[i]} is out of range")
        new_start[i + 1] = new_start[i] + start[min(row[i] + 1, n_rows)] - start[row[i]]
    new_codes = empty(new_start[size], cnp.NPY_INT32)
    cdef int32_t* new_code = int32s(new_codes, new_start[size])
    with nogil:
        for i in range(size):
            memcpy(
                new_code + new_start[i], code + start[row[i]],
                (new_start[i + 1] - new_start[i]) * sizeof(int32_t),
            )
    return new_indptr, new_codes


def tasks_of_rows(of_task, Py_ssize_t n_rows):
    """[row]: a task that it stands for."""
    cdef Py_ssize_t t, n_tasks = len(of_task)
    cdef const int32_t* row = int32s(of_task, n_tasks)
    tasks = empty(n_rows + 1, cnp.NPY_INT32)
    cdef int32_t* task = int32s(tasks, n_rows + 1)
    with nogil:
        for t in range(n_tasks):
            task[row[t]] = t
    return tasks[:n_rows]


def first_labels(indptr, codes, Pairs pairs not None, may_repeat):
    """The indptr and codes without a worker's later labels on a row, unless may_repeat[worker]."""
    cdef Py_ssize_t row, w, n_rows = len(indptr) - 1
    cdef const int64_t* start = int64s(indptr, n_rows + 1)
    cdef const int32_t* code = int32s(codes, start[n_rows])
    cdef const uint8_t* stays = flags(may_repeat, pairs.n_workers)
    new_indptr, new_codes = zeros(n_rows + 1, cnp.NPY_INT64), empty(len(codes), cnp.NPY_INT32)
    latest_rows = zeros(pairs.n_workers, cnp.NPY_INT32)
    cdef int64_t* new_start = int64s(new_indptr, n_rows + 1)
    cdef int32_t* new_code = int32s(new_codes, start[n_rows])
    cdef int32_t* latest = int32s(latest_rows, pairs.n_workers)
    cdef int64_t e, n = 0
    with nogil:
        for row in range(n_rows):
            for e in range(start[row], start[row + 1]):
                w, new_code[n] = pairs.workers[code[e]], code[e]
                n += (latest[w] != row + 1) | (stays[w] != 0)
                latest[w] = row + 1
            new_start[row + 1] = n
    return new_indptr, new_codes[:n]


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

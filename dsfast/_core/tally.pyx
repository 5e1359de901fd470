"""Counting votes straight from coded rows, where one pass would not repay building CSR.

A code that is out of range, as -1 is, stands for a missing value.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint32_t

from .arrays cimport doubles, empty, int32s, zeros

cnp.import_array()


def count_votes(tasks, labels, Py_ssize_t n_tasks, Py_ssize_t n_classes, workers, weights):
    """[task, class]: the votes. Unless None, weights has each worker's and then a missing one's."""
    cdef Py_ssize_t row, size = len(tasks), last = 0 if weights is None else len(weights) - 1
    cdef const uint32_t* task = <uint32_t*>int32s(tasks, size)
    cdef const uint32_t* label = <uint32_t*>int32s(labels, size)
    cdef const uint32_t* worker = <uint32_t*>int32s(workers, size)
    cdef const double* weight = NULL if weights is None else doubles(weights, max(last, 0) + 1)
    scores = zeros(n_tasks * n_classes, cnp.NPY_FLOAT64).reshape(n_tasks, n_classes)
    cdef double* score = doubles(scores, n_tasks * n_classes)
    with nogil:
        for row in range(size):
            if task[row] < n_tasks and label[row] < n_classes:
                score[task[row] * n_classes + label[row]] += (
                    1 if weight == NULL else weight[min(<Py_ssize_t>worker[row], last)]
                )
    return scores


def sum_by(groups, Py_ssize_t n_groups, values=None, index=None):
    """[group]: the sum of values[row], or of values[index[row]], or of ones.

    numpy.bincount would first widen the codes, and then read them twice.
    """
    cdef Py_ssize_t row, size = len(groups), n_values = size if values is None else len(values)
    cdef const uint32_t* group = <uint32_t*>int32s(groups, size)
    cdef const uint32_t* at = NULL if index is None else <uint32_t*>int32s(index, size)
    cdef const double* value = NULL if values is None else doubles(values, n_values)
    sums = zeros(n_groups, cnp.NPY_FLOAT64)
    cdef double* total = doubles(sums, n_groups)
    cdef Py_ssize_t source
    with nogil:
        for row in range(size):
            source = row if at == NULL else at[row]
            if group[row] < n_groups and source < n_values:
                total[group[row]] += 1 if value == NULL else value[source]
    return sums


def first_best(scores, classes):
    """For each row of scores, the first of these columns that holds their highest, or -1."""
    cdef Py_ssize_t task, i, n_tasks = len(scores), width = scores.shape[1], size = len(classes)
    cdef const double* score = doubles(scores, n_tasks * width)
    cdef const int32_t* column = int32s(classes, size)
    winners = empty(n_tasks, cnp.NPY_INT32)
    cdef int32_t* winner = int32s(winners, n_tasks)
    cdef int32_t best
    cdef double top, value
    for i in range(size):
        if not 0 <= column[i] < width:
            raise ValueError(f"the column {column[i]} is out of range")
    with nogil:
        for task in range(n_tasks):
            best, top = -1, -INFINITY
            for i in range(size):
                value = score[task * width + column[i]]
                best += (column[i] - best) * (value > top)  # no branch: it is unpredictable
                top = max(top, value)
            winner[task] = best
    return winners


def highest(table):
    """[row]: its greatest value, or 0 without columns. NumPy is slow to reduce short rows."""
    cdef Py_ssize_t row, k, n_rows = len(table), width = table.shape[1]
    cdef const double* value = doubles(table, n_rows * width)
    maxima = zeros(n_rows, cnp.NPY_FLOAT64)
    cdef double* out = doubles(maxima, n_rows)
    cdef double top
    with nogil:
        for row in range(n_rows if width else 0):
            top = value[row * width]
            for k in range(1, width):
                top = max(top, value[row * width + k])
            out[row] = top
    return maxima


def agreement(tasks, workers, labels, winners, Py_ssize_t n_workers, Py_ssize_t n_classes):
    """Each worker's share of distinct (task, label) answers that won, or NaN without any.

    A missing label loses. A task whose winner is -1 is left out.
    """
    cdef Py_ssize_t row, t, w, pair, size = len(tasks), n_tasks = len(winners)
    cdef const uint32_t* task = <uint32_t*>int32s(tasks, size)
    cdef const uint32_t* worker = <uint32_t*>int32s(workers, size)
    cdef const uint32_t* label = <uint32_t*>int32s(labels, size)
    cdef const int32_t* winner = int32s(winners, n_tasks)
    # Each task's rows form a linked list, and each (worker, label) pair notes its latest task.
    # Rows and tasks count from 1 there, so that 0 is none.
    cdef Py_ssize_t n_links = n_tasks + size + n_workers * (n_classes + 1)
    links, totals = zeros(n_links, cnp.NPY_INT32), zeros(2 * n_workers, cnp.NPY_FLOAT64)
    cdef int32_t* last_row = int32s(links, n_links)
    cdef int32_t* earlier_row = last_row + n_tasks
    cdef int32_t* latest_task = earlier_row + size
    cdef double* won = doubles(totals, 2 * n_workers)
    cdef double* given = won + n_workers
    with nogil:
        for row in range(size):
            if task[row] < n_tasks and worker[row] < n_workers:
                earlier_row[row] = last_row[task[row]]
                last_row[task[row]] = row + 1
        for t in range(n_tasks):
            row = last_row[t] - 1 if winner[t] >= 0 else -1
            while row >= 0:
                w = worker[row]
                pair = w * (n_classes + 1) + min(<Py_ssize_t>label[row], n_classes)
                if latest_task[pair] != t + 1:
                    latest_task[pair] = t + 1
                    won[w] += label[row] == <uint32_t>winner[t]
                    given[w] += 1
                row = earlier_row[row] - 1
        for w in range(n_workers):
            won[w] = won[w] / given[w] if given[w] else NAN
    return totals[:n_workers]

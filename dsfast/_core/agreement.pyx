"""The sums behind the agreement coefficients. Their cost does not depend on the classes."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from .arrays cimport doubles, int32s, new_table, zeros
from .shard cimport Rows, Shard, count_of

cnp.import_array()


cdef inline void add_votes(
    const Rows* rows, Py_ssize_t row, int32_t* votes, int32_t step
) noexcept nogil:
    cdef int64_t e
    for e in range(rows.indptr[row], rows.indptr[row + 1]):
        votes[rows.label[rows.codes[e]]] += step


def sum_by_class(Shard shard):
    """[class, 3]: its shares of each task's labels, summed; its labels on tasks that have two or
    more; and for each of those, the share of the task's other labels that agree, summed.
    """
    cdef Rows rows = shard.rows
    table, tally = new_table(rows.n_classes, 3, True), zeros(rows.n_classes, cnp.NPY_INT32)
    cdef double* sums = doubles(table, 3 * rows.n_classes)
    cdef int32_t* votes = int32s(tally, rows.n_classes)
    cdef Py_ssize_t row, k
    cdef int64_t e, n
    cdef double share, pairable, per_other
    with nogil:
        for row in range(rows.size):
            n = rows.indptr[row + 1] - rows.indptr[row]
            share, pairable = count_of(&rows, row) / n, count_of(&rows, row) * (n > 1)
            per_other = pairable / max(n - 1, 1)
            add_votes(&rows, row, votes, 1)
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                k = rows.label[rows.codes[e]]
                sums[3 * k] += share
                sums[3 * k + 1] += pairable
                sums[3 * k + 2] += per_other * (votes[k] - 1)
            add_votes(&rows, row, votes, -1)
    return table


def row_terms(Shard shard, shares, distances, values, bint summed=False):
    """[row, 7]: what each task adds to the coefficients. The arguments are by class.

    With n labels: 1, and the mean of their `shares`. Then, where n > 1: 1; the share of their
    pairs that differ; n; the distances between all ordered pairs over n - 1; and the sum of their
    `distances`. A distance is the squared difference of `values`, or without those 0 or 1.
    If `summed`, it returns one row, the sum over all the tasks.
    """
    cdef Rows rows = shard.rows
    cdef const double* share = doubles(shares, rows.n_classes)
    cdef const double* distance = doubles(distances, rows.n_classes)
    cdef const double* value = NULL if values is None else doubles(values, rows.n_classes)
    table = new_table(1 if summed else rows.size, 7, True)
    tally = zeros(rows.n_classes, cnp.NPY_INT32)
    cdef double* terms = doubles(table, 7 * len(table))
    cdef int32_t* votes = int32s(tally, rows.n_classes)
    cdef Py_ssize_t row, k, first
    cdef int64_t e, n, differing
    cdef double own_share, far, x, total, squares, count
    with nogil:
        for row in range(rows.size):
            n = rows.indptr[row + 1] - rows.indptr[row]
            first = rows.label[rows.codes[rows.indptr[row]]]
            differing, own_share, far, total, squares = 0, 0, 0, 0, 0
            add_votes(&rows, row, votes, 1)
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                k = rows.label[rows.codes[e]]
                differing += n - votes[k]
                own_share += share[k]
                far += distance[k]
                x = 0 if value == NULL else value[k] - value[first]  # so that nothing cancels
                total += x
                squares += x * x
            add_votes(&rows, row, votes, -1)
            count = count_of(&rows, row) if summed else 1
            terms[0] += count
            terms[1] += count * own_share / n
            if n > 1:
                x = differing if value == NULL else 2 * (n * squares - total * total)
                terms[2] += count
                terms[3] += count * differing / (n * (n - 1.0))
                terms[4] += count * n
                terms[5] += count * x / (n - 1)
                terms[6] += count * far
            terms += 0 if summed else 7
    return table


def effect_moments(terms, counts, slopes):
    """[2, 4]: the sums of the squares and the cubes of terms[row] times slopes[figure]."""
    cdef Py_ssize_t row, figure, j, size = len(terms)
    cdef const double* term = doubles(terms, 7 * size)
    cdef const double* count = doubles(counts, size)
    cdef const double* slope = doubles(slopes, 4 * 7)
    table = new_table(2, 4, True)
    cdef double* sums = doubles(table, 8)
    cdef double effect
    with nogil:
        for row in range(size):
            for figure in range(4):
                effect = 0
                for j in range(7):
                    effect += slope[7 * figure + j] * term[7 * row + j]
                sums[figure] += count[row] * effect * effect
                sums[4 + figure] += count[row] * effect * effect * effect
    return table

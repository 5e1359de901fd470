"""Where workers meet, and how they agree. Labels are flat arrays of codes, in order of task."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport qsort

from .arrays cimport doubles, empty, int32s, int64s, zeros

import numpy as np

cnp.import_array()

cdef extern from "vector.h" nogil:
    void ds_prefetch(const void* address)


def are_first(tasks, workers, Py_ssize_t n_workers):
    """[label]: whether it is its worker's first on its task."""
    cdef Py_ssize_t e, size = len(tasks)
    cdef const int32_t* task = int32s(tasks, size)
    cdef const int32_t* worker = int32s(workers, size)
    cdef cnp.ndarray flags = empty(size, cnp.NPY_BOOL)
    cdef uint8_t* is_first = <uint8_t*>cnp.PyArray_DATA(flags)
    latest_tasks = zeros(n_workers, cnp.NPY_INT32) - 1
    cdef int32_t* latest = int32s(latest_tasks, n_workers)
    with nogil:
        for e in range(size):
            is_first[e] = latest[worker[e]] != task[e]
            latest[worker[e]] = task[e]
    return flags


cdef inline int32_t find_root(int32_t* parent, int32_t node) noexcept nogil:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def connect(tasks, workers, Py_ssize_t n_workers):
    """[worker]: the least worker that a chain of shared tasks joins them to."""
    cdef Py_ssize_t e, size = len(tasks)
    cdef const int32_t* task = int32s(tasks, size)
    cdef const int32_t* worker = int32s(workers, size)
    roots = empty(n_workers, cnp.NPY_INT32)
    cdef int32_t* parent = int32s(roots, n_workers)
    cdef int32_t a, b
    with nogil:
        for e in range(n_workers):
            parent[e] = e
        for e in range(1, size):
            if parent[worker[e]] != parent[worker[e - 1]] and task[e] == task[e - 1]:
                a, b = find_root(parent, worker[e]), find_root(parent, worker[e - 1])
                parent[worker[e]] = parent[worker[e - 1]] = parent[max(a, b)] = min(a, b)
        for e in range(n_workers):
            parent[e] = find_root(parent, e)
    return roots


cdef struct Visit:
    int32_t begin, end      # the labels of the task
    int32_t label


cdef void list_visits(
    const int64_t* start, Py_ssize_t n_tasks, const int32_t* worker, const int32_t* label,
    int64_t* cursor, Visit* visits,
) noexcept nogil:
    """Sort the labels by worker. Each one's cursor moves from their first visit past their last."""
    cdef Py_ssize_t t, e
    for t in range(n_tasks):
        for e in range(start[t], start[t + 1]):
            visits[cursor[worker[e]]] = Visit(start[t], start[t + 1], label[e])
            cursor[worker[e]] += 1


cdef object meetings_in_table(
    const int64_t* start, Py_ssize_t n_tasks, const int32_t* worker, const int32_t* label,
    Py_ssize_t n_workers, int64_t least,
):
    """`count_meetings` where a table of all the pairs of workers is no larger than the labels."""
    cdef Py_ssize_t t, e, other, a, b
    table = zeros(n_workers * (n_workers - 1) // 2, cnp.NPY_INT64)
    cdef int64_t* total = int64s(table, len(table))  # agreements in the high half, meetings below
    with nogil:
        for t in range(n_tasks):
            for e in range(start[t] + 1, start[t + 1]):
                for other in range(start[t], e):
                    a, b = min(worker[e], worker[other]), max(worker[e], worker[other])
                    total[b * (b - 1) // 2 + a] += 1 + (<int64_t>(label[e] == label[other]) << 32)
    [at], firsts = (table & 0xffffffff >= least).nonzero(), np.arange(n_workers).cumsum()
    second = firsts.searchsorted(at, "right")
    return np.c_[at - firsts[second - 1], second, table[at] & 0xffffffff, table[at] >> 32]


def count_meetings(indptr, workers, labels, n_labels, int64_t least):
    """int64[pair, 4]: two workers, the `least` tasks or more that they share, and those agreed on.

    n_labels is by worker, and none labels a task twice. In a large crowd, one worker's meetings
    are counted at a time.
    """
    cdef Py_ssize_t e, i, w, n_met, size = len(workers), n_tasks = len(indptr) - 1
    cdef Py_ssize_t n_workers = len(n_labels), n_found = 0
    cdef const int64_t* start = int64s(indptr, n_tasks + 1)
    cdef const int32_t* worker = int32s(workers, size)
    cdef const int32_t* label = int32s(labels, size)
    if n_workers * n_workers <= 2 * size:
        return meetings_in_table(start, n_tasks, worker, label, n_workers, least)
    cursors, sums = n_labels.cumsum() - n_labels, zeros(n_workers, cnp.NPY_INT64)
    memory = zeros(3 * (size + 8) + n_workers + 1, cnp.NPY_INT32)
    cdef int64_t* cursor = int64s(cursors, n_workers)
    cdef int64_t* total = int64s(sums, n_workers)  # agreements in the high half, meetings below
    cdef Visit* visits = <Visit*>int32s(memory, len(memory))
    cdef int32_t* met = <int32_t*>(visits + size + 8)
    cdef Visit visit
    cdef int64_t[:, ::1] found = empty(4, cnp.NPY_INT64).reshape(1, 4)
    with nogil:
        list_visits(start, n_tasks, worker, label, cursor, visits)
    for w in range(n_workers):
        n_met = 0
        for i in range(cursor[w - 1] if w else 0, cursor[w]):
            ds_prefetch(worker + visits[i + 8].begin)
            ds_prefetch(label + visits[i + 8].begin)
            visit = visits[i]
            for e in range(visit.begin, visit.end):
                met[n_met] = worker[e]
                n_met += total[worker[e]] == 0
                total[worker[e]] += 1 + (<int64_t>(label[e] == visit.label) << 32)
        if n_found + n_met > found.shape[0]:
            grown = empty(8 * (n_found + n_met), cnp.NPY_INT64).reshape(-1, 4)
            grown[:n_found] = found.base[:n_found]
            found = grown
        for i in range(n_met):
            found[n_found, 0], found[n_found, 1] = w, met[i]
            found[n_found, 2], found[n_found, 3] = <int32_t>total[met[i]], total[met[i]] >> 32
            n_found += (met[i] > w) & (found[n_found, 2] >= least)
            total[met[i]] = 0
    return found.base[:n_found]


cdef struct ClassPair:
    int32_t own, other      # two workers' classes
    double count


cdef int ascending(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef inline double beyond_chance(double observed, double expected) noexcept nogil:
    return 1 - observed / expected if expected > 0 else NAN


cdef void kappas(
    const ClassPair* meetings, Py_ssize_t size, const double* value, double* margins,
    int32_t* used, double* out,
) noexcept nogil:
    """out: the tasks, the share agreed on, and kappa: plain, linear and quadratic.

    margins[class, 2] is all zero, before and after. The values rise with the class.
    """
    cdef Py_ssize_t i, k, n_used = 0
    cdef double gap, a, b, n = 0, differing = 0, linear = 0, quadratic = 0
    for i in range(size):
        for k in range(2):
            used[n_used] = meetings[i].other if k else meetings[i].own
            a = margins[2 * used[n_used]] + margins[2 * used[n_used] + 1]
            margins[2 * used[n_used] + k] += meetings[i].count
            n_used += a == 0
        gap = fabs(value[meetings[i].own] - value[meetings[i].other])
        n += meetings[i].count
        differing += meetings[i].count * (meetings[i].own != meetings[i].other)
        linear += meetings[i].count * gap
        quadratic += meetings[i].count * gap * gap
    qsort(used, n_used, sizeof(int32_t), ascending)
    cdef double x, below_a = 0, below_b = 0, sum_a = 0, sum_b = 0, squares = 0, same = 0, apart = 0
    for i in range(n_used):
        k = used[i]
        a, b, x = margins[2 * k], margins[2 * k + 1], value[k] - value[used[0]]
        if i:  # the pairs of labels that lie on different sides of this gap
            gap = value[k] - value[used[i - 1]]
            apart += gap * (below_a * (n - below_b) + below_b * (n - below_a))
        below_a, below_b, same = below_a + a, below_b + b, same + a * b
        sum_a, sum_b, squares = sum_a + a * x, sum_b + b * x, squares + (a + b) * x * x
        margins[2 * k] = margins[2 * k + 1] = 0
    out[0], out[1], out[2] = n, 1 - differing / n, beyond_chance(differing, n - same / n)
    out[3] = beyond_chance(linear, apart / n)
    out[4] = beyond_chance(quadratic, squares - 2 * sum_a * sum_b / n)


def cohen_kappas(indptr, workers, labels, counts, n_labels, values, double least, Py_ssize_t most):
    """[pair, 7]: two workers who share `least` tasks or more, and then as from `kappas`.

    As `count_meetings`, where each label stands for counts[label], and with `most` pairs at most.
    """
    cdef Py_ssize_t e, i, j, w, n_met, at, size = len(workers), n_tasks = len(indptr) - 1
    cdef Py_ssize_t n_workers = len(n_labels), n_classes = len(values), n_found = 0
    cdef const int64_t* start = int64s(indptr, n_tasks + 1)
    cdef const int32_t* worker = int32s(workers, size)
    cdef const int32_t* label = int32s(labels, size)
    cdef const double* count = doubles(counts, size)
    cdef const double* value = doubles(values, n_classes)
    cursors, pairs = n_labels.cumsum() - n_labels, empty(7 * (most + 1), cnp.NPY_FLOAT64)
    cdef int64_t* cursor = int64s(cursors, n_workers)
    cdef double* found = doubles(pairs, 7 * (most + 1))
    memory = zeros(3 * size + 2 * n_workers + n_classes + 2, cnp.NPY_INT32)
    cdef Visit* visits = <Visit*>int32s(memory, len(memory))
    cdef int32_t* place = <int32_t*>(visits + size)  # [worker]: their number, and then their end
    cdef int32_t* met = place + n_workers
    scratch = zeros(2 * (n_classes + size), cnp.NPY_FLOAT64)
    cdef double* margins = doubles(scratch, len(scratch))
    cdef ClassPair* meetings = <ClassPair*>(margins + 2 * n_classes)
    list_visits(start, n_tasks, worker, label, cursor, visits)
    for w in range(n_workers):
        PyErr_CheckSignals()
        n_met = at = 0
        for i in range(cursor[w - 1] if w else 0, cursor[w]):
            for e in range(visits[i].begin, visits[i].end):
                met[n_met] = worker[e]
                n_met += (worker[e] > w) & (place[worker[e]] == 0)
                place[worker[e]] += worker[e] > w
        qsort(met, n_met, sizeof(int32_t), ascending)
        for j in range(n_met):
            place[met[j]], at = at, at + place[met[j]]
        for i in range(cursor[w - 1] if w else 0, cursor[w]):
            for e in range(visits[i].begin, visits[i].end):
                if worker[e] > w:
                    meetings[place[worker[e]]] = ClassPair(visits[i].label, label[e], count[e])
                    place[worker[e]] += 1
        at = 0
        for j in range(n_met):
            found[7 * n_found], found[7 * n_found + 1] = w, met[j]
            kappas(
                meetings + at, place[met[j]] - at, value, margins, met + n_workers,
                found + 7 * n_found + 2,
            )
            n_found += found[7 * n_found + 2] >= least and n_found < most
            at, place[met[j]] = place[met[j]], 0
    return pairs[:7 * n_found].reshape(-1, 7)

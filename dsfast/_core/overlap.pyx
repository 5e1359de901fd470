"""Where workers meet, for the diagnostics. Labels are flat arrays of codes, in order of task."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t

from .arrays cimport empty, int32s, int64s, zeros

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


def count_meetings(indptr, workers, labels, n_labels, int64_t least):
    """int64[pair, 4]: two workers, the `least` tasks or more that they share, and those agreed on.

    n_labels is by worker, and none labels a task twice. One worker's meetings are counted at a
    time, so there is no table of workers x workers.
    """
    cdef Py_ssize_t t, e, i, w, n_met, size = len(workers), n_tasks = len(indptr) - 1
    cdef Py_ssize_t n_workers = len(n_labels), n_found = 0
    cdef const int64_t* start = int64s(indptr, n_tasks + 1)
    cdef const int32_t* worker = int32s(workers, size)
    cdef const int32_t* label = int32s(labels, size)
    cursors, sums = n_labels.cumsum() - n_labels, zeros(n_workers, cnp.NPY_INT64)
    memory = zeros(3 * (size + 8) + n_workers + 1, cnp.NPY_INT32)
    cdef int64_t* cursor = int64s(cursors, n_workers)
    cdef int64_t* total = int64s(sums, n_workers)  # agreements in the high half, meetings below
    cdef Visit* visits = <Visit*>int32s(memory, len(memory))
    cdef int32_t* met = <int32_t*>(visits + size + 8)
    cdef Visit visit
    cdef int64_t[:, ::1] found = empty(4, cnp.NPY_INT64).reshape(1, 4)
    with nogil:
        for t in range(n_tasks):
            for e in range(start[t], start[t + 1]):
                visits[cursor[worker[e]]] = Visit(start[t], start[t + 1], label[e])
                cursor[worker[e]] += 1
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

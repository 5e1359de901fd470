"""What the kernels take and give: pairs, a range of tasks, and totals that add."""

cimport numpy as cnp

from .arrays cimport doubles, frozen, int32s, int64s, zeros
from .vector cimport row_width

cnp.import_array()


cpdef object realigned(object value):
    """The value, or a copy of a misaligned array, which is how one can arrive in a pickle."""
    if cnp.PyArray_Check(value) and not cnp.PyArray_ISALIGNED(<cnp.ndarray>value):
        return value.copy()
    return value


cdef class Pairs:
    """The (worker, label) pairs that occur, sorted by worker and then by label.

    A label is stored as the index of its pair, and tables have one row for each pair.
    """

    def __init__(self, worker, label, count, Py_ssize_t n_workers, Py_ssize_t n_classes):
        cdef Py_ssize_t pair, w, size = len(worker)
        cdef int64_t key, previous = -1
        worker, label, count = realigned(worker), realigned(label), realigned(count)
        self.workers = int32s(worker, size)
        self.labels = int32s(label, size)
        self.counts = doubles(count, size)
        self.worker, self.label, self.count = frozen(worker), frozen(label), frozen(count)
        self.worker_start = frozen(zeros(n_workers + 1, cnp.NPY_INT64))
        self.worker_count = frozen(zeros(n_workers, cnp.NPY_FLOAT64))
        cdef int64_t* starts = int64s(self.worker_start, n_workers + 1)
        cdef double* worker_counts = doubles(self.worker_count, n_workers)
        for pair in range(size):
            w = self.workers[pair]
            key = w * n_classes + self.labels[pair]
            if not (0 <= w < n_workers and 0 <= self.labels[pair] < n_classes and key > previous):
                raise ValueError("the (worker, label) pairs are out of range or out of order")
            previous = key
            starts[w + 1] += 1
            worker_counts[w] += self.counts[pair]
        for w in range(n_workers):
            starts[w + 1] += starts[w]
            self.n_labels += worker_counts[w]
        self.starts, self.worker_counts = starts, worker_counts
        self.size, self.n_workers, self.n_classes = size, n_workers, n_classes

    def __reduce__(self):
        return Pairs, (self.worker, self.label, self.count, self.n_workers, self.n_classes)


cdef class Shard:
    """A range of CSR rows, none of them empty, with the arrays that a fit keeps for them.

    Its indices come from `csr.build`, which is what makes unchecked indexing safe.
    `state` holds what a method carries from one pass to the next.
    """

    def __init__(self, Pairs pairs not None, indptr, codes, task, gold, proba, dict state=None):
        cdef Py_ssize_t size = len(task)
        self.pairs, self.indptr, self.codes = pairs, indptr, codes
        self.task, self.gold, self.proba = task, gold, proba
        self.state = {} if state is None else state
        self.rows.size = size
        self.rows.n_classes = pairs.n_classes
        self.rows.indptr = int64s(indptr, size + 1)
        self.rows.codes = int32s(codes, len(codes))
        self.rows.task = int32s(task, size)
        self.rows.gold = NULL if gold is None else int32s(gold, size)
        self.rows.label = pairs.labels
        self.rows.worker = pairs.workers
        self.rows.proba = doubles(proba, len(proba) * pairs.n_classes)


cdef class Totals:
    """What a pass over some tasks found. Threads, batches and partitions all add these up.

    counts: float64[pair, column], expected labels
    mass: float64[column], expected tasks
    change: how far the posteriors moved, in tasks
    """

    def __init__(self, counts, mass, double log_likelihood=0.0, double change=0.0):
        self.counts, self.mass = realigned(counts), realigned(mass)
        self.log_likelihood, self.change = log_likelihood, change

    def __iadd__(self, Totals other not None):
        self.counts += other.counts
        self.mass += other.mass
        self.log_likelihood += other.log_likelihood
        self.change += other.change
        return self

    def __reduce__(self):
        return Totals, (self.counts, self.mass, self.log_likelihood, self.change)


def padded_width(Py_ssize_t n_states):
    """The columns of a table of counts, which the kernels pad to whole vectors."""
    return row_width(n_states)

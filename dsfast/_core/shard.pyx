"""What the kernels take and give: pairs, a range of tasks, and counts that add."""

cimport cython
cimport numpy as cnp

from .arrays cimport doubles, frozen, int32s, int64s, zeros
from .vector cimport row_width

from collections import namedtuple

from ..errors import InputError

cnp.import_array()

UNLIMITED = 1e15
"""The worth of the source of nameless votes, each of which comes from someone else."""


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
                raise InputError("the (worker, label) pairs are out of range or out of order")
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
    """A range of CSR rows, none of them empty, with their counts, gold and posteriors.

    Its indices come from the module `csr`, which is what makes unchecked indexing safe.
    `first` is the number of its first row. Without `proba` it serves kernels that store none.
    It may be `Listed`, which only the kernels that say so can take. The last three arguments are
    from `merge_sources` on the shard `origin`, and only the default's kernels read them.
    """

    def __init__(
        self, Pairs pairs not None, indptr, codes, counts, gold, proba, Py_ssize_t first=0,
        values=None, Shard origin=None, place=None, weights=None,
        Py_ssize_t n_plain=0,
    ):
        cdef Py_ssize_t size = len(indptr) - 1
        self.pairs, self.indptr, self.codes = pairs, indptr, codes
        self.counts, self.gold, self.proba, self.values = counts, gold, proba, values
        self.first, self.size, self.origin, self.kept = first, size, origin, (place, weights)
        self.rows.size = size
        self.rows.n_classes = pairs.n_classes
        self.rows.indptr = int64s(indptr, size + 1)
        self.rows.codes = int32s(codes, len(codes))
        self.rows.count = NULL if counts is None else doubles(counts, size)
        self.rows.gold = NULL if gold is None else int32s(gold, size)
        self.rows.value = NULL if values is None else doubles(values, len(codes))
        self.rows.place = NULL if place is None else int32s(place, size)
        self.rows.weight = NULL if weights is None else doubles(weights, len(weights))
        self.rows.n_plain = size if weights is None else n_plain
        self.rows.first_weighted = self.rows.indptr[self.rows.n_plain]
        self.rows.label = pairs.labels
        self.rows.worker = pairs.workers
        self.rows.proba = NULL
        if cnp.PyArray_Check(proba):
            self.rows.proba = doubles(proba, size * pairs.n_classes)

    cdef const double* labels_by_pair(self) except NULL:
        """This shard's own number of labels of each pair, counted on first use."""
        cdef double* count
        cdef Py_ssize_t row
        cdef int64_t e
        with cython.critical_section(self):
            counted = self.counted
        if counted is None:
            counted = zeros(self.pairs.size, cnp.NPY_FLOAT64)
            count = doubles(counted, self.pairs.size)
            with nogil:
                for row in range(self.rows.size):
                    for e in range(self.rows.indptr[row], self.rows.indptr[row + 1]):
                        count[self.rows.codes[e]] += count_of(&self.rows, row)
            # Published when whole, and never replaced, since another thread may be reading it.
            with cython.critical_section(self):
                if self.counted is None:
                    self.counted = counted
                counted = self.counted
        return doubles(counted, self.pairs.size)


cdef class Counts:
    """The expected counts of an E-step. Threads, batches and partitions all add these up.

    by_pair: float64[pair, column], expected labels
    by_state: float64[state], expected tasks
    change: how far the posteriors moved, in tasks
    """

    def __init__(self, by_pair, by_state, double log_likelihood=0.0, double change=0.0):
        self.by_pair, self.by_state = realigned(by_pair), realigned(by_state)
        self.log_likelihood, self.change = log_likelihood, change

    def __iadd__(self, Counts other not None):
        self.by_pair += other.by_pair
        self.by_state += other.by_state
        self.log_likelihood += other.log_likelihood
        self.change += other.change
        return self

    def __reduce__(self):
        return Counts, (self.by_pair, self.by_state, self.log_likelihood, self.change)


cdef class Responsibilities:
    """What each row of a shard last added to the counts, for a step that takes it out again.

    z: float64[row, class], padded
    A share of starts[pattern[row]] can stay in z. Without those two, none does.
    """

    def __init__(self, z, starts=None, pattern=None):
        self.z, self.starts, self.pattern = realigned(z), realigned(starts), realigned(pattern)

    def __reduce__(self):
        return Responsibilities, (self.z, self.starts, self.pattern)


class Shortlists:
    """For each row of a shard, the classes that are in play, and its z on the first few.

    starts: int64[row + 1]
    n_listed: int32[row]
    labels, votes, z: [class in play]
    cells: int32[entry], once they are known. Until they are counted, these are places in `keys`.
    """

    def __init__(self, starts, n_listed, labels, votes, z):
        self.starts, self.n_listed, self.labels = starts, n_listed, labels
        self.votes, self.z, self.cells, self.keys = votes, z, None, None


# The tables of csrc/shortlist.h, then each pair's errors, the cells and each source's trust.
ListedCrowd = namedtuple(
    "ListedCrowd", "strengths classes sources errors cells trust", module=__name__
)


def padded_width(Py_ssize_t n_states):
    """The columns of a table of counts, which the kernels pad to whole vectors."""
    return row_width(n_states)

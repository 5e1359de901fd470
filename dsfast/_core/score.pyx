"""Scoring new tasks with fixed parameters.

Nothing here is written after construction, so a Scorer may be shared among threads.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, exp, isnan, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from .arrays cimport doubles, empty, int32s, int64s
from .decide cimport floored, normalise, revivable, smooth, winner
from .ratings cimport Evidence, Prior, Rater, add_rating, before_ratings, report_score
from .shard cimport Pairs

import numpy as np

cnp.import_array()

include "predictors.pxi"


@cython.final
cdef class Scorer:
    """A predictor with the identifiers of its workers and classes.

    on_stranger(worker) is called for an unknown worker and may refuse it.
    on_unknown(label) is called for an unknown label, and returns only if it means "no label".
    """

    cdef Predictor predictor
    cdef Pairs pairs
    cdef dict worker_index, class_index
    cdef list classes
    cdef object on_stranger, on_unknown

    def __init__(
        self, Predictor predictor not None, Pairs pairs not None, dict worker_index not None,
        dict class_index not None, on_stranger, on_unknown,
    ):
        if (len(worker_index), len(class_index)) != (pairs.n_workers, predictor.n_classes):
            raise ValueError("the model's workers and classes must be distinct")
        self.predictor, self.pairs = predictor, pairs
        self.worker_index, self.class_index = worker_index, class_index
        self.classes = list(class_index)
        self.on_stranger, self.on_unknown = on_stranger, on_unknown

    cdef int identify(self, worker, label, Vote* vote) except -1:
        """Fill in the vote. Returns 0 if the label is missing."""
        try:
            known_label = self.class_index.get(label)
            known_worker = self.worker_index.get(worker)
        except TypeError:
            raise TypeError(
                f"a worker and a label must be single values, not {worker!r} and {label!r}"
            ) from None
        if known_worker is None:
            self.on_stranger(worker)
        if known_label is None:
            self.on_unknown(label)
            return 0
        vote.worker = self.pairs.n_workers if known_worker is None else known_worker
        vote.label, vote.pair, vote.weight, vote.value = known_label, -1, 1, NAN
        cdef int64_t middle, low = 0, high = 0
        if known_worker is not None:
            low, high = self.pairs.starts[vote.worker], self.pairs.starts[vote.worker + 1]
        while low < high:
            middle = (low + high) // 2
            if self.pairs.labels[middle] == vote.label:
                vote.pair = middle
                break
            low, high = (middle + 1, high) if self.pairs.labels[middle] < vote.label else (
                low, middle
            )
        return 1

    cdef object score_task(self, tuple workers, tuple labels, tuple values, Py_ssize_t* n_votes):
        """Memory that begins with the probabilities, if there are votes, and ends with those."""
        cdef Py_ssize_t i, n = 0, size = len(workers), n_classes = self.predictor.n_classes
        if len(labels) != size:
            raise ValueError(f"there are {size} workers but {len(labels)} labels")
        cdef Py_ssize_t n_doubles = n_classes + self.predictor.n_scratch
        memory = empty(n_doubles + VOTE_SIZE * size, cnp.NPY_FLOAT64)
        cdef double* q = doubles(memory, n_doubles + VOTE_SIZE * size)
        cdef Vote* votes = <Vote*>(q + n_doubles)
        for i in range(size):
            if self.identify(workers[i], labels[i], votes + n):
                if values is not None and i < len(values):
                    votes[n].value = values[i]
                n += 1
        if n:
            self.predictor.score(votes, n, q, q + n_classes)
        n_votes[0] = n
        return memory

    cdef tuple answer(self, double* q):
        cdef bint tied
        cdef Py_ssize_t k, best = winner(q, self.predictor.n_classes, &tied)
        q[best] = min(q[best], 1.0)
        proba = tuple([q[k] for k in range(self.predictor.n_classes)])
        return self.classes[best], q[best], tied, proba

    def score_one(self, tuple workers not None, tuple labels not None):
        """Returns the label, its probability, whether it is tied, and all the probabilities.

        Without a label it returns None.
        """
        cdef Py_ssize_t n
        cdef cnp.ndarray memory = self.score_task(workers, labels, None, &n)
        return self.answer(<double*>cnp.PyArray_DATA(memory)) if n else None

    def rate_one(self, tuple workers not None, tuple labels not None, tuple values):
        """As `score_one`, given the ratings, and then the figures of a RatingPredictor."""
        cdef Py_ssize_t n, n_classes = self.predictor.n_classes
        cdef cnp.ndarray memory = self.score_task(workers, labels, values, &n)
        if n == 0 or not isinstance(self.predictor, RatingPredictor):
            return self.answer(<double*>cnp.PyArray_DATA(memory)) if n else None, None
        return self.answer(<double*>cnp.PyArray_DATA(memory)), memory[n_classes:n_classes + 2]

    def score_rows(
        self, list workers not None, list classes not None, Pairs pairs not None,
        indptr, codes, proba, values,
    ):
        """Write the probabilities of a label matrix's rows into proba[row, class], and one more.

        For a RatingPredictor it returns the figures, [row, 2], and otherwise None.
        """
        cdef Py_ssize_t i, n_rows = len(indptr) - 1, n_classes = self.predictor.n_classes
        cdef const int64_t* start = int64s(indptr, n_rows + 1)
        cdef const int32_t* code = int32s(codes, start[n_rows])
        cdef double* out = doubles(proba, (n_rows + 1) * n_classes)
        cdef const double* value = NULL if values is None else doubles(values, start[n_rows])
        cdef double* figure = NULL
        figures = None
        if isinstance(self.predictor, RatingPredictor):
            figures = np.empty((n_rows, 2))
            figure = doubles(figures, 2 * n_rows)
        cdef int64_t e, longest = 0
        for i in range(n_rows):
            longest = max(longest, start[i + 1] - start[i])
        cdef Py_ssize_t n_doubles = self.predictor.n_scratch + VOTE_SIZE * (pairs.size + longest)
        memory = empty(n_doubles, cnp.NPY_FLOAT64)
        cdef double* scratch = doubles(memory, n_doubles)
        cdef Vote* known = <Vote*>(scratch + self.predictor.n_scratch)
        cdef Vote* votes = known + pairs.size
        for i in range(pairs.size):
            if not self.identify(workers[pairs.workers[i]], classes[pairs.labels[i]], known + i):
                raise ValueError(f"{classes[pairs.labels[i]]!r} is not a class of the model")
        with nogil:
            for i in range(n_rows):
                for e in range(start[i], start[i + 1]):
                    votes[e - start[i]] = known[code[e]]
                    if value != NULL:
                        votes[e - start[i]].value = value[e]
                self.predictor.score(
                    votes, start[i + 1] - start[i], out + i * n_classes, scratch
                )
                if figure != NULL:
                    figure[2 * i], figure[2 * i + 1] = scratch[0], scratch[1]
        return figures


include "advisor.pxi"


def decide(proba):
    """For each task of proba[task, class]: the winning class, its probability, and any tie.

    A probability that rounding has taken past 1 is set to 1.
    """
    cdef Py_ssize_t t, n_tasks = len(proba), n_classes = cnp.PyArray_DIM(proba, 1)
    cdef double* q = doubles(proba, n_tasks * n_classes)
    winners, confidences = empty(n_tasks, cnp.NPY_INT32), empty(n_tasks, cnp.NPY_FLOAT64)
    cdef cnp.ndarray ties = empty(n_tasks, cnp.NPY_BOOL)
    cdef int32_t* best = int32s(winners, n_tasks)
    cdef double* confidence = doubles(confidences, n_tasks)
    cdef uint8_t* tie = <uint8_t*>cnp.PyArray_DATA(ties)
    cdef bint tied = False
    with nogil:
        for t in range(n_tasks):
            best[t] = winner(q + t * n_classes, n_classes, &tied) if n_classes else 0
            confidence[t] = q[t * n_classes + best[t]] if n_classes else 0
            if confidence[t] > 1:
                confidence[t] = q[t * n_classes + best[t]] = 1
            tie[t] = tied
    return winners, confidences, ties

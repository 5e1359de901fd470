# distutils: sources = csrc/rule.c csrc/score.c
"""Scoring new tasks with the C scorer, from the caller's own workers and labels.

Nothing here is written after construction, so a Scorer may be shared among threads.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t

from .arrays cimport doubles, empty, frozen, int32s, int64s
from .decide cimport DS_BLEND_FLOOR, DS_CORRECTION_FLOOR, winner
from .shard cimport Pairs
from .shortlist cimport ds_crowd, ds_summary

from collections.abc import Iterable, KeysView, Mapping, Set

import numpy as np

from ..errors import InputError, InputTypeError, TooLargeError

cnp.import_array()

include "rule.pxi"

cdef enum:
    STACK_DOUBLES = 512


cdef struct Scored:
    ds_task task
    ds_answer answer
    double* q
    double[STACK_DOUBLES] memory  # enough for most tasks, which then allocate nothing


cpdef tuple in_order(values, str name, str entry="label"):
    """The items of any iterable that has an order. A dict's keys have one, and a set has none."""
    if type(values) is list or type(values) is tuple:
        return tuple(values)
    if hasattr(type(values), "to_pylist"):  # Arrow's own iterator gives wrapped values
        return tuple(values.to_pylist())
    if not isinstance(values, KeysView) and (
        isinstance(values, (str, bytes, Set, Mapping)) or not isinstance(values, Iterable)
    ):
        raise InputTypeError(
            f"{name} must be a sequence with one entry for each {entry}, not {values!r}"
        )
    return tuple(values)


@cython.final
cdef class Scorer:
    """A rule with the identifiers of its workers and classes.

    on_stranger(worker) is called for an unknown worker and may refuse it. It returns whether that
    is a name, so that two labels with it come from one worker.
    on_unknown(label) may refuse an unknown label. It returns its class, or None for no label.
    """

    cdef readonly Rule rule
    cdef const ds_rule* c_rule
    cdef dict worker_index, class_index
    cdef tuple classes
    cdef object on_stranger, on_unknown

    def __cinit__(
        self, Rule rule not None, dict worker_index not None, dict class_index not None,
        on_stranger, on_unknown,
    ):
        if (len(worker_index), len(class_index)) != rule.shape:
            raise InputError("the model's workers and classes must be distinct")
        self.rule, self.c_rule = rule, &rule.rule
        self.worker_index, self.class_index = worker_index, class_index
        self.classes = tuple(class_index)
        self.on_stranger, self.on_unknown = on_stranger, on_unknown

    cdef int identify(
        self, worker, label, dict named, int32_t* worker_code, int32_t* label_code
    ) except -1:
        """Returns 0 if the label is missing. New workers are numbered in `named`, as in ds_task."""
        try:
            known_label = self.class_index.get(label)
            known_worker = self.worker_index.get(worker)
        except TypeError:
            raise InputTypeError(
                f"a worker and a label must be single values, not {worker!r} and {label!r}"
            ) from None
        if known_worker is None and self.on_stranger(worker):
            known_worker = named.setdefault(worker, self.c_rule.n_workers + len(named))
        if known_label is None:
            known_label = self.on_unknown(label)
            if known_label is None:
                return 0
        worker_code[0] = -1 if known_worker is None else known_worker
        label_code[0] = known_label
        return 1

    cdef object score_task(self, tuple workers, tuple labels, tuple ratings, Scored* out):
        """Returns any further memory that `out` points to, which the caller must hold."""
        cdef Py_ssize_t i, n = 0, size = len(workers), n_classes = self.c_rule.n_classes
        if len(labels) != size or (ratings is not None and len(ratings) != size):
            raise InputError(f"there are {size} workers but {len(labels)} labels")
        cdef Py_ssize_t n_doubles = n_classes + self.c_rule.n_scratch + 3 * size
        memory = None if n_doubles <= STACK_DOUBLES else empty(n_doubles, cnp.NPY_FLOAT64)
        out.q = &out.memory[0] if memory is None else doubles(memory, n_doubles)
        cdef double* numbers = out.q + n_doubles - 2 * size
        cdef int32_t* codes = <int32_t*>(numbers + size)
        cdef dict named = {}
        for i in range(size):
            if self.identify(workers[i], labels[i], named, codes + n, codes + size + n):
                if ratings is not None:
                    numbers[n] = ratings[i]
                n += 1
        out.task.size, out.task.workers, out.task.labels = n, codes, codes + size
        out.task.ratings, out.task.n_named = NULL if ratings is None else numbers, len(named)
        if not ds_score(self.c_rule, &out.task, out.q, out.q + n_classes, True, &out.answer):
            refuse_overflow()
        return memory

    cdef tuple answer(self, const Scored* scored):
        cdef Py_ssize_t k, best = scored.answer.label
        proba = tuple([scored.q[k] for k in range(self.c_rule.n_classes)])
        label = None if best < 0 else self.classes[best]
        return label, scored.answer.confidence, scored.answer.tied, proba

    def score_one(self, workers, labels):
        """Returns the label, its probability, whether it is tied, and all the probabilities."""
        cdef Scored scored
        _memory = self.score_task(
            in_order(workers, "workers"), in_order(labels, "labels"), None, &scored
        )
        return self.answer(&scored)

    def rate_one(self, workers, labels, tuple ratings):
        """What `score_one` does, then the number of labels, the score and its standard error."""
        cdef Scored scored
        _memory = self.score_task(
            in_order(workers, "workers"), in_order(labels, "labels"), ratings, &scored
        )
        return (
            self.answer(&scored), scored.task.size, scored.answer.score, scored.answer.score_error
        )

    def score_rows(
        self, list workers not None, list classes not None, Pairs pairs not None,
        indptr, codes, proba, values, scores,
    ):
        """Write proba[row, class], which has one more row, and scores[row, 2] unless it is None.

        If the rule is listed, `proba` may be `Listed` too.
        """
        cdef Py_ssize_t i, n_rows = len(indptr) - 1, n_classes = self.c_rule.n_classes
        cdef const int64_t* start = int64s(indptr, n_rows + 1)
        cdef const int32_t* code = int32s(codes, start[n_rows])
        cdef double* out
        cdef ds_summary* summary = NULL
        if cnp.PyArray_Check(proba) or self.c_rule.listed == NULL:
            out = doubles(proba, (n_rows + 1) * n_classes)
        else:
            summary = <ds_summary*>doubles(proba.by_row, 8 * (n_rows + 1))
            out = doubles(proba.prior, n_classes)
            for i in range(n_classes):
                out[i] = self.c_rule.listed.listed.crowd.classes[i].prior
            out = doubles(proba.by_label, start[n_rows])
        cdef const double* value = NULL if values is None else doubles(values, start[n_rows])
        cdef double* score = NULL if scores is None else doubles(scores, 2 * n_rows)
        cdef int64_t e, longest = 0
        for i in range(n_rows):
            longest = max(longest, start[i + 1] - start[i])
        cdef Py_ssize_t n_scratch = self.c_rule.n_scratch + pairs.n_workers
        cdef Py_ssize_t n_doubles = n_scratch + pairs.size + longest
        memory = empty(n_doubles, cnp.NPY_FLOAT64)
        cdef double* scratch = doubles(memory, n_doubles)
        cdef int32_t* known = <int32_t*>(scratch + n_scratch)  # [pair, 2]
        cdef int32_t* row = known + 2 * pairs.size  # [2, longest]
        cdef dict named = {}
        for i in range(pairs.size):
            worker, label = workers[pairs.workers[i]], classes[pairs.labels[i]]
            if not self.identify(worker, label, named, known + 2 * i, known + 2 * i + 1):
                raise InputError(f"{label!r} is not a class of the model")
        cdef ds_task task
        task.workers, task.labels, task.n_named = row, row + longest, len(named)
        cdef ds_answer answer
        cdef bint is_sound = True
        with nogil:
            for i in range(n_rows):
                task.size = start[i + 1] - start[i]
                task.ratings = value if value == NULL else value + start[i]
                for e in range(task.size):
                    row[e] = known[2 * <int64_t>code[start[i] + e]]
                    row[longest + e] = known[2 * <int64_t>code[start[i] + e] + 1]
                if summary != NULL:
                    is_sound &= ds_score_listed(
                        self.c_rule, &task, out + start[i], scratch, summary + i
                    )
                elif score == NULL:  # `decide` picks the winners, once the probabilities are final
                    is_sound &= ds_probabilities(self.c_rule, &task, out + i * n_classes, scratch)
                else:
                    is_sound &= ds_score(
                        self.c_rule, &task, out + i * n_classes, scratch, True, &answer
                    )
                    score[2 * i], score[2 * i + 1] = answer.score, answer.score_error
        if not is_sound:
            refuse_overflow()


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

"""A stream's tasks: the votes of the open ones, and the answers of those that have lately closed.

An answer is a label, its probability, whether it is tied, and all the probabilities.
"""

cimport cython
cimport numpy as cnp

from .arrays cimport doubles, zeros
from .decide cimport winner

from collections import OrderedDict

from ..errors import InputTypeError

cnp.import_array()

cdef enum:
    # Scoring a task after each vote takes time as their square. So one with twice this many is
    # scored again once they have grown by one part in this many.
    LONG = 128

cdef enum:  # the kinds of identifier, as bits
    TEXT = 1
    INTEGER = 2
    OTHER = 4


cdef inline int kind_of(task) noexcept:
    return TEXT if type(task) is str else INTEGER if type(task) is int else OTHER


@cython.final
cdef class Tasks:
    """It is for one thread at a time, and needs a learner to `follow`.

    open: from a task to its votes, as a learner takes them, and oldest first
    gold: from an open task to its class
    latest: from a long task to the votes until it is scored again, and its probabilities
    closed: from a task to its probabilities, which are empty if it had no answer
    arriving: the workers of the open tasks whom the learner does not know
    check_worker(worker, *known) may refuse a new worker, and check_task(task, *known) a new task.
    """

    cdef readonly object open, closed
    cdef readonly dict gold, latest
    cdef readonly set arriving
    cdef public Py_ssize_t n_late
    cdef Py_ssize_t max_open, n_remembered
    cdef int kinds
    cdef object nameless, check_worker, check_task, score, learn
    cdef dict known, class_index
    cdef tuple classes

    def __cinit__(self, Py_ssize_t max_open, nameless, check_worker, check_task):
        self.max_open, self.nameless = max_open, nameless
        self.check_worker, self.check_task = check_worker, check_task
        self.open, self.closed, self.gold, self.latest = OrderedDict(), OrderedDict(), {}, {}

    def follow(self, learner, dict class_index not None, Py_ssize_t n_remembered):
        """Its classes must begin with any earlier learner's."""
        self.score, self.learn, self.known = learner.answer, learner.learn, learner.known
        self.class_index, self.classes = class_index, tuple(class_index)
        self.n_remembered = n_remembered
        for task in () if self.kinds else (*self.open, *self.closed):  # as when they were loaded
            self.kinds |= kind_of(task)
        self.arriving = {x for votes in self.open.values() for x in votes if x not in self.known}

    def add(self, task, worker, label):
        """Returns None, and changes nothing, unless the label is a class or None."""
        try:
            votes, code = self.open.get(task), self.class_index.get(label)
            is_known = worker in self.known
        except TypeError:
            raise not_single(task, worker, label) from None
        if votes is None and self.is_closed(task):
            return self.late(task)
        if not is_known:
            self.check_worker(worker, self.known, self.arriving)
        if code is None:
            return self.so_far(task, votes) if label is None else None
        if votes is None:
            votes = self.opened(task)
        if not is_known and worker not in self.known:  # as they may be, once a task made room
            self.arriving.add(worker)
        if worker == self.nameless:
            counts = votes.setdefault(worker, {})
            counts[code] = counts.get(code, 0) + 1
        else:
            (<dict>votes)[worker] = code
        return self.so_far(task, votes)

    def add_gold(self, task, label):
        """As `add`."""
        try:
            votes, code = self.open.get(task), self.class_index.get(label)
        except TypeError:
            raise not_single(task, label) from None
        if votes is None and self.is_closed(task):
            return self.late(task)
        if code is None:
            return self.so_far(task, votes) if label is None else None
        if votes is None:
            votes = self.opened(task)
        self.gold[task] = code
        return self.so_far(task, votes)

    cpdef close(self, task):
        try:
            votes = self.open.get(task)
        except TypeError:
            raise not_single(task) from None
        if votes is None:
            return self.decided(self.closed[task] if self.is_closed(task) else ())
        gold = self.gold.get(task, -1)
        answer = self.learn(votes, gold) if votes else None
        self.latest.pop(task, None)
        if answer is None or gold >= 0:
            answer = self.so_far(task, None)
        if votes and self.arriving:
            self.arriving.difference_update(votes)
        del self.open[task]
        self.gold.pop(task, None)
        self.closed[task] = answer[3] if answer[1] else ()
        while len(self.closed) > self.n_remembered:
            self.closed.popitem(False)
        return answer

    cdef bint is_closed(self, task) except -1:
        """For one that is not open. While all are text, or all integers, they need no check."""
        if task in self.closed:
            return True
        self.kinds |= kind_of(task)
        if self.kinds > INTEGER:
            self.check_task(task, self.open, self.closed)
        return False

    cdef dict opened(self, task):
        if len(self.open) >= self.max_open:
            self.close(next(iter(self.open)))
        votes = self.open[task] = {}
        return votes

    cdef late(self, task):
        self.n_late += 1
        return self.decided(self.closed[task])

    cdef so_far(self, task, dict votes):
        if self.gold and task in self.gold:
            gold = self.gold[task]
            return self.decided([k == gold for k in range(len(self.classes))])
        if not votes:
            return self.decided(())
        if len(votes) < 2 * LONG:
            return self.score(votes)
        n_left, proba = self.latest.get(task, (0, ()))
        answer = self.decided(proba) if n_left else self.score(votes)
        self.latest[task] = (n_left or len(votes) // LONG) - 1, answer[3]
        return answer

    cdef tuple decided(self, proba):
        """Any classes that have come since get 0. Without any probability, there is no answer."""
        cdef Py_ssize_t best, n = len(self.classes)
        cdef bint tied = False
        if not n or not any(proba):
            return None, 0.0, n > 1, (1 / <double>max(n, 1),) * n
        row = zeros(n, cnp.NPY_FLOAT64)
        row[:len(proba)] = proba
        best = winner(doubles(row, n), n, &tied)
        return self.classes[best], doubles(row, n)[best], tied, tuple(row.tolist())


cdef not_single(task, worker=..., label=...):
    given = ", ".join([repr(x) for x in (task, worker, label) if x is not ...])
    return InputTypeError(f"each argument must be a single value, and these are {given}")

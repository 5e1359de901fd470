# Choosing the worker whose label would tell most about a task with the posterior q:
#
#     information = entropy(q @ confusion[worker]) - q @ entropy(rows of confusion[worker])

@cython.final
cdef class Advisor:
    """Its arrays are confusion[worker, true, given], entropy[worker, true] and group[worker].

    Copies share a group other than 0. `prior` stands for the posterior of a task without labels.
    """

    cdef Scorer scorer
    cdef tuple kept
    cdef const double* confusion
    cdef const double* entropy
    cdef const double* prior
    cdef const double* group

    def __cinit__(self, Scorer scorer not None, confusion, entropy, prior, group):
        cdef Py_ssize_t size = scorer.c_rule.n_workers + 1, n_classes = scorer.c_rule.n_classes
        self.scorer = scorer
        self.kept = tuple(map(np.ascontiguousarray, (confusion, entropy, prior, group)))
        self.confusion = doubles(self.kept[0], size * n_classes * n_classes)
        self.entropy = doubles(self.kept[1], size * n_classes)
        self.prior, self.group = doubles(self.kept[2], n_classes), doubles(self.kept[3], size)

    cdef double information(self, const double* q, Py_ssize_t worker) noexcept:
        cdef Py_ssize_t k, given, n_classes = self.scorer.c_rule.n_classes
        cdef const double* matrix = self.confusion + worker * n_classes * n_classes
        cdef double chance, nats = 0
        for given in range(n_classes):
            chance = 1e-300
            for k in range(n_classes):
                chance += q[k] * matrix[k * n_classes + given]
            nats -= chance * log(chance) + q[given] * self.entropy[worker * n_classes + given]
        return nats

    cdef bint has_answered(self, Py_ssize_t worker, const ds_task* task) noexcept:
        """Whether this known worker has, or a copy of theirs."""
        cdef Py_ssize_t i, other
        cdef double group = self.group[worker]
        for i in range(task.size):
            other = task.workers[i]
            if 0 <= other < self.scorer.c_rule.n_workers:
                if other == worker or (group and self.group[other] == group):
                    return True
        return False

    def advise(self, workers, labels, tuple ratings, available, double confidence):
        """The answer, its score and error, whether it is settled, whom to ask, and their nats."""
        cdef Scorer scorer = self.scorer
        cdef Scored scored
        cdef tuple asked = in_order(workers, "workers"), candidates
        if type(available) is not list and isinstance(available, Set):
            candidates = tuple(available)  # whose order matters only to ties
        else:
            candidates = in_order(available, "available", "worker")
        _memory = scorer.score_task(asked, in_order(labels, "labels"), ratings, &scored)
        cdef Py_ssize_t w, n = scored.task.size
        cdef const double* belief = self.prior if n == 0 else <const double*>scored.q
        cdef double nats, most = 0
        answer, best = scorer.answer(&scored), None
        scores = scored.answer.score, scored.answer.score_error
        # One label from a worker of accuracy 0.9 reaches 0.9, however it is rounded.
        if n and scored.answer.confidence >= confidence - 1e-12 and not scored.answer.tied:
            return answer, scores, True, None, 0.0
        for worker in candidates:
            try:
                known = scorer.worker_index.get(worker)
            except TypeError:
                raise InputTypeError(f"a worker must be a single value, not {worker!r}") from None
            if known is None:
                scorer.on_stranger(worker)
            w = scorer.c_rule.n_workers if known is None else known
            if known is not None and self.has_answered(w, &scored.task):
                continue
            nats = self.information(belief, w)
            if nats > most + 1e-12 and worker not in asked:  # who may have declined, or be new
                best, most = worker, nats
        return answer, scores, False, best, most

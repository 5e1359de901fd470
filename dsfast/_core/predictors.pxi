# A Predictor turns one task's labels into probabilities. Its arrays have one entry for each known
# worker and a last one for a new worker.
#
# As in the kernels, a task's factors are multiplied where that cannot underflow, which needs
# no exp.

cdef struct Vote:
    double weight
    double value    # its rating, or NaN where that is its class's
    int32_t worker
    int32_t label
    int32_t pair    # -1 where the model has not seen this worker give this label


cdef enum:
    VOTE_SIZE = 4   # in doubles


cdef inline bint are_plain(const Vote* votes, int64_t n) noexcept nogil:
    """Whether each counts once, and has a row in the model's tables."""
    cdef int64_t i
    for i in range(n):
        if votes[i].pair < 0 or votes[i].weight != 1:
            return False
    return n > 0


cdef inline void rescale(double* x, Py_ssize_t n) noexcept nogil:
    """`normalise` with one division, for a sum that is known to be positive."""
    cdef Py_ssize_t k
    cdef double scale = 0
    for k in range(n):
        scale += x[k]
    scale = 1 / scale
    for k in range(n):
        x[k] *= scale


cdef void softmax(double* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    cdef double top = x[0]
    for k in range(1, n):
        top = max(top, x[k])
    for k in range(n):
        x[k] = exp(x[k] - top) if x[k] < top else 1
    rescale(x, n)


cdef int64_t most_factors(log_prior, logs) except -1:
    """How many labels may be multiplied into the prior, while it stays within 1e-200 and 1e200."""
    room = 460 - np.abs(log_prior).max()
    return int(max(0.0, room / max(np.abs(logs).max(initial=0), 1e-3)))


cdef class Predictor:
    cdef Py_ssize_t n_classes, n_scratch
    cdef list kept

    cdef const double* keep(self, array, Py_ssize_t size) except NULL:
        array = cnp.PyArray_FROM_OTF(array, cnp.NPY_FLOAT64, cnp.NPY_ARRAY_IN_ARRAY)
        self.kept = [self.kept, array]
        return doubles(array, size)

    cdef void score(self, Vote* votes, int64_t n, double* q, double* scratch) noexcept nogil:
        pass


@cython.final
cdef class VotePredictor(Predictor):
    """A label adds its weight to its own class: its pair's, or else its worker's.

    With a log_prior the sums are log-odds. Without one they are votes, and give shares.
    """

    cdef const double* by_pair
    cdef const double* by_worker
    cdef const double* log_prior
    cdef const double* odds
    cdef const double* prior
    cdef int64_t direct

    def __init__(self, Pairs pairs not None, by_worker, by_pair=None, log_prior=None):
        self.n_classes = pairs.n_classes
        self.by_worker = self.keep(by_worker, pairs.n_workers + 1)
        if by_pair is not None:
            self.by_pair = self.keep(by_pair, pairs.size)
        if log_prior is not None:
            self.log_prior = self.keep(log_prior, pairs.n_classes)
            by_pair = by_worker[pairs.worker] if by_pair is None else by_pair
            self.direct = most_factors(log_prior, by_pair)
        if self.direct:
            self.odds = self.keep(np.exp(by_pair), pairs.size)
            self.prior = self.keep(np.exp(log_prior), pairs.n_classes)

    cdef void add_up(self, const Vote* votes, int64_t n, double* q) noexcept nogil:
        cdef int64_t i
        for i in range(self.n_classes):
            q[i] = self.log_prior[i] if self.log_prior != NULL else 0
        for i in range(n):
            if self.by_pair != NULL and votes[i].pair >= 0:
                q[votes[i].label] += votes[i].weight * self.by_pair[votes[i].pair]
            else:
                q[votes[i].label] += votes[i].weight * self.by_worker[votes[i].worker]

    cdef void score(self, Vote* votes, int64_t n, double* q, double* scratch) noexcept nogil:
        cdef int64_t i
        if n <= self.direct and are_plain(votes, n):
            for i in range(self.n_classes):
                q[i] = self.prior[i]
            for i in range(n):
                q[votes[i].label] *= self.odds[votes[i].pair]
            rescale(q, self.n_classes)
            return
        self.add_up(votes, n, q)
        if self.log_prior != NULL:
            softmax(q, self.n_classes)
        else:
            normalise(q, self.n_classes)


@cython.final
cdef class TablePredictor(Predictor):
    """Log-probabilities of each label in each state, with state = subtype * n_classes + class.

    A pair that was seen has its row in `seen`. For any other, the entry is
    right[worker, state] where the label names the state's class, and
    wrong[worker, state] + spread[label, state] elsewhere.

    With `skew`, each class's prior is scaled by the number nearest to 1 in the range of
    skew[worker, class] over the task's labels. With `worker_prior`, which only models of
    format 1 have, the prior is in proportion to the sum of worker_prior[worker, state] instead.
    """

    cdef Py_ssize_t n_states
    cdef const double* log_prior
    cdef const double* seen
    cdef const double* right
    cdef const double* wrong
    cdef const double* spread
    cdef const double* skew
    cdef const double* worker_prior
    cdef const double* factors
    cdef const double* prior
    cdef int64_t direct

    def __init__(
        self, Pairs pairs not None, log_prior, seen, right, wrong, spread, skew=None,
        worker_prior=None,
    ):
        self.n_classes = pairs.n_classes
        self.n_states = self.n_scratch = len(log_prior)
        if self.n_states == 0 or self.n_states % max(self.n_classes, 1):
            raise ValueError("every class needs the same number of states")
        self.log_prior = self.keep(log_prior, self.n_states)
        self.seen = self.keep(seen, pairs.size * self.n_states)
        self.right = self.keep(right, (pairs.n_workers + 1) * self.n_states)
        self.wrong = self.keep(wrong, (pairs.n_workers + 1) * self.n_states)
        self.spread = self.keep(spread, self.n_classes * self.n_states)
        if skew is not None:
            self.skew = self.keep(skew, (pairs.n_workers + 1) * self.n_classes)
        if worker_prior is not None:
            self.worker_prior = self.keep(worker_prior, (pairs.n_workers + 1) * self.n_states)
        else:
            self.direct = most_factors(log_prior, seen)
            self.factors = self.keep(np.exp(seen), pairs.size * self.n_states)
            self.prior = self.keep(np.exp(log_prior), self.n_states)

    cdef inline double skew_of(self, const Vote* votes, int64_t n, Py_ssize_t k) noexcept nogil:
        cdef int64_t i
        cdef double ratio, low = INFINITY, high = 0
        for i in range(n):
            ratio = self.skew[votes[i].worker * self.n_classes + k]
            low, high = min(low, ratio), max(high, ratio)
        return min(max(low, 1.0), high)

    cdef void multiply(self, const Vote* votes, int64_t n, double* joint) noexcept nogil:
        cdef Py_ssize_t s, n_states = self.n_states
        cdef int64_t i
        cdef const double* row
        for s in range(n_states):
            joint[s] = self.prior[s]
        for i in range(n):
            row = self.factors + votes[i].pair * n_states
            for s in range(n_states):
                joint[s] *= row[s]

    cdef void add_logs(self, const Vote* votes, int64_t n, double* scratch) noexcept nogil:
        cdef Py_ssize_t s, at, n_states = self.n_states
        cdef int64_t i
        cdef double weight
        for s in range(n_states):
            scratch[s] = self.log_prior[s] if self.worker_prior == NULL else 0
        if self.worker_prior != NULL:
            for i in range(n):
                for s in range(n_states):
                    scratch[s] += self.worker_prior[votes[i].worker * n_states + s]
            for s in range(n_states):
                scratch[s] = log(scratch[s])
        for i in range(n):
            weight = votes[i].weight
            if votes[i].pair >= 0:
                for s in range(n_states):
                    scratch[s] += weight * self.seen[votes[i].pair * n_states + s]
                continue
            at = votes[i].worker * n_states
            for s in range(n_states):
                if s % self.n_classes == votes[i].label:
                    scratch[s] += weight * self.right[at + s]
                else:
                    scratch[s] += weight * (
                        self.wrong[at + s] + self.spread[votes[i].label * n_states + s]
                    )

    cdef void score(self, Vote* votes, int64_t n, double* q, double* scratch) noexcept nogil:
        cdef Py_ssize_t k, s
        if n <= self.direct and are_plain(votes, n):
            self.multiply(votes, n, scratch)
        else:
            self.add_logs(votes, n, scratch)
            softmax(scratch, self.n_states)
        for k in range(self.n_classes):
            q[k], s = scratch[k], k + self.n_classes
            while s < self.n_states:
                q[k] += scratch[s]
                s += self.n_classes
            if self.skew != NULL and n:
                q[k] *= self.skew_of(votes, n, k)
        normalise(q, self.n_classes)


@cython.final
cdef class RatingPredictor(Predictor):
    """As in kernels/rating_step.pxi. It leaves the score and its standard error in the scratch."""

    cdef const double* scale
    cdef const Rater* rater
    cdef const Prior* prior

    def __init__(self, Pairs pairs not None, scale, raters, prior):
        self.n_classes, self.n_scratch = pairs.n_classes, 2
        self.scale = self.keep(scale, pairs.n_classes)
        self.rater = <const Rater*>self.keep(raters, 3 * (pairs.n_workers + 1))
        self.prior = <const Prior*>self.keep(prior, 7)

    cdef void score(self, Vote* votes, int64_t n, double* q, double* scratch) noexcept nogil:
        cdef Evidence sums = before_ratings(self.prior)
        cdef int64_t i
        cdef double x
        for i in range(n):
            x = self.scale[votes[i].label] if isnan(votes[i].value) else votes[i].value
            add_rating(
                &sums, self.rater + votes[i].worker, (x - self.prior.origin) / self.prior.unit
            )
        report_score(&sums, self.prior, self.scale, self.n_classes, q, scratch)


@cython.final
cdef class MixedPredictor(Predictor):
    """(1 - share) of the first predictor's probabilities, and `share` of the second's."""

    cdef Predictor first, second
    cdef double share

    def __init__(self, Predictor first not None, Predictor second not None, double share):
        self.first, self.second, self.share = first, second, share
        self.n_classes = first.n_classes
        self.n_scratch = first.n_classes + max(first.n_scratch, second.n_scratch)

    cdef void score(self, Vote* votes, int64_t n, double* q, double* scratch) noexcept nogil:
        cdef Py_ssize_t k
        self.first.score(votes, n, q, scratch)
        self.second.score(votes, n, scratch, scratch + self.n_classes)
        for k in range(self.n_classes):
            q[k] = (1 - self.share) * q[k] + self.share * scratch[k]


@cython.final
cdef class BlendedPredictor(Predictor):
    """A model's probabilities, tempered with a weighted vote as in kernels/blend.pxi."""

    cdef Predictor model
    cdef VotePredictor vote
    cdef double model_power, vote_power, smoothing

    def __init__(
        self, Predictor model not None, VotePredictor vote not None, double model_power,
        double vote_power, double smoothing,
    ):
        self.model, self.vote, self.smoothing = model, vote, smoothing
        self.model_power, self.vote_power = model_power, vote_power
        self.n_classes, self.n_scratch = model.n_classes, max(model.n_classes, model.n_scratch)

    cdef void score(self, Vote* votes, int64_t n, double* q, double* scratch) noexcept nogil:
        cdef Py_ssize_t k
        self.model.score(votes, n, q, scratch)
        self.vote.add_up(votes, n, scratch)
        for k in range(self.n_classes):
            scratch[k] += 1.0 / self.n_classes
            q[k] = self.model_power * log(floored(q[k], 1.0 / self.n_classes))
            if self.vote_power > 0:
                q[k] += self.vote_power * log(scratch[k])
        softmax(q, self.n_classes)
        smooth(q, scratch, self.smoothing, self.n_classes)


@cython.final
cdef class GroupedPredictor(Predictor):
    """Another predictor, to which each group's labels on a task are together worth one.

    group: int32[worker], from 1, with 0 for a worker in none
    """

    cdef Predictor inner
    cdef const int32_t* group

    def __init__(self, Pairs pairs not None, Predictor inner not None, group):
        self.inner, self.kept = inner, [group]
        self.group = int32s(group, pairs.n_workers + 1)
        self.n_classes, self.n_scratch = inner.n_classes, max(inner.n_scratch, group.max() + 1)

    cdef void score(self, Vote* votes, int64_t n, double* q, double* scratch) noexcept nogil:
        cdef int64_t i
        for i in range(n):
            scratch[self.group[votes[i].worker]] = 0
        for i in range(n):
            scratch[self.group[votes[i].worker]] += 1
        scratch[0] = 1
        for i in range(n):
            votes[i].weight = 1 / scratch[self.group[votes[i].worker]]
        self.inner.score(votes, n, q, scratch)


@cython.final
cdef class CorrectedPredictor(Predictor):
    """Another predictor, with an audit's correction as in kernels/correction.pxi."""

    cdef Predictor inner
    cdef double power
    cdef Py_ssize_t n_mixed
    cdef const double* mixing
    cdef const double* trust
    cdef const double* bias

    def __init__(
        self, Pairs pairs not None, Predictor inner not None, double power, mixing, trust, bias
    ):
        self.inner, self.power, self.n_classes = inner, power, inner.n_classes
        self.n_scratch = inner.n_classes + inner.n_scratch
        self.n_mixed = self.n_classes if len(mixing) else 0
        self.mixing = self.keep(mixing, self.n_mixed * self.n_classes)
        self.trust = self.keep(trust, pairs.n_workers + 1)
        self.bias = self.keep(bias, pairs.size * self.n_classes)

    cdef void score(self, Vote* votes, int64_t n, double* q, double* scratch) noexcept nogil:
        cdef Py_ssize_t j, k, n_classes = self.n_classes
        cdef int64_t i
        cdef double scale = 1 / sqrt(max(n, 1))
        self.inner.score(votes, n, scratch, scratch + n_classes)
        for k in range(n_classes):
            q[k] = self.power * log(revivable(scratch[k], 1.0 / n_classes))
        for j in range(self.n_mixed):
            for k in range(n_classes):
                q[k] += scratch[j] * self.mixing[j * n_classes + k]
        for i in range(n):
            q[votes[i].label] += scale * self.trust[votes[i].worker]
            for k in range(n_classes if votes[i].pair >= 0 else 0):
                q[k] += scale * self.bias[votes[i].pair * n_classes + k]
        softmax(q, n_classes)

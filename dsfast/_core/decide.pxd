"""Choosing a class from probabilities."""


cdef inline double tie_level(const double* q, Py_ssize_t n_classes) noexcept nogil:
    """The probability from which a class ties with the likeliest.

    Closer than this, two probabilities differ only by the order of their sums.
    """
    cdef Py_ssize_t k
    cdef double top = q[0]
    for k in range(1, n_classes):
        top = max(top, q[k])
    return top * (1 - 1e-9)


cdef inline Py_ssize_t winner(const double* q, Py_ssize_t n_classes, bint* tied) noexcept nogil:
    """The first of the likeliest classes."""
    cdef Py_ssize_t k, best = 0, count = 0
    cdef double level = tie_level(q, n_classes)
    for k in range(n_classes - 1, -1, -1):
        best += (k - best) * (q[k] >= level)  # no branch, since the winner is unpredictable
        count += q[k] >= level
    tied[0] = count > 1
    return best


cdef inline void normalise(double* q, Py_ssize_t n) noexcept nogil:
    """Scale to a sum of one. No weight at all is an even tie."""
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(n):
        total += q[k]
    for k in range(n):
        q[k] = q[k] / total if total > 0 else 1.0 / n


cdef inline double floored(double q, double even) noexcept nogil:
    """A posterior as it enters a blend. The floor lets votes overrule a model that is certain."""
    return q + 2e-4 * even


cdef inline double revivable(double q, double even) noexcept nogil:
    """A posterior as it enters an audit's correction. A class that was ruled out can come back."""
    return q + 1e-3 * even


cdef inline void smooth(
    double* q, const double* votes, double share, Py_ssize_t n_classes
) noexcept nogil:
    """Move q by `share` towards two parts of the vote and one part of an even guess."""
    cdef Py_ssize_t k
    cdef double total = 0, even = 1.0 / n_classes
    for k in range(n_classes):
        total += votes[k]
    for k in range(n_classes):
        q[k] += share * ((2 * votes[k] / total + even) / 3 - q[k])

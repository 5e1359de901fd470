"""From a task's ratings to its score, and from that to its classes."""

from libc.math cimport INFINITY, exp, sqrt

# A worker's rating is offset + slope * score + noise, and a score's prior is normal.
cdef struct Rater:
    double offset, slope, precision

cdef struct Evidence:
    double precision, weighted, low, high

# A rating x enters as (x - origin) / unit, and so does all else but `scale`.
cdef struct Prior:
    double origin, unit, mean, precision, low, high, spread


cdef inline Evidence before_ratings(const Prior* prior) noexcept nogil:
    return Evidence(prior.precision, prior.precision * prior.mean, prior.low, prior.high)


cdef inline void add_rating(Evidence* sums, const Rater* rater, double x) noexcept nogil:
    cdef double weight = rater.slope * rater.precision
    sums.precision += weight * rater.slope
    sums.weighted += weight * (x - rater.offset)
    sums.low, sums.high = min(sums.low, x), max(sums.high, x)


cdef inline void report_score(
    const Evidence* sums, const Prior* prior, const double* scale, Py_ssize_t n_classes,
    double* q, double* figures,
) noexcept nogil:
    """figures: the score and its standard error. q: a bell curve over the classes, around it."""
    cdef Py_ssize_t k
    cdef double score = min(max(sums.weighted / sums.precision, sums.low), sums.high)
    cdef double total = 0, least = INFINITY, sharpness = 0.5 / (1 / sums.precision + prior.spread)
    for k in range(n_classes):
        q[k] = (scale[k] - prior.origin) / prior.unit - score
        q[k] *= q[k] * sharpness
        least = min(least, q[k])
    for k in range(n_classes):
        q[k] = exp(least - q[k]) if q[k] - least < 700 else 0
        total += q[k]
    for k in range(n_classes):
        q[k] /= total
    figures[0], figures[1] = prior.origin + prior.unit * score, prior.unit / sqrt(sums.precision)

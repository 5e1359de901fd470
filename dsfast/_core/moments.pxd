"""The formulas of projected EM that both the fit and the C API inline."""

from libc.math cimport NAN, copysign, sqrt
from libc.stdint cimport int64_t


# With u the mean of a task's labels as +1 and -1, these are sums over tasks.
cdef struct MomentSums:
    double tasks
    double u
    double u_squared
    double overlapping      # tasks with two labels or more
    double agreement        # on those, the mean product of two distinct labels


cdef inline double projected(double right, double labels, double projection) noexcept nogil:
    """A worker's share of right labels, clipped to [projection, 1 - projection]."""
    return min(max(right / labels, projection), 1 - projection) if labels > 0 else 0.5


cdef inline void add_task_moments(
    MomentSums* sums, int64_t ones, int64_t size, double count
) noexcept nogil:
    """Add `count` tasks with size >= 1 labels, of which `ones` name the second class."""
    cdef double r = size, t = 2 * ones - size
    sums.tasks += count
    sums.u += count * (t / r)
    sums.u_squared += count * (t / r) * (t / r)
    if size >= 2:
        sums.overlapping += count
        sums.agreement += count * (t * t - r) / (r * (r - 1))


cdef inline double moment_share(const MomentSums* sums, bint unbiased) noexcept nogil:
    """The share of the second class, or NaN where the labels do not determine it.

    It solves (2 share - 1)^2 = lean / spread. Of the two roots, this is the one under
    which the crowd is better than chance.
    """
    cdef double lean, spread, m = sums.tasks
    if sums.overlapping == 0 or (unbiased and m < 2):
        return NAN
    if unbiased:
        # The U-statistic pairs only distinct tasks and distinct labels.
        lean = (sums.u * sums.u - sums.u_squared) / (m * (m - 1))
        spread = sums.agreement / sums.overlapping
    else:
        lean = (sums.u / m) * (sums.u / m)
        spread = sums.u_squared / m
    if spread <= 1e-12:  # zero, up to rounding
        return NAN
    if lean <= 1e-24:
        return 0.5
    return 0.5 + 0.5 * copysign(sqrt(min(lean / spread, 1.0)), sums.u)


cdef inline double moment_accuracy(double ones, double labels, double share) noexcept nogil:
    """Invert E[label] = share p + (1 - share)(1 - p). NaN for balanced classes."""
    if share != share or share == 0.5:
        return NAN
    return projected((ones - labels * (1 - share)) / (2 * share - 1), labels, 1.0 / 6)

# A task's own prior, for projects in which workers do not get a random sample of the tasks.
#
# Each of the task's workers has met class k, on their other tasks, some number of times as often
# as the crowd. Of the range of those numbers, the one nearest to 1 scales the prior of k.

cdef double LEAST_SKEW = 1e-6


cdef struct Skews:
    const double* table     # [worker, class], padded
    const double* slope     # [worker]
    const double* rarity    # [class]
    double* spare           # three rows


cdef object read_skews(Skews* skews, Pairs pairs, arrays):
    """From (skew, slope, rarity), by which a task z is left out as skew - slope * z * rarity.

    The result is scratch memory that must outlive `skews`.
    """
    cdef Py_ssize_t width = row_width(pairs.n_classes)
    table, slope, rarity = arrays
    scratch = new_table(3, width, True)
    skews.spare = doubles(scratch, 3 * width)
    skews.table = doubles(table, pairs.n_workers * width)
    skews.slope = doubles(slope, pairs.n_workers)
    skews.rarity = doubles(rarity, width)
    return scratch


cdef void local_priors(
    Row* kind, Rows rows, const Pass* job, Skews skews, const double* z, Py_ssize_t first,
    Py_ssize_t size, double* priors,
) noexcept nogil:
    """Write priors[task, class], not normalised, for `size` rows from the first."""
    cdef Row local_own, local_low, local_high
    cdef Py_ssize_t row, w, width = fixed_width(kind, job.width)
    cdef double* own = local_rows(&local_own, skews.spare)
    cdef double* low = local_rows(&local_low, skews.spare + width)
    cdef double* high = local_rows(&local_high, skews.spare + 2 * width)
    cdef int64_t e
    for row in range(first, first + size):
        row_shifted_product(own, z + row * width, -0.0, skews.rarity, width)
        row_fill(low, INFINITY, width)
        row_fill(high, LEAST_SKEW, width)
        for e in range(rows.indptr[row], rows.indptr[row + 1]):
            w = rows.worker[rows.codes[e]]
            row_widen(low, high, skews.table + w * width, own, skews.slope[w], width)
        row_nearest_one(own, low, high, width)
        row_shifted_product(priors + (row - first) * width, own, -0.0, job.prior, width)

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


def class_skews(Pairs pairs, counts, shares, trusts, double n_in_use, double strength):
    """How many times as often as the crowd each worker met each class, and how unevenly they did.

    counts[pair, class] times trusts[worker] are the labels, and shares[class] those of the tasks.
    Each worker has `strength` pseudo-tasks in those shares.
    Where one class brings more labels, as when positives are checked, all workers meet it more
    often than its share of the tasks. Anything between that share and its share of the labels is
    therefore no skew.
    The first result is None if the skews are chance. Otherwise it is (skew, slope, rarity), by
    which a task z is left out as skew - slope * z * rarity. The second is the chi-squared for each
    label, beyond chance.
    """
    cdef Py_ssize_t w, k, n_classes = pairs.n_classes, width = row_width(n_classes)
    cdef const double* count = doubles(counts, pairs.size * width)
    cdef const double* share = doubles(shares, n_classes)
    cdef const double* trust = doubles(trusts, pairs.n_workers)
    skews, scratch = new_table(pairs.n_workers, width, False), new_table(2, width, True)
    slopes, rarities = empty(pairs.n_workers, cnp.NPY_FLOAT64), zeros(width, cnp.NPY_FLOAT64)
    cdef double* skew = doubles(skews, pairs.n_workers * width)
    cdef double* slope = doubles(slopes, pairs.n_workers)
    cdef double* rarity = doubles(rarities, width)
    cdef double* least = doubles(scratch, 2 * width)
    cdef double* most = least + width
    cdef double* met
    cdef double n, n_labels, chi_squared, weight, largest = 0, total = 0, n_workers = 0
    with nogil:
        for w in range(pairs.n_workers):
            worker_totals(pairs, w, count, skew + w * width, 0, width)
            row_scale(skew + w * width, trust[w], width)
            row_add(most, skew + w * width, width)
        n_labels = row_sum(most, width)
        normalise(most, n_classes)
        for k in range(n_classes):
            least[k], most[k] = min(most[k], share[k]), max(most[k], share[k])
            rarity[k] = 1 / share[k]
        for w in range(pairs.n_workers):
            met = skew + w * width
            n, chi_squared = row_sum(met, width), 0
            for k in range(n_classes):
                met[k] -= min(max(met[k], n * least[k]), n * most[k])
                chi_squared += met[k] * met[k] * rarity[k]
            chi_squared /= n + strength
            largest, total = max(largest, chi_squared), total + chi_squared
            slope[w] = 1 / (n - trust[w] + strength)
            n_workers += pairs.starts[w] < pairs.starts[w + 1]
    # Chance takes either ratio past 1 about once in a hundred. At 2, the skews count in full.
    n = (n_in_use - 1) * n_workers
    weight = max(largest / 2 / (n_in_use - 1 + log(100 * n_workers)), (total - n) / 4 / sqrt(n))
    weight = min(weight - 1, 1.0)
    unevenness = max(total - n, 0.0) / n_labels
    if not weight > 0:
        return None, unevenness
    with nogil:
        for w in range(pairs.n_workers):
            met = skew + w * width
            for k in range(n_classes):
                met[k] = 1 + weight * slope[w] * (met[k] * rarity[k] + trust[w])
            slope[w] *= weight * trust[w]
    return (skews, slopes, rarities), unevenness


cdef object read_skews(Skews* skews, Pairs pairs, arrays):
    """From what class_skews returned. The result is scratch memory that must outlive `skews`."""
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

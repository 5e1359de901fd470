# A task's own prior, for projects in which workers do not get a random sample of the tasks.
#
# Each of the task's workers has met class k, on their other tasks, some number of times as often
# as the crowd. Of the range of those numbers, the one nearest to 1 scales the prior of k.

cdef double LEAST_SKEW = 1e-6


cdef struct Skews:
    const double* table     # [worker, class], padded; NULL for one prior for all tasks
    const double* slope     # [worker]
    const double* rarity    # [class]
    double* spare           # three rows


def class_skews(Pairs pairs, counts, shares, weights, Py_ssize_t n_subtypes, double strength):
    """How many times as often as the crowd each worker met each class, and how far that is chance.

    shares: float64[class], the crowd's. Each worker has `strength` pseudo-tasks in those shares.
    Where one class brings more labels, as when positives are checked, all workers meet it more
    often than its share of the tasks. Anything between that share and its share of the labels is
    therefore no skew.
    Returns (skew, slope, rarity), by which a task z is left out as skew - slope * z * rarity, and
    then each worker's chi-squared statistic.
    """
    cdef Py_ssize_t w, k, n_classes = pairs.n_classes, n_states = n_classes * n_subtypes
    cdef Py_ssize_t width = row_width(n_states), class_width = row_width(n_classes)
    cdef const double* count = doubles(counts, pairs.size * width)
    cdef const double* share = doubles(shares, n_classes)
    skews, scratch = new_table(pairs.n_workers, class_width, True), new_table(1, width, False)
    slopes, rarities = empty(pairs.n_workers, cnp.NPY_FLOAT64), 1 / shares
    cdef double* skew = doubles(skews, pairs.n_workers * class_width)
    cdef double* slope = doubles(slopes, pairs.n_workers)
    cdef double* met = doubles(scratch, width)
    cdef const double* rarity = doubles(rarities, n_classes)
    by_label, statistics = zeros(width, cnp.NPY_FLOAT64), zeros(pairs.n_workers, cnp.NPY_FLOAT64)
    cdef double* all_met = doubles(by_label, width)
    cdef double* chi_squared = doubles(statistics, pairs.n_workers)
    cdef const double* weight = worker_weights(pairs, weights)
    cdef double n, excess, explained, n_labels = 1e-100
    with nogil:
        for w in range(pairs.n_workers):
            worker_totals(pairs, w, count, met, 0, width)
            sum_subtypes(skew + w * class_width, met, n_classes, n_states)
            n = 1 if weight == NULL else weight[w]
            row_add_scaled(all_met, skew + w * class_width, n, class_width)
            n_labels += n * pairs.worker_counts[w]
        for w in range(pairs.n_workers):
            n = pairs.worker_counts[w]
            slope[w] = 1 / (n - 1 + strength)
            for k in range(n_classes):
                excess = skew[w * class_width + k] - n * share[k]
                explained = n * (all_met[k] / n_labels - share[k])
                excess -= min(max(excess, min(explained, 0.0)), max(explained, 0.0))
                skew[w * class_width + k] = (excess * rarity[k] + n + strength) * slope[w]
                chi_squared[w] += excess * excess * rarity[k] / (n + strength)
    return (skews, slopes, rarities), statistics


cdef void read_skews(Skews* skews, Pairs pairs, arrays, double* spare) except *:
    """From what class_skews returned, or None."""
    skews.table, skews.spare = NULL, spare
    if arrays is not None:
        table, slope, rarity = arrays
        skews.table = doubles(table, pairs.n_workers * row_width(pairs.n_classes))
        skews.slope = doubles(slope, pairs.n_workers)
        skews.rarity = doubles(rarity, pairs.n_classes)


cdef void write_priors(
    Row* kind, const Rows* rows, const Pass* job, const Skews* skews, const double* z,
    Py_ssize_t first, Py_ssize_t size, double* priors,
) noexcept nogil:
    """Row is as wide as the classes, and not the states."""
    cdef Row local_own, local_low, local_high
    cdef Py_ssize_t i, k, s, w, n_classes = rows.n_classes, n_states = job.n_states
    cdef Py_ssize_t width = fixed_width(kind, row_width(n_classes))
    cdef double* own = local_rows(&local_own, skews.spare)
    cdef double* low = local_rows(&local_low, skews.spare + width)
    cdef double* high = local_rows(&local_high, skews.spare + 2 * width)
    cdef double* prior
    cdef double total
    cdef int64_t e
    # Each of the three loops reads whole rows long after the one before wrote them in pieces.
    for i in range(size):
        prior = priors + i * job.width
        row_fill(prior, 0, job.width)
        for k in range(n_classes):
            total, s = 0, k
            while s < n_states:
                total += z[(first + i) * job.width + s]
                s += n_classes
            prior[k] = total * skews.rarity[k]
    for i in range(size):
        prior = priors + i * job.width
        row_copy(own, prior, width)
        row_fill(low, INFINITY, width)
        row_fill(high, LEAST_SKEW, width)
        for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
            w = rows.worker[rows.codes[e]]
            row_widen(low, high, skews.table + w * width, own, skews.slope[w], width)
        row_nearest_one(prior, low, high, width)
    for i in range(size):
        prior = priors + i * job.width
        for k in range(n_classes):
            total, s = prior[k], k
            while s < n_states:
                prior[s] = total * job.prior[s]
                s += n_classes
        for s in range(n_states, width):
            prior[s] = 0


cdef void local_priors(
    const Rows* rows, const Pass* job, const Skews* skews, const double* z, Py_ssize_t first,
    Py_ssize_t size, double* priors,
) noexcept nogil:
    """Write priors[task, state], not yet normalised, for `size` rows from `first` on."""
    cdef Py_ssize_t width = row_width(rows.n_classes)
    if width == 2:
        write_priors(<Row2*>NULL, rows, job, skews, z, first, size, priors)
    elif width == 4:
        write_priors(<Row4*>NULL, rows, job, skews, z, first, size, priors)
    elif width == 6:
        write_priors(<Row6*>NULL, rows, job, skews, z, first, size, priors)
    elif width == 8:
        write_priors(<Row8*>NULL, rows, job, skews, z, first, size, priors)
    elif width == 12:
        write_priors(<Row12*>NULL, rows, job, skews, z, first, size, priors)
    else:
        write_priors(<AnyRow*>NULL, rows, job, skews, z, first, size, priors)

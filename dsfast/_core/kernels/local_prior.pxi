# A task's own prior, for projects in which workers do not get a random sample of the tasks.
#
# Each of the task's workers has met class k, on their other tasks, some number of times as often
# as the crowd. Of the range of those numbers, the one nearest to 1 scales the prior of k.

cdef double LEAST_SKEW = 1e-6


cdef struct Skews:
    const double* table     # [worker, class], padded
    const double* slope     # [worker]
    const double* rarity    # [class]
    double* factors         # [task of the block, class], padded, and then three spare rows


def class_skews(
    Pairs pairs, Counts counts, start_tasks, double start_share, weights, Py_ssize_t n_subtypes,
    double strength,
):
    """How many times as often as the crowd each worker met each class, or None if that is chance.

    Each worker has `strength` pseudo-tasks in the crowd's shares. As in counts.by_pair, those are
    for `start_share` the shares of start_tasks[class].
    Where one class brings more labels, as when positives are checked, all workers meet it more
    often than its share of the tasks. Anything between that share and its share of the labels is
    therefore no skew.
    Returns (skew, slope, rarity), by which a task z is left out as skew - slope * z * rarity.
    """
    cdef Py_ssize_t w, k, pair, n_classes = pairs.n_classes, n_states = n_classes * n_subtypes
    cdef Py_ssize_t width = row_width(n_states), class_width = row_width(n_classes)
    cdef const double* count = doubles(counts.by_pair, pairs.size * width)
    cdef const double* started = doubles(start_tasks, n_classes)
    shares = empty(n_classes, cnp.NPY_FLOAT64)
    cdef double* share = doubles(shares, n_classes)
    sum_subtypes(share, doubles(counts.by_state, width), n_classes, n_states)
    for k in range(n_classes):
        share[k] = (1 - start_share) * share[k] + start_share * started[k] + 1
    normalise(share, n_classes)
    skews, scratch = new_table(pairs.n_workers, class_width, True), new_table(2, width, True)
    slopes, rarities = empty(pairs.n_workers, cnp.NPY_FLOAT64), 1 / shares
    cdef double* skew = doubles(skews, pairs.n_workers * class_width)
    cdef double* slope = doubles(slopes, pairs.n_workers)
    cdef double* met = doubles(scratch, 2 * width)
    cdef double* all_met = met + width
    cdef const double* rarity = doubles(rarities, n_classes)
    cdef const double* weight = worker_weights(pairs, weights)
    cdef double n, excess, chi_squared, largest = 0, total = 0, freedom = 0, n_labels = 1e-100
    with nogil:
        for w in range(pairs.n_workers):
            if n_subtypes == 1:
                for pair in range(pairs.starts[w], pairs.starts[w + 1]):
                    row_add(skew + w * width, count + pair * width, width)
            else:
                worker_totals(pairs, w, count, met, 0, width)
                sum_subtypes(skew + w * class_width, met, n_classes, n_states)
        for w in range(pairs.n_workers):
            n = 1 if weight == NULL else weight[w]
            row_add_scaled(all_met, skew + w * class_width, n, class_width)
            n_labels += n * pairs.worker_counts[w]
        for k in range(n_classes):  # from here, the least and the most that is no skew
            met[k] = min(all_met[k] / n_labels, share[k])
            all_met[k] = max(all_met[k] / n_labels, share[k])
        for w in range(pairs.n_workers):
            n, chi_squared = pairs.worker_counts[w], 0
            slope[w] = 1 / (n - 1 + strength)
            for k in range(n_classes):
                excess = skew[w * class_width + k]
                excess -= min(max(excess, n * met[k]), n * all_met[k])
                skew[w * class_width + k] = (excess * rarity[k] + n + strength) * slope[w]
                chi_squared += excess * excess * rarity[k]
            chi_squared /= n + strength
            largest, total = max(largest, chi_squared), total + chi_squared
            freedom += (n_classes - 1) * (n > 0)
    # About the values that their largest, and their sum, pass once in a hundred by chance.
    if (
        largest > 2 * (n_classes - 1 + log(100 * max(pairs.n_workers, 1)))
        or total > freedom + 4 * sqrt(freedom)
    ):
        return skews, slopes, rarities


cdef object read_skews(Skews* skews, Pairs pairs, arrays):
    """From what class_skews returned. The result is scratch memory that must outlive `skews`."""
    cdef Py_ssize_t width = row_width(pairs.n_classes)
    table, slope, rarity = arrays
    scratch = new_table(BLOCK_ROWS + 3, width, True)
    skews.factors = doubles(scratch, (BLOCK_ROWS + 3) * width)
    skews.table = doubles(table, pairs.n_workers * width)
    skews.slope = doubles(slope, pairs.n_workers)
    skews.rarity = doubles(rarity, pairs.n_classes)
    return scratch


cdef inline void write_priors(
    Row* kind, Rows rows, const Pass* job, Skews skews, const double* z, Py_ssize_t first,
    Py_ssize_t size, double* priors, Py_ssize_t n_classes,
) noexcept nogil:
    """Row is as wide as the classes, and not the states."""
    cdef Row local_own, local_low, local_high
    cdef Py_ssize_t i, k, s, w, n_subtypes = job.n_states // n_classes, z_width = job.width
    cdef Py_ssize_t width = fixed_width(kind, row_width(n_classes))
    cdef double* own = local_rows(&local_own, skews.factors + BLOCK_ROWS * width)
    cdef double* low = local_rows(&local_low, skews.factors + (BLOCK_ROWS + 1) * width)
    cdef double* high = local_rows(&local_high, skews.factors + (BLOCK_ROWS + 2) * width)
    cdef const double* prior = job.prior
    cdef double total
    cdef int64_t e
    # Each of the three loops reads whole rows long after the one before wrote them in pieces.
    for i in range(size):
        if n_classes == width:
            row_copy(own, z + i * z_width, width)
            for s in range(1, n_subtypes):
                row_add(own, z + i * z_width + s * width, width)
            row_multiply(own, skews.rarity, width)
            row_copy(skews.factors + i * width, own, width)
            continue
        for k in range(n_classes):
            total = z[i * z_width + k]
            for s in range(1, n_subtypes):
                total += z[i * z_width + s * n_classes + k]
            skews.factors[i * width + k] = total * skews.rarity[k]
    for i in range(size):
        row_copy(own, skews.factors + i * width, width)
        row_fill(low, INFINITY, width)
        row_fill(high, LEAST_SKEW, width)
        for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
            w = rows.worker[rows.codes[e]]
            row_widen(low, high, skews.table + w * width, own, skews.slope[w], width)
        row_nearest_one(skews.factors + i * width, low, high, width)
    for i in range(size):
        for s in range(n_subtypes):
            if n_classes == width:
                row_shifted_product(
                    priors + i * z_width + s * width, skews.factors + i * width, -0.0,
                    prior + s * width, width,
                )
                continue
            for k in range(n_classes):
                priors[i * z_width + s * n_classes + k] = (
                    skews.factors[i * width + k] * prior[s * n_classes + k]
                )


cdef void local_priors(
    const Rows* rows, const Pass* job, const Skews* skews, const double* z, Py_ssize_t first,
    Py_ssize_t size, double* priors,
) noexcept nogil:
    """Write priors[task, state], not normalised, for `size` rows. Their padding is left alone."""
    cdef Py_ssize_t n_classes = rows.n_classes, width = row_width(n_classes)
    if width == 2:
        write_priors(<Row2*>NULL, rows[0], job, skews[0], z, first, size, priors, n_classes)
    elif width == 4:
        write_priors(<Row4*>NULL, rows[0], job, skews[0], z, first, size, priors, n_classes)
    elif width == 6:
        write_priors(<Row6*>NULL, rows[0], job, skews[0], z, first, size, priors, n_classes)
    elif width == 8:
        write_priors(<Row8*>NULL, rows[0], job, skews[0], z, first, size, priors, n_classes)
    elif width == 12:
        write_priors(<Row12*>NULL, rows[0], job, skews[0], z, first, size, priors, n_classes)
    else:
        write_priors(<AnyRow*>NULL, rows[0], job, skews[0], z, first, size, priors, n_classes)

# Ratings: each task's score has a normal posterior, with the mean m and the variance v.

cdef inline double rating_of(
    const Rows* rows, int64_t e, const double* scale, const Prior* prior
) noexcept nogil:
    cdef double x = rows.value[e] if rows.value != NULL else scale[rows.label[rows.codes[e]]]
    return (x - prior.origin) / prior.unit


cdef inline Evidence weigh_ratings(
    const Rows* rows, Py_ssize_t row, const double* scale, const Rater* rater, const Prior* prior
) noexcept nogil:
    cdef Evidence sums = before_ratings(prior)
    cdef int64_t e
    for e in range(rows.indptr[row], rows.indptr[row + 1]):
        add_rating(&sums, rater + rows.worker[rows.codes[e]], rating_of(rows, e, scale, prior))
    return sums


def rating_step(Shard shard, scales, raters, priors):
    """One E-step. Returns [worker, 5], the sums of x, x^2, m, m^2 + v and x m over their labels.

    Then the tasks, their sums of m and of m^2 + v, and those with gold.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, n_workers = shard.pairs.n_workers
    cdef const double* scale = doubles(scales, rows.n_classes)
    cdef const Rater* rater = <const Rater*>doubles(raters, 3 * (n_workers + 1))
    cdef Prior prior = (<const Prior*>doubles(priors, 7))[0]
    by_worker, by_task = new_table(n_workers, 5, True), zeros(4, cnp.NPY_FLOAT64)
    cdef double* table = doubles(by_worker, 5 * n_workers)
    cdef double* total = doubles(by_task, 4)
    cdef double* own
    cdef Evidence sums
    cdef double count, x, m, square
    cdef int64_t e
    with nogil:
        for row in range(rows.size):
            count = count_of(&rows, row)
            if gold_of(&rows, row) >= 0:
                m = (scale[rows.gold[row]] - prior.origin) / prior.unit
                square = m * m
                total[3] += count
            else:
                sums = weigh_ratings(&rows, row, scale, rater, &prior)
                m = sums.weighted / sums.precision
                square = m * m + 1 / sums.precision
            total[0] += count
            total[1] += count * m
            total[2] += count * square
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                own, x = table + 5 * rows.worker[rows.codes[e]], rating_of(&rows, e, scale, &prior)
                own[0] += count * x
                own[1] += count * x * x
                own[2] += count * m
                own[3] += count * square
                own[4] += count * x * m
    return by_worker, by_task


def write_rating_classes(Shard shard, scales, raters, priors):
    """Store the probabilities that follow from each task's score."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row
    cdef const double* scale = doubles(scales, rows.n_classes)
    cdef const Rater* rater = <const Rater*>doubles(raters, 3 * (shard.pairs.n_workers + 1))
    cdef Prior prior = (<const Prior*>doubles(priors, 7))[0]
    cdef Evidence sums
    cdef double[2] figures
    with nogil:
        for row in range(rows.size):
            if gold_of(&rows, row) >= 0:
                set_certain(proba_of(&rows, row), rows.n_classes, rows.gold[row])
            else:
                sums = weigh_ratings(&rows, row, scale, rater, &prior)
                report_score(&sums, &prior, scale, rows.n_classes, proba_of(&rows, row), figures)

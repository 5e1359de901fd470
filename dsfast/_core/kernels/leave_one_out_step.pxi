# The E-step that scores each task with counts that leave that task out.
#
#     r[s] = prior[s] * product over its labels of (A[pair, s] - z[s]) / (B[worker, s] - z[s])
#     z    = (1 - start_share) * r + start_share * start
#
# The prior is one for all tasks, or local_prior.pxi's. Where workers have weights, z in the
# numerator is scaled by slopes[pair, s], as `weigh_counts` explains.
#
# z is what the task last added to the counts. It and the start are kept in Responsibilities.
# A block of tasks is weighed, then updated, then counted. Each of those loops fits in the
# registers, and no task waits for the divisions of the one before.

cdef struct LeaveOneOut:
    const double* table     # A
    const double* totals    # B
    const double* slopes    # NULL where all are 1
    const int32_t* worker   # [pair]
    const int32_t* end      # of the shard's codes
    const double* starts
    const int32_t* pattern
    double* z
    double* counts
    double* priors          # [task of the block, width], not normalised; NULL for one prior
    double* block           # [task of the block, width]: r, not yet normalised
    double* sums            # [task of the block]
    double* likelihoods     # [task of the block]; 1 where its log has been added
    double start_share
    Py_ssize_t ahead        # in labels; 0 where the tables fit in the cache


cdef void read_state(
    LeaveOneOut* loo, Shard shard, Responsibilities state, Py_ssize_t width, double start_share
) except *:
    loo.starts = doubles(state.starts, len(state.starts) * width)
    loo.pattern = int32s(state.pattern, shard.rows.size)
    loo.z = doubles(state.z, shard.rows.size * width)
    loo.start_share = start_share


cdef inline void fetch(const double* row, Py_ssize_t size) noexcept nogil:
    ds_prefetch(row)
    if size > 4:
        ds_prefetch(row + size - 1)


cdef inline void gather_tile(
    Tile* _kind, const LeaveOneOut* loo, const int32_t* codes, int64_t n, const double* kept,
    double* ratio, Py_ssize_t first, Py_ssize_t width,
) noexcept nogil:
    """`gather`, for as many states from `first` on as fit in registers."""
    cdef Tile z, above, below, difference
    cdef Py_ssize_t pair, size = sizeof(Tile) // sizeof(double)
    cdef const double* table = loo.table + first
    cdef const double* totals = loo.totals + first
    cdef int64_t e
    row_copy(z.x, kept + first, size)
    row_fill(above.x, 1, size)
    row_fill(below.x, 1, size)
    for e in range(n):
        pair = codes[e]
        if loo.ahead and codes + e + loo.ahead < loo.end:
            fetch(table + codes[e + loo.ahead] * width, size)
            fetch(totals + loo.worker[codes[e + loo.ahead // 2]] * width, size)
            fetch(loo.counts + first + pair * width, size)
        if loo.slopes == NULL:
            row_difference(difference.x, table + pair * width, z.x, size)
        else:
            row_less_product(
                difference.x, table + pair * width, loo.slopes + first + pair * width, z.x, size
            )
        row_multiply(above.x, difference.x, size)
        row_difference(difference.x, totals + loo.worker[pair] * width, z.x, size)
        row_multiply(below.x, difference.x, size)
    row_divide(above.x, below.x, size)
    row_copy(ratio + first, above.x, size)


cdef inline void gather(
    Row* kind, const LeaveOneOut* loo, const int32_t* codes, int64_t n, const double* z,
    double* ratio, Py_ssize_t width,
) noexcept nogil:
    """Over n labels: the product of (A - z) / (B - z)."""
    cdef Py_ssize_t first = 0
    if Row is Row16 or Row is AnyRow:
        while first + 12 <= width:
            gather_tile(<Row12*>NULL, loo, codes, n, z, ratio, first, width)
            first += 12
        if first + 8 == width:
            gather_tile(<Row8*>NULL, loo, codes, n, z, ratio, first, width)
        elif first + 4 == width:
            gather_tile(<Row4*>NULL, loo, codes, n, z, ratio, first, width)
    else:
        gather_tile(kind, loo, codes, n, z, ratio, first, width)


cdef void weigh_in_logs(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, Py_ssize_t row, const double* prior, double* r
) noexcept nogil:
    """Write r for a task that has gold, or too many labels for one product."""
    cdef Py_ssize_t s, width = fixed_width(kind, job.width)
    cdef int64_t e = rows.indptr[row], stop = rows.indptr[row + 1]
    if prior != job.prior:
        row_scaled(job.logs, prior, 1 / row_sum(prior, width), width)
        for s in range(job.n_states, width):
            job.logs[s] = 1
        ds_log(job.logs, width)
    while e < stop:
        gather(
            kind, &loo, rows.codes + e, min(job.run, stop - e), loo.z + row * width, job.spare,
            width,
        )
        add_run(job, 1, e == rows.indptr[row] and prior == job.prior)
        e += job.run
    finish_logs(&rows, job, row, 1)
    row_copy(r, job.logs, width)


cdef void weigh_block(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Fill loo.block and loo.sums, and add to the log-likelihood."""
    cdef Row local_r
    cdef Py_ssize_t i, row, width = fixed_width(kind, job.width)
    cdef double* r = local_rows(&local_r, job.wide)
    cdef const double* prior = job.prior
    cdef int64_t n, direct = job.direct
    for i in range(size):
        row = first + i
        if loo.priors != NULL:
            prior = loo.priors + i * width
        if not is_direct(&rows, direct, row, 1):
            weigh_in_logs(kind, rows, job, loo, row, prior, loo.block + i * width)
            loo.sums[i] = loo.likelihoods[i] = 1
            continue
        n = rows.indptr[row + 1] - rows.indptr[row]
        gather(kind, &loo, rows.codes + rows.indptr[row], n, loo.z + row * width, r, width)
        row_multiply(r, prior, width)
        row_copy(loo.block + i * width, r, width)
        loo.sums[i] = loo.likelihoods[i] = row_sum(r, width)
        if loo.priors != NULL:
            loo.likelihoods[i] /= row_sum(prior, width)
    job.log_likelihood += sum_logs(loo.likelihoods, counts_from(&rows, first), size)


cdef double update_block(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Replace each task's z. Returns how far they moved."""
    cdef Row local_sum, local_change
    cdef Py_ssize_t i, width = fixed_width(kind, job.width)
    cdef double* by_state = local_rows(&local_sum, job.wide)
    cdef double* change = local_rows(&local_change, job.wide + width)
    cdef double* z = loo.z + first * width
    row_fill(by_state, 0, width)
    row_fill(change, 0, width)
    for i in range(size):
        ds_prefetch(z + (i + BLOCK_ROWS) * width)
        row_update(
            z + i * width, by_state, change, loo.block + i * width,
            (1 - loo.start_share) / loo.sums[i], loo.starts + loo.pattern[first + i] * width,
            loo.start_share, count_of(&rows, first + i), width,
        )
    row_add(job.by_state, by_state, width)
    return row_sum(change, width)


cdef double leave_one_out_rows(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, const Skews* skews
) noexcept nogil:
    cdef Py_ssize_t size, first = 0
    cdef double change = 0
    while first < rows.size:
        size = min(<Py_ssize_t>BLOCK_ROWS, rows.size - first)
        if loo.priors != NULL:
            local_priors(&rows, job, skews, loo.z + first * job.width, first, size, loo.priors)
        weigh_block(kind, rows, job, loo, first, size)
        change += update_block(kind, rows, job, loo, first, size)
        count_block(
            kind, rows, job.counts, loo.z + first * job.width, first, size, job.width, job.wide
        )
        first += size
    return change


def leave_one_out_step(
    Shard shard, Responsibilities state not None, table, worker_totals, slopes, prior, skews,
    double smallest, Py_ssize_t n_subtypes, double start_share,
):
    """One E-step. Returns the labels by z, and the tasks, log-likelihood and change by r.

    `smallest` bounds every ratio from below, and both A - z and 1 / B too.
    `skews` is from class_skews, and it and `slopes` may be None.
    """
    cdef Py_ssize_t n_states = shard.rows.n_classes * n_subtypes, width = row_width(n_states)
    cdef Counts sums = new_counts(shard.pairs.size, width, width)
    cdef Pass job
    cdef LeaveOneOut loo
    cdef Skews skew
    cdef double change
    _scratch = prepare_pass(&job, sums, table, prior, n_states, smallest)
    read_state(&loo, shard, state, width, start_share)
    block = new_table(2 * BLOCK_ROWS, width + 1, skews is not None)
    loo.block = doubles(block, 2 * BLOCK_ROWS * (width + 1))
    loo.sums = loo.block + 2 * BLOCK_ROWS * width
    loo.likelihoods = loo.sums + BLOCK_ROWS
    loo.table, loo.worker, loo.priors = job.table, shard.rows.worker, NULL
    loo.counts, loo.ahead = job.counts, 2 * LOOK_AHEAD * (shard.pairs.size * width > CACHED_VALUES)
    loo.end = shard.rows.codes + shard.rows.indptr[shard.rows.size]
    loo.totals = doubles(worker_totals, shard.pairs.n_workers * width)
    loo.slopes = NULL if slopes is None else doubles(slopes, shard.pairs.size * width)
    if skews is not None:
        _skew_scratch = read_skews(&skew, shard.pairs, skews)
        loo.priors = loo.block + BLOCK_ROWS * width
    with nogil:
        if width == 2:
            change = leave_one_out_rows(<Row2*>NULL, shard.rows, &job, loo, &skew)
        elif width == 4:
            change = leave_one_out_rows(<Row4*>NULL, shard.rows, &job, loo, &skew)
        elif width == 6:
            change = leave_one_out_rows(<Row6*>NULL, shard.rows, &job, loo, &skew)
        elif width == 8:
            change = leave_one_out_rows(<Row8*>NULL, shard.rows, &job, loo, &skew)
        elif width == 12:
            change = leave_one_out_rows(<Row12*>NULL, shard.rows, &job, loo, &skew)
        elif width == 16:
            change = leave_one_out_rows(<Row16*>NULL, shard.rows, &job, loo, &skew)
        else:
            change = leave_one_out_rows(<AnyRow*>NULL, shard.rows, &job, loo, &skew)
    row_scale(job.by_state, 1 / (1 - start_share), width)
    sums.log_likelihood = job.log_likelihood
    sums.change = change / (1 - start_share) / 2
    return sums


def write_responsibilities(
    Shard shard, Responsibilities state not None, Py_ssize_t n_subtypes, double start_share,
    double share,
):
    """Move the stored posteriors by `share` towards the latest r."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, k, s, n_states = rows.n_classes * n_subtypes, width = row_width(n_states)
    cdef LeaveOneOut loo
    cdef const double* start
    cdef const double* z
    cdef double* q
    cdef double r, scale = share / (1 - start_share)
    read_state(&loo, shard, state, width, start_share)
    with nogil:
        for row in range(rows.size):
            q, z = proba_of(&rows, row), loo.z + row * width
            start = loo.starts + loo.pattern[row] * width
            for k in range(rows.n_classes):
                r = z[k] - start_share * start[k]
                for s in range(1, n_subtypes):
                    r += z[s * rows.n_classes + k] - start_share * start[s * rows.n_classes + k]
                q[k] = (1 - share) * q[k] + scale * max(r, 0.0)

# The E-step that scores each task with counts that leave that task out.
#
#     r[k] = prior[k] * product over its labels of ((A[pair, k] - d z[k]) / (B[worker, k] - z[k]))^d
#     z    = (1 - start_share) * r + start_share * start
#
# The prior is one for all tasks, or local_prior.pxi's. d is the label's weight, and mostly 1.
#
# z is what the task last added to the counts. It and the start are kept in Responsibilities.
# A block of tasks is weighed, then updated, then counted. Each of those loops fits in the
# registers, and no task waits for the divisions of the one before.

cdef struct LeaveOneOut:
    const double* table     # A
    const double* totals    # B
    const int32_t* worker   # [pair]
    const int32_t* end      # of the shard's codes
    const double* starts
    const int32_t* pattern  # NULL where no share of a start stays
    double* z
    double* counts
    double* priors          # [task of the block, width], not normalised; NULL for one prior
    double* block           # [task of the block, width]: r, not yet normalised
    double* sums            # [task of the block]
    double start_share
    Py_ssize_t ahead        # in labels; 0 where the tables fit in the cache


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
        row_difference(difference.x, table + pair * width, z.x, size)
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


cdef inline int64_t count_plain(const Rows* rows, int64_t first, int64_t stop) noexcept nogil:
    """How many labels from the first on have the weight 1."""
    cdef int64_t e = stop if rows.weight == NULL else first
    while e < stop and rows.weight[e] == 1:
        e += 1
    return e - first


cdef void sum_in_logs(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, Py_ssize_t row, const double* prior
) noexcept nogil:
    """Write log r to job.logs, for a task with gold, weights or too many labels for one product."""
    cdef Py_ssize_t k, width = fixed_width(kind, job.width)
    cdef int64_t n, e = rows.indptr[row], stop = rows.indptr[row + 1]
    cdef const double* z = loo.z + row * width
    cdef double* below = job.spare + width
    if prior == job.prior:
        row_copy(job.logs, job.log_prior, width)
    else:
        for k in range(width):
            job.logs[k] = prior[k] if k < job.n_states else 1
        ds_log(job.logs, width)
    while e < stop:
        n = count_plain(&rows, e, min(e + job.run, stop))
        if n:
            gather(kind, &loo, rows.codes + e, n, z, job.spare, width)
        else:
            row_copy(job.spare, loo.table + rows.codes[e] * width, width)
            row_add_scaled(job.spare, z, -rows.weight[e], width)
            row_difference(below, loo.totals + loo.worker[rows.codes[e]] * width, z, width)
            row_divide(job.spare, below, width)
        ds_log(job.spare, width)
        row_add_scaled(job.logs, job.spare, weight_of(&rows, e), width)
        e += max(n, 1)


cdef void weigh_block(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Fill loo.block and loo.sums. With job.write, a task that needs logs stores them instead."""
    cdef Row local_r
    cdef Py_ssize_t i, row, width = fixed_width(kind, job.width)
    cdef double* r = local_rows(&local_r, job.wide)
    cdef const double* prior = job.prior
    cdef int64_t e, n, direct = job.direct
    for i in range(size):
        row = first + i
        e, n = rows.indptr[row], rows.indptr[row + 1] - rows.indptr[row]
        if loo.priors != NULL:
            prior = loo.priors + i * width
        if is_direct(&rows, direct, row, 1) and count_plain(&rows, e, e + n) == n:
            gather(kind, &loo, rows.codes + e, n, loo.z + row * width, r, width)
            row_multiply(r, prior, width)
            row_copy(loo.block + i * width, r, width)
            loo.sums[i] = row_sum(r, width)
            continue
        sum_in_logs(kind, rows, job, loo, row, prior)
        if job.write:
            sum_subtypes(proba_of(&rows, row), job.logs, rows.n_classes, rows.n_classes)
        else:
            finish_logs(&rows, job, row, 1)
        row_copy(loo.block + i * width, job.logs, width)
        loo.sums[i] = not job.write


cdef void write_block(
    const Rows* rows, LeaveOneOut loo, Py_ssize_t first, Py_ssize_t size, Py_ssize_t width
) noexcept nogil:
    """Store log r, for the tasks that have not yet done so."""
    cdef Py_ssize_t i
    ds_log(loo.block, size * width)
    for i in range(size):
        if loo.sums[i]:
            sum_subtypes(
                proba_of(rows, first + i), loo.block + i * width, rows.n_classes, rows.n_classes
            )


cdef double update_block(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Replace each task's z. Returns how far they moved."""
    cdef Row local_sum, local_change
    cdef Py_ssize_t i, width = fixed_width(kind, job.width)
    cdef double* by_state = local_rows(&local_sum, job.wide)
    cdef double* change = local_rows(&local_change, job.wide + width)
    cdef double* z = loo.z + first * width
    cdef const double* start = job.prior  # any row will do, where its share is 0
    row_fill(by_state, 0, width)
    row_fill(change, 0, width)
    for i in range(size):
        ds_prefetch(z + (i + BLOCK_ROWS) * width)
        if loo.pattern != NULL:
            start = loo.starts + loo.pattern[first + i] * width
        row_update(
            z + i * width, by_state, change, loo.block + i * width,
            (1 - loo.start_share) / loo.sums[i], start,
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
            local_priors(kind, rows, job, skews[0], loo.z, first, size, loo.priors)
        weigh_block(kind, rows, job, loo, first, size)
        if job.write:
            write_block(&rows, loo, first, size, job.width)
        else:
            change += update_block(kind, rows, job, loo, first, size)
            count_block(
                kind, rows, job.counts, loo.z + first * job.width, first, size, job.width, job.wide
            )
        first += size
    return change


def leave_one_out_step(
    Shard shard, Responsibilities state not None, table, worker_totals, prior, double smallest,
    double start_share=0, skews=None, bint write=False,
):
    """One E-step. Returns the labels by z, and the tasks and the change by r.

    `smallest` bounds every ratio from below, and both A - z and 1 / B too.
    `skews` is from class_skews.
    With `write` it counts nothing, and stores each task's log r, not normalised, as its posterior.
    """
    cdef Py_ssize_t width = row_width(shard.rows.n_classes)
    cdef Counts sums = new_counts(shard.pairs.size, width, width)
    cdef Pass job
    cdef LeaveOneOut loo
    cdef Skews skew
    cdef double change
    _scratch = prepare_pass(&job, sums, table, prior, shard.rows.n_classes, smallest)
    job.write, loo.start_share, loo.pattern = write, start_share, NULL
    loo.z = doubles(state.z, shard.rows.size * width)
    if start_share:
        loo.starts = doubles(state.starts, len(state.starts) * width)
        loo.pattern = int32s(state.pattern, shard.rows.size)
    block = new_table(BLOCK_ROWS, 2 * width + 1, skews is not None)
    loo.block = doubles(block, BLOCK_ROWS * (2 * width + 1))
    loo.sums = loo.block + 2 * BLOCK_ROWS * width
    loo.table, loo.worker, loo.priors = job.table, shard.rows.worker, NULL
    loo.counts, loo.ahead = job.counts, 2 * LOOK_AHEAD * (shard.pairs.size * width > CACHED_VALUES)
    loo.end = shard.rows.codes + shard.rows.indptr[shard.rows.size]
    loo.totals = doubles(worker_totals, shard.pairs.n_workers * width)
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
    sums.change = change / (1 - start_share) / 2
    return sums

# The E-step that scores each task with counts that leave that task out.
#
#     r[s] = prior[s] * product over its labels of ratio ** weight[worker]
#     ratio = (A[pair, s] - z[s]) / (B[worker, s] - z[s])
#     z    = (1 - start_share) * r + start_share * start
#
# The prior is one for all tasks, or local_prior.pxi's.
#
# z is what the task last added to the counts. It and the start are kept in Responsibilities.

# A block of tasks is weighed, then updated, then counted. Each of those loops fits in the
# registers, and no task waits for the divisions of the one before.
cdef enum:
    BLOCK_RUNS = 64


cdef struct LeaveOneOut:
    const double* table     # A
    const double* totals    # B
    const double* weight    # [worker]; NULL where all are 1
    Skews skews
    double* discounts       # [task of the block, width]: logs, and then the factors themselves
    double* runs            # [run, width]
    const int32_t* worker   # [pair]
    const double* starts
    const int32_t* pattern
    double* z
    double* block           # [task of the block, width]: r, not yet normalised
    double* sums            # [task of the block]
    double start_share


cdef void read_state(
    LeaveOneOut* loo, Shard shard, Responsibilities state, Py_ssize_t width, double start_share
) except *:
    loo.starts = doubles(state.starts, len(state.starts) * width)
    loo.pattern = int32s(state.pattern, shard.rows.size)
    loo.z = doubles(state.z, shard.rows.size * width)
    loo.start_share = start_share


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


cdef void log_discounts(
    Row* kind, const Rows* rows, const Pass* job, const LeaveOneOut* loo, Py_ssize_t first,
    Py_ssize_t size,
) noexcept nogil:
    """For each task, the log of the product of ratio ** (weight - 1), which most labels leave at 1.

    Neighbours of one weight share a log, and the logs of many such runs are taken at once.
    """
    cdef Py_ssize_t i, j, n_runs = 0, width = fixed_width(kind, job.width)
    cdef Py_ssize_t[BLOCK_RUNS] task_of
    cdef int64_t[BLOCK_RUNS] start, stop
    cdef double[BLOCK_RUNS] power
    cdef int64_t e, last = rows.indptr[first + size] - 1
    cdef double weight, before
    cdef bint goes_on
    row_fill(loo.discounts, 0, size * width)
    for i in range(size):
        before = 1
        for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
            # Which labels have a weight is unpredictable, so each is noted and few are kept.
            weight = loo.weight[loo.worker[rows.codes[e]]]
            goes_on = (weight == before) & (weight != 1)
            if goes_on and e - start[n_runs - 1] < job.run:
                stop[n_runs - 1] = e + 1
            else:
                task_of[n_runs], power[n_runs] = i, weight - 1
                start[n_runs], stop[n_runs] = e, e + 1
                n_runs += weight != 1
            before = weight
            if n_runs < BLOCK_RUNS and e < last:
                continue
            for j in range(n_runs):
                gather(
                    kind, loo, rows.codes + start[j], stop[j] - start[j],
                    loo.z + (first + task_of[j]) * width, loo.runs + j * width, width,
                )
            ds_log(loo.runs, n_runs * width)
            for j in range(n_runs):
                row_add_scaled(
                    loo.discounts + task_of[j] * width, loo.runs + j * width, power[j], width
                )
            n_runs, before = 0, 1


cdef void weigh_in_logs(
    Row* kind, const Rows* rows, Pass* job, const LeaveOneOut* loo, Py_ssize_t row,
    const double* prior, const double* discount, double* r,
) noexcept nogil:
    """Write r for a task that has gold, or too many labels for one product."""
    cdef Py_ssize_t s, width = fixed_width(kind, job.width)
    cdef int64_t e = rows.indptr[row], stop = rows.indptr[row + 1]
    cdef double scale = 1 / row_sum(prior, width)
    for s in range(width):
        job.logs[s] = prior[s] * scale if s < job.n_states else 1
    ds_log(job.logs, width)
    while e < stop:
        gather(
            kind, loo, rows.codes + e, min(job.run, stop - e), loo.z + row * width, job.spare, width
        )
        add_run(job, 1, False)
        e += job.run
    if loo.weight != NULL:
        row_add(job.logs, discount, width)
    finish_logs(rows, job, row, 1)
    row_copy(r, job.logs, width)


cdef void weigh_block(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Fill loo.block and loo.sums."""
    cdef Row local_r
    cdef Py_ssize_t i, row, width = fixed_width(kind, job.width)
    cdef double* r = local_rows(&local_r, job.wide)
    cdef const double* prior = job.prior
    cdef double total, product = job.product
    cdef int64_t n
    if loo.skews.table != NULL:
        local_priors(&rows, job, &loo.skews, loo.z, first, size, loo.block)
    if loo.weight != NULL:
        log_discounts(kind, &rows, job, &loo, first, size)
    for i in range(size):
        if not is_direct(&rows, job.direct, first + i, 1):
            weigh_in_logs(
                kind, &rows, job, &loo, first + i,
                job.prior if loo.skews.table == NULL else loo.block + i * width,
                loo.discounts + i * width, loo.block + i * width,
            )
            row_fill(loo.discounts + i * width, 0, width)  # which might overflow below
            loo.sums[i] = 1
    if loo.weight != NULL:
        ds_exp(loo.discounts, size * width)
    for i in range(size):
        row = first + i
        if not is_direct(&rows, job.direct, row, 1):
            continue
        n = rows.indptr[row + 1] - rows.indptr[row]
        gather(kind, &loo, rows.codes + rows.indptr[row], n, loo.z + row * width, r, width)
        if loo.weight != NULL:
            row_multiply(r, loo.discounts + i * width, width)
        if loo.skews.table != NULL:
            prior = loo.block + i * width
        row_multiply(r, prior, width)
        loo.sums[i] = total = row_sum(r, width)
        if loo.skews.table != NULL:
            total /= row_sum(prior, width)
        row_copy(loo.block + i * width, r, width)
        if rows.count == NULL:
            product = add_likelihood(job, product, total)
        else:
            add_likelihoods(job, total, rows.count[row])
    job.product = product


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
        row_update(
            z + i * width, by_state, change, loo.block + i * width,
            (1 - loo.start_share) / loo.sums[i], loo.starts + loo.pattern[first + i] * width,
            loo.start_share, count_of(&rows, first + i), width,
        )
    row_add(job.by_state, by_state, width)
    return row_sum(change, width)


cdef double leave_one_out_rows(Row* kind, Rows rows, Pass* job, LeaveOneOut loo) noexcept nogil:
    cdef Py_ssize_t size, first = 0
    cdef double change = 0
    while first < rows.size:
        size = min(<Py_ssize_t>BLOCK_ROWS, rows.size - first)
        weigh_block(kind, rows, job, loo, first, size)
        change += update_block(kind, rows, job, loo, first, size)
        count_block(
            kind, rows, job.counts, loo.z + first * job.width, first, size, job.width, job.wide
        )
        first += size
    return change


def leave_one_out_step(
    Shard shard, Responsibilities state not None, table, worker_totals, prior, skews, weights,
    double smallest, Py_ssize_t n_subtypes, double start_share,
):
    """One E-step. Returns the labels by z, and the tasks, log-likelihood and change by r.

    `smallest` bounds every ratio from below, and both A - z and 1 / B too.
    `skews` is from class_skews, and it and `weights` may be None.
    """
    cdef Py_ssize_t n_states = shard.rows.n_classes * n_subtypes, width = row_width(n_states)
    cdef Counts sums = new_counts(shard.pairs.size, width, width)
    cdef Pass job
    cdef LeaveOneOut loo
    cdef double change
    _scratch = prepare_pass(&job, sums, table, prior, n_states, smallest)
    read_state(&loo, shard, state, width, start_share)
    cdef Py_ssize_t n_rows = 2 * BLOCK_ROWS + BLOCK_RUNS * (weights is not None) + 3
    block = new_table(n_rows, width + 1, True)
    loo.block = doubles(block, n_rows * (width + 1))
    loo.discounts = loo.block + BLOCK_ROWS * width
    loo.runs = loo.discounts + (BLOCK_ROWS + 3) * width
    loo.sums = loo.block + n_rows * width
    loo.table, loo.worker = job.table, shard.rows.worker
    loo.weight = worker_weights(shard.pairs, weights)
    read_skews(&loo.skews, shard.pairs, skews, loo.discounts + BLOCK_ROWS * width)
    loo.totals = doubles(worker_totals, shard.pairs.n_workers * width)
    with nogil:
        if width == 2:
            change = leave_one_out_rows(<Row2*>NULL, shard.rows, &job, loo)
        elif width == 4:
            change = leave_one_out_rows(<Row4*>NULL, shard.rows, &job, loo)
        elif width == 6:
            change = leave_one_out_rows(<Row6*>NULL, shard.rows, &job, loo)
        elif width == 8:
            change = leave_one_out_rows(<Row8*>NULL, shard.rows, &job, loo)
        elif width == 12:
            change = leave_one_out_rows(<Row12*>NULL, shard.rows, &job, loo)
        elif width == 16:
            change = leave_one_out_rows(<Row16*>NULL, shard.rows, &job, loo)
        else:
            change = leave_one_out_rows(<AnyRow*>NULL, shard.rows, &job, loo)
    row_scale(job.by_state, 1 / (1 - start_share), width)
    sums.log_likelihood = total_log_likelihood(&job)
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
    cdef double* q
    cdef double r
    read_state(&loo, shard, state, width, start_share)
    with nogil:
        for row in range(rows.size):
            q, start = proba_of(&rows, row), loo.starts + loo.pattern[row] * width
            for k in range(rows.n_classes):
                r, s = 0, k
                while s < n_states:
                    r += loo.z[row * width + s] - start_share * start[s]
                    s += rows.n_classes
                q[k] = (1 - share) * q[k] + share / (1 - start_share) * max(r, 0.0)

# The E-step that scores each task with counts that leave that task out.
#
#     r[s] = prior[s] * product over its labels of ratio ** weight[worker]
#     ratio = (A[pair, s] - z[s]) / (B[worker, s] - z[s])
#     z    = (1 - start_share) * r + start_share * start
#
# With a local prior, each of the task's workers has met class k, on their other tasks, some
# number of times as often as the crowd. Of those numbers' range, the one nearest to 1 scales
# prior[s].
#
# z is what the task last added to the counts. It and the start are kept in Responsibilities.

# A block of tasks is weighed, then updated, then counted. Each of those loops fits in the
# registers, and no task waits for the divisions of the one before.
cdef enum:
    BLOCK_ROWS = 32
    MOST_WAITING = 64


cdef struct LeaveOneOut:
    const double* table     # A
    const double* totals    # B
    const double* weight    # [worker]; NULL where all are 1
    const double* skew      # [worker, class], from class_skews; NULL for one prior for all tasks
    const double* slope     # [worker]: what one task adds to that, over the crowd's share
    const double* rarity    # [class]: 1 / the crowd's share
    double* spare           # three rows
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


cdef void local_prior(
    const Rows* rows, const Pass* job, const LeaveOneOut* loo, Py_ssize_t row, double* prior
) noexcept nogil:
    """Write the task's prior, not yet normalised."""
    cdef Py_ssize_t k, w, first = 0, n_classes = rows.n_classes, width = row_width(n_classes)
    cdef double* own = loo.spare
    cdef double* low = own + width
    cdef double* high = low + width
    cdef int64_t e
    sum_subtypes(own, loo.z + row * job.width, n_classes, job.n_states)
    for k in range(n_classes):
        own[k] *= loo.rarity[k]
    row_fill(low, INFINITY, width)
    row_fill(high, 0, width)
    for e in range(rows.indptr[row], rows.indptr[row + 1]):
        w = loo.worker[rows.codes[e]]
        row_widen(low, high, loo.skew + w * width, own, loo.slope[w], width)
    row_copy(prior, job.prior, job.width)
    while first < job.n_states:
        for k in range(n_classes):
            prior[first + k] *= nearest_one(low[k], high[k])
        first += n_classes


cdef inline bint has_weights(
    const Rows* rows, const LeaveOneOut* loo, Py_ssize_t row
) noexcept nogil:
    cdef int64_t e
    if loo.weight != NULL:
        for e in range(rows.indptr[row], rows.indptr[row + 1]):
            if loo.weight[loo.worker[rows.codes[e]]] != 1:
                return True
    return False


cdef void add_logs(
    Row* kind, Pass* job, const LeaveOneOut* loo, const int32_t* codes, int64_t n,
    const double* z, double weight,
) noexcept nogil:
    """Add the weighted logs of these labels' ratios to job.logs."""
    cdef Py_ssize_t width = fixed_width(kind, job.width)
    gather(kind, loo, codes, n, z, job.spare, width)
    ds_log(job.spare, width)
    row_add_scaled(job.logs, job.spare, weight, width)


cdef void weigh_in_logs(
    Row* kind, const Rows* rows, Pass* job, const LeaveOneOut* loo, Py_ssize_t row, double* r
) noexcept nogil:
    """Turn r from the prior into the posterior, for a task with gold, weights or many labels.

    A log is taken once for each run of labels of one weight. Those of weight 1 wait in `plain`,
    so that a weighted label among them does not end their run.
    """
    cdef Py_ssize_t s, width = fixed_width(kind, job.width)
    cdef const double* z = loo.z + row * width
    cdef int32_t[MOST_WAITING] plain
    cdef int64_t n_plain = 0, n, e = rows.indptr[row], stop = rows.indptr[row + 1]
    cdef double weight
    row_scale(r, 1 / row_sum(r, width), width)
    for s in range(width):
        job.logs[s] = r[s] if s < job.n_states else 1
    ds_log(job.logs, width)
    while e < stop:
        n = 1
        if loo.weight == NULL:
            n = min(job.run, stop - e)
            add_logs(kind, job, loo, rows.codes + e, n, z, 1)
        elif loo.weight[loo.worker[rows.codes[e]]] == 1:
            plain[n_plain] = rows.codes[e]
            n_plain += 1
            if n_plain == min(job.run, <int64_t>MOST_WAITING):
                add_logs(kind, job, loo, plain, n_plain, z, 1)
                n_plain = 0
        else:
            weight = loo.weight[loo.worker[rows.codes[e]]]
            while (
                n < min(job.run, stop - e) and loo.weight[loo.worker[rows.codes[e + n]]] == weight
            ):
                n += 1
            add_logs(kind, job, loo, rows.codes + e, n, z, weight)
        e += n
    if n_plain:
        add_logs(kind, job, loo, plain, n_plain, z, 1)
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
    if loo.skew != NULL:
        for i in range(size):
            local_prior(&rows, job, &loo, first + i, loo.block + i * width)
    for i in range(size):
        row = first + i
        if loo.skew != NULL:
            prior = loo.block + i * width
        if not is_direct(&rows, job.direct, row, 1) or has_weights(&rows, &loo, row):
            row_copy(loo.block + i * width, prior, width)
            weigh_in_logs(kind, &rows, job, &loo, row, loo.block + i * width)
            loo.sums[i] = 1
            continue
        n = rows.indptr[row + 1] - rows.indptr[row]
        gather(kind, &loo, rows.codes + rows.indptr[row], n, loo.z + row * width, r, width)
        row_multiply(r, prior, width)
        loo.sums[i] = total = row_sum(r, width)
        if loo.skew != NULL:
            total /= row_sum(prior, width)
        row_copy(loo.block + i * width, r, width)
        product = add_likelihood(job, product, total)
    job.product = product


cdef double update_block(
    Row* kind, Pass* job, LeaveOneOut loo, Py_ssize_t first, Py_ssize_t size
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
            loo.start_share, width,
        )
    row_add(job.by_state, by_state, width)
    return row_sum(change, width)


cdef void count_block(
    Row* kind, Rows rows, double* counts, const double* z, Py_ssize_t row, Py_ssize_t stop,
    Py_ssize_t any_width,
) noexcept nogil:
    cdef Row[4] local_z
    cdef Py_ssize_t g, width = fixed_width(kind, any_width)
    cdef double* q = <double*>&local_z[0]
    while row < stop:
        if Row is AnyRow:
            scatter(kind, <One*>NULL, &rows, row, counts, z + row * width, width)
        else:
            if Row is not Row16 and row + 4 <= stop and are_alike(&rows, row, 4):
                for g in range(4):
                    row_copy(q + g * width, z + (row + g) * width, width)
                scatter(kind, <Four*>NULL, &rows, row, counts, q, width)
                row += 4
                continue
            row_copy(q, z + row * width, width)
            scatter(kind, <One*>NULL, &rows, row, counts, q, width)
        row += 1


cdef double leave_one_out_rows(Row* kind, Rows rows, Pass* job, LeaveOneOut loo) noexcept nogil:
    cdef Py_ssize_t size, first = 0
    cdef double change = 0
    while first < rows.size:
        size = min(<Py_ssize_t>BLOCK_ROWS, rows.size - first)
        weigh_block(kind, rows, job, loo, first, size)
        change += update_block(kind, job, loo, first, size)
        count_block(kind, rows, job.counts, loo.z, first, first + size, job.width)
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
    block = new_table(BLOCK_ROWS + 3, width + 1, True)
    loo.block = doubles(block, (BLOCK_ROWS + 3) * (width + 1))
    loo.spare = loo.block + BLOCK_ROWS * width
    loo.sums = loo.spare + 3 * width
    loo.table, loo.worker, loo.skew = job.table, shard.rows.worker, NULL
    loo.weight = worker_weights(shard.pairs, weights)
    if skews is not None:
        skew, slope, rarity = skews
        loo.skew = doubles(skew, shard.pairs.n_workers * row_width(shard.rows.n_classes))
        loo.slope = doubles(slope, shard.pairs.n_workers)
        loo.rarity = doubles(rarity, shard.rows.n_classes)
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
    sums.log_likelihood = job.log_likelihood + log(job.product)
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

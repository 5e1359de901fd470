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
    double* logs            # [task in logs, width]
    double* queue           # [BLOCK_ROWS, width]: factors that wait for their logarithms
    const double* padding   # [width]: 0 for a class, and then minus infinity
    double start_share
    double stride           # how many times the way to r that z goes
    Py_ssize_t ahead        # in labels; 0 where the tables fit in the cache


cdef struct InLogs:
    # The tasks of a block that have weights, or too many labels for one product.
    Py_ssize_t size, n_queued
    int32_t[BLOCK_ROWS] task    # its place in the block
    int32_t[BLOCK_ROWS] owner   # [queued factor]: its task among these
    double[BLOCK_ROWS] power    # [queued factor]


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
    cdef int64_t e = min(max(first, rows.first_weighted), stop)
    while e < stop and weight_of(rows, e) == 1:
        e += 1
    return e - first


cdef inline void empty_queue(
    const LeaveOneOut* loo, InLogs* slow, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i
    ds_log(loo.queue, slow.n_queued * width)
    for i in range(slow.n_queued):
        row_add_scaled(
            loo.logs + slow.owner[i] * width, loo.queue + i * width, slow.power[i], width
        )
    slow.n_queued = 0


cdef void queue_labels(
    Row* kind, const Rows* rows, const Pass* job, const LeaveOneOut* loo, InLogs* slow,
    Py_ssize_t row, int64_t e, const double* product,
) noexcept nogil:
    """Queue a task's product so far and the factors of its labels from e on, as one more in logs.

    A logarithm is slow to answer, and so is taken of many factors together.
    """
    cdef Row local_below
    cdef Py_ssize_t width = fixed_width(kind, job.width)
    cdef int64_t n, stop = rows.indptr[row + 1]
    cdef const double* z = loo.z + row * width
    cdef double* below = local_rows(&local_below, job.spare)
    cdef double* factor
    row_copy(loo.logs + slow.size * width, loo.padding, width)
    while e < stop:
        if slow.n_queued == BLOCK_ROWS:
            empty_queue(loo, slow, width)
        factor = loo.queue + slow.n_queued * width
        slow.owner[slow.n_queued] = slow.size
        slow.power[slow.n_queued] = weight_of(rows, e) if product == NULL else 1
        slow.n_queued += 1
        if product != NULL:
            row_copy(factor, product, width)
            product = NULL
            continue
        n = count_plain(rows, e, min(e + job.run, stop))
        if n:
            gather(kind, loo, rows.codes + e, n, z, factor, width)
        else:
            row_copy(factor, loo.table + rows.codes[e] * width, width)
            row_add_scaled(factor, z, -weight_of(rows, e), width)
            row_difference(below, loo.totals + loo.worker[rows.codes[e]] * width, z, width)
            row_divide(factor, below, width)
        e += max(n, 1)


cdef void weigh_block(
    Row* kind, Rows rows, const Pass* job, LeaveOneOut loo, InLogs* slow, Py_ssize_t first,
    Py_ssize_t size,
) noexcept nogil:
    """Fill loo.block and loo.sums, or for the tasks in `slow` loo.logs, whose greatest is 0."""
    cdef Py_ssize_t i, width = fixed_width(kind, job.width)
    cdef const int64_t* start = rows.indptr + first
    cdef int64_t[BLOCK_ROWS] done  # [task]: the end of the labels that are in its product
    cdef int64_t n_left = 0
    cdef const double* prior
    for i in range(size):
        done[i] = min(start[i + 1], start[i] + job.direct)
        if first + i >= rows.n_plain:
            done[i] = start[i] + count_plain(&rows, start[i], done[i])
        n_left += start[i + 1] - done[i]
    for i in range(size):
        gather(
            kind, &loo, rows.codes + start[i], done[i] - start[i], loo.z + (first + i) * width,
            loo.block + i * width, width,
        )
    for i in range(size):
        prior = job.prior if loo.priors == NULL else loo.priors + i * width
        row_multiply(loo.block + i * width, prior, width)
        loo.sums[i] = row_sum(loo.block + i * width, width)
    slow.size = slow.n_queued = 0
    for i in range(size if n_left else 0):
        if done[i] < start[i + 1]:
            queue_labels(kind, &rows, job, &loo, slow, first + i, done[i], loo.block + i * width)
            slow.task[slow.size] = i
            slow.size += 1
    empty_queue(&loo, slow, width)
    for i in range(slow.size):
        row_shift(loo.logs + i * width, -row_max(loo.logs + i * width, width), width)


cdef void update_block(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, const InLogs* slow, Py_ssize_t first,
    Py_ssize_t size, double* moved,
) noexcept nogil:
    """Replace each task's z, and add how far they moved."""
    cdef Row local_sum, local_change
    cdef Py_ssize_t i, width = fixed_width(kind, job.width)
    cdef double* by_state = local_rows(&local_sum, job.wide)
    cdef double* change = local_rows(&local_change, job.wide + width)
    cdef double* z = loo.z + first * width
    cdef const double* start = job.prior  # any row will do, where its share is 0
    ds_exp(loo.logs, slow.size * width)
    for i in range(slow.size):
        row_copy(loo.block + slow.task[i] * width, loo.logs + i * width, width)
        loo.sums[slow.task[i]] = row_sum(loo.logs + i * width, width)
    for i in range(size if rows.gold != NULL else 0):
        if rows.gold[first + i] >= 0:
            set_certain(loo.block + i * width, width, rows.gold[first + i])
            loo.sums[i] = 1
    row_fill(by_state, 0, width)
    row_fill(change, 0, width)
    if loo.stride == 1:
        for i in range(size):
            ds_prefetch(z + (i + BLOCK_ROWS) * width)
            if loo.pattern != NULL:
                start = loo.starts + loo.pattern[first + i] * width
            row_update(
                z + i * width, by_state, change, loo.block + i * width,
                (1 - loo.start_share) / loo.sums[i], start,
                loo.start_share, count_of(&rows, first + i), width,
            )
    else:
        for i in range(size):
            ds_prefetch(z + (i + BLOCK_ROWS) * width)
            row_overshoot(
                z + i * width, change, loo.block + i * width, 1 / loo.sums[i], loo.stride,
                count_of(&rows, first + i), width,
            )
        for i in range(size):
            row_scale(z + i * width, 1 / row_sum(z + i * width, width), width)
            row_add_scaled(by_state, z + i * width, count_of(&rows, first + i), width)
    row_add(job.by_state, by_state, width)
    moved[0] += row_sum(change, width)


cdef double leave_one_out_rows(
    Row* kind, Rows rows, Pass* job, LeaveOneOut loo, const Skews* skews, const Tempering* tempering
) noexcept nogil:
    cdef Py_ssize_t i, size, first = 0, width = fixed_width(kind, job.width)
    cdef double change = 0
    cdef InLogs slow
    while first < rows.size:
        size = min(<Py_ssize_t>BLOCK_ROWS, rows.size - first)
        if loo.priors != NULL:
            local_priors(kind, rows, job, skews[0], loo.z, first, size, loo.priors)
        weigh_block(kind, rows, job, loo, &slow, first, size)
        if tempering == NULL:
            update_block(kind, rows, job, loo, &slow, first, size, &change)
            count_block(kind, rows, job.counts, loo.z + first * width, first, size, width, job.wide)
        else:
            ds_log(loo.block, size * width)
            for i in range(size):
                row_add(loo.block + i * width, loo.padding, width)
            for i in range(slow.size):
                row_copy(loo.block + slow.task[i] * width, loo.logs + i * width, width)
            temper_block(kind, rows, tempering[0], loo.block, first, size)
        first += size
    return change


def leave_one_out_step(
    Shard shard, Responsibilities state not None, table, worker_totals, prior, double smallest,
    double start_share=0, skews=None, double stride=1, tempering=None,
):
    """One E-step. Returns the labels by z, and the tasks and the change by r.

    `smallest` bounds every ratio from below, and both A - z and 1 / B too.
    `skews` are from `Tilts`. With a `stride` over 1, z overshoots r, and no share of a start stays.
    With `tempering`, as caution.pxi reads it, it only stores each task's answer.
    """
    cdef Py_ssize_t k, width = row_width(shard.rows.n_classes), block_size = BLOCK_ROWS * width
    cdef Counts sums = Counts(
        new_table(shard.pairs.size, width, tempering is None), zeros(width, cnp.NPY_FLOAT64)
    )
    cdef Pass job
    cdef LeaveOneOut loo
    cdef Skews skew
    cdef Tempering settings
    cdef const Tempering* last = NULL
    cdef double change
    _scratch = prepare_pass(&job, sums, table, prior, shard.rows.n_classes, smallest)
    loo.start_share, loo.stride, loo.pattern = start_share, stride, NULL
    loo.z = doubles(state.z, shard.rows.size * width)
    if start_share:
        loo.starts = doubles(state.starts, len(state.starts) * width)
        loo.pattern = int32s(state.pattern, shard.rows.size)
    block = new_table(BLOCK_ROWS, 4 * width + 1, False)
    loo.block = doubles(block, 4 * block_size + BLOCK_ROWS)
    loo.logs, loo.queue = loo.block + block_size, loo.block + 2 * block_size
    loo.sums, loo.padding = loo.block + 4 * block_size, job.logs
    for k in range(shard.rows.n_classes, width):
        job.logs[k] = -INFINITY
    loo.table, loo.worker, loo.priors = job.table, shard.rows.worker, NULL
    loo.counts, loo.ahead = job.counts, 2 * LOOK_AHEAD * (shard.pairs.size * width > CACHED_VALUES)
    loo.end = shard.rows.codes + shard.rows.indptr[shard.rows.size]
    loo.totals = doubles(worker_totals, shard.pairs.n_workers * width)
    if skews is not None:
        _skew_scratch = read_skews(&skew, shard.pairs, skews)
        loo.priors = loo.block + 3 * block_size
    if tempering is not None:
        _tempering_scratch = read_tempering(&settings, shard.rows.n_classes, tempering)
        last = &settings
    with nogil:
        if width == 2:
            change = leave_one_out_rows(<Row2*>NULL, shard.rows, &job, loo, &skew, last)
        elif width == 4:
            change = leave_one_out_rows(<Row4*>NULL, shard.rows, &job, loo, &skew, last)
        elif width == 6:
            change = leave_one_out_rows(<Row6*>NULL, shard.rows, &job, loo, &skew, last)
        elif width == 8:
            change = leave_one_out_rows(<Row8*>NULL, shard.rows, &job, loo, &skew, last)
        elif width == 12:
            change = leave_one_out_rows(<Row12*>NULL, shard.rows, &job, loo, &skew, last)
        elif width == 16:
            change = leave_one_out_rows(<Row16*>NULL, shard.rows, &job, loo, &skew, last)
        else:
            change = leave_one_out_rows(<AnyRow*>NULL, shard.rows, &job, loo, &skew, last)
    row_scale(job.by_state, 1 / (1 - start_share), width)
    sums.change = change / (1 - start_share) / 2
    return sums if tempering is None else None

# The E-step that scores each task with counts that leave that task out.
#
#     r[s] = prior[s] * product over its labels of (A[pair, s] - z[s]) / (B[worker, s] - z[s])
#     z    = (1 - anchor) * r + anchor * start
#
# With a local prior, prior[s] is in proportion to the sum over the task's labels of
# B[worker, s] - z[s] + local[s]: the states of the other tasks that its workers labelled.
#
# z is what the task last added to the counts. The shard keeps it as state["z"], and keeps the
# start as state["starts"][state["pattern"][row]], since many tasks start alike.

# A block of tasks is weighed, then updated, then counted. Each of those loops fits in the
# registers, and no task waits for the divisions of the one before.
cdef enum:
    BLOCK_ROWS = 32


cdef struct Anchored:
    const double* table     # A
    const double* totals    # B
    const double* local     # NULL for one prior for all tasks
    const int32_t* worker   # [pair]
    const double* starts
    const int32_t* pattern
    double* z
    double* block           # [task of the block, width]: r, not yet normalised
    double* sums            # [task of the block]
    double anchor


cdef void read_anchored(Anchored* held, Shard shard, Py_ssize_t width, double anchor) except *:
    starts = shard.state["starts"]
    held.starts = doubles(starts, len(starts) * width)
    held.pattern = int32s(shard.state["pattern"], shard.rows.size)
    held.z = doubles(shard.state["z"], shard.rows.size * width)
    held.anchor = anchor


def anchor_states(Shard shard, starts):
    """Begin at starts[pattern, state]. Returns the counts of that start."""
    cdef Py_ssize_t row, width = row_width(starts.shape[1])
    cdef Anchored held
    shard.state["starts"] = padded = new_table(len(starts), width, True)
    padded[:, :starts.shape[1]] = starts
    shard.state["z"] = new_table(shard.rows.size, width, False)
    read_anchored(&held, shard, width, 0)
    with nogil:
        for row in range(shard.rows.size):
            row_copy(held.z + row * width, held.starts + held.pattern[row] * width, width)
    return count_classes(shard, padded, shard.state["pattern"])


cdef inline void gather_tile(
    Tile* _kind, const Anchored* held, const int32_t* codes, int64_t n, const double* kept,
    double* ratio, double* others, Py_ssize_t first, Py_ssize_t width,
) noexcept nogil:
    """`gather`, for as many states from `first` on as fit in registers."""
    cdef Tile z, above, below, met, difference
    cdef Py_ssize_t pair, size = sizeof(Tile) // sizeof(double)
    cdef const double* table = held.table + first
    cdef const double* totals = held.totals + first
    cdef int64_t e
    row_copy(z.x, kept + first, size)
    row_fill(above.x, 1, size)
    row_fill(below.x, 1, size)
    row_fill(met.x, 0, size)
    for e in range(n):
        pair = codes[e]
        row_difference(difference.x, table + pair * width, z.x, size)
        row_multiply(above.x, difference.x, size)
        row_difference(difference.x, totals + held.worker[pair] * width, z.x, size)
        row_multiply(below.x, difference.x, size)
        row_add(met.x, difference.x, size)
    row_divide(above.x, below.x, size)
    row_copy(ratio + first, above.x, size)
    row_copy(others + first, met.x, size)


cdef inline void gather(
    Row* kind, const Anchored* held, const int32_t* codes, int64_t n, const double* z,
    double* ratio, double* others, Py_ssize_t width,
) noexcept nogil:
    """Over n labels: the product of (A - z) / (B - z), and the sum of B - z."""
    cdef Py_ssize_t first = 0
    if Row is Row16 or Row is AnyRow:
        while first + 12 <= width:
            gather_tile(<Row12*>NULL, held, codes, n, z, ratio, others, first, width)
            first += 12
        if first + 8 == width:
            gather_tile(<Row8*>NULL, held, codes, n, z, ratio, others, first, width)
        elif first + 4 == width:
            gather_tile(<Row4*>NULL, held, codes, n, z, ratio, others, first, width)
    else:
        gather_tile(kind, held, codes, n, z, ratio, others, first, width)


cdef inline void task_prior(
    const Pass* job, const Anchored* held, double* others, int64_t n, Py_ssize_t width
) noexcept nogil:
    """Turn the sum of B - z into the task's prior, not yet normalised."""
    if held.local == NULL:
        row_copy(others, job.prior, width)
    else:
        row_add_scaled(others, held.local, n, width)


cdef void weigh_in_logs(
    Row* kind, const Rows* rows, Pass* job, const Anchored* held, Py_ssize_t row, double* r
) noexcept nogil:
    """Write r for a task that has gold, or too many labels for one product."""
    cdef Py_ssize_t width = fixed_width(kind, job.width)
    cdef const int32_t* codes = rows.codes + rows.indptr[row]
    cdef const double* z = held.z + row * width
    cdef int64_t run = 0, n = rows.indptr[row + 1] - rows.indptr[row]
    cdef double* prior = job.wide
    row_fill(prior, 0, width)
    while run < n:
        gather(kind, held, codes + run, min(job.run, n - run), z, job.spare, r, width)
        row_add(prior, r, width)
        add_run(job, 1, run == 0)
        run += job.run
    task_prior(job, held, prior, n, width)
    row_scale(prior, 1 / row_sum(prior, width), width)
    row_copy(job.spare, prior, width)
    add_run(job, 1, False)
    finish_logs(rows, job, row, 1)
    row_copy(r, job.logs, width)


cdef void weigh_block(
    Row* kind, Rows rows, Pass* job, Anchored held, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Fill held.block and held.sums."""
    cdef Row local_r, local_prior
    cdef Py_ssize_t i, row, width = fixed_width(kind, job.width)
    cdef double* r = local_rows(&local_r, job.wide)
    cdef double* prior = local_rows(&local_prior, job.wide + width)
    cdef double total, product = job.product
    cdef int64_t n
    for i in range(size):
        row = first + i
        if not is_direct(&rows, job.direct, row, 1):
            weigh_in_logs(kind, &rows, job, &held, row, held.block + i * width)
            held.sums[i] = 1
            continue
        n = rows.indptr[row + 1] - rows.indptr[row]
        gather(kind, &held, rows.codes + rows.indptr[row], n, held.z + row * width, r, prior, width)
        task_prior(job, &held, prior, n, width)
        row_multiply(r, prior, width)
        row_copy(held.block + i * width, r, width)
        held.sums[i] = total = row_sum(r, width)
        product = add_likelihood(job, product, total / row_sum(prior, width))
    job.product = product


cdef double update_block(
    Row* kind, Pass* job, Anchored held, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Replace each task's z. Returns how far they moved."""
    cdef Row local_mass, local_change
    cdef Py_ssize_t i, width = fixed_width(kind, job.width)
    cdef double* mass = local_rows(&local_mass, job.wide)
    cdef double* change = local_rows(&local_change, job.wide + width)
    cdef double* z = held.z + first * width
    row_fill(mass, 0, width)
    row_fill(change, 0, width)
    for i in range(size):
        row_update(
            z + i * width, mass, change, held.block + i * width, (1 - held.anchor) / held.sums[i],
            held.starts + held.pattern[first + i] * width, held.anchor, width,
        )
    row_add(job.mass, mass, width)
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


cdef double held_out_rows(Row* kind, Rows rows, Pass* job, Anchored held) noexcept nogil:
    cdef Py_ssize_t size, first = 0
    cdef double change = 0
    while first < rows.size:
        size = min(<Py_ssize_t>BLOCK_ROWS, rows.size - first)
        weigh_block(kind, rows, job, held, first, size)
        change += update_block(kind, job, held, first, size)
        count_block(kind, rows, job.counts, held.z, first, first + size, job.width)
        first += size
    return change


def held_out_step(
    Shard shard, table, worker_totals, prior, local, double smallest, Py_ssize_t n_types,
    double anchor,
):
    """One E-step. Returns the counts of z, the mass of r, its log-likelihood and its change.

    `smallest` bounds every ratio from below, and both A - z and 1 / B too. `local` may be None.
    """
    cdef Py_ssize_t n_states = shard.rows.n_classes * n_types, width = row_width(n_states)
    cdef Totals totals = new_totals(shard.pairs.size, width, width)
    cdef Pass job
    cdef Anchored held
    cdef double change
    _scratch = prepare_pass(&job, totals, table, prior, n_states, smallest)
    read_anchored(&held, shard, width, anchor)
    row_fill(job.log_prior, 0, width)  # the prior comes last here, as one more run
    block = new_table(BLOCK_ROWS, width + 1, False)
    held.block = doubles(block, BLOCK_ROWS * (width + 1))
    held.sums = held.block + BLOCK_ROWS * width
    held.table, held.worker, held.local = job.table, shard.rows.worker, NULL
    if local is not None:
        held.local = doubles(local, width)
    held.totals = doubles(worker_totals, shard.pairs.n_workers * width)
    with nogil:
        if width == 2:
            change = held_out_rows(<Row2*>NULL, shard.rows, &job, held)
        elif width == 4:
            change = held_out_rows(<Row4*>NULL, shard.rows, &job, held)
        elif width == 6:
            change = held_out_rows(<Row6*>NULL, shard.rows, &job, held)
        elif width == 8:
            change = held_out_rows(<Row8*>NULL, shard.rows, &job, held)
        elif width == 12:
            change = held_out_rows(<Row12*>NULL, shard.rows, &job, held)
        elif width == 16:
            change = held_out_rows(<Row16*>NULL, shard.rows, &job, held)
        else:
            change = held_out_rows(<AnyRow*>NULL, shard.rows, &job, held)
    row_scale(job.mass, 1 / (1 - anchor), width)
    totals.log_likelihood = job.log_likelihood + log(job.product)
    totals.change = change / (1 - anchor) / 2
    return totals


def release_states(Shard shard, Py_ssize_t n_types, double anchor, double share):
    """Move the stored posteriors by `share` towards the latest r, and free the states."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, k, s, n_states = rows.n_classes * n_types, width = row_width(n_states)
    cdef Anchored held
    cdef const double* start
    cdef double* q
    cdef double r
    read_anchored(&held, shard, width, anchor)
    with nogil:
        for row in range(rows.size):
            q, start = proba_of(&rows, row), held.starts + held.pattern[row] * width
            for k in range(rows.n_classes):
                r, s = 0, k
                while s < n_states:
                    r += held.z[row * width + s] - anchor * start[s]
                    s += rows.n_classes
                q[k] = (1 - share) * q[k] + share / (1 - anchor) * max(r, 0.0)
    del shard.state["z"], shard.state["starts"]
    return new_totals(0, 0, 0)

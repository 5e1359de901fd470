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

cdef struct Anchored:
    const double* totals    # B
    const double* local     # NULL for one prior for all tasks
    const double* starts
    const int32_t* pattern
    double* z
    double anchor
    double change


cdef void read_anchored(Anchored* held, Shard shard, Py_ssize_t width, double anchor) except *:
    starts = shard.state["starts"]
    held.starts = doubles(starts, len(starts) * width)
    held.pattern = int32s(shard.state["pattern"], shard.rows.size)
    held.z = doubles(shard.state["z"], shard.rows.size * width)
    held.anchor, held.change = anchor, 0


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


cdef inline void held_out_group(
    Row* kind, Group* group, const Rows* rows, Pass* job, Anchored* held, Py_ssize_t row
) noexcept nogil:
    cdef Row[4] local_r, local_below, local_z
    cdef Py_ssize_t g, pair, size = sizeof(Group), width = fixed_width(kind, job.width)
    cdef double* r = local_rows(&local_r[0], job.wide)
    cdef double* below = local_rows(&local_below[0], job.wide + width)
    cdef double* z = local_rows(&local_z[0], job.wide + 2 * width)
    cdef double* kept = held.z + row * width
    cdef const double* table = job.table
    cdef const double* totals = held.totals
    cdef const int32_t* codes = rows.codes + rows.indptr[row]
    cdef int64_t e, run = 0, n = rows.indptr[row + 1] - rows.indptr[row]
    cdef double total, product = job.product, anchor = held.anchor
    cdef bint direct = is_direct(rows, job.direct, row, size)
    for g in range(size):
        row_copy(z + g * width, kept + g * width, width)
    while True:
        for g in range(size):
            row_fill(r + g * width, 1, width)
            row_fill(below + g * width, 1, width)
        for e in range(run, min(run + job.run, n)):
            for g in range(size):
                pair = codes[g * n + e]
                row_multiply_difference(r + g * width, table + pair * width, z + g * width, width)
                row_multiply_difference(
                    below + g * width, totals + rows.worker[pair] * width, z + g * width, width
                )
        for g in range(size):
            row_divide(r + g * width, below + g * width, width)
        if direct:
            break
        for g in range(size):
            row_copy(job.spare + g * width, r + g * width, width)
        add_run(job, size, run == 0)
        run += job.run
        if run >= n:
            break
    # From here on `below` is free, and holds each task's prior.
    for g in range(size):
        row_copy(below + g * width, job.prior if held.local == NULL else held.local, width)
    if held.local != NULL:
        for g in range(size):
            row_add_scaled(below + g * width, z + g * width, -1, width)
            row_scale(below + g * width, n, width)
        for e in range(n):
            for g in range(size):
                row_add(below + g * width, totals + rows.worker[codes[g * n + e]] * width, width)
        for g in range(size):
            row_scale(below + g * width, 1 / row_sum(below + g * width, width), width)
    if direct:
        for g in range(size):
            row_multiply(r + g * width, below + g * width, width)
    else:
        for g in range(size):
            row_copy(job.spare + g * width, below + g * width, width)
        add_run(job, size, False)
        finish_logs(rows, job, row, size)
        for g in range(size):
            row_copy(r + g * width, job.logs + g * width, width)
    for g in range(size):
        total = row_sum(r + g * width, width)
        product = add_likelihood(job, product, total)
        row_scale(r + g * width, (1 - anchor) / total, width)
        row_copy(below + g * width, r + g * width, width)
        row_add_scaled(r + g * width, held.starts + held.pattern[row + g] * width, anchor, width)
        row_distance(z + g * width, r + g * width, width)
    for g in range(size):
        row_copy(kept + g * width, r + g * width, width)
    for g in range(1, size):
        row_add(below, below + g * width, width)
        row_add(z, z + g * width, width)
    row_add(job.mass, below, width)
    held.change += row_sum(z, width)
    job.product = product
    scatter(kind, group, job.counts, codes, n, r, width)


cdef void held_out_rows(Row* kind, Rows rows, Pass* job, Anchored* held) noexcept nogil:
    cdef Py_ssize_t row = 0
    while row < rows.size:
        # A task needs three rows of registers here, so fewer fit at once.
        if Row is Row2 or Row is Row4:
            if are_alike(&rows, row, 4):
                held_out_group(kind, <Four*>NULL, &rows, job, held, row)
                row += 4
                continue
        elif Row is Row6 or Row is Row8:
            if are_alike(&rows, row, 2):
                held_out_group(kind, <Two*>NULL, &rows, job, held, row)
                row += 2
                continue
        held_out_group(kind, <One*>NULL, &rows, job, held, row)
        row += 1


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
    _scratch = prepare_pass(&job, totals, table, prior, n_states, smallest)
    read_anchored(&held, shard, width, anchor)
    row_fill(job.log_prior, 0, width)  # the prior comes last here, as one more run
    held.local = NULL
    if local is not None:
        held.local = doubles(local, width)
    held.totals = doubles(worker_totals, shard.pairs.n_workers * width)
    with nogil:
        if width == 2:
            held_out_rows(<Row2*>NULL, shard.rows, &job, &held)
        elif width == 4:
            held_out_rows(<Row4*>NULL, shard.rows, &job, &held)
        elif width == 6:
            held_out_rows(<Row6*>NULL, shard.rows, &job, &held)
        elif width == 8:
            held_out_rows(<Row8*>NULL, shard.rows, &job, &held)
        elif width == 12:
            held_out_rows(<Row12*>NULL, shard.rows, &job, &held)
        elif width == 16:
            held_out_rows(<Row16*>NULL, shard.rows, &job, &held)
        else:
            held_out_rows(<AnyRow*>NULL, shard.rows, &job, &held)
    row_scale(job.mass, 1 / (1 - anchor), width)
    totals.log_likelihood = job.log_likelihood + log(job.product)
    totals.change = held.change / (1 - anchor) / 2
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

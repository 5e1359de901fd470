# The E-step that scores each task with counts that leave that task out.
#
#     r[s] = prior[s] * product over its labels of (A[pair, s] - z[s]) / (B[worker, s] - z[s])
#     z    = (1 - anchor) * r + anchor * start
#
# z is what the task last added to the counts. The shard keeps it as state["z"], and keeps the
# start as state["starts"][state["pattern"][row]], since many tasks start alike.

cdef struct Anchored:
    const double* totals    # B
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


cdef void held_out_rows(Row* kind, Rows rows, Pass* job, Anchored* held) noexcept nogil:
    cdef Row local_r, local_below, local_z
    cdef Py_ssize_t row, width = fixed_width(kind, job.width)
    cdef double* r = local_row(&local_r, job.wide)
    cdef double* below = local_row(&local_below, job.wide + width)
    cdef double* z = local_row(&local_z, job.wide + 2 * width)
    cdef const double* table = job.table
    cdef const double* totals = held.totals
    cdef double* counts = job.counts
    cdef const int32_t* codes = rows.codes
    cdef int64_t e, begin, end, run, stop
    cdef double total, product = 1, change = 0, anchor = held.anchor
    cdef bint direct
    for row in range(rows.size):
        begin, end = rows.indptr[row], rows.indptr[row + 1]
        row_copy(z, held.z + row * width, width)
        direct = end - begin <= job.direct and gold_of(&rows, row) < 0
        if not direct:
            row_copy(job.logs, job.log_prior, width)
        run = begin
        while True:
            stop = min(run + job.run, end)
            row_fill(r, 1, width)
            row_fill(below, 1, width)
            for e in range(run, stop):
                row_multiply_difference(r, table + codes[e] * width, z, width)
                row_multiply_difference(below, totals + rows.worker[codes[e]] * width, z, width)
            row_divide(r, below, width)
            if direct:
                row_multiply(r, job.prior, width)
                break
            row_copy(job.spare, r, width)
            add_run(job)
            run = stop
            if run == end:
                finish_logs(job, rows.n_classes, gold_of(&rows, row))
                row_copy(r, job.logs, width)
                break
        total = row_sum(r, width)
        product = add_likelihood(job, product, total)
        row_scale(r, (1 - anchor) / total, width)
        row_add(job.mass, r, width)
        row_add_scaled(r, held.starts + held.pattern[row] * width, anchor, width)
        row_distance(z, r, width)
        change += row_sum(z, width)
        row_copy(held.z + row * width, r, width)
        for e in range(begin, end):
            row_add(counts + codes[e] * width, r, width)
    row_scale(job.mass, 1 / (1 - anchor), width)
    job.log_likelihood += log(product)
    held.change = change / (1 - anchor) / 2


def held_out_step(
    Shard shard, table, worker_totals, prior, double smallest, Py_ssize_t n_types, double anchor
):
    """One E-step. Returns the counts of z, the mass of r, its log-likelihood and its change.

    `smallest` bounds every ratio from below, and both A - z and 1 / B too.
    """
    cdef Py_ssize_t n_states = shard.rows.n_classes * n_types, width = row_width(n_states)
    cdef Totals totals = new_totals(shard.pairs.size, width, width)
    cdef Pass job
    cdef Anchored held
    _scratch = prepare_pass(&job, totals, table, prior, n_states, smallest)
    read_anchored(&held, shard, width, anchor)
    held.totals = doubles(worker_totals, shard.pairs.n_workers * width)
    with nogil:
        if width == 2:
            held_out_rows(<Row2*>NULL, shard.rows, &job, &held)
        elif width == 4:
            held_out_rows(<Row4*>NULL, shard.rows, &job, &held)
        elif width == 8:
            held_out_rows(<Row8*>NULL, shard.rows, &job, &held)
        elif width == 12:
            held_out_rows(<Row12*>NULL, shard.rows, &job, &held)
        elif width == 16:
            held_out_rows(<Row16*>NULL, shard.rows, &job, &held)
        else:
            held_out_rows(<AnyRow*>NULL, shard.rows, &job, &held)
    totals.log_likelihood, totals.change = job.log_likelihood, held.change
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

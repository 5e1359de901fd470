# The E-step under a table of probabilities, fused with the counting for the next M-step.
#
#     q[s] = prior[s] * product over the task's labels of table[pair, s],  normalised over s
#
# A state s is a class, or a class with a hidden type: s = type * n_classes + class.
# Multiplying needs no exp, so a task whose product cannot underflow is done that way. Any
# other is cut into runs that cannot, and the logs of the runs go through log-sum-exp.

# A product of one task stays above exp(-LOG_RANGE) = 1e-200, and that of many tasks is
# logged once it falls under FLUSH, so that neither leaves the normal doubles.
cdef double LOG_RANGE = 460.0
cdef double FLUSH = 1e-100

# Rows of a table larger than the cache are fetched this many labels ahead.
cdef enum:
    LOOK_AHEAD = 8


cdef struct Pass:
    Py_ssize_t n_states, width
    int64_t direct          # the most labels that may be multiplied into the prior
    int64_t run             # the most that may be multiplied together
    const double* table     # [pair, width]; 1 in the padding
    const double* prior     # [width]; 0 in the padding
    double* log_prior
    double* logs
    double* spare
    double* wide            # the local rows, where they are too wide for registers
    double* counts
    double* mass
    double log_likelihood
    bint write


cdef object prepare_pass(
    Pass* job, Totals totals, table, prior, Py_ssize_t n_states, double smallest
):
    """Fill in a Pass, and return the scratch memory that must outlive it."""
    cdef Py_ssize_t s, width = row_width(n_states), size = len(totals.counts) * width
    cdef double lowest = 0, per_label = max(-log(smallest), 1e-3)
    scratch = new_table(9, width, True)
    job.log_prior = doubles(scratch, 9 * width)
    job.logs = job.log_prior + width
    job.spare = job.logs + width
    job.wide = job.spare + width
    job.table, job.prior = doubles(table, size), doubles(prior, width)
    job.counts, job.mass = doubles(totals.counts, size), doubles(totals.mass, width)
    job.n_states, job.width, job.log_likelihood, job.write = n_states, width, 0, False
    for s in range(n_states):
        job.log_prior[s] = log(job.prior[s])
        lowest = min(lowest, job.log_prior[s])
    job.direct = <int64_t>max(0.0, (LOG_RANGE + lowest) / per_label)
    job.run = <int64_t>max(1.0, LOG_RANGE / per_label)
    return scratch


cdef inline double add_likelihood(Pass* job, double product, double likelihood) noexcept nogil:
    """Multiply a task's likelihood into a running product, so that one log serves many."""
    product *= likelihood
    if product >= FLUSH:
        return product
    job.log_likelihood += log(product)
    return 1


cdef void add_run(Pass* job) noexcept nogil:
    """Add the log of the product in job.spare to job.logs."""
    ds_log(job.spare, job.width)
    row_add(job.logs, job.spare, job.width)


cdef void finish_logs(Pass* job, Py_ssize_t n_classes, int32_t gold) noexcept nogil:
    """Turn job.logs into a posterior, over the states of the gold class if there is one."""
    cdef Py_ssize_t s
    if gold >= 0:
        for s in range(job.n_states):
            if s % n_classes != gold:
                job.logs[s] = -INFINITY
    job.log_likelihood += ds_softmax(job.logs, job.n_states)
    for s in range(job.n_states, job.width):
        job.logs[s] = 0


cdef void sum_types(
    double* q, const double* states, Py_ssize_t n_classes, Py_ssize_t n_states
) noexcept nogil:
    cdef Py_ssize_t k, first = n_classes
    for k in range(n_classes):
        q[k] = states[k]
    while first < n_states:
        for k in range(n_classes):
            q[k] += states[first + k]
        first += n_classes


cdef void table_rows(Row* kind, Rows rows, Pass* job) noexcept nogil:
    cdef Row local_q, local_mass
    cdef Py_ssize_t row, width = fixed_width(kind, job.width)
    cdef double* q = local_row(&local_q, job.wide)
    cdef double* mass = local_row(&local_mass, job.wide + width)
    cdef const double* table = job.table
    cdef double* counts = job.counts
    cdef const int32_t* codes = rows.codes
    cdef int64_t e, begin, end, run, last = rows.indptr[rows.size] - 1
    cdef double total, product = 1
    row_fill(mass, 0, width)
    for row in range(rows.size):
        begin, end = rows.indptr[row], rows.indptr[row + 1]
        if end - begin <= job.direct and gold_of(&rows, row) < 0:
            row_copy(q, job.prior, width)
            for e in range(begin, end):
                if Row is AnyRow:
                    row_prefetch(counts + codes[e] * width, width)
                    row_prefetch(table + codes[min(e + LOOK_AHEAD, last)] * width, width)
                row_multiply(q, table + codes[e] * width, width)
            total = row_sum(q, width)
            row_scale(q, 1 / total, width)
            product = add_likelihood(job, product, total)
        else:
            row_copy(job.logs, job.log_prior, width)
            run = begin
            while run < end:
                row_fill(q, 1, width)
                for e in range(run, min(run + job.run, end)):
                    row_multiply(q, table + codes[e] * width, width)
                row_copy(job.spare, q, width)
                add_run(job)
                run += job.run
            finish_logs(job, rows.n_classes, gold_of(&rows, row))
            row_copy(q, job.logs, width)
        row_add(mass, q, width)
        for e in range(begin, end):
            row_add(counts + codes[e] * width, q, width)
        if job.write:
            row_copy(job.spare, q, width)
            sum_types(proba_of(&rows, row), job.spare, rows.n_classes, job.n_states)
    row_copy(job.mass, mass, width)
    job.log_likelihood += log(product)


def table_step(Shard shard, table, prior, double smallest, Py_ssize_t n_types=1, bint write=False):
    """One E-step. Returns counts[pair, state], mass[state] and the log-likelihood.

    table: float64[pair, width], each entry in [smallest, 1], with smallest >= 1e-200
    prior: float64[width], positive
    write: whether to store the class posteriors too
    """
    cdef Py_ssize_t n_states = shard.rows.n_classes * n_types, width = row_width(n_states)
    cdef Totals totals = new_totals(shard.pairs.size, width, width)
    cdef Pass job
    _scratch = prepare_pass(&job, totals, table, prior, n_states, smallest)
    job.write = write
    with nogil:
        if width == 2:
            table_rows(<Row2*>NULL, shard.rows, &job)
        elif width == 4:
            table_rows(<Row4*>NULL, shard.rows, &job)
        elif width == 8:
            table_rows(<Row8*>NULL, shard.rows, &job)
        elif width == 12:
            table_rows(<Row12*>NULL, shard.rows, &job)
        elif width == 16:
            table_rows(<Row16*>NULL, shard.rows, &job)
        else:
            table_rows(<AnyRow*>NULL, shard.rows, &job)
    totals.log_likelihood = job.log_likelihood
    return totals

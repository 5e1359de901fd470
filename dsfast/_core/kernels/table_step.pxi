# The E-step under a table of probabilities, fused with the counting for the next M-step.
#
#     q[s] = prior[s] * product over the task's labels of table[pair, s],  normalised over s
#
# A state s is a class, or a subtype of one: s = subtype * n_classes + class.
# Multiplying needs no exp, so a task whose product cannot underflow is done that way. Any
# other is cut into runs that cannot, and the logs of the runs go through log-sum-exp.

# A product of one task stays above exp(-LOG_RANGE) = 1e-200, and that of many tasks is
# logged once it falls under FLUSH, so that neither leaves the normal doubles.
cdef double LOG_RANGE = 460.0
cdef double FLUSH = 1e-100


cdef struct Pass:
    Py_ssize_t n_states, width
    int64_t direct          # the most labels that may be multiplied into the prior
    int64_t run             # the most that may be multiplied together
    const double* table     # [pair, width]; 1 in the padding
    const double* prior     # [width]; 0 in the padding
    double* log_prior
    double* logs            # [task of the group, width], as is spare
    double* spare
    double* wide            # the local rows, where they are too wide for registers
    double* counts
    double* by_state
    double log_likelihood
    double product          # of the likelihoods that are not yet in log_likelihood
    double[BLOCK_ROWS] waiting, waiting_counts  # likewise, for rows that stand for several tasks
    Py_ssize_t n_waiting
    bint write, count
    const int32_t* place    # [row]: where its posterior is written; NULL for its own number


cdef object prepare_pass(
    Pass* job, Counts sums, table, prior, Py_ssize_t n_states, double smallest
):
    """Fill in a Pass, and return the scratch memory that must outlive it."""
    cdef Py_ssize_t s, width = row_width(n_states), size = len(sums.by_pair) * width
    cdef double lowest = 0, per_label = max(1e-3, -log(smallest))
    scratch = new_table(11, width, True)
    job.log_prior = doubles(scratch, 11 * width)
    job.logs = job.log_prior + width
    job.spare = job.logs + 4 * width
    job.wide = job.spare + 4 * width
    job.table, job.prior = doubles(table, size), doubles(prior, width)
    job.counts, job.by_state = doubles(sums.by_pair, size), doubles(sums.by_state, width)
    job.n_states, job.width, job.write, job.count = n_states, width, False, True
    job.log_likelihood, job.product, job.n_waiting, job.place = 0, 1, 0, NULL
    for s in range(n_states):
        job.log_prior[s] = log(job.prior[s])
        lowest = min(lowest, job.log_prior[s])
    job.direct = <int64_t>max(0.0, (LOG_RANGE + lowest) / per_label)
    job.run = <int64_t>max(1.0, LOG_RANGE / per_label)
    return scratch


cdef inline bint is_direct(
    const Rows* rows, int64_t longest, Py_ssize_t row, Py_ssize_t size
) noexcept nogil:
    """Whether these rows, which are alike, can do without logs."""
    cdef Py_ssize_t g
    if rows.gold != NULL:
        for g in range(size):
            if rows.gold[row + g] >= 0:
                return False
    return rows.indptr[row + 1] - rows.indptr[row] <= longest


cdef inline double add_likelihood(Pass* job, double product, double likelihood) noexcept nogil:
    """Multiply a task's likelihood into a running product, so that one log serves many."""
    product *= likelihood
    if product >= FLUSH:
        return product
    job.log_likelihood += log(product)
    return 1


cdef inline void add_likelihoods(Pass* job, double likelihood, double count) noexcept nogil:
    """For `count` equal tasks. The logs of a block are taken together."""
    job.waiting[job.n_waiting], job.waiting_counts[job.n_waiting] = likelihood, count
    job.n_waiting += 1
    if job.n_waiting == BLOCK_ROWS:
        total_log_likelihood(job)


cdef double total_log_likelihood(Pass* job) noexcept nogil:
    job.log_likelihood += sum_logs(job.waiting, job.waiting_counts, job.n_waiting)
    job.n_waiting = 0
    return job.log_likelihood + log(job.product)


cdef void add_run(Pass* job, Py_ssize_t size, bint is_first) noexcept nogil:
    """Add the logs of the products in job.spare to job.logs, which begin at the prior's."""
    cdef Py_ssize_t g, width = job.width
    ds_log(job.spare, size * width)
    for g in range(size):
        if is_first:
            row_copy(job.logs + g * width, job.log_prior, width)
        row_add(job.logs + g * width, job.spare + g * width, width)


cdef void finish_logs(const Rows* rows, Pass* job, Py_ssize_t row, Py_ssize_t size) noexcept nogil:
    """Turn job.logs into posteriors, over the states of the gold class where there is one."""
    cdef Py_ssize_t g, s
    cdef double* logs
    for g in range(size):
        logs = job.logs + g * job.width
        if gold_of(rows, row + g) >= 0:
            for s in range(job.n_states):
                if s % rows.n_classes != rows.gold[row + g]:
                    logs[s] = -INFINITY
        job.log_likelihood += count_of(rows, row + g) * ds_softmax(logs, job.n_states)
        for s in range(job.n_states, job.width):
            logs[s] = 0


cdef void sum_subtypes(
    double* q, const double* states, Py_ssize_t n_classes, Py_ssize_t n_states
) noexcept nogil:
    cdef Py_ssize_t k, first = n_classes
    for k in range(n_classes):
        q[k] = states[k]
    while first < n_states:
        for k in range(n_classes):
            q[k] += states[first + k]
        first += n_classes


cdef inline Py_ssize_t place_of(const Pass* job, Py_ssize_t row) noexcept nogil:
    return row if job.place == NULL else job.place[row]


cdef struct PlainPass:
    char unused

cdef struct AnyPass:
    char unused

# Most passes count each row once and store nothing, and are compiled without the other branches.
ctypedef fused Purpose:
    PlainPass
    AnyPass


cdef inline void table_group(
    Row* kind, Group* group, Purpose* _purpose, const Rows* rows, Pass* job, Py_ssize_t row
) noexcept nogil:
    cdef Row[4] local_q
    cdef Py_ssize_t g, size = sizeof(Group), width = fixed_width(kind, job.width)
    cdef double* q = local_rows(&local_q[0], job.wide)
    cdef const double* table = job.table
    cdef const int32_t* codes = rows.codes + rows.indptr[row]
    cdef int64_t e, run = 0, n = rows.indptr[row + 1] - rows.indptr[row]
    cdef const double* later
    cdef double total, product = job.product
    if Purpose is AnyPass and job.place != NULL and row + 36 <= rows.size:
        for g in range(size):
            ds_prefetch(proba_of(rows, job.place[row + 32 + g]))
    if is_direct(rows, job.direct, row, size):
        for g in range(size):
            row_copy(q + g * width, job.prior, width)
        for e in range(n):
            if Row is AnyRow:
                later = table + pair_ahead(rows, rows.indptr[row] + e) * width
                row_multiply_fetching(q, table + codes[e] * width, later, width)
            else:
                for g in range(size):
                    row_multiply(q + g * width, table + codes[g * n + e] * width, width)
        for g in range(size):
            total = row_sum(q + g * width, width)
            row_scale(q + g * width, 1 / total, width)
            if Purpose is PlainPass or rows.count == NULL:
                product = add_likelihood(job, product, total)
            else:
                add_likelihoods(job, total, rows.count[row + g])
        job.product = product
    else:
        while run < n:
            for g in range(size):
                row_fill(q + g * width, 1, width)
            for e in range(run, min(run + job.run, n)):
                for g in range(size):
                    row_multiply(q + g * width, table + codes[g * n + e] * width, width)
            for g in range(size):
                row_copy(job.spare + g * width, q + g * width, width)
            add_run(job, size, run == 0)
            run += job.run
        finish_logs(rows, job, row, size)
        for g in range(size):
            row_copy(q + g * width, job.logs + g * width, width)
    if Purpose is PlainPass:
        pass
    elif job.write and rows.n_classes == width:
        for g in range(size):
            row_copy(rows.proba + place_of(job, row + g) * width, q + g * width, width)
    elif job.write:
        for g in range(size):
            row_copy(job.spare + g * width, q + g * width, width)
        for g in range(size):
            sum_subtypes(
                proba_of(rows, place_of(job, row + g)), job.spare + g * width, rows.n_classes,
                job.n_states,
            )
    if Purpose is AnyPass and rows.count != NULL:
        for g in range(size):
            row_scale(q + g * width, rows.count[row + g], width)
    if Purpose is PlainPass or job.count:
        scatter(kind, group, rows, row, job.counts, q, width)
    for g in range(1, size):
        row_add(q, q + g * width, width)
    row_add(job.by_state, q, width)


cdef void table_groups(Row* kind, Purpose* purpose, Rows rows, Pass* job) noexcept nogil:
    cdef Py_ssize_t row = 0
    while row < rows.size:
        if Row is Row2 or Row is Row4 or Row is Row6 or Row is Row8:
            if are_alike(&rows, row, 4):
                table_group(kind, <Four*>NULL, purpose, &rows, job, row)
                row += 4
                continue
        table_group(kind, <One*>NULL, purpose, &rows, job, row)
        row += 1


cdef void table_rows(Row* kind, Rows rows, Pass* job) noexcept nogil:
    if job.count and not job.write and rows.count == NULL:
        table_groups(kind, <PlainPass*>NULL, rows, job)
    else:
        table_groups(kind, <AnyPass*>NULL, rows, job)


def table_step(
    Shard shard, table, prior, double smallest, Py_ssize_t n_subtypes=1, bint write=False,
    bint count=True, target=None, index=None,
):
    """One E-step. Returns the counts and the log-likelihood.

    table: float64[pair, width], each entry in [smallest, 1], with smallest >= 1e-200
    prior: float64[width], positive
    write: whether to store the class posteriors too
    count: whether to count the labels, which otherwise stay at 0
    With a target, each row's posterior is written to target[index[row]] instead.
    """
    cdef Py_ssize_t n_states = shard.rows.n_classes * n_subtypes, width = row_width(n_states)
    cdef Counts sums = new_counts(shard.pairs.size, width, width)
    cdef Pass job
    _scratch = prepare_pass(&job, sums, table, prior, n_states, smallest)
    job.write, job.count = write, count
    cdef Rows rows = shard.rows
    if target is not None:
        rows.proba = doubles(target, len(target) * rows.n_classes)
        job.place = int32s(index, rows.size)
    with nogil:
        if width == 2:
            table_rows(<Row2*>NULL, rows, &job)
        elif width == 4:
            table_rows(<Row4*>NULL, rows, &job)
        elif width == 6:
            table_rows(<Row6*>NULL, rows, &job)
        elif width == 8:
            table_rows(<Row8*>NULL, rows, &job)
        elif width == 12:
            table_rows(<Row12*>NULL, rows, &job)
        elif width == 16:
            table_rows(<Row16*>NULL, rows, &job)
        else:
            table_rows(<AnyRow*>NULL, rows, &job)
    sums.log_likelihood = total_log_likelihood(&job)
    return sums

# The one-coin E-step for two classes, where one number is a task's whole posterior.
#
#     odds of the second class = prior odds * product over the task's labels of odds[pair]
#
# The tables are half the size of table_step's, so that a thousand workers fit the first cache.

cdef struct OddsPass:
    const double* odds
    const double* log_odds
    double* second          # [pair]: the summed posteriors of the second class
    double prior_odds
    double n_second         # the expected tasks in the second class
    double log_likelihood   # over that of the first class alone
    bint write


cdef Py_ssize_t multiply_odds(
    Rows rows, OddsPass* job, Py_ssize_t row, int64_t direct
) noexcept nogil:
    """Do tasks four at a time, for as long as they allow it. Returns the next row."""
    cdef const double* odds = job.odds
    cdef double* second = job.second
    cdef const int32_t* codes
    cdef double[4] q, first
    cdef Py_ssize_t[4] at
    cdef Py_ssize_t g
    cdef int64_t e, n
    cdef double n_second = 0, product = 1
    while are_alike(&rows, row, 4) and is_direct(&rows, direct, row, 4):
        codes, n = rows.codes + rows.indptr[row], rows.indptr[row + 1] - rows.indptr[row]
        for g in range(4):
            q[g] = job.prior_odds
        for e in range(n):
            for g in range(4):
                q[g] *= odds[codes[g * n + e]]
        for g in range(4):
            first[g] = 1 / (1 + q[g])
            q[g] *= first[g]
            product *= first[g]
            if product < FLUSH:
                job.log_likelihood -= log(product)
                product = 1
        for e in range(n):
            for g in range(4):
                at[g] = codes[g * n + e]
            for g in range(4):
                second[at[g]] += q[g]
        n_second += (q[0] + q[1]) + (q[2] + q[3])
        if job.write:
            for g in range(4):
                proba_of(&rows, row + g)[0], proba_of(&rows, row + g)[1] = first[g], q[g]
        row += 4
    job.n_second += n_second
    if product < 1:
        job.log_likelihood -= log(product)
    return row


cdef void add_log_odds(const Rows* rows, OddsPass* job, Py_ssize_t row) noexcept nogil:
    """Do any one task, by log-sum-exp."""
    cdef double[2] q = [0, log(job.prior_odds)]
    cdef int64_t e
    for e in range(rows.indptr[row], rows.indptr[row + 1]):
        q[1] += job.log_odds[rows.codes[e]]
    if gold_of(rows, row) >= 0:
        q[1 - rows.gold[row]] = -INFINITY
    job.log_likelihood += ds_softmax(q, 2)
    job.n_second += q[1]
    for e in range(rows.indptr[row], rows.indptr[row + 1]):
        job.second[rows.codes[e]] += q[1]
    if job.write:
        sum_subtypes(proba_of(rows, row), q, 2, 2)


cdef Counts one_coin_by_odds(Shard shard, accuracy, prior, bint write):
    cdef Pairs pairs = shard.pairs
    cdef Py_ssize_t pair, row = 0, size = pairs.size
    cdef const double* p = doubles(accuracy, pairs.n_workers)
    cdef const double* shares = doubles(prior, 2)
    cdef const double* count = shard.labels_by_pair()
    cdef Counts sums = new_counts(size, 1, 2)
    cdef double* by_state = doubles(sums.by_state, 2)
    scratch = new_table(3, size, False)
    cdef double* odds = doubles(scratch, 3 * size)
    cdef double* log_odds = odds + size
    cdef double* log_first = log_odds + size
    cdef double steepest = 1e-3, all_first = shard.rows.size * log(shares[0])
    cdef OddsPass job = OddsPass(
        odds, log_odds, doubles(sums.by_pair, size), shares[1] / shares[0], 0, 0, write
    )
    cdef int64_t direct
    with nogil:
        for pair in range(size):
            log_first[pair], log_odds[pair] = p[pairs.workers[pair]], 1 - p[pairs.workers[pair]]
            if pairs.labels[pair]:
                log_first[pair], log_odds[pair] = log_odds[pair], log_first[pair]
            odds[pair] = log_odds[pair] = log_odds[pair] / log_first[pair]
        ds_log(log_odds, 2 * size)
        for pair in range(size):
            steepest = max(steepest, fabs(log_odds[pair]))
            all_first += count[pair] * log_first[pair]
        direct = <int64_t>max(0.0, (LOG_RANGE - fabs(log(job.prior_odds))) / steepest)
        while row < shard.rows.size:
            row = multiply_odds(shard.rows, &job, row, direct)
            if row < shard.rows.size:
                add_log_odds(&shard.rows, &job, row)
                row += 1
        for pair in range(size):
            if not pairs.labels[pair]:
                job.second[pair] = max(count[pair] - job.second[pair], 0.0)
        by_state[0], by_state[1] = max(shard.rows.size - job.n_second, 0.0), job.n_second
    sums.log_likelihood = all_first + job.log_likelihood
    return sums

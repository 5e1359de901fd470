# Gao and Zhou's projected EM (arXiv:1310.5764): the moment estimator, the M-step and the E-step.
# _methods/projected_em.py runs them, and reference/_em.py is the same algorithm in NumPy.
#
# Task t is in class 0 or 1. Worker w is right with the probability p[w], whatever the task, and
# has given n[w] labels. q[t] is the posterior probability of class 1, and s is a label written
# as -1 or +1. The paper's matrix of labels is full. Here each sum runs over the labels that exist.
#
# A shard has a row for each task, or for `count` tasks with the same labels. A label is stored as
# the index of its (worker, class) pair, so that a sum over a worker's labels is one over a few
# pairs. The inline functions of parts 1 and 2 also serve the C API, in ../steps/.


# 1. The moment estimator
# -----------------------
# With u[t] the mean of s on task t, the share of the tasks in class 1 solves
#
#     (2 share - 1)^2 = lean / spread
#
#                           lean                              spread
#     plug-in (the paper)   (mean of u)^2                     mean of u^2
#     U-statistic (ours)    mean of u u' over distinct tasks  mean of s s' over a task's distinct
#                                                             labels, and then over the tasks
#
# The plug-in form pairs a label with itself, which biases it where tasks have few labels.
# A worker says 1 with the probability share p[w] + (1 - share)(1 - p[w]), so EM starts from
#
#     p[w] = clip((ones[w] / n[w] - (1 - share)) / (2 share - 1), 1/6, 5/6)

cdef struct MomentSums:     # over the tasks
    double tasks
    double u
    double u_squared
    double overlapping      # the tasks with two labels or more
    double agreement        # on those, the mean of s s'

cdef Py_ssize_t N_MOMENT_SUMS = sizeof(MomentSums) // sizeof(double)


cdef inline void add_task_moments(
    MomentSums* sums, int64_t ones, int64_t size, double count
) noexcept nogil:
    """Add `count` tasks with size >= 1 labels, of which `ones` say 1."""
    cdef double r = size, sum_of_s = 2 * ones - size, u = sum_of_s / r
    sums.tasks += count
    sums.u += count * u
    sums.u_squared += count * u * u
    if size >= 2:
        sums.overlapping += count
        sums.agreement += count * (sum_of_s * sum_of_s - r) / (r * (r - 1))


cdef inline double moment_share(const MomentSums* sums, bint unbiased) noexcept nogil:
    """The root under which the crowd is better than chance, or NaN where there is none."""
    cdef double lean, spread, m = sums.tasks
    if sums.overlapping == 0 or (unbiased and m < 2):
        return NAN
    if unbiased:
        lean = (sums.u * sums.u - sums.u_squared) / (m * (m - 1))
        spread = sums.agreement / sums.overlapping
    else:
        lean = (sums.u / m) * (sums.u / m)
        spread = sums.u_squared / m
    if spread <= 1e-12:  # zero, up to rounding
        return NAN
    if lean <= 1e-24:
        return 0.5
    return 0.5 + 0.5 * copysign(sqrt(min(lean / spread, 1.0)), sums.u)


cdef inline double moment_accuracy(double ones, double n, double share) noexcept nogil:
    """The starting p[w]. It is NaN for balanced classes."""
    if share != share or share == 0.5:
        return NAN
    return projected((ones - n * (1 - share)) / (2 * share - 1), n, 1.0 / 6)


def moment_sums(Shard shard):
    """The MomentSums of a shard, as an array that adds over shards."""
    cdef Rows rows = shard.rows
    moments = zeros(N_MOMENT_SUMS, cnp.NPY_FLOAT64)
    cdef MomentSums* sums = <MomentSums*>doubles(moments, N_MOMENT_SUMS)
    cdef Py_ssize_t row
    cdef int64_t e, ones
    with nogil:
        for row in range(rows.size):
            ones = 0
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                ones += rows.label[rows.codes[e]]
            add_task_moments(
                sums, ones, rows.indptr[row + 1] - rows.indptr[row], count_of(&rows, row)
            )
    return moments


def moment_start(Pairs pairs, sums, bint unbiased):
    """The share of class 1 and the starting accuracies. They are NaN where they do not exist."""
    cdef double share = moment_share(<MomentSums*>doubles(sums, N_MOMENT_SUMS), unbiased)
    accuracy = empty(pairs.n_workers, cnp.NPY_FLOAT64)
    cdef double* p = doubles(accuracy, pairs.n_workers)
    cdef Py_ssize_t w, pair
    cdef double ones
    with nogil:
        for w in range(pairs.n_workers):
            ones = 0
            for pair in range(pairs.starts[w], pairs.starts[w + 1]):
                ones += pairs.counts[pair] * pairs.labels[pair]
            p[w] = moment_accuracy(ones, pairs.worker_counts[w], share)
    return share, accuracy


# 2. The projected M-step
# -----------------------
#     right[w] = sum over w's labels of (q[t] if it says 1, else 1 - q[t])
#     p[w]     = clip(right[w] / n[w], projection, 1 - projection)
#
# The projection keeps p off 0 and 1, where EM would be trapped. The E-step has each q[t] at hand,
# so it takes the sum, by pair. An iteration then passes over the labels only once.

cdef inline double projected(double right, double n, double projection) noexcept nogil:
    """A worker without labels gets one half."""
    return min(max(right / n, projection), 1 - projection) if n > 0 else 0.5


def projected_accuracy(Pairs pairs, correct, double projection):
    """The M-step, from the expected right labels of each pair."""
    accuracy = empty(pairs.n_workers, cnp.NPY_FLOAT64)
    cdef double* p = doubles(accuracy, pairs.n_workers)
    cdef const double* n_correct = doubles(correct, pairs.size)
    cdef Py_ssize_t w, pair
    cdef double right
    with nogil:
        for w in range(pairs.n_workers):
            right = 0
            for pair in range(pairs.starts[w], pairs.starts[w + 1]):
                right += n_correct[pair]
            p[w] = projected(right, pairs.worker_counts[w], projection)
    return accuracy


# 3. The E-step
# -------------
#     q[t] = sigmoid(logit(prior) + sum over t's labels of s logit(p[w]))
#
# In the paper the prior is even. In odds, the same equation needs no exp and no log:
#
#     odds[pair] = P(label | class 1) / P(label | class 0) = (p[w] / (1 - p[w]))^s
#     odds[t]    = the prior's odds * product over t's labels of odds[pair]
#     q[t]       = odds[t] / (1 + odds[t])
#
#     log-likelihood = log P(every task is in class 0, and these labels) + sum of log(1 + odds[t])

cdef struct OddsPass:
    const double* odds      # [pair]
    const double* log_odds  # [pair]: s logit(p[w])
    double prior_odds
    double* pair_ones       # [pair]: the sum of q[t] over its labels
    double ones             # the sum of q[t] over the tasks
    double log_likelihood   # the sum of log(1 + odds[t])
    bint write              # whether to store (1 - q[t], q[t])


cdef void add_log_odds(const Rows* rows, OddsPass* job, Py_ssize_t row) noexcept nogil:
    """The first form, for any one task: it cannot overflow, and it respects gold."""
    cdef double[2] q = [0, log(job.prior_odds)]
    cdef int64_t e
    for e in range(rows.indptr[row], rows.indptr[row + 1]):
        q[1] += job.log_odds[rows.codes[e]]
    if gold_of(rows, row) >= 0:
        q[1 - rows.gold[row]] = -INFINITY
    job.log_likelihood += ds_softmax(q, 2)  # the softmax of (0, x) is (1 - sigmoid(x), sigmoid(x))
    job.ones += q[1]
    for e in range(rows.indptr[row], rows.indptr[row + 1]):
        job.pair_ones[rows.codes[e]] += q[1]
    if job.write:
        proba_of(rows, row)[0], proba_of(rows, row)[1] = q[0], q[1]


cdef Py_ssize_t multiply_odds(
    Rows rows, OddsPass* job, Py_ssize_t row, int64_t longest
) noexcept nogil:
    """The second form, for four tasks at a time, so that the CPU has independent work.

    It goes on while they have one length, up to `longest`, and no gold. Returns the next row.
    """
    cdef const double* odds = job.odds
    cdef double* pair_ones = job.pair_ones
    cdef const int32_t* codes
    cdef double[4] task_odds, q, not_q
    cdef Py_ssize_t[4] pairs
    cdef Py_ssize_t t
    cdef int64_t e, size
    cdef double ones = 0, product = 1  # of 1 / (1 + odds[t]), so that one log serves many tasks
    while are_alike(&rows, row, 4) and is_direct(&rows, longest, row, 4):
        codes, size = rows.codes + rows.indptr[row], rows.indptr[row + 1] - rows.indptr[row]
        for t in range(4):
            task_odds[t] = job.prior_odds
        for e in range(size):
            for t in range(4):
                task_odds[t] *= odds[codes[t * size + e]]
        for t in range(4):
            not_q[t] = 1 / (1 + task_odds[t])
            q[t] = task_odds[t] * not_q[t]
            product *= not_q[t]
            if product < FLUSH:
                job.log_likelihood -= log(product)
                product = 1
        for e in range(size):
            for t in range(4):  # read first, since a read after a write to the sums must wait
                pairs[t] = codes[t * size + e]
            for t in range(4):
                pair_ones[pairs[t]] += q[t]
        ones += (q[0] + q[1]) + (q[2] + q[3])
        if job.write:
            for t in range(4):
                proba_of(&rows, row + t)[0], proba_of(&rows, row + t)[1] = not_q[t], q[t]
        row += 4
    job.ones += ones
    if product < 1:
        job.log_likelihood -= log(product)
    return row


cdef Counts one_coin_by_odds(Shard shard, accuracy, prior, bint write):
    cdef Pairs pairs = shard.pairs
    cdef Py_ssize_t pair, row = 0, size = pairs.size
    cdef const double* p = doubles(accuracy, pairs.n_workers)
    cdef const double* shares = doubles(prior, 2)
    cdef const double* n_labels = shard.labels_by_pair()
    cdef Counts sums = new_counts(size, 1, 2)
    cdef double* correct = doubles(sums.by_pair, size)
    cdef double* by_class = doubles(sums.by_state, 2)
    scratch = new_table(3, size, False)
    cdef double* odds = doubles(scratch, 3 * size)
    cdef double* log_odds = odds + size
    cdef double* log_if_zero = log_odds + size
    cdef OddsPass job = OddsPass(odds, log_odds, shares[1] / shares[0], correct, 0, 0, write)
    cdef double right, if_zero, if_one, steepest = 1e-3, all_zero = shard.rows.size * log(shares[0])
    cdef int64_t longest
    with nogil:
        for pair in range(size):
            right = p[pairs.workers[pair]]
            if_one = right if pairs.labels[pair] else 1 - right
            if_zero = 1 - right if pairs.labels[pair] else right
            odds[pair] = log_odds[pair] = if_one / if_zero
            log_if_zero[pair] = if_zero
        ds_log(log_odds, 2 * size)  # in place, for both arrays of logs
        for pair in range(size):
            steepest = max(steepest, fabs(log_odds[pair]))
            all_zero += n_labels[pair] * log_if_zero[pair]
        # The most labels whose odds can be multiplied without overflow.
        longest = <int64_t>max(0.0, (LOG_RANGE - fabs(log(job.prior_odds))) / steepest)

        while row < shard.rows.size:
            row = multiply_odds(shard.rows, &job, row, longest)
            if row < shard.rows.size:
                add_log_odds(&shard.rows, &job, row)
                row += 1

        for pair in range(size):  # a label of 0 is right with the probability 1 - q[t]
            if not pairs.labels[pair]:
                correct[pair] = max(n_labels[pair] - job.pair_ones[pair], 0.0)
        by_class[0], by_class[1] = max(shard.rows.size - job.ones, 0.0), job.ones
    sums.log_likelihood = all_zero + job.log_likelihood
    return sums


def one_coin_step(Shard shard, accuracy, prior, bint write=False):
    """The E-step, for accuracies inside (0, 1). With `write`, it stores the posteriors too.

    Returns the expected right labels of each pair, the tasks of each class and the log-likelihood.
    """
    if shard.pairs.n_classes == 2 and shard.counts is None:
        return one_coin_by_odds(shard, accuracy, prior, write)
    if shard.pairs.n_classes <= FEW_CLASSES:
        return one_coin_by_table(shard, accuracy, prior, write)
    return one_coin_by_votes(shard, accuracy, prior, write)


# 4. Beyond the paper: the E-step for K classes, and for rows with counts
# -----------------------------------------------------------------------
# A wrong label is any of the other K - 1 classes, with equal chances:
#
#     q[t, k] is in proportion to prior[k] * product over t's labels of
#         p[w] if the label says k, else (1 - p[w]) / (K - 1)
#
# The other methods' loops do this. For a few classes the factors go to table_step, where a row of
# them is one or two vectors. For more, vote_step gets what each label adds to its own class.

cdef enum:
    FEW_CLASSES = 8


cdef Counts one_coin_by_table(Shard shard, accuracy, prior, bint write):
    cdef Pairs pairs = shard.pairs
    cdef Py_ssize_t pair, k, n_classes = pairs.n_classes, width = row_width(n_classes)
    cdef const double* p = doubles(accuracy, pairs.n_workers)
    table, padded_prior = new_table(pairs.size, width, False), zeros(width, cnp.NPY_FLOAT64)
    correct = new_table(pairs.size, 1, False)
    cdef double* rows = doubles(table, pairs.size * width)
    cdef double* n_correct = doubles(correct, pairs.size)
    cdef double right, wrong, smallest = 1, share = 1.0 / max(n_classes - 1, 1)
    for k in range(n_classes):
        doubles(padded_prior, width)[k] = doubles(prior, n_classes)[k]
    with nogil:
        for pair in range(pairs.size):
            right = p[pairs.workers[pair]]
            wrong = (1 - right) * share
            row_fill(rows + pair * width, wrong, width)
            rows[pair * width + pairs.labels[pair]] = right
            smallest = min(smallest, right, wrong)
    cdef Counts sums = table_step(shard, table, padded_prior, smallest, 1, write)
    cdef const double* counts = doubles(sums.by_pair, pairs.size * width)
    for pair in range(pairs.size):
        n_correct[pair] = counts[pair * width + pairs.labels[pair]]
    return Counts(correct, sums.by_state[:n_classes], sums.log_likelihood)


cdef Counts one_coin_by_votes(Shard shard, accuracy, prior, bint write):
    cdef Pairs pairs = shard.pairs
    cdef Py_ssize_t pair, w, k, n_classes = pairs.n_classes, n_workers = pairs.n_workers
    cdef const double* p = doubles(accuracy, n_workers)
    log_odds, log_prior = empty(pairs.size, cnp.NPY_FLOAT64), empty(n_classes, cnp.NPY_FLOAT64)
    scratch = empty(2 * n_workers, cnp.NPY_FLOAT64)
    cdef double* odds = doubles(log_odds, pairs.size)
    cdef double* log_right = doubles(scratch, 2 * n_workers)
    cdef double* log_wrong = log_right + n_workers
    cdef const double* count = shard.labels_by_pair()
    cdef double all_wrong = 0
    for k in range(n_classes):
        doubles(log_prior, n_classes)[k] = log(doubles(prior, n_classes)[k])
    with nogil:
        for w in range(n_workers):
            log_right[w], log_wrong[w] = p[w], (1 - p[w]) / (n_classes - 1)
        ds_log(log_right, 2 * n_workers)
        for pair in range(pairs.size):
            odds[pair] = log_right[pairs.workers[pair]] - log_wrong[pairs.workers[pair]]
            all_wrong += count[pair] * log_wrong[pairs.workers[pair]]
    cdef Counts sums = vote_step(shard, log_odds, log_prior, write)
    sums.log_likelihood += all_wrong
    return sums

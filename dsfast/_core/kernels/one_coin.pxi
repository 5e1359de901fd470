# The one-coin model: the projected M-step, its E-step, and the sums of the moment estimator.

# Up to this many classes a whole table row is one or two vectors, and table_step is faster.
cdef enum:
    FEW_CLASSES = 8


def projected_accuracy(Pairs pairs, correct, double projection):
    """The M-step: each worker's share of right labels, kept `projection` away from 0 and 1.

    A worker without labels gets one half.
    """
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


def one_coin_step(Shard shard, accuracy, prior, bint write=False):
    """One E-step for accuracies inside (0, 1), with the result as in vote_step."""
    if shard.pairs.n_classes > FEW_CLASSES:
        return one_coin_by_votes(shard, accuracy, prior, write)
    if shard.pairs.n_classes == 2 and shard.counts is None:
        return one_coin_by_odds(shard, accuracy, prior, write)
    return one_coin_by_table(shard, accuracy, prior, write)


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


def moment_sums(Shard shard):
    """For two classes: the five sums over tasks that the moment estimator needs."""
    cdef Rows rows = shard.rows
    moments = zeros(sizeof(MomentSums) // sizeof(double), cnp.NPY_FLOAT64)
    cdef MomentSums* sums = <MomentSums*>doubles(moments, len(moments))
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
    """The share of the second class and the starting accuracies. NaN where they do not exist."""
    cdef double share = moment_share(
        <MomentSums*>doubles(sums, sizeof(MomentSums) // sizeof(double)), unbiased
    )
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

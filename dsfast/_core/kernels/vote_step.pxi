# The E-step where a label speaks only for its own class, as in the one-coin model.
#
#     q[k] = softmax over k of log_prior[k] + sum of log_odds[pair] over the labels that say k
#
# It needs no table, so it costs labels + tasks * classes.

# Tasks go in blocks of about this many posteriors: one call of exp, all in the first cache.
cdef enum:
    BLOCK_VALUES = 1024


cdef double softmax_block(
    const Rows* rows, Py_ssize_t first, Py_ssize_t size, double* block, double* sums
) noexcept nogil:
    """Turn the log-weights of `size` tasks into posteriors. Returns their log-likelihood."""
    cdef Py_ssize_t i, k, width = row_width(rows.n_classes)
    cdef double top, tops = 0
    cdef double* q
    for i in range(size):
        q = block + i * width
        if gold_of(rows, first + i) >= 0:
            for k in range(width):
                if k != rows.gold[first + i]:
                    q[k] = -INFINITY
        top = row_max(q, width)
        row_shift(q, -top, width)
        tops += count_of(rows, first + i) * top
    ds_exp(block, size * width)
    for i in range(size):
        sums[i] = row_sum(block + i * width, width)
        row_scale(block + i * width, 1 / sums[i], width)
    return tops + sum_logs(sums, counts_from(rows, first), size)


def vote_step(Shard shard, log_odds, log_prior, bint write=False):
    """One E-step. Returns the expected right labels of each pair, and tasks in each class.

    The log-likelihood leaves out the terms that are the same for every class.
    With `write`, it stores the posteriors too.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t i, size, first = 0, n_classes = rows.n_classes, width = row_width(n_classes)
    cdef Py_ssize_t step = max(1, BLOCK_VALUES // width)
    cdef Counts sums = new_counts(shard.pairs.size, 1, width)
    cdef const double* odds = doubles(log_odds, shard.pairs.size)
    cdef const double* unpadded = doubles(log_prior, n_classes)
    cdef double* correct = doubles(sums.by_pair, shard.pairs.size)
    cdef double* by_state = doubles(sums.by_state, width)
    scratch = new_table(1, (step + 1) * width + step, False)
    cdef double* prior = doubles(scratch, (step + 1) * width + step)
    cdef double* block = prior + width
    cdef double* q
    cdef double count
    cdef int64_t e
    for i in range(width):
        prior[i] = unpadded[i] if i < n_classes else -INFINITY
    with nogil:
        while first < rows.size:
            size = min(step, rows.size - first)
            for i in range(size):
                q = block + i * width
                row_copy(q, prior, width)
                for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
                    q[rows.label[rows.codes[e]]] += odds[rows.codes[e]]
            sums.log_likelihood += softmax_block(&rows, first, size, block, block + step * width)
            for i in range(size):
                q = block + i * width
                count = count_of(&rows, first + i)
                row_add_scaled(by_state, q, count, width)
                for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
                    correct[rows.codes[e]] += count * q[rows.label[rows.codes[e]]]
                if write:
                    sum_subtypes(proba_of(&rows, first + i), q, n_classes, n_classes)
            first += size
    sums.by_state = sums.by_state[:n_classes]
    return sums

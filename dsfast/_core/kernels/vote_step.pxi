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
    cdef Py_ssize_t i, k, n_classes = rows.n_classes
    cdef double top, total, tops = 0
    cdef double* q
    for i in range(size):
        q = block + i * n_classes
        if gold_of(rows, first + i) >= 0:
            for k in range(n_classes):
                if k != rows.gold[first + i]:
                    q[k] = -INFINITY
        top = q[0]
        for k in range(1, n_classes):
            top = max(top, q[k])
        for k in range(n_classes):
            q[k] -= top
        tops += top
    ds_exp(block, size * n_classes)
    for i in range(size):
        q = block + i * n_classes
        total = 0
        for k in range(n_classes):
            total += q[k]
        sums[i] = total
        total = 1 / total
        for k in range(n_classes):
            q[k] *= total
    return tops + ds_sum_log(sums, size)


def vote_step(Shard shard, log_odds, log_prior, bint write=False):
    """One E-step. Returns counts[pair, 0], the expected right labels, and mass[class].

    The log-likelihood leaves out the terms that are the same for every class.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t i, k, size, first = 0, n_classes = rows.n_classes
    cdef Py_ssize_t step = max(1, BLOCK_VALUES // n_classes)
    cdef Totals totals = new_totals(shard.pairs.size, 1, n_classes)
    cdef const double* odds = doubles(log_odds, shard.pairs.size)
    cdef const double* prior = doubles(log_prior, n_classes)
    cdef double* hits = doubles(totals.counts, shard.pairs.size)
    cdef double* mass = doubles(totals.mass, n_classes)
    scratch = new_table(step, n_classes + 1, False)
    cdef double* block = doubles(scratch, step * (n_classes + 1))
    cdef double* q
    cdef int64_t e
    with nogil:
        while first < rows.size:
            size = min(step, rows.size - first)
            for i in range(size):
                q = block + i * n_classes
                for k in range(n_classes):
                    q[k] = prior[k]
                for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
                    q[rows.label[rows.codes[e]]] += odds[rows.codes[e]]
            totals.log_likelihood += softmax_block(
                &rows, first, size, block, block + step * n_classes
            )
            for i in range(size):
                q = block + i * n_classes
                for k in range(n_classes):
                    mass[k] += q[k]
                for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
                    hits[rows.codes[e]] += q[rows.label[rows.codes[e]]]
                if write:
                    sum_types(proba_of(&rows, first + i), q, n_classes, n_classes)
            first += size
    return totals

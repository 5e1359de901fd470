# The score test for tasks that differ in difficulty, under the one-coin model.
#
#     u = E[(right labels - sum of p) ** 2] - sum of p (1 - p),  over the task's posterior
#
# It is the slope of the task's log-likelihood in the variance of a shared offset to the log-odds.

def dispersion_sums(Shard shard, accuracy, weights):
    """The sums over tasks of u and of its square, from the stored posteriors."""
    cdef Rows rows = shard.rows
    cdef const double* p = doubles(accuracy, shard.pairs.n_workers)
    cdef const double* weight = worker_weights(shard.pairs, weights)
    scratch = zeros(rows.n_classes, cnp.NPY_FLOAT64)
    cdef double* votes = doubles(scratch, rows.n_classes)
    cdef Py_ssize_t row, k, w
    cdef int64_t e
    cdef double share, expected, u, total = 0, squares = 0
    with nogil:
        for row in range(rows.size):
            expected = u = 0
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                w = rows.worker[rows.codes[e]]
                share = 1 if weight == NULL else weight[w]
                votes[rows.label[rows.codes[e]]] += share
                expected += share * p[w]
                u -= share * p[w] * (1 - p[w])
            for k in range(rows.n_classes):
                u += proba_of(&rows, row)[k] * (votes[k] - expected) * (votes[k] - expected)
                votes[k] = 0
            total += count_of(&rows, row) * u
            squares += count_of(&rows, row) * u * u
    return total, squares

# KOS. With A = +1 or -1 for each label, which carries two messages:
#
#     y[label] = sum of A x over the other labels of its worker
#     x[label] = sum of A y over the other labels of its task

def kos_step(Shard shard, messages, totals, double scale, bint write):
    """Renew each label's x in place. Returns each worker's sum of A x, and the sum of x^2.

    `totals` are those sums from the last step, times `scale`. With `write`, the scaled y are taken
    for log-odds and the posteriors stored instead.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, n_workers = shard.pairs.n_workers
    cdef int64_t e, first = rows.indptr[0]
    cdef double* x = doubles(messages, rows.indptr[rows.size] - first)
    cdef const double* total = doubles(totals, n_workers)
    sums = zeros(n_workers, cnp.NPY_FLOAT64)
    cdef double* by_worker = doubles(sums, n_workers)
    cdef double sign, y, score, size, votes, squares = 0
    cdef double* q
    with nogil:
        for row in range(rows.size):
            score = size = votes = 0
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                sign = 2 * rows.label[rows.codes[e]] - 1
                y = total[rows.worker[rows.codes[e]]] - scale * sign * x[e - first]
                x[e - first] = sign * y
                score, size, votes = score + sign * y, size + fabs(y), votes + sign
            if write:
                q = proba_of(&rows, row)
                q[0], q[1] = 0, score + 1e-8 * votes  # the vote decides where the messages die out
                ds_softmax(q, 2)
                if gold_of(&rows, row) >= 0:
                    set_certain(q, 2, rows.gold[row])
                continue
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                y = score - x[e - first]
                if gold_of(&rows, row) >= 0:  # as if all its workers had been right
                    y = (2 * rows.gold[row] - 1) * size
                x[e - first] = y
                squares += count_of(&rows, row) * y * y
                by_worker[rows.worker[rows.codes[e]]] += (
                    count_of(&rows, row) * y * (2 * rows.label[rows.codes[e]] - 1)
                )
    return sums, squares

# The last step of `shrunk`: tempering its posteriors q with a vote v.
#
#     q = normalise((q + floor / K) ** model_power * (v + 1 / K) ** vote_power)

def blend_with_votes(Shard shard, weights, double model_power, double vote_power):
    """Replace the stored posteriors, given a weight for each pair."""
    cdef Rows rows = shard.rows
    cdef const double* weight = doubles(weights, shard.pairs.size)
    cdef Py_ssize_t i, k, size, n, first = 0, n_classes = rows.n_classes
    cdef Py_ssize_t step = max(1, BLOCK_VALUES // (3 * n_classes))
    scratch = new_table(3 * step, n_classes, False)
    cdef double* votes = doubles(scratch, 3 * step * n_classes)
    cdef double* logs = votes + step * n_classes
    cdef double* q
    cdef double even = 1.0 / n_classes
    with nogil:
        while first < rows.size:
            size = min(step, rows.size - first)
            n = size * n_classes
            for i in range(size):
                q = proba_of(&rows, first + i)
                tally_row(&rows, first + i, weight, votes + i * n_classes)
                for k in range(n_classes):
                    logs[i * n_classes + k] = q[k] + DS_BLEND_FLOOR * even
            for i in range(n):
                votes[i] += even
                logs[n + i] = votes[i]
            ds_log(logs, 2 * n)
            for i in range(n):
                logs[i] = model_power * logs[i] + vote_power * logs[n + i]
            ds_exp(logs, n)
            for i in range(size):
                if gold_of(&rows, first + i) < 0:
                    q = proba_of(&rows, first + i)
                    sum_subtypes(q, logs + i * n_classes, n_classes, n_classes)
                    normalise(q, n_classes)
            first += size

# Where the leave-one-out models start, for each pattern of the vote.

def vote_patterns(Shard shard, weights):
    """[row]: its stored posterior, and then its size, to which each label adds its weight."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, k, n_classes = rows.n_classes
    cdef const double* weight = worker_weights(shard.pairs, weights)
    table = new_table(rows.size, n_classes + 1, False)
    cdef double* out = doubles(table, rows.size * (n_classes + 1))
    cdef double size
    cdef int64_t e
    with nogil:
        for row in range(rows.size):
            size = rows.indptr[row + 1] - rows.indptr[row]
            if weight != NULL:
                size = 0
                for e in range(rows.indptr[row], rows.indptr[row + 1]):
                    size += weight[rows.worker[rows.codes[e]]]
            for k in range(n_classes):
                out[k] = proba_of(&rows, row)[k]
            out[n_classes] = size
            out += n_classes + 1
    return table


def break_ties(shares, prior):
    """A copy of shares[pattern, class] in which tied winners divide their share by the prior."""
    cdef Py_ssize_t i, k, size = len(shares), n_classes = len(prior)
    leaning = shares.copy()
    cdef double* q = doubles(leaning, size * n_classes)
    cdef const double* weight = doubles(prior, n_classes)
    cdef double level, share, total
    with nogil:
        for i in range(size):
            level, share, total = tie_level(q, n_classes), 0, 0
            for k in range(n_classes):
                share += q[k] * (q[k] >= level)
                total += weight[k] * (q[k] >= level)
            share /= total
            for k in range(n_classes):
                q[k] = weight[k] * share if q[k] >= level else q[k]
            q += n_classes
    return leaning


def split_among_tiers(shares, sizes, log_odds):
    """[pattern, state]: each class's share, divided by how many of the labels agree with it.

    log_odds: float64[tier], of a right label
    """
    cdef Py_ssize_t i, h, k, size = len(sizes), n_tiers = len(log_odds), n_classes = shares.shape[1]
    cdef Py_ssize_t n_states = n_tiers * n_classes
    cdef const double* share = doubles(shares, size * n_classes)
    cdef const double* n_labels = doubles(sizes, size)
    cdef const double* odds = doubles(log_odds, n_tiers)
    starts, scratch = new_table(size, n_states, False), new_table(2, n_tiers, False)
    cdef double* start = doubles(starts, size * n_states)
    cdef double* agreeing = doubles(scratch, 2 * n_tiers)
    cdef double* any_label = agreeing + n_tiers
    cdef double* q
    cdef double top, total
    with nogil:
        for h in range(n_tiers):
            agreeing[h], any_label[h] = odds[h] + log(n_classes - 1), -log(1 + exp(odds[h]))
        for i in range(size):
            for k in range(n_classes):
                q, top = start + i * n_states + k, -INFINITY
                for h in range(n_tiers):
                    total = n_labels[i] * (share[i * n_classes + k] * agreeing[h] + any_label[h])
                    q[h * n_classes], top = total, max(top, total)
                for h in range(n_tiers):
                    q[h * n_classes] -= top
        ds_exp(start, size * n_states)
        for i in range(size):
            for k in range(n_classes):
                q, total = start + i * n_states + k, 0
                for h in range(n_tiers):
                    total += q[h * n_classes]
                total = share[i * n_classes + k] / total
                for h in range(n_tiers):
                    q[h * n_classes] *= total
    return starts

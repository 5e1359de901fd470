# The end of the default's fit: how far workers err together, and the answers tempered by that.

cdef void dependence_rows(
    Narrow* kind, Rows rows, const double* z, const double* table, double* sums, double* scratch
) noexcept nogil:
    """The products of two sources' terms are the square of their sum, less their own squares."""
    cdef Narrow[4] local
    cdef Py_ssize_t row, k, w, width = fixed_width(kind, row_width(rows.n_classes))
    cdef double* expected = local_rows(&local[0], scratch + 2 * width)
    cdef double* squares = expected + width
    cdef double* deviation = expected + 2 * width
    cdef double* variance = expected + 3 * width
    cdef double* votes = scratch
    cdef const double* r
    cdef int64_t e, first, stop
    cdef double weight, own, size, shared, most
    for row in range(rows.size):
        r, first, size, shared = z + row * width, rows.indptr[row], 0, 0
        row_fill(expected, 0, 4 * width)
        while first < rows.indptr[row + 1]:  # a source at a time
            w, stop, own = rows.worker[rows.codes[first]], first + 1, weight_of(&rows, first)
            while stop < rows.indptr[row + 1] and rows.worker[rows.codes[stop]] == w:
                own += weight_of(&rows, stop)
                stop += 1
            row_add_moments(expected, squares, table + 2 * w * width, own, width)
            row_add_moments(deviation, variance, table + (2 * w + 1) * width, own, width)
            for e in range(first, stop):
                k, weight = rows.label[rows.codes[e]], weight_of(&rows, e)
                votes[k] += weight
                shared -= r[k] * weight * (weight - 2 * own * table[2 * w * width + k])
            size += own
            first = stop
        most = 0
        for k in range(rows.n_classes):
            shared += r[k] * ((votes[k] - expected[k]) * (votes[k] - expected[k]) - squares[k])
            most += r[k] * (deviation[k] * deviation[k] - variance[k])
            votes[k] = 0
        weight = count_of(&rows, row) / size
        sums[0] += weight * shared
        sums[1] += weight * shared * shared / size
        sums[2] += weight * most


def dependence_sums(Shard shard, Responsibilities state not None, accuracies):
    """Sums over tasks, given accuracies[source, class] and each task's posterior z.

    They are of u, the products of two sources' residuals over the task's number of votes; of its
    square; and of what it would be if their errors had a correlation of 1.
    """
    cdef Py_ssize_t w, k, n_sources = shard.pairs.n_workers, width = row_width(shard.rows.n_classes)
    cdef const double* z = doubles(state.z, shard.rows.size * width)
    cdef const double* accuracy = doubles(accuracies, n_sources * width)
    by_source, spare = new_table(n_sources, 2 * width, False), new_table(6, width, True)
    totals = zeros(3, cnp.NPY_FLOAT64)
    cdef double* table = doubles(by_source, 2 * n_sources * width)
    cdef double* scratch = doubles(spare, 6 * width)
    cdef double* sums = doubles(totals, 3)
    cdef double p
    with nogil:
        for w in range(n_sources):
            for k in range(width):
                p = table[2 * w * width + k] = accuracy[w * width + k]
                table[(2 * w + 1) * width + k] = sqrt(max(p * (1 - p), 0.0))
        if width == 2:
            dependence_rows(<Row2*>NULL, shard.rows, z, table, sums, scratch)
        elif width == 4:
            dependence_rows(<Row4*>NULL, shard.rows, z, table, sums, scratch)
        else:
            dependence_rows(<AnyRow*>NULL, shard.rows, z, table, sums, scratch)
    return totals


def temper(
    Shard shard, guess, double saturation, double vote_power, double vote_share, double guess_share
):
    """Replace each task's stored log-weights with its answer, as the scorer's tempered node does.

    With n votes, of which V[k] are for k:

        v = (V + guess) / (n + 1)
        u = softmax(log-weights / (1 + saturation * (n - 1)) + vote_power * log v)
        q = (1 - vote_share - guess_share) * u + vote_share * v + guess_share * guess
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t i, k, size, first = 0, n_classes = rows.n_classes
    cdef Py_ssize_t step = max(1, BLOCK_VALUES // (2 * n_classes))
    cdef const double* guessed = doubles(guess, n_classes)
    scratch = new_table(step, 2 * n_classes + 1, False)
    cdef double* all_votes = doubles(scratch, step * (2 * n_classes + 1))
    cdef double* all_logs = all_votes + step * n_classes
    cdef double* coolness = all_logs + step * n_classes
    cdef double* votes
    cdef double* logs
    cdef double* q
    cdef int64_t e
    cdef double n, top, scale
    with nogil:
        while first < rows.size:
            size = min(step, rows.size - first)
            for i in range(size):
                votes, logs, n = all_votes + i * n_classes, all_logs + i * n_classes, 0
                for k in range(n_classes):
                    votes[k] = guessed[k]
                for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
                    votes[rows.label[rows.codes[e]]] += weight_of(&rows, e)
                    n += weight_of(&rows, e)
                scale, coolness[i] = 1 / (n + 1), 1 / (1 + saturation * (n - 1))
                for k in range(n_classes):
                    logs[k] = votes[k] = votes[k] * scale
            ds_log(all_logs, size * n_classes)
            for i in range(size):
                q, logs, top = proba_of(&rows, first + i), all_logs + i * n_classes, -INFINITY
                for k in range(n_classes):
                    logs[k] = coolness[i] * q[k] + vote_power * logs[k]
                    top = max(top, logs[k])
                for k in range(n_classes):
                    logs[k] -= top
            ds_exp(all_logs, size * n_classes)
            for i in range(size):
                q, scale = proba_of(&rows, first + i), 0
                votes, logs = all_votes + i * n_classes, all_logs + i * n_classes
                for k in range(n_classes):
                    scale += logs[k]
                scale = (1 - vote_share - guess_share) / scale
                for k in range(n_classes):
                    q[k] = scale * logs[k] + vote_share * votes[k] + guess_share * guessed[k]
                if gold_of(&rows, first + i) >= 0:
                    set_certain(q, n_classes, rows.gold[first + i])
            first += size

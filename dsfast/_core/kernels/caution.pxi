# The end of the default's fit: how far workers err together, and the answers tempered by that.

cdef struct Tempering:
    ds_tempering settings
    const double* identity  # [label, width]
    double* guess           # [width]; 1 in the padding
    double* spare           # [width]
    double* votes           # [task of the block, width], as are the logs
    double* logs


cdef void dependence_rows(
    Narrow* kind, Rows rows, const double* z, const double* table, const double* identity,
    double* sums, double* scratch,
) noexcept nogil:
    """The products of two sources' terms are the square of their sum, less their own squares."""
    cdef Narrow[5] local
    cdef Py_ssize_t row, w, width = fixed_width(kind, row_width(rows.n_classes))
    cdef double* residuals = local_rows(&local[0], scratch)
    cdef double* squares = residuals + width
    cdef double* deviation = residuals + 2 * width
    cdef double* variance = residuals + 3 * width
    cdef double* own = residuals + 4 * width
    cdef const double* said
    cdef int64_t e, stop
    cdef double votes, size, shared, weight, total = 0, total_square = 0, most = 0
    for row in range(rows.size):
        e, stop = rows.indptr[row], rows.indptr[row + 1]
        row_fill(residuals, 0, 4 * width)
        if row < rows.n_plain:
            size = stop - e
            for e in range(rows.indptr[row], stop):
                w, said = rows.worker[rows.codes[e]], identity + rows.label[rows.codes[e]] * width
                row_difference(own, said, table + 2 * w * width, width)
                row_add_moments(residuals, squares, own, 1, width)
                row_add_moments(deviation, variance, table + (2 * w + 1) * width, 1, width)
        else:
            size = 0
            while e < stop:  # a source at a time
                w, votes = rows.worker[rows.codes[e]], 0
                row_fill(own, 0, width)
                while e < stop and rows.worker[rows.codes[e]] == w:
                    said = identity + rows.label[rows.codes[e]] * width
                    row_add_scaled(own, said, weight_of(&rows, e), width)
                    votes += weight_of(&rows, e)
                    e += 1
                row_add_scaled(own, table + 2 * w * width, -votes, width)
                row_add_moments(residuals, squares, own, 1, width)
                row_add_moments(deviation, variance, table + (2 * w + 1) * width, votes, width)
                size += votes
        weight = count_of(&rows, row) / size
        shared = cross_products(residuals, squares, z + row * width, width)
        total += weight * shared
        total_square += weight * shared * shared / size
        most += weight * cross_products(deviation, variance, z + row * width, width)
    sums[0], sums[1], sums[2] = total, total_square, most


cdef inline double cross_products(
    double* sums, const double* squares, const double* z, Py_ssize_t width
) noexcept nogil:
    """The mean under z of sums ** 2 - squares. It overwrites the sums."""
    row_multiply(sums, sums, width)
    row_difference(sums, sums, squares, width)
    row_multiply(sums, z, width)
    return row_sum(sums, width)


def dependence_sums(Shard shard, Responsibilities state not None, accuracies):
    """Sums over tasks, given accuracies[source, class] and each task's posterior z.

    They are of u, the products of two sources' residuals over the task's number of votes; of its
    square; and of what it would be if their errors had a correlation of 1.
    """
    cdef Py_ssize_t w, k, n_sources = shard.pairs.n_workers, width = row_width(shard.rows.n_classes)
    cdef const double* z = doubles(state.z, shard.rows.size * width)
    cdef const double* accuracy = doubles(accuracies, n_sources * width)
    by_source, spare = new_table(n_sources, 2 * width, False), new_table(5, width, False)
    totals, identities = empty(3, cnp.NPY_FLOAT64), identity_table(shard.rows.n_classes)
    cdef double* table = doubles(by_source, 2 * n_sources * width)
    cdef const double* identity = doubles(identities, shard.rows.n_classes * width)
    cdef double* scratch = doubles(spare, 5 * width)
    cdef double* sums = doubles(totals, 3)
    cdef double p
    with nogil:
        for w in range(n_sources):
            for k in range(width):
                p = table[2 * w * width + k] = accuracy[w * width + k]
                table[(2 * w + 1) * width + k] = sqrt(max(p * (1 - p), 0.0))
        if width == 2:
            dependence_rows(<Row2*>NULL, shard.rows, z, table, identity, sums, scratch)
        elif width == 4:
            dependence_rows(<Row4*>NULL, shard.rows, z, table, identity, sums, scratch)
        else:
            dependence_rows(<AnyRow*>NULL, shard.rows, z, table, identity, sums, scratch)
    return totals


cdef object read_tempering(Tempering* tempering, Py_ssize_t n_classes, settings):
    """From (guess, saturation, vote_power, vote_share, guess_share).

    The result is scratch memory that must outlive `tempering`.
    """
    cdef Py_ssize_t k, width = row_width(n_classes)
    cdef const double* guess = doubles(settings[0], n_classes)
    tempering.settings = ds_tempering(settings[1], settings[2], settings[3], settings[4])
    identity, scratch = identity_table(n_classes), new_table(2 * BLOCK_ROWS + 2, width, False)
    tempering.identity = doubles(identity, n_classes * width)
    tempering.votes = doubles(scratch, (2 * BLOCK_ROWS + 2) * width)
    tempering.logs = tempering.votes + BLOCK_ROWS * width
    tempering.guess = tempering.logs + BLOCK_ROWS * width
    tempering.spare = tempering.guess + width
    for k in range(width):
        tempering.guess[k] = guess[k] if k < n_classes else 1
    return identity, scratch


cdef void temper_block(
    Row* kind, Rows rows, Tempering by, double* block, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Store the answers of tasks with the log-weights in `block`, as the scorer's tempered node.

    With n votes, of which V[k] are for k:

        v = (V + guess) / (n + 1)
        u = softmax(log-weights / (1 + saturation * (n - 1)) + vote_power * log v)
        q = (1 - vote_share - guess_share) * u + vote_share * v + guess_share * guess

    A task's greatest log-weight must be from -600 to 600.
    """
    cdef Row local_row
    cdef Py_ssize_t i, width = fixed_width(kind, row_width(rows.n_classes))
    cdef double* row = local_rows(&local_row, by.spare)
    cdef double[BLOCK_ROWS] scale
    cdef const double* said
    cdef double* q
    cdef int64_t e
    cdef ds_tempering it = by.settings
    cdef double n, own_share = 1 - it.vote_share - it.guess_share
    for i in range(size):
        row_copy(row, by.guess, width)
        n = rows.indptr[first + i + 1] - rows.indptr[first + i]
        for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
            said = by.identity + rows.label[rows.codes[e]] * width
            if first + i < rows.n_plain:
                row_add(row, said, width)
            else:
                row_add_scaled(row, said, weight_of(&rows, e), width)
                n += weight_of(&rows, e) - 1
        row_copy(by.votes + i * width, row, width)
        row_copy(by.logs + i * width, row, width)
        row_scale(block + i * width, 1 / (1 + it.saturation * (n - 1)), width)
        scale[i] = it.vote_share / (n + 1)
    ds_log(by.logs, size * width)
    row_add_scaled(block, by.logs, it.vote_power, size * width)
    ds_exp(block, size * width)
    for i in range(size):
        q = placed_proba(&rows, first + i)
        row_scaled(row, block + i * width, own_share / row_sum(block + i * width, width), width)
        row_add_scaled(row, by.votes + i * width, scale[i], width)
        row_add_scaled(row, by.guess, it.guess_share, width)
        if gold_of(&rows, first + i) >= 0:
            set_certain(q, rows.n_classes, rows.gold[first + i])
        elif rows.n_classes == width:
            row_copy(q, row, width)
        else:
            row_copy(block + i * width, row, width)
            sum_subtypes(q, block + i * width, rows.n_classes, rows.n_classes)

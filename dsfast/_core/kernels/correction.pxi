# An audit's correction of the posteriors p, for a task with m labels:
#
#     q = softmax(power * log(p + 0.001 / K) + p @ mixing + sum of table[pair] / sqrt(m))

cdef struct Terms:
    const double* mixing    # [class, width]; it has no rows where there are many classes
    const double* table     # [pair, width]
    Py_ssize_t n_mixed, width


cdef void write_logs(const Rows* rows, Py_ssize_t first, Py_ssize_t size, double* z) noexcept nogil:
    """z[task, width] = log(p + 0.001 / K), and 0 in the padding."""
    cdef Py_ssize_t i, k, width = row_width(rows.n_classes)
    cdef double even = 1.0 / rows.n_classes
    row_fill(z, 1, size * width)
    for i in range(size):
        for k in range(rows.n_classes):
            z[i * width + k] = proba_of(rows, first + i)[k] + DS_CORRECTION_FLOOR * even
    ds_log(z, size * width)


cdef inline double label_scale(const Rows* rows, Py_ssize_t row) noexcept nogil:
    return 1 / sqrt(max(rows.indptr[row + 1] - rows.indptr[row], 1))


cdef inline void add_terms_of(
    Row* kind, Rows rows, Terms terms, Py_ssize_t first, Py_ssize_t size, double* scores,
    double* spare,
) noexcept nogil:
    cdef Row local_sum
    cdef Py_ssize_t row, j, width = fixed_width(kind, terms.width)
    cdef double* total = local_rows(&local_sum, spare)
    cdef int64_t e
    for row in range(first, first + size):
        row_fill(total, 0, width)
        for e in range(rows.indptr[row], rows.indptr[row + 1]):
            row_add(total, terms.table + rows.codes[e] * width, width)
        row_scale(total, label_scale(&rows, row), width)
        for j in range(terms.n_mixed):
            row_add_scaled(total, terms.mixing + j * width, proba_of(&rows, row)[j], width)
        row_add(scores + (row - first) * width, total, width)


cdef void add_terms(
    Rows rows, Terms terms, Py_ssize_t first, Py_ssize_t size, double* scores, double* spare
) noexcept nogil:
    """Add the terms in `mixing` and `table` to scores[task, width]."""
    if terms.width == 2:
        add_terms_of(<Row2*>NULL, rows, terms, first, size, scores, spare)
    elif terms.width == 4:
        add_terms_of(<Row4*>NULL, rows, terms, first, size, scores, spare)
    elif terms.width == 8:
        add_terms_of(<Row8*>NULL, rows, terms, first, size, scores, spare)
    elif terms.width == 16:
        add_terms_of(<Row16*>NULL, rows, terms, first, size, scores, spare)
    else:
        add_terms_of(<AnyRow*>NULL, rows, terms, first, size, scores, spare)


cdef void rule_out_padding(double* scores, Py_ssize_t size, Py_ssize_t n_classes) noexcept nogil:
    cdef Py_ssize_t i, k, width = row_width(n_classes)
    for k in range(n_classes, width):
        for i in range(size):
            scores[i * width + k] = -INFINITY


def correct_posteriors(Shard shard, double power, mixing, table):
    """Replace the stored posteriors. The two tables are padded, and a row may have no labels."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t i, size, first = 0, n_classes = rows.n_classes, width = row_width(n_classes)
    cdef Py_ssize_t step = max(1, BLOCK_VALUES // width), n_mixed = n_classes if len(mixing) else 0
    cdef Terms terms = Terms(
        doubles(mixing, n_mixed * width), doubles(table, shard.pairs.size * width), n_mixed, width
    )
    scratch = new_table(1, (step + 1) * width + step, False)
    cdef double* block = doubles(scratch, (step + 1) * width + step)
    with nogil:
        while first < rows.size:
            size = min(step, rows.size - first)
            write_logs(&rows, first, size, block)
            row_scale(block, power, size * width)
            add_terms(rows, terms, first, size, block, block + step * width)
            rule_out_padding(block, size, n_classes)
            softmax_block(&rows, first, size, block, block + (step + 1) * width)
            for i in range(size):
                sum_subtypes(proba_of(&rows, first + i), block + i * width, n_classes, n_classes)
            first += size

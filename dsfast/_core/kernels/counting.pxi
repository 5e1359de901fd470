# Adding the rows' posteriors to the counts, and their likelihoods to a log-likelihood.

cdef enum:
    # Rows of a table larger than the cache are fetched this many labels ahead.
    LOOK_AHEAD = 8
    CACHED_VALUES = 1 << 17
    # Tasks go through a kernel's loops in blocks that stay in the first cache.
    BLOCK_ROWS = 32


cdef inline bint are_alike(const Rows* rows, Py_ssize_t row, Py_ssize_t size) noexcept nogil:
    """Whether `size` rows from this one on have one length."""
    cdef const int64_t* start = rows.indptr + row
    cdef Py_ssize_t g
    if row + size > rows.size:
        return False
    for g in range(1, size):
        if start[g + 1] - start[g] != start[1] - start[0]:
            return False
    return True


cdef inline Py_ssize_t pair_ahead(const Rows* rows, int64_t label) noexcept nogil:
    return rows.codes[min(label + LOOK_AHEAD, rows.indptr[rows.size] - 1)]


cdef inline void scatter(
    Row* kind, Group* _group, const Rows* rows, Py_ssize_t row, double* counts, const double* q,
    Py_ssize_t any_width,
) noexcept nogil:
    """Add each task's q to the counts of its labels.

    Codes are read several at a time, since a read after a write to the counts must wait.
    """
    cdef Py_ssize_t g, width = fixed_width(kind, any_width)
    cdef Py_ssize_t[4] at
    cdef int64_t e = 0, first = rows.indptr[row], n = rows.indptr[row + 1] - first
    cdef const int32_t* codes = rows.codes + first
    if Row is AnyRow:
        for e in range(n):
            row_add_fetching(
                counts + codes[e] * width, q, counts + pair_ahead(rows, first + e) * width, width
            )
    else:
        if Group is One:
            while e + 4 <= n:
                for g in range(4):
                    at[g] = codes[e + g]
                for g in range(4):
                    row_add(counts + at[g] * width, q, width)
                e += 4
        while e < n:
            for g in range(<Py_ssize_t>sizeof(Group)):
                at[g] = codes[g * n + e]
            for g in range(<Py_ssize_t>sizeof(Group)):
                row_add(counts + at[g] * width, q + g * width, width)
            e += 1


cdef void count_block(
    Row* kind, Rows rows, double* counts, const double* block, Py_ssize_t first, Py_ssize_t size,
    Py_ssize_t any_width, double* spare,
) noexcept nogil:
    """Scatter block[i] for the row first + i, once for each task that it stands for."""
    cdef Row[4] local_q
    cdef Py_ssize_t g, i = 0, width = fixed_width(kind, any_width)
    cdef double* q = local_rows(&local_q[0], spare)
    cdef int64_t e
    if first + size > rows.n_plain:
        for i in range(size):
            row_scaled(q, block + i * width, count_of(&rows, first + i), width)
            for e in range(rows.indptr[first + i], rows.indptr[first + i + 1]):
                row_add_scaled(counts + rows.codes[e] * width, q, weight_of(&rows, e), width)
        return
    while i < size:
        if Row is not Row16 and Row is not AnyRow:
            if i + 4 <= size and are_alike(&rows, first + i, 4):
                for g in range(4):
                    row_scaled(
                        q + g * width, block + (i + g) * width, count_of(&rows, first + i + g),
                        width,
                    )
                scatter(kind, <Four*>NULL, &rows, first + i, counts, q, width)
                i += 4
                continue
        row_scaled(q, block + i * width, count_of(&rows, first + i), width)
        scatter(kind, <One*>NULL, &rows, first + i, counts, q, width)
        i += 1


cdef double sum_logs(double* values, const double* counts, Py_ssize_t size) noexcept nogil:
    """The sum of count * log(value), where counts may be NULL. It may overwrite the values."""
    cdef Py_ssize_t i
    cdef double total = 0
    if counts == NULL:
        return ds_sum_log(values, size)
    ds_log(values, size)
    for i in range(size):
        total += counts[i] * values[i]
    return total


cdef inline const double* counts_from(const Rows* rows, Py_ssize_t first) noexcept nogil:
    if rows.count == NULL:
        return NULL
    return rows.count + first

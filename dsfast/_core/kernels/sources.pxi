# The default's view of the labels, in which a worker or a group of copies is one source.

cdef enum:
    FEW_CODES = 16


cdef int compare_codes(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef inline void sort_codes(int32_t* code, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    if size > FEW_CODES:
        qsort(code, size, sizeof(int32_t), compare_codes)
        return
    for i in range(1, size):
        while i and code[i - 1] > code[i]:
            code[i - 1], code[i] = code[i], code[i - 1]
            i -= 1


cdef struct Merging:
    const int32_t* at       # [worker's pair]: its pair among the sources'
    const int32_t* source   # [source's pair]
    const double* worth     # [source]
    int32_t* by_pair        # the labels on the task at hand, as is by_source
    int32_t* by_source


cdef Py_ssize_t merge_row(
    Merging by, const int32_t* given, Py_ssize_t size, int32_t* code, double* weight
) noexcept nogil:
    """Write a row's codes and weights, and return their number. It clears the tallies again."""
    cdef Py_ssize_t e, pair, first, n = 0
    cdef double n_given
    for e in range(size):
        by.by_source[by.source[by.at[given[e]]]] += 1
    for e in range(size):
        pair = by.at[given[e]]
        code[n], weight[n] = pair, 1
        n += by.by_source[by.source[pair]] == 1
    first = n
    for e in range(first):
        by.by_source[by.source[code[e]]] = 0
    for e in range(size):
        pair = by.at[given[e]]
        if by.by_source[by.source[pair]]:
            code[n] = pair
            by.by_pair[pair] += 1
            n += by.by_pair[pair] == 1
    sort_codes(code + first, n - first)
    for e in range(first, n):
        n_given = by.by_source[by.source[code[e]]]
        weight[e] = by.by_pair[code[e]] * min(n_given, by.worth[by.source[code[e]]]) / n_given
    for e in range(first, n):
        by.by_pair[code[e]] = by.by_source[by.source[code[e]]] = 0
    return n


def merge_sources(Shard shard, Pairs sources, pair_at, worths):
    """The shard's rows with one label for each source and class on a task.

    pair_at[pair] is its pair among the sources', and a source's labels on a task are together
    worth at most worths[source]. Returns indptr and codes, each row's place in the shard, and then
    the weights of all rows but the first n_plain, and that number. In those first rows no source
    repeats. In the others the sources with one label come first, and the rest go by source.
    """
    cdef Rows rows = shard.rows
    cdef int64_t e, n = 0, size = rows.indptr[rows.size] - rows.indptr[0]
    indptr, codes = empty(rows.size + 1, cnp.NPY_INT64), empty(size, cnp.NPY_INT32)
    places = empty(rows.size, cnp.NPY_INT32)
    scratch = zeros(sources.size + 2 * sources.n_workers, cnp.NPY_INT32)
    cdef int64_t* start = int64s(indptr, rows.size + 1)
    cdef int32_t* code = int32s(codes, size)
    cdef int32_t* place = int32s(places, rows.size)
    cdef int32_t* latest = int32s(scratch, sources.size + 2 * sources.n_workers)
    cdef Merging by = Merging(
        int32s(pair_at, shard.pairs.size), sources.workers, doubles(worths, sources.n_workers),
        latest + 2 * sources.n_workers, latest + sources.n_workers,
    )
    cdef Py_ssize_t row, pair, length, n_plain = 0, first_merged = rows.size
    cdef bint repeats
    start[0] = 0
    with nogil:
        for row in range(rows.size):
            repeats, length = False, rows.indptr[row + 1] - rows.indptr[row]
            for e in range(length):
                pair = code[n + e] = by.at[rows.codes[rows.indptr[row] + e]]
                repeats |= latest[by.source[pair]] == row + 1
                latest[by.source[pair]] = row + 1
            if repeats:
                first_merged -= 1
                place[first_merged] = row
            else:
                n += length
                place[n_plain], start[n_plain + 1] = row, n
                n_plain += 1
    weights = empty(size - n, cnp.NPY_FLOAT64)
    cdef double* weight = doubles(weights, size - n)
    with nogil:
        for row in range(n_plain, rows.size):
            e = rows.indptr[place[row]]
            length = merge_row(by, rows.codes + e, rows.indptr[place[row] + 1] - e, code + n, weight)
            n, weight = n + length, weight + length
            start[row + 1] = n
    return indptr, codes[:n], places, weights[:n - start[n_plain]], n_plain


def count_votes(Shard shard):
    """The votes by pair, by source, and by source those that met another source or gold."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, source, n_sources = shard.pairs.n_workers
    by_pair = zeros(shard.pairs.size, cnp.NPY_FLOAT64)
    by_source, met = zeros(n_sources, cnp.NPY_FLOAT64), zeros(n_sources, cnp.NPY_FLOAT64)
    cdef double* given = doubles(by_pair, shard.pairs.size)
    cdef double* votes = doubles(by_source, n_sources)
    cdef double* checked = doubles(met, n_sources)
    cdef int64_t e, first, stop
    cdef double count
    with nogil:
        for row in range(rows.size):
            first, stop, count = rows.indptr[row], rows.indptr[row + 1], count_of(&rows, row)
            for e in range(first, stop):
                given[rows.codes[e]] += count * weight_of(&rows, e)
            source = rows.worker[rows.codes[first]]
            if source == rows.worker[rows.codes[stop - 1]] and gold_of(&rows, row) < 0:
                for e in range(first, stop):
                    checked[source] -= count * weight_of(&rows, e)
        for e in range(shard.pairs.size):
            votes[rows.worker[e]] += given[e]
        for source in range(n_sources):
            checked[source] = max(checked[source] + votes[source], 0.0)
    return by_pair, by_source, met


cdef inline double meet_on_task(
    const Rows* rows, Py_ssize_t row, bint is_plain, const double* sides, double* votes,
    double* by_pair,
) noexcept nogil:
    """Add to by_pair[pair, 4], and return the meetings within the group if an outsider is there."""
    cdef int64_t e, first = rows.indptr[row], stop = rows.indptr[row + 1]
    cdef double[2] total = [0, 0]
    cdef double[2] own, others
    cdef double weight = 1, squares = 0, count = count_of(rows, row)
    cdef Py_ssize_t pair
    for e in range(first, stop):
        pair = rows.codes[e]
        if not is_plain:
            weight = weight_of(rows, e)
            squares += weight * weight * sides[2 * pair + 1]
        row_scaled(own, sides + 2 * pair, weight, 2)
        row_add(votes + 2 * rows.label[pair], own, 2)
        row_add(total, own, 2)
    for e in range(first, stop):
        pair = rows.codes[e]
        if not is_plain:
            weight = weight_of(rows, e)
        row_scaled(own, sides + 2 * pair, weight, 2)
        row_difference(others, total, own, 2)
        row_add_scaled(by_pair + 4 * pair, others, count * weight, 2)
        row_difference(others, votes + 2 * rows.label[pair], own, 2)
        row_add_scaled(by_pair + 4 * pair + 2, others, count * weight, 2)
    if rows.n_classes <= 4:
        row_fill(votes, 0, 8)
    else:
        for e in range(first, stop):
            row_fill(votes + 2 * rows.label[rows.codes[e]], 0, 2)
    return count * (total[1] * total[1] - (total[1] if is_plain else squares)) * (total[0] > 0)


def meet_bloc(Shard shard, members):
    """How each source meets a group, given members[source], which is 1 inside it and 0 outside.

    Returns [source, 4]: the other votes on its tasks from outside and from inside, and then those
    of each that agree with it. Then the meetings within the group that an outsider is at.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, pair, n_sources = shard.pairs.n_workers, n_pairs = shard.pairs.size
    cdef const int32_t* member = int32s(members, n_sources)
    table = new_table(n_sources, 4, True)
    scratch = new_table(3 * n_pairs + rows.n_classes + 4, 2, True)
    cdef double* sums = doubles(table, 4 * n_sources)
    cdef double* by_pair = doubles(scratch, 6 * n_pairs + 2 * rows.n_classes + 8)
    cdef double* sides = by_pair + 4 * n_pairs
    cdef double* votes = sides + 2 * n_pairs
    cdef double joined = 0
    with nogil:
        for pair in range(n_pairs):
            sides[2 * pair + member[rows.worker[pair]]] = 1
        for row in range(rows.n_plain):
            joined += meet_on_task(&rows, row, True, sides, votes, by_pair)
        for row in range(rows.n_plain, rows.size):
            joined += meet_on_task(&rows, row, False, sides, votes, by_pair)
        for pair in range(n_pairs):
            row_add(sums + 4 * rows.worker[pair], by_pair + 4 * pair, 4)
    return table, joined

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
    int32_t* by_source      # its labels on the task at hand


cdef Py_ssize_t merge_row(
    Merging by, const int32_t* given, Py_ssize_t size, int32_t* code, double* weight
) noexcept nogil:
    """Write a row's codes and weights, and return their number. Both have room for `size`."""
    cdef Py_ssize_t e, pair, source, first = 0, last = size, n
    cdef int32_t n_given
    for e in range(size):
        by.by_source[by.source[by.at[given[e]]]] += 1
    for e in range(size):  # the sources with one label go to the front, and the others to the back
        pair = code[first] = code[last - 1] = by.at[given[e]]
        n_given, weight[e] = by.by_source[by.source[pair]], 1
        first, last = first + (n_given == 1), last - (n_given > 1)
    sort_codes(code + first, size - first)
    n = first
    for e in range(first, size):
        if e > first and code[e] == code[n - 1]:
            weight[n - 1] += 1
        else:
            code[n] = code[e]
            n += 1
    for e in range(first, n):
        source = by.source[code[e]]
        weight[e] = weight[e] * min(by.by_source[source], by.worth[source]) / by.by_source[source]
    for e in range(n):
        by.by_source[by.source[code[e]]] = 0
    return n


def merge_sources(Shard shard, Pairs sources, pair_at, worths):
    """The shard's rows with one label for each source and class on a task.

    pair_at[pair] is its pair among the sources', and a source's labels on a task are together
    worth at most worths[source]. Returns indptr and codes, each row's place in the shard, and then
    the weights of all rows but the first n_plain, and that number. In those first rows no source
    repeats. In the others the sources with one label come first, and the rest go by source.
    """
    cdef Rows rows = shard.rows
    cdef int64_t e, stop, n = 0, size = rows.indptr[rows.size] - rows.indptr[0]
    indptr, codes = empty(rows.size + 1, cnp.NPY_INT64), empty(size, cnp.NPY_INT32)
    places = empty(rows.size, cnp.NPY_INT32)
    scratch = zeros(2 * sources.n_workers, cnp.NPY_INT32)
    cdef int64_t* start = int64s(indptr, rows.size + 1)
    cdef int32_t* code = int32s(codes, size)
    cdef int32_t* place = int32s(places, rows.size)
    cdef int32_t* latest = int32s(scratch, 2 * sources.n_workers)
    cdef Merging by = Merging(
        int32s(pair_at, shard.pairs.size), sources.workers, doubles(worths, sources.n_workers),
        latest + sources.n_workers,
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
            e, stop = rows.indptr[place[row]], rows.indptr[place[row] + 1]
            length = merge_row(by, rows.codes + e, stop - e, code + n, weight)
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


cdef struct Bloc:
    const double* sides     # [source, 2]: 1 where it is, outside or inside
    double* votes           # [task of the block, class, 2]
    double* sums            # [source, 4]


cdef inline double meet_in_block(
    const Rows* rows, Bloc by, Py_ssize_t first, Py_ssize_t stop, bint are_plain
) noexcept nogil:
    """Add to the sums, and return the meetings within the group that an outsider is at.

    All the tasks are tallied before any tally is read, so that no read waits for a write.
    """
    cdef double[2 * BLOCK_ROWS] totals
    cdef double[2] total, own
    cdef double* votes
    cdef double count, squares, weight = 1, joined = 0
    cdef Py_ssize_t row, w, pair
    cdef int64_t e
    for row in range(first, stop):
        votes, squares = by.votes + 2 * (row - first) * rows.n_classes, 0
        row_fill(total, 0, 2)
        for e in range(rows.indptr[row], rows.indptr[row + 1]):
            pair = rows.codes[e]
            if not are_plain:
                weight = weight_of(rows, e)
                squares += weight * weight * by.sides[2 * rows.worker[pair] + 1]
            row_scaled(own, by.sides + 2 * rows.worker[pair], weight, 2)
            row_add(votes + 2 * rows.label[pair], own, 2)
            row_add(total, own, 2)
        row_copy(&totals[2 * (row - first)], total, 2)
        squares = total[1] * total[1] - (total[1] if are_plain else squares)
        joined += count_of(rows, row) * squares * min(total[0] * 1e100, 1.0)
    for row in range(first, stop):
        votes, count = by.votes + 2 * (row - first) * rows.n_classes, count_of(rows, row)
        row_copy(total, &totals[2 * (row - first)], 2)
        for e in range(rows.indptr[row], rows.indptr[row + 1]):
            pair, w = rows.codes[e], rows.worker[rows.codes[e]]
            if not are_plain:
                weight = weight_of(rows, e)
            row_scaled(own, by.sides + 2 * w, weight, 2)
            pairs_add_differences(
                by.sums + 4 * w, total, votes + 2 * rows.label[pair], own, count * weight
            )
    if (stop - first) * rows.n_classes < 4 * (rows.indptr[stop] - rows.indptr[first]):
        row_fill(by.votes, 0, 2 * (stop - first) * rows.n_classes)
    else:
        for row in range(first, stop):
            votes = by.votes + 2 * (row - first) * rows.n_classes
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                row_fill(votes + 2 * rows.label[rows.codes[e]], 0, 2)
    return joined


def meet_bloc(Shard shard, members, Py_ssize_t one_in):
    """How each source meets a group, given members[source], which is true inside it.

    Returns [source, 4]: the other votes on its tasks from outside and from inside, and then those
    of each that agree with it. Then the meetings within the group that an outsider is at.
    It reads one in so many rows, unless they have counts.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t w, stop, first = 0, n_sources = shard.pairs.n_workers
    cdef Py_ssize_t step = min(max(BLOCK_VALUES // rows.n_classes, 1), <Py_ssize_t>BLOCK_ROWS)
    cdef const uint8_t* member = flags(members, n_sources)
    table = new_table(n_sources, 4, True)
    scratch = new_table(n_sources + step * rows.n_classes, 2, True)
    cdef double* sides = data_of(scratch)
    cdef Bloc by = Bloc(sides, sides + 2 * n_sources, data_of(table))
    cdef double joined = 0
    with nogil:
        for w in range(n_sources):
            sides[2 * w + (member[w] != 0)] = 1
        while first < rows.size:
            stop = min(first + step, rows.size)
            if stop <= rows.n_plain:
                joined += meet_in_block(&rows, by, first, stop, True)
            else:
                joined += meet_in_block(&rows, by, first, stop, False)
            first += step * (one_in if rows.count == NULL else 1)
    return table, joined

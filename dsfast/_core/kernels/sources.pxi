# The default's view of the labels, in which a worker or a group of copies is one source.

cdef int compare_codes(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


def merge_sources(Shard shard, Pairs sources, pair_at, worths):
    """The shard's indptr, codes and weights, with one label for each source and class on a task.

    pair_at[pair] is its pair among the sources', and a source's labels on a task are together
    worth at most worths[source]. Those of a source are neighbours, and the sources with one label
    come first. The weights are None if all are 1.
    """
    cdef Rows rows = shard.rows
    cdef const int32_t* at = int32s(pair_at, shard.pairs.size)
    cdef const double* worth = doubles(worths, sources.n_workers)
    cdef int64_t e, first, n = 0, size = rows.indptr[rows.size] - rows.indptr[0]
    indptr, codes = zeros(rows.size + 1, cnp.NPY_INT64), empty(size, cnp.NPY_INT32)
    weights = empty(size, cnp.NPY_FLOAT64)
    scratch = zeros(sources.size + sources.n_workers, cnp.NPY_INT32)
    cdef int64_t* start = int64s(indptr, rows.size + 1)
    cdef int32_t* code = int32s(codes, size)
    cdef double* weight = doubles(weights, size)
    cdef int32_t* by_pair = int32s(scratch, sources.size + sources.n_workers)
    cdef int32_t* by_source = by_pair + sources.size
    cdef const int32_t* source = sources.workers
    cdef Py_ssize_t row, pair
    cdef double n_given
    cdef bint are_plain = True
    with nogil:
        for row in range(rows.size):
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                by_source[source[at[rows.codes[e]]]] += 1
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                pair = at[rows.codes[e]]
                if by_source[source[pair]] == 1:
                    code[n], weight[n], by_source[source[pair]] = pair, 1, 0
                    n += 1
            first = n
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                pair = at[rows.codes[e]]
                if by_source[source[pair]]:
                    by_pair[pair] += 1
                    if by_pair[pair] == 1:
                        code[n] = pair
                        n += 1
            if n - first > 1:
                qsort(code + first, n - first, sizeof(int32_t), compare_codes)
            for e in range(first, n):
                n_given = by_source[source[code[e]]]
                weight[e] = by_pair[code[e]] * min(n_given, worth[source[code[e]]]) / n_given
                are_plain &= weight[e] == 1
            for e in range(first, n):
                by_pair[code[e]] = by_source[source[code[e]]] = 0
            start[row + 1] = n
    return indptr, codes[:n].copy(), None if are_plain else weights[:n].copy()


def count_votes(Shard shard):
    """The votes by pair, and then by source those on a task with no other source and no gold."""
    cdef Rows rows = shard.rows
    by_pair = zeros(shard.pairs.size, cnp.NPY_FLOAT64)
    by_source = zeros(shard.pairs.n_workers, cnp.NPY_FLOAT64)
    cdef double* given = doubles(by_pair, shard.pairs.size)
    cdef double* alone = doubles(by_source, shard.pairs.n_workers)
    cdef Py_ssize_t row, source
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
                    alone[source] += count * weight_of(&rows, e)
    return by_pair, by_source


def tilted_start(Shard shard, tilts):
    """Each row begins at its stored posterior times tilts[class], normalised."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, k, width = row_width(rows.n_classes)
    cdef const double* tilt = doubles(tilts, rows.n_classes)
    table = new_table(rows.size, width, False)
    cdef double* z = doubles(table, rows.size * width)
    cdef const double* q
    cdef double scale
    with nogil:
        for row in range(rows.size):
            q, scale = proba_of(&rows, row), 0
            for k in range(rows.n_classes):
                scale += q[k] * tilt[k]
            scale = 1 / scale
            for k in range(width):
                z[row * width + k] = q[k] * tilt[k] * scale if k < rows.n_classes else 0
    return Responsibilities(table)


def meet_bloc(Shard shard, members):
    """How each source meets a group, given members[source], which is 1 inside it and 0 outside.

    Returns [source, 4]: the other votes on its tasks from outside and from inside, and then those
    of each that agree with it. Then the meetings within the group that an outsider is at.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, pair, n_sources = shard.pairs.n_workers
    cdef const int32_t* member = int32s(members, n_sources)
    table, scratch = new_table(n_sources, 4, True), new_table(rows.n_classes, 2, True)
    cdef double* sums = doubles(table, 4 * n_sources)
    cdef double* votes = doubles(scratch, 2 * rows.n_classes)
    cdef double* own
    cdef double* same
    cdef int64_t e
    cdef double weight, share, inner, outer, inside, outside, joined = 0
    with nogil:
        for row in range(rows.size):
            inside = outside = 0
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                pair, weight = rows.codes[e], weight_of(&rows, e)
                inner = weight * member[rows.worker[pair]]
                pair_add(votes + 2 * rows.label[pair], weight - inner, inner)
                inside += inner
                outside += weight - inner
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                pair, weight = rows.codes[e], weight_of(&rows, e)
                inner, share = weight * member[rows.worker[pair]], weight * count_of(&rows, row)
                own, same = sums + 4 * rows.worker[pair], votes + 2 * rows.label[pair]
                outer = weight - inner
                pair_add(own, share * (outside - outer), share * (inside - inner))
                joined += count_of(&rows, row) * inner * (inside - inner) * (outside > 0)
                pair_add(own + 2, share * (same[0] - outer), share * (same[1] - inner))
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                row_fill(votes + 2 * rows.label[rows.codes[e]], 0, 2)
    return table, joined

# Counting where workers meet and agree, which is how copies are found.

# Where tasks have many labels, 64 of them are compared at once, as the bits of a word.
cdef enum:
    WORD_ROWS = 64
    ABSENT = 0x7fffffff


cdef struct PairScratch:
    Py_ssize_t size         # the workers who are compared, each of whom has a slot
    const int32_t* slot     # [pair]; `size` for a worker who is not compared
    int32_t* given          # [slot]: the class given on this task, or ABSENT
    int32_t* present        # the slots on this task
    double* table           # [slot, slot]: the tasks shared, and those agreed on


cdef inline Py_ssize_t read_task(
    const Rows* rows, PairScratch* scratch, Py_ssize_t row
) noexcept nogil:
    """Fill in `given` and `present`, and return its length. Of repeats, the least class counts."""
    cdef Py_ssize_t i, n_found, n = 0
    cdef int32_t[WORD_ROWS] found
    cdef int32_t slot, before
    cdef int64_t e, first = rows.indptr[row], stop = rows.indptr[row + 1]
    while first < stop:
        n_found = 0
        for e in range(first, min(first + WORD_ROWS, stop)):
            found[n_found] = rows.codes[e]  # no branch, since who is compared is unpredictable
            n_found += scratch.slot[rows.codes[e]] < scratch.size
        for i in range(n_found):
            slot = scratch.slot[found[i]]
            before = scratch.given[slot]
            scratch.present[n], scratch.given[slot] = slot, min(before, rows.label[found[i]])
            n += before == ABSENT
        first += WORD_ROWS
    return n


cdef inline void meet_in_pairs(
    const Rows* rows, PairScratch* scratch, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t i, j, b, n = read_task(rows, scratch, row)
    cdef double[4] sums = [count_of(rows, row), 0, count_of(rows, row), count_of(rows, row)]
    cdef const int32_t* present = scratch.present
    cdef int32_t* given = scratch.given
    cdef double* own
    cdef int32_t label
    for i in range(n):
        own, label = scratch.table + 2 * scratch.size * present[i], given[present[i]]
        for j in range(i, n):
            b = present[j]
            row_add(own + 2 * b, &sums[2 * (label == given[b])], 2)
        given[present[i]] = ABSENT


cdef void meet_in_words(
    const Rows* rows, PairScratch* scratch, Py_ssize_t first, Py_ssize_t stop, uint64_t* words,
    Py_ssize_t n_words,
) noexcept nogil:
    """Each slot has a word for its tasks, and then one for each bit of its labels."""
    cdef Py_ssize_t row, i, a, b, bit
    cdef uint64_t both, differ
    for i in range(scratch.size * n_words):
        words[i] = 0
    for row in range(first, stop):
        if count_of(rows, row) != 1:
            meet_in_pairs(rows, scratch, row)
            continue
        for i in range(read_task(rows, scratch, row)):
            a = scratch.present[i]
            both = 2 * <uint64_t>scratch.given[a] + 1
            for bit in range(n_words):
                words[a * n_words + bit] |= (both >> bit & 1) << (row - first)
            scratch.given[a] = ABSENT
    for a in range(scratch.size):
        if not words[a * n_words]:
            continue
        for b in range(a, scratch.size):
            both, differ = words[a * n_words] & words[b * n_words], 0
            if both:
                for bit in range(1, n_words):
                    differ |= words[a * n_words + bit] ^ words[b * n_words + bit]
                scratch.table[2 * (a * scratch.size + b)] += ds_count_bits(both)
                scratch.table[2 * (a * scratch.size + b) + 1] += ds_count_bits(both & ~differ)


def count_shared_tasks(Shard shard, slots, Py_ssize_t size):
    """For workers with a slot under `size`: the tasks that two share, and those they agree on.

    `slots` is by pair. The result is [slot, slot * 2], where a count for two workers may lie on
    either side of the diagonal.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, stop, first = 0, n_words = 1 + int(rows.n_classes - 1).bit_length()
    table = new_table(size, 2 * size, True)
    lists, bits = zeros(2 * size + 2, cnp.NPY_INT32), empty(size * n_words, cnp.NPY_INT64)
    lists[:size] = ABSENT
    cdef int32_t* given = int32s(lists, 2 * size + 2)
    cdef uint64_t* words = <uint64_t*>int64s(bits, size * n_words)
    cdef PairScratch scratch = PairScratch(
        size, int32s(slots, shard.pairs.size), given, given + size + 1,
        doubles(table, 2 * size * size),
    )
    cdef double length
    with nogil:
        while first < rows.size:
            stop = min(first + WORD_ROWS, rows.size)
            length = <double>(rows.indptr[stop] - rows.indptr[first]) / (stop - first)
            if length * length * (stop - first) > size * size:
                meet_in_words(&rows, &scratch, first, stop, words, n_words)
            else:
                for row in range(first, stop):
                    meet_in_pairs(&rows, &scratch, row)
            first = stop
    return table


cdef struct GroupOnTask:
    double size         # its labels
    double squares      # the sum over classes of its votes squared
    double products     # the sum over classes of its votes times everyone's


def check_groups(Shard shard, groups, Py_ssize_t n_groups):
    """How the other workers see each group, given each worker's group or -1.

    Returns four arrays by group. The first two count the tasks with two of its labels or more:
    with no other label, and with some. The last two are sums over its tasks with two other labels
    or more, of the share of pairs that differ: between it and the others, and among the others.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, g, k, n_classes = rows.n_classes
    cdef const int32_t* group = int32s(groups, shard.pairs.n_workers)
    sums, scratch = new_table(4, n_groups, True), new_table(n_groups + 1, n_classes + 3, True)
    cdef double* alone = doubles(sums, 4 * n_groups)
    cdef double* joined = alone + n_groups
    cdef double* between = joined + n_groups
    cdef double* among = between + n_groups
    cdef double* votes = doubles(scratch, (n_groups + 1) * (n_classes + 3))
    cdef double* own = votes + n_classes
    cdef GroupOnTask* on_task = <GroupOnTask*>(own + n_groups * n_classes)
    cdef GroupOnTask it
    cdef int64_t e
    cdef double squares, n_others, count
    with nogil:
        for row in range(rows.size):
            squares, count = 0, count_of(&rows, row)
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                k = rows.label[rows.codes[e]]
                squares += 2 * votes[k] + 1
                votes[k] += 1
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                g, k = group[rows.worker[rows.codes[e]]], rows.label[rows.codes[e]]
                if g >= 0:
                    on_task[g].size += 1
                    on_task[g].squares += 2 * own[g * n_classes + k] + 1
                    on_task[g].products += votes[k]
                    own[g * n_classes + k] += 1
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                g, k = group[rows.worker[rows.codes[e]]], rows.label[rows.codes[e]]
                votes[k] = 0
                if g < 0:
                    continue
                it, on_task[g], own[g * n_classes + k] = on_task[g], GroupOnTask(0, 0, 0), 0
                n_others = rows.indptr[row + 1] - rows.indptr[row] - it.size
                alone[g] += count * (it.size > 1 and n_others == 0)
                joined[g] += count * (it.size > 1 and n_others > 0)
                if it.size and n_others > 1:
                    between[g] += count * (1 - (it.products - it.squares) / (it.size * n_others))
                    among[g] += count * (1 - (squares - 2 * it.products + it.squares - n_others) / (
                        n_others * (n_others - 1)
                    ))
    return sums[0], sums[1], sums[2], sums[3]

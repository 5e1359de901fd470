# Counting where workers meet and agree, which is how copies are found.

# Tasks go in blocks. One with many labels is compared at once, as the bits of a word.
cdef enum:
    WORD_ROWS = 64


cdef struct Entry:
    int32_t row, slot, label


cdef struct Meetings:
    Py_ssize_t size         # the workers who are compared, each of whom has a slot
    const int32_t* slot     # [pair]; `size` for a worker who is not compared
    int32_t* latest         # [slot]: its last entry
    Entry* entries          # their labels on the block's tasks, and then one of no task
    int32_t* active         # entries that have another so many places on, on the same task
    double* table           # [two slots, 2]: the tasks shared, and those agreed on


cdef inline double* meeting_of(Meetings by, size_t a, size_t b) noexcept nogil:
    """Only half of a square table is kept, since all of it would not fit in the cache."""
    cdef size_t later = max(a, b)
    return by.table + later * (later + 1) + 2 * min(a, b)


cdef inline Py_ssize_t read_block(
    const Rows* rows, Meetings by, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Fill in the entries, and return their number. Of repeats, the least class counts."""
    cdef Py_ssize_t row, i, n_found, n = 0
    cdef Entry[4 * WORD_ROWS] found
    cdef Entry* before
    cdef int64_t e = rows.indptr[first], end
    row = first
    while row < stop:
        n_found = 0
        while row < stop and n_found < 3 * WORD_ROWS:
            end = min(rows.indptr[row + 1], e + WORD_ROWS)
            while e < end:  # no branch, since who is compared is unpredictable
                found[n_found].row, found[n_found].label = row, rows.codes[e]
                n_found += by.slot[rows.codes[e]] < by.size
                e += 1
            row += e == rows.indptr[row + 1]
        for i in range(n_found):
            found[i].slot, found[i].label = by.slot[found[i].label], rows.label[found[i].label]
            before = by.entries + by.latest[found[i].slot]
            if (before.row == found[i].row) & (before.slot == found[i].slot):
                before.label = min(before.label, found[i].label)
            else:
                by.entries[n].row, by.entries[n].slot = found[i].row, found[i].slot
                by.entries[n].label, by.latest[found[i].slot] = found[i].label, n
                n += 1
    by.entries[n].row = -1
    return n


cdef void meet_in_pairs(const Rows* rows, Meetings by, Py_ssize_t n_entries) noexcept nogil:
    """First each entry with itself, then with its neighbour, and so on: few loops, and long."""
    cdef Py_ssize_t i, n_left, n = n_entries, gap = 0
    cdef double[4] sums = [1, 0, 1, 1]
    cdef const Entry* a
    cdef const Entry* b
    for i in range(n):
        by.active[i] = i
    while n:
        n_left = 0
        for i in range(n):
            a = by.entries + by.active[i]
            b = a + gap
            row_add_scaled(
                meeting_of(by, a.slot, b.slot), &sums[2 * (a.label == b.label)],
                count_of(rows, a.row), 2,
            )
            by.active[n_left] = by.active[i]
            n_left += b[1].row == a.row
        n, gap = n_left, gap + 1


cdef Py_ssize_t meet_in_words(
    const Rows* rows, Meetings by, Py_ssize_t n_entries, uint64_t* words, Py_ssize_t n_words
) noexcept nogil:
    """Each slot has a word for its tasks, and then one for each bit of its labels.

    It leaves the entries of rows that stand for several tasks, and returns their number.
    """
    cdef Py_ssize_t i, a, b, bit, n_left = 0
    cdef uint64_t both, differ
    cdef Entry entry
    for i in range(by.size * n_words):
        words[i] = 0
    for i in range(n_entries):
        entry = by.entries[n_left] = by.entries[i]
        n_left += count_of(rows, entry.row) != 1
        both = (2 * <uint64_t>entry.label + 1) * (count_of(rows, entry.row) == 1)
        for bit in range(n_words):
            words[entry.slot * n_words + bit] |= (both >> bit & 1) << (entry.row & WORD_ROWS - 1)
    for a in range(by.size):
        if not words[a * n_words]:
            continue
        for b in range(a + 1):
            both, differ = words[a * n_words] & words[b * n_words], 0
            for bit in range(1, n_words):
                differ |= words[a * n_words + bit] ^ words[b * n_words + bit]
            pair_add(meeting_of(by, a, b), ds_count_bits(both), ds_count_bits(both & ~differ))
    by.entries[n_left].row = -1
    return n_left


def count_shared_tasks(Shard shard, slots, Py_ssize_t size):
    """For workers with a slot under `size`: the tasks that two share, and those they agree on.

    `slots` is by pair. The result is [two slots, 2]: for each slot in turn, with each earlier one
    and then with itself.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t n, stop, first = 0, n_words = 1 + int(rows.n_classes - 1).bit_length()
    cdef Py_ssize_t most = min(WORD_ROWS * size, rows.indptr[rows.size] - rows.indptr[0]) + 1
    table = new_table(size * (size + 1) // 2, 2, True)
    bits = empty(size * n_words, cnp.NPY_INT64)
    latest, lists = zeros(size, cnp.NPY_INT32), empty(4 * most, cnp.NPY_INT32)
    cdef int32_t* active = int32s(lists, 4 * most)
    cdef uint64_t* words = <uint64_t*>int64s(bits, size * n_words)
    cdef Meetings by = Meetings(
        size, int32s(slots, shard.pairs.size), int32s(latest, size), <Entry*>(active + most),
        active, data_of(table),
    )
    by.entries[0].row = -1
    with nogil:
        while first < rows.size:
            stop = min(first + WORD_ROWS, rows.size)
            n = read_block(&rows, by, first, stop)
            if n * n > size * size * (stop - first):
                n = meet_in_words(&rows, by, n, words, n_words)
            meet_in_pairs(&rows, by, n)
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
    cdef Py_ssize_t row, i, g, k, n_theirs, n_classes = rows.n_classes
    cdef const int32_t* group = int32s(groups, shard.pairs.n_workers)
    sums, scratch = new_table(4, n_groups, True), new_table(n_groups, 3, True)
    tallies = zeros((n_groups + 1) * n_classes, cnp.NPY_INT32)
    room = empty(np.diff(shard.indptr).max(initial=0), cnp.NPY_INT32)
    cdef double* alone = data_of(sums)
    cdef double* joined = alone + n_groups
    cdef double* between = joined + n_groups
    cdef double* among = between + n_groups
    cdef int32_t* votes = int32s(tallies, (n_groups + 1) * n_classes)
    cdef int32_t* own = votes + n_classes
    cdef int32_t* theirs = int32s(room, len(room))  # the pairs of any group on this task
    cdef GroupOnTask* on_task = <GroupOnTask*>data_of(scratch)
    cdef GroupOnTask it
    cdef int64_t e, squares
    cdef double n_others, count
    with nogil:
        for row in range(rows.size):
            n_theirs, squares, count = 0, 0, count_of(&rows, row)
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                theirs[n_theirs] = rows.codes[e]
                n_theirs += group[rows.worker[rows.codes[e]]] >= 0
            if not n_theirs:
                continue
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                k = rows.label[rows.codes[e]]
                squares += 2 * <int64_t>votes[k] + 1
                votes[k] += 1
            for i in range(n_theirs):
                g, k = group[rows.worker[theirs[i]]], rows.label[theirs[i]]
                on_task[g].size += 1
                on_task[g].squares += 2.0 * own[g * n_classes + k] + 1
                on_task[g].products += votes[k]
                own[g * n_classes + k] += 1
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                votes[rows.label[rows.codes[e]]] = 0
            for i in range(n_theirs):
                g, k = group[rows.worker[theirs[i]]], rows.label[theirs[i]]
                it, on_task[g], own[g * n_classes + k] = on_task[g], GroupOnTask(0, 0, 0), 0
                if not it.size:
                    continue
                n_others = rows.indptr[row + 1] - rows.indptr[row] - it.size
                alone[g] += count * ((it.size > 1) & (n_others == 0))
                joined[g] += count * ((it.size > 1) & (n_others > 0))
                if n_others > 1:
                    between[g] += count * (1 - (it.products - it.squares) / (it.size * n_others))
                    among[g] += count * (1 - (squares - 2 * it.products + it.squares - n_others) / (
                        n_others * (n_others - 1)
                    ))
    return sums[0], sums[1], sums[2], sums[3]

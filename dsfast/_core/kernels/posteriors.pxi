# Writing posteriors from votes, and counting labels from stored posteriors.

cdef Counts new_counts(Py_ssize_t n_pairs, Py_ssize_t width, Py_ssize_t n_states):
    return Counts(new_table(n_pairs, width, True), zeros(n_states, cnp.NPY_FLOAT64))


cdef cnp.ndarray identity_table(Py_ssize_t n_classes):
    """[label, class], padded. Adding its rows keeps a tally of the votes in registers."""
    cdef Py_ssize_t k, width = row_width(n_classes)
    cdef cnp.ndarray table = new_table(n_classes, width, True)
    for k in range(n_classes):
        doubles(table, n_classes * width)[k * width + k] = 1
    return table


cdef inline void set_certain(double* q, Py_ssize_t n_classes, int32_t truth) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n_classes):
        q[k] = k == truth


cdef inline void tally_row(
    const Rows* rows, Py_ssize_t row, const double* weights, double* votes
) noexcept nogil:
    """votes[k] = the weight of the row's labels that say k."""
    cdef Py_ssize_t k
    cdef int64_t e
    for k in range(rows.n_classes):
        votes[k] = 0
    for e in range(rows.indptr[row], rows.indptr[row + 1]):
        votes[rows.label[rows.codes[e]]] += weights[rows.codes[e]]


def write_vote_shares(Shard shard, weights, double share=1):
    """Move the stored posteriors by `share` to the shares of a vote, weighted by pair."""
    cdef Rows rows = shard.rows
    cdef const double* weight = doubles(weights, shard.pairs.size)
    scratch = empty(rows.n_classes, cnp.NPY_FLOAT64)
    cdef double* spare = doubles(scratch, rows.n_classes)
    cdef Py_ssize_t row, k
    cdef double* q
    with nogil:
        for row in range(rows.size):
            q = proba_of(&rows, row) if share == 1 else spare
            if gold_of(&rows, row) >= 0:
                set_certain(q, rows.n_classes, rows.gold[row])
            else:
                tally_row(&rows, row, weight, q)
                normalise(q, rows.n_classes)
            for k in range(0 if share == 1 else rows.n_classes):
                proba_of(&rows, row)[k] += share * (q[k] - proba_of(&rows, row)[k])


def count_vote_shares(Shard shard, weights):
    """What `count_correct` would give after `write_vote_shares`, without storing any."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, k, n_classes = rows.n_classes
    cdef const double* weight = doubles(weights, shard.pairs.size)
    cdef Counts sums = new_counts(shard.pairs.size, 1, n_classes)
    scratch = zeros(n_classes, cnp.NPY_FLOAT64)
    cdef double* votes = data_of(scratch)
    cdef double* correct = data_of(sums.by_pair)
    cdef double* by_state = data_of(sums.by_state)
    cdef double count, total, even, n_even = 0
    cdef int64_t e
    with nogil:
        for row in range(rows.size):
            count, total = count_of(&rows, row), 0
            if gold_of(&rows, row) >= 0:
                votes[rows.gold[row]] = total = 1
            else:
                for e in range(rows.indptr[row], rows.indptr[row + 1]):
                    votes[rows.label[rows.codes[e]]] += weight[rows.codes[e]]
                    total += weight[rows.codes[e]]
            even, total = (total == 0) * count / n_classes, total + (total == 0)
            n_even += even
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                correct[rows.codes[e]] += count * votes[rows.label[rows.codes[e]]] / total + even
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                k = rows.label[rows.codes[e]] if gold_of(&rows, row) < 0 else rows.gold[row]
                by_state[k], votes[k] = by_state[k] + count * votes[k] / total, 0
        for k in range(n_classes):
            by_state[k] += n_even
    return sums


cdef double* listed_labels(Shard shard) except NULL:
    return doubles(shard.proba.by_label, len(shard.proba.by_label))


cdef ds_summary* listed_rows(Shard shard) except NULL:
    return <ds_summary*>doubles(shard.proba.by_row, 8 * shard.rows.size)


cdef Counts count_listed_correct(Shard shard):
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, k, n_classes = rows.n_classes
    cdef Counts sums = new_counts(shard.pairs.size, 1, n_classes)
    cdef const double* by_label = listed_labels(shard)
    cdef const ds_summary* by_row = listed_rows(shard)
    cdef const double* prior = doubles(shard.proba.prior, n_classes)
    scratch = zeros(n_classes, cnp.NPY_INT32)
    cdef int32_t* latest = int32s(scratch, n_classes)
    cdef double* correct = data_of(sums.by_pair)
    cdef double* by_state = data_of(sums.by_state)
    cdef double count, rest = 0
    cdef int64_t e
    with nogil:
        for row in range(rows.size):
            count = count_of(&rows, row)
            rest += count * by_row[row].rest
            for e in range(1 + DS_MOST_HINTED):
                k = <Py_ssize_t>by_row[row].named[e].label
                if latest[k] != row + 1:
                    by_state[k] += count * (by_row[row].named[e].q - by_row[row].rest * prior[k])
                    latest[k] = row + 1
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                k = rows.label[rows.codes[e]]
                correct[rows.codes[e]] += count * by_label[e]
                if latest[k] != row + 1:
                    by_state[k] += count * (by_label[e] - by_row[row].rest * prior[k])
                    latest[k] = row + 1
        for k in range(n_classes):
            by_state[k] = max(by_state[k] + rest * prior[k], 0.0)
    return sums


def count_correct(Shard shard, bint winners_only=False):
    """From the stored posteriors: counts[pair, 0], the expected number of right labels.

    With winners_only, a task belongs wholly to its likeliest class, or evenly to tied ones.
    Without it, they may be `Listed`.
    """
    if shard.rows.proba == NULL:
        return count_listed_correct(shard)
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, k, n_classes = rows.n_classes
    cdef Counts sums = new_counts(shard.pairs.size, 1, n_classes)
    cdef double* correct = doubles(sums.by_pair, shard.pairs.size)
    cdef double* by_state = doubles(sums.by_state, n_classes)
    scratch = empty(n_classes, cnp.NPY_FLOAT64)
    cdef double* winners = doubles(scratch, n_classes)
    cdef const double* q
    cdef double level, count
    cdef int64_t e
    with nogil:
        for row in range(rows.size):
            q, count = proba_of(&rows, row), count_of(&rows, row)
            if winners_only:
                level = tie_level(q, n_classes)
                for k in range(n_classes):
                    winners[k] = q[k] >= level
                normalise(winners, n_classes)
                q = winners
            row_add_scaled(by_state, q, count, n_classes & ~1)
            if n_classes & 1:
                by_state[n_classes - 1] += count * q[n_classes - 1]
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                correct[rows.codes[e]] += count * q[rows.label[rows.codes[e]]]
    return sums


def compare_with_vote(Shard shard):
    """How the stored answers, which may be `Listed`, differ from the plain vote, without gold.

    Returns by class the tasks that it wins, those on which all said it but it lost, and the tied
    votes that it wins. Then the tasks on which some class has more votes than any likeliest one.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, i, k, best, n_split, first = 0, n_classes = rows.n_classes
    cdef const double* by_label = NULL if rows.proba != NULL else listed_labels(shard)
    cdef const ds_summary* by_row = NULL if rows.proba != NULL else listed_rows(shard)
    sums, scratch = new_table(3, n_classes, True), zeros(n_classes, cnp.NPY_INT32)
    cdef double* won = data_of(sums)
    cdef double* overturned = won + n_classes
    cdef double* ties_won = overturned + n_classes
    cdef int32_t* votes = int32s(scratch, n_classes)
    cdef int32_t[BLOCK_ROWS] split
    cdef double level, count, n_overruled = 0
    cdef int64_t e, n, agreeing, most, n_top
    cdef bint tied
    with nogil:
        while first < rows.size:
            n_split = 0
            for row in range(first, min(first + BLOCK_ROWS, rows.size)):
                best, agreeing = stored_winner(&rows, by_row, row, &tied), 0
                won[best] += count_of(&rows, row)
                for e in range(rows.indptr[row], rows.indptr[row + 1]):
                    agreeing += rows.label[rows.codes[e]] == best
                split[n_split] = row  # no branch, since a task without a majority is unpredictable
                n_split += 2 * agreeing <= rows.indptr[row + 1] - rows.indptr[row]
            first += BLOCK_ROWS
            for i in range(n_split):
                row, most, agreeing, n_top = split[i], 0, 0, 0
                if gold_of(&rows, row) >= 0:
                    continue
                best, count = stored_winner(&rows, by_row, row, &tied), count_of(&rows, row)
                level = proba_of(&rows, row)[best] if by_row == NULL else by_row[row].named[0].q
                for e in range(rows.indptr[row], rows.indptr[row + 1]):
                    k = rows.label[rows.codes[e]]
                    votes[k] = n = votes[k] + 1
                    n_top, most = n_top * (n <= most) + (n >= most), max(most, n)
                    n *= level * DS_TIED <= (
                        proba_of(&rows, row)[k] if by_row == NULL else by_label[e]
                    )
                    agreeing = max(agreeing, n)
                for e in range(rows.indptr[row], rows.indptr[row + 1]):
                    votes[rows.label[rows.codes[e]]] = 0
                ties_won[best] += count * ((n_top > 1) & (not tied))
                n_overruled += count * (most > agreeing)
                if agreeing == 0 and most == rows.indptr[row + 1] - rows.indptr[row]:
                    overturned[rows.label[rows.codes[rows.indptr[row]]]] += count
    return sums[0], sums[1], sums[2], n_overruled


cdef inline Py_ssize_t stored_winner(
    const Rows* rows, const ds_summary* by_row, Py_ssize_t row, bint* tied
) noexcept nogil:
    if by_row == NULL:
        return winner(proba_of(rows, row), rows.n_classes, tied)
    tied[0] = by_row[row].tied != 0
    return <Py_ssize_t>by_row[row].named[0].label


cdef void count_rows(
    Row* kind, Rows rows, const double* posteriors, const int32_t* at, Py_ssize_t n_states,
    double* block, double* counts, double* by_state,
) noexcept nogil:
    cdef Py_ssize_t i, s, size, first = 0, width = fixed_width(kind, row_width(n_states))
    cdef const double* q
    while first < rows.size:
        size = min(<Py_ssize_t>BLOCK_ROWS, rows.size - first)
        for i in range(size):
            q = posteriors + (first + i if at == NULL else at[first + i]) * n_states
            if at != NULL and first + i + BLOCK_ROWS < rows.size:
                ds_prefetch(posteriors + at[first + i + BLOCK_ROWS] * n_states)
            if n_states == width:
                row_copy(block + i * width, q, width)
            else:
                for s in range(n_states):
                    block[i * width + s] = q[s]
        for i in range(size):
            row_add_scaled(by_state, block + i * width, count_of(&rows, first + i), width)
        count_block(kind, rows, counts, block, first, size, width, block + BLOCK_ROWS * width)
        first += size


def count_classes(Shard shard, source=None, index=None):
    """From the stored posteriors: counts[pair, class], the expected labels on each true class.

    With a source, the posterior of each row is source[index[row]] instead, over any states.
    """
    source = shard.proba if source is None else source
    cdef Rows rows = shard.rows
    cdef Py_ssize_t n_states = source.shape[1], width = row_width(n_states)
    cdef const double* q = doubles(source, (rows.size if index is None else len(source)) * n_states)
    cdef const int32_t* at = NULL if index is None else int32s(index, rows.size)
    cdef Counts sums = new_counts(shard.pairs.size, width, width)
    cdef double* counts = doubles(sums.by_pair, shard.pairs.size * width)
    cdef double* by_state = doubles(sums.by_state, width)
    scratch = new_table(BLOCK_ROWS + 1, width, True)
    cdef double* block = doubles(scratch, (BLOCK_ROWS + 1) * width)
    with nogil:
        if width == 2:
            count_rows(<Row2*>NULL, rows, q, at, n_states, block, counts, by_state)
        elif width == 4:
            count_rows(<Row4*>NULL, rows, q, at, n_states, block, counts, by_state)
        elif width == 6:
            count_rows(<Row6*>NULL, rows, q, at, n_states, block, counts, by_state)
        elif width == 8:
            count_rows(<Row8*>NULL, rows, q, at, n_states, block, counts, by_state)
        elif width == 12:
            count_rows(<Row12*>NULL, rows, q, at, n_states, block, counts, by_state)
        else:
            count_rows(<AnyRow*>NULL, rows, q, at, n_states, block, counts, by_state)
    return sums


def count_responsibilities(Shard shard, Responsibilities state not None):
    return count_classes(shard, state.z)

# The default's passes over the labels, with many classes. csrc/shortlist.h has the arithmetic.
#
# A task's posterior z is over its shortlist, and what that leaves is the rest's. A cell is a pair
# with a true class. Each label has an entry for each listed class, which holds its cell's number.
# Counts are flat: those of the cells, and then each pair's on the rest.

cdef struct Lists:
    const int64_t* start        # [row + 1]: where its classes in play begin, the listed ones first
    const int32_t* n_listed     # [row]
    const int32_t* label        # [class in play], as are the next two
    const double* votes
    double* z
    const int32_t* cell         # [entry]


cdef Lists read_lists(Shard shard, state) except *:
    cdef Lists lists
    cdef Py_ssize_t size = len(state.labels)
    lists.start = int64s(state.starts, shard.rows.size + 1)
    lists.n_listed = int32s(state.n_listed, shard.rows.size)
    lists.label = int32s(state.labels, size)
    lists.votes, lists.z = doubles(state.votes, size), doubles(state.z, size)
    lists.cell = NULL if state.cells is None else int32s(state.cells, len(state.cells))
    return lists


cdef inline cnp.ndarray room_for_voted(Py_ssize_t n_classes):
    return new_table(n_classes, sizeof(ds_voted) // sizeof(double) + 1, False)


def list_classes(Shard shard, weights, hints):
    """The rows' `Shortlists`, without cells. A task with gold lists that class alone.

    z is the shares of a vote with weights[pair], or without those the stored posterior.
    `hints` is None, or a sparse table with a row for each label and then for each pair.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, i, k, n, n_classes = rows.n_classes
    cdef int64_t e, first = 0
    cdef int64_t most = rows.indptr[rows.size] - rows.indptr[0] + DS_MOST_HINTED * rows.size
    cdef const double* weight = NULL if weights is None else doubles(weights, shard.pairs.size)
    cdef ds_sparse table = ds_sparse(NULL, NULL, NULL)
    if hints is not None:
        hints = [np.array(array, float) for array in hints]
        table.starts = doubles(hints[0], n_classes + shard.pairs.size + 1)
        table.columns, table.values = data_of(hints[1]), data_of(hints[2])
    starts, sizes = zeros(rows.size + 1, cnp.NPY_INT64), empty(rows.size, cnp.NPY_INT32)
    labels, values = empty(most, cnp.NPY_INT32), new_table(2, most, False)
    room, slots = room_for_voted(n_classes), zeros(n_classes, cnp.NPY_FLOAT64)
    cdef int64_t* start = int64s(starts, rows.size + 1)
    cdef int32_t* n_listed = int32s(sizes, rows.size)
    cdef int32_t* label = int32s(labels, most)
    cdef double* votes = data_of(values)
    cdef double* z = votes + most
    cdef ds_tally tally = ds_tally(<ds_voted*>data_of(room), data_of(slots), 0)
    cdef ds_voted* it
    with nogil:
        for row in range(rows.size):
            k, tally.size = gold_of(&rows, row), 0
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                it = ds_entry(&tally, rows.label[rows.codes[e]] if k < 0 else k)
                it.votes += weight_of(&rows, e)
                if weight != NULL:
                    it.q += weight_of(&rows, e) * weight[rows.codes[e]]
            n = tally.size
            if table.starts != NULL and k < 0:
                for e in range(rows.indptr[row], rows.indptr[row + 1]):
                    ds_add_hints(&tally, &table, rows.label[rows.codes[e]], weight_of(&rows, e))
                    ds_add_hints(&tally, &table, n_classes + rows.codes[e], weight_of(&rows, e))
            n_listed[row] = ds_shortlist(&tally, &n)
            for i in range(n):
                it = tally.voted + i
                label[first + i], votes[first + i] = it.label, it.votes
                z[first + i] = it.q if weight != NULL else placed_proba(&rows, row)[it.label]
            for i in range(tally.size):
                tally.slots[tally.voted[i].label] = 0
            if weight != NULL:
                normalise(z + first, n_listed[row])
            first += n
            start[row + 1] = first
    return Shortlists(starts, sizes, labels[:first].copy(), *values[:, :first].copy())


def count_entries(Shard shard, state):
    return int((np.diff(shard.indptr) * state.n_listed).sum())


def find_cells(Shard shard, state):
    """Number the shard's own cells. Returns their rising keys, in a list, which shards can add."""
    cdef Rows rows = shard.rows
    cdef Lists lists = read_lists(shard, state)
    cdef Py_ssize_t row, i, size = count_entries(shard, state)
    keys = empty(size, cnp.NPY_INT64)
    cdef int64_t* key = int64s(keys, size)
    cdef int64_t e
    with nogil:
        for row in range(rows.size):
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                for i in range(lists.n_listed[row]):
                    key[i] = <int64_t>rows.codes[e] * rows.n_classes
                    key[i] += lists.label[lists.start[row] + i]
                key += lists.n_listed[row]
    state.keys, cells = np.unique(keys, return_inverse=True)
    state.cells = cells.astype(np.int32)
    return [state.keys]


cdef inline void count_listed(
    const Rows* rows, const Lists* lists, Py_ssize_t row, const int32_t* cell, double* counts,
    double* rests, double* by_state,
) noexcept nogil:
    cdef Py_ssize_t i, n = lists.n_listed[row]
    cdef const double* z = lists.z + lists.start[row]
    cdef double weight, rest = 1, count = count_of(rows, row)
    cdef int64_t e
    for i in range(n):
        by_state[lists.label[lists.start[row] + i]] += count * z[i]
        rest -= z[i]
    for e in range(rows.indptr[row], rows.indptr[row + 1]):
        weight = count * weight_of(rows, e)
        rests[rows.codes[e]] += weight * ds_positive(rest)
        for i in range(n):
            counts[cell[i]] += weight * z[i]
        cell += n


def count_cells(Shard shard, state, keys):
    """Give the cells their numbers among all these keys, and count the labels by z."""
    if len(keys) > len(state.keys):
        state.cells = keys.searchsorted(state.keys).astype(np.int32).take(state.cells)
    state.keys = None
    cdef Rows rows = shard.rows
    cdef Lists lists = read_lists(shard, state)
    cdef Py_ssize_t row, n_cells = len(keys)
    cdef Counts sums = new_counts(n_cells + shard.pairs.size, 1, rows.n_classes)
    cdef double* counts = data_of(sums.by_pair)
    cdef double* by_state = data_of(sums.by_state)
    cdef const int32_t* cell = lists.cell
    with nogil:
        for row in range(rows.size):
            count_listed(&rows, &lists, row, cell, counts, counts + n_cells, by_state)
            cell += lists.n_listed[row] * (rows.indptr[row + 1] - rows.indptr[row])
    return sums


@cython.final
cdef class ListedPass:
    """What a pass reads: the shard's lists, and the `ListedCrowd` that the M-step made."""

    cdef Rows rows
    cdef Lists lists
    cdef ds_crowd crowd
    cdef const ds_cell* cells
    cdef const double* errors   # [pair]
    cdef const double* trust    # [source]
    cdef const int32_t* end     # of the entries
    cdef ds_voted* voted
    cdef int32_t* slot          # [class]: its place among those
    cdef object kept

    def __init__(self, Shard shard not None, state, crowd):
        cdef Py_ssize_t n_classes = shard.rows.n_classes
        self.rows, self.lists = shard.rows, read_lists(shard, state)
        room, slots = room_for_voted(n_classes), empty(n_classes, cnp.NPY_INT32)
        self.kept = *map(realigned, crowd), room, slots
        strengths, classes, sources, errors, cells, trust = self.kept[:6]
        self.crowd = read_crowd(shard.pairs, strengths, classes, sources)
        self.cells = <const ds_cell*>doubles(cells, len(cells) * 4)
        self.end = self.lists.cell + <Py_ssize_t>len(state.cells)
        self.errors = doubles(errors, shard.pairs.size)
        self.trust = doubles(trust, shard.pairs.n_workers)
        self.voted, self.slot = <ds_voted*>data_of(room), int32s(slots, n_classes)

    cdef ds_product weigh(self, Py_ssize_t row, const int32_t* entry) noexcept nogil:
        """Fill in `voted` for a task without gold, leaving its z out of its sources' counts.

        It stays in the crowd's confusions, or two long tasks of sibling classes would trade places.
        Returns the chance of its labels under a class of the rest.
        """
        cdef int64_t e, first = self.lists.start[row]
        cdef Py_ssize_t i, pair, label, n_listed = self.lists.n_listed[row]
        cdef const double* z = self.lists.z + first
        cdef const ds_source* source
        cdef ds_voted* voted = self.voted
        cdef ds_product others = ds_product(1, 0, 0)
        cdef ds_cell cell
        cdef double trust, weight, own, error, said, expected
        for i in range(self.lists.start[row + 1] - first):
            voted[i] = ds_new_voted(self.lists.label[first + i], self.lists.votes[first + i])
            self.slot[voted[i].label] = i
        for e in range(self.rows.indptr[row], self.rows.indptr[row + 1]):
            pair, weight = self.rows.codes[e], weight_of(&self.rows, e)
            label, trust = self.rows.label[pair], self.trust[self.rows.worker[pair]]
            source, i = self.crowd.sources + self.rows.worker[pair], self.slot[label]
            error = trust * weight * (1 - (z[i] if i < n_listed else 0))
            said = ds_habit(&self.crowd, source, label, self.errors[pair] - error, error)
            ds_multiply_power(&others, source.miss * said, weight)
            for i in range(n_listed):
                cell, own = self.cells[entry[i]], trust * z[i]
                cell.count = ds_positive(cell.count - own * weight)
                cell.met = ds_positive(cell.met - own)
                expected = ds_expected(
                    &self.crowd, source, label, voted[i].label, &cell, said, error
                )
                ds_weigh(
                    &self.crowd, source, &cell, ds_chance(&self.crowd, &cell, expected), weight,
                    trust, voted + i,
                )
            entry += n_listed
        return others

    cdef double update(self, Py_ssize_t row, const int32_t* entry) noexcept nogil:
        """Replace the task's z. Returns twice how far it moved."""
        cdef Py_ssize_t i, n = self.lists.n_listed[row]
        cdef double[DS_MOST_LISTED + 1] r
        cdef double* z = self.lists.z + self.lists.start[row]
        cdef double moved = 0, rest = 1
        r[n] = ds_log_of(self.weigh(row, entry))
        r[n] += log(ds_rest_prior(&self.crowd, self.voted, n))
        for i in range(n):
            r[i] = ds_log_weight(&self.crowd, self.voted + i)
        ds_from_logs(r, n + 1)
        for i in range(n):
            moved, rest, z[i] = moved + fabs(r[i] - z[i]), rest - z[i], r[i]
        return moved + fabs(r[n] - rest)

    cdef void add_dependence(
        self, Py_ssize_t row, const int32_t* entry, double* sums
    ) noexcept nogil:
        """As dependence_rows does, over the listed classes and then the rest."""
        cdef const Rows* rows = &self.rows
        cdef Py_ssize_t i, k, w, n = self.lists.n_listed[row]
        cdef int64_t e, first = rows.indptr[row], stop = rows.indptr[row + 1]
        cdef const ds_source* source
        cdef double z, p, errors, own, votes, size, residuals, deviation, squares, variance
        cdef double shared = 0, most = 0, rest = 1
        for i in range(n + 1):
            k = self.lists.label[self.lists.start[row] + i] if i < n else -1
            z = self.lists.z[self.lists.start[row] + i] if i < n else rest
            e, rest = first, rest - z
            size = residuals = deviation = squares = variance = 0
            while e < stop:  # a source at a time
                w, own, votes = rows.worker[rows.codes[e]], 0, 0
                source = self.crowd.sources + w
                p = 1 - source.miss
                if k >= 0:
                    errors = self.cells[entry[(e - first) * n + i]].errors
                    p = ds_accuracy(
                        source, self.crowd.classes + k, ds_habit(&self.crowd, source, k, errors, 0)
                    )
                while e < stop and rows.worker[rows.codes[e]] == w:
                    own += weight_of(rows, e) * ((rows.label[rows.codes[e]] == k) - p)
                    votes += weight_of(rows, e)
                    e += 1
                size, residuals, squares = size + votes, residuals + own, squares + own * own
                own = votes * sqrt(ds_positive(p * (1 - p)))
                deviation, variance = deviation + own, variance + own * own
            shared += z * (residuals * residuals - squares) / size
            most += z * (deviation * deviation - variance) / size
        sums[0] += count_of(rows, row) * shared
        sums[1] += count_of(rows, row) * shared * shared
        sums[2] += count_of(rows, row) * most

    cdef const int32_t* advance(
        self, Py_ssize_t row, const int32_t* entry, const double* counts
    ) noexcept nogil:
        """The next row's entries. It fetches ahead, since the tables outgrow the cache."""
        cdef int64_t e, first = self.rows.indptr[row], n = self.rows.indptr[row + 1] - first
        cdef Py_ssize_t pair
        for e in range(first, first + n):
            pair = pair_ahead(&self.rows, e + LOOK_AHEAD)
            ds_prefetch(self.rows.label + pair)
            ds_prefetch(self.rows.worker + pair)
            ds_prefetch(self.errors + pair)
        n *= self.lists.n_listed[row]
        for e in range(4 * LOOK_AHEAD, min(4 * LOOK_AHEAD + n, self.end - entry)):
            ds_prefetch(self.cells + entry[e])
            if counts != NULL:
                ds_prefetch(counts + entry[e])
        return entry + n


def shortlist_step(Shard shard, state, crowd):
    """One E-step, which leaves each task out. Returns the counts and the change."""
    cdef ListedPass job = ListedPass(shard, state, crowd)
    cdef Py_ssize_t row, n_cells = len(crowd.cells)
    cdef Counts sums = new_counts(n_cells + shard.pairs.size, 1, shard.rows.n_classes)
    cdef double* counts = data_of(sums.by_pair)
    cdef double* by_state = data_of(sums.by_state)
    cdef const int32_t* entry = job.lists.cell
    with nogil:
        for row in range(job.rows.size):
            if gold_of(&job.rows, row) < 0:
                sums.change += count_of(&job.rows, row) * job.update(row, entry) / 2
            count_listed(&job.rows, &job.lists, row, entry, counts, counts + n_cells, by_state)
            entry = job.advance(row, entry, counts)
    return sums


def listed_dependence(Shard shard, state, crowd):
    """The sums of `dependence_sums`."""
    cdef ListedPass job = ListedPass(shard, state, crowd)
    totals = zeros(3, cnp.NPY_FLOAT64)
    cdef double* sums = data_of(totals)
    cdef const int32_t* entry = job.lists.cell
    cdef Py_ssize_t row
    with nogil:
        for row in range(job.rows.size):
            job.add_dependence(row, entry, sums)
            entry = job.advance(row, entry, NULL)
    return totals


def answer_listed(Shard shard, state, crowd, tempering):
    """Store each task's answer, in a table or as `Listed`, for the labels before any merging."""
    cdef ListedPass job = ListedPass(shard, state, crowd)
    cdef Rows rows = shard.rows, own = (shard.origin or shard).rows
    cdef ds_tempering by = ds_tempering(tempering[0], tempering[1], tempering[2], tempering[3])
    scratch = zeros(rows.n_classes, cnp.NPY_FLOAT64)
    cdef double* q = data_of(scratch)
    cdef const int32_t* entry = job.lists.cell
    cdef double* by_label = NULL
    cdef ds_summary* by_row = NULL
    cdef ds_summary summary
    cdef ds_product others
    cdef Py_ssize_t row, place, k, n_voted
    cdef int64_t e
    if rows.proba == NULL:
        by_label, by_row = listed_labels(shard), listed_rows(shard)
        if (shard.origin or shard).first == 0:  # the shards of one process share this array
            shard.proba.prior[:] = crowd.classes[:, 0]
    with nogil:
        for row in range(rows.size):
            n_voted, k = job.lists.start[row + 1] - job.lists.start[row], gold_of(&rows, row)
            if k < 0:
                others = job.weigh(row, entry)
                summary = ds_answer_listed(
                    &job.crowd, by, job.voted, n_voted, job.lists.n_listed[row], others, q
                )
            else:
                job.voted[0].label, job.voted[0].q, summary = k, 1, ds_new_summary(0, k, 1, False)
            entry = job.advance(row, entry, NULL)
            place = row if rows.place == NULL else rows.place[row]
            if by_row == NULL:
                ds_spread_out(&job.crowd, job.voted, n_voted, summary.rest, proba_of(&rows, place))
                normalise(proba_of(&rows, place), rows.n_classes)
                continue
            by_row[place] = summary
            for e in range(own.indptr[place], own.indptr[place + 1]):
                if k < 0:
                    by_label[e] = job.voted[job.slot[own.label[own.codes[e]]]].q
                else:
                    by_label[e] = own.label[own.codes[e]] == k

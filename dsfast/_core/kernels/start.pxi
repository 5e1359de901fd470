# How far the default trusts its counts, and where its rounds begin.
# docs/methods/default.md gives the reason for each constant.

cdef double UNCHECKED_PER_CHECKED = 10
cdef double HALF_DOUBT = 100, CLASS_POWER = 0.75
cdef double IN_USE = 0.2, least_use = 1e-6
LEAST_USE = least_use
cdef double LEAST_VARIETY = 0.25, VARIETY_STRENGTH = 2
cdef double LEAST_TILT = 0.4


cdef inline ds_vec trust_of(ds_vec checked, ds_vec n_votes) noexcept nogil:
    """What a count is worth, of a source that has so many votes."""
    cdef ds_vec unchecked = ds_max(n_votes - checked, ds_splat(0)) / ds_splat(UNCHECKED_PER_CHECKED)
    return ds_max(checked / (checked + unchecked + 1e-100), ds_splat(1e-6))


@cython.final
cdef class Trust:
    """What follows from how many votes the sources gave, and how many of those were checked.

    own_share: the model's own share of the counts, while the vote keeps the rest
    scale: that, or 1 for final counts. The M-step takes the counts over `scale`, in which a task
        has the weight 1 that the E-step takes out.
    by_source: what each such count of theirs is worth
    doubt: how far the answer stays with the vote
    even: [class], an even guess among the classes that are in use
    """

    cdef readonly object by_source, even
    cdef readonly double own_share, scale, doubt
    cdef double n_in_use  # it stands for the number of classes, which an unused one must not change
    cdef readonly Pairs pairs
    cdef object kept
    cdef const double* given    # [pair]
    cdef double* n_votes        # [source], as is trust
    cdef double* trust
    cdef double* by_class       # [class]: its share of the votes
    cdef double* use            # [class]: how far it is in use, and takes its share of the errors

    def __init__(self, Pairs pairs not None, votes, checks, are_named, bint is_final):
        """`votes` are by pair, and the next two by source. Final counts are taken as they are."""
        cdef Py_ssize_t w, k, pair, n = pairs.n_workers, n_classes = pairs.n_classes
        cdef const double* checked = doubles(checks, n)
        cdef const uint8_t* is_named = flags(are_named, n)
        cdef double enough, total = 0, n_checks = 0
        cdef ds_vec worth
        sums = zeros(n + 2 * n_classes, cnp.NPY_FLOAT64)
        self.pairs, self.kept, self.given = pairs, (votes, sums), doubles(votes, pairs.size)
        self.by_source, self.even = empty(n, cnp.NPY_FLOAT64), empty(n_classes, cnp.NPY_FLOAT64)
        self.trust, self.n_votes = data_of(self.by_source), data_of(sums)
        self.by_class, self.use = self.n_votes + n, self.n_votes + n + n_classes
        cdef double* even = doubles(self.even, n_classes)
        for pair in range(pairs.size):
            self.n_votes[pairs.workers[pair]] += self.given[pair]
            self.by_class[pairs.labels[pair]] += self.given[pair]
        for k in range(n_classes):
            self.by_class[k] += 1e-9
        normalise(self.by_class, n_classes)
        for k in range(n_classes):
            even[k] = min(max(self.by_class[k] * n_classes / IN_USE, least_use), 1.0)
            self.use[k] = even[k]
            total += self.use[k]
        normalise(even, n_classes)
        # A source's first label says nothing about it that another task could use, and nameless
        # votes, however many, are no reason to overturn their own plurality.
        for w in range(n):
            n_checks += max(checked[w] - 1, 0.0) * is_named[w]
        self.n_in_use, self.doubt = max(total, 2.0), 1 / (1 + (n_checks / HALF_DOUBT) ** 2)
        enough = HALF_DOUBT * pow(self.n_in_use - 1, CLASS_POWER)
        self.own_share = max(n_checks ** 2 / (n_checks ** 2 + enough ** 2), 1e-3)
        self.scale = 1 if is_final else self.own_share
        for w in range(n):
            worth = trust_of(ds_splat(checked[w]), ds_splat(self.n_votes[w]))
            self.trust[w] = self.scale * (<double*>&worth)[0]

    def variety(self):
        """[source]: its weight in the first vote, which is 1 unless it seldom varies its answer.

        One with few labels is judged by the typical source, so that a pool of users who only ever
        report a fault does not outvote the moderator who checks them.
        """
        cdef Py_ssize_t w, k, pair, size = self.pairs.n_workers
        weights = zeros(size, cnp.NPY_FLOAT64)
        cdef double* differing = doubles(weights, size)
        cdef double n, variety, typical = 0, n_typical = 1, usual = 1 + 1e-9
        for k in range(self.pairs.n_classes):
            usual -= self.by_class[k] * self.by_class[k]
        for pair in range(self.pairs.size):
            differing[self.pairs.workers[pair]] += self.given[pair] * self.given[pair]
        for w in range(size):
            n = self.n_votes[w]
            differing[w] = n - differing[w] / max(n, 1e-100)
            typical += (n > 1.5) * differing[w] / max(n - 1, 0.5)
            n_typical += n > 1.5
        typical = (typical + usual) / n_typical
        for w in range(size):
            n = max(self.n_votes[w] - 1, 0.0) + VARIETY_STRENGTH
            variety = (differing[w] + VARIETY_STRENGTH * typical) / (n * LEAST_VARIETY * usual)
            differing[w] = min(max(variety, 1e-3), 1.0)
        return weights

    def prevalence_tilt(self, Counts voted not None):
        """[class], padded: its share of the tasks over that of the vote, were all sources alike.

        Errors make a rare class look commoner in a vote, and rounds are slow to undo that.
        """
        cdef Py_ssize_t k, pair, n_classes = self.pairs.n_classes, width = row_width(n_classes)
        cdef const double* count = doubles(voted.by_pair, self.pairs.size * width)
        cdef const double* tasks = doubles(voted.by_state, width)
        cdef const double* even = doubles(self.even, n_classes)
        tilts = zeros(width, cnp.NPY_FLOAT64)
        cdef double* tilt = doubles(tilts, width)
        cdef double share, knowing, chance = 0, n_tasks = row_sum(tasks, width), agreeing = 0
        for pair in range(self.pairs.size):
            agreeing += count[pair * width + self.pairs.labels[pair]]
        for k in range(n_classes):
            chance += even[k] * even[k]
        share = (agreeing - n_tasks + 1) / (row_sum(count, self.pairs.size * width) - n_tasks + 1)
        knowing = sqrt(min(max((share - chance) / (1 - chance), 0.01), 1.0))
        for k in range(n_classes):
            share = tasks[k] / n_tasks + 1e-9
            tilt[k] = max((1 - (1 - knowing) * even[k] / share) / knowing, LEAST_TILT)
        return tilts


def new_responsibilities(Shard shard, bint are_stored):
    """Room for each row's z, with the stored posteriors in it if there are some."""
    cdef Py_ssize_t row, n_classes = shard.rows.n_classes, width = row_width(n_classes)
    table = new_table(shard.rows.size, width, are_stored)
    cdef double* z = doubles(table, shard.rows.size * width)
    with nogil:
        for row in range(shard.rows.size if are_stored else 0):
            sum_subtypes(z + row * width, placed_proba(&shard.rows, row), n_classes, n_classes)
    return Responsibilities(table)


cdef struct Start:
    const double* weight    # [pair]: in the vote; NULL to keep z
    const double* tilt      # [width]; NULL for none
    const double* identity
    double* z
    double* counts
    double* by_state
    double* spare           # two rows


cdef void start_rows(Row* kind, Rows rows, Start by) noexcept nogil:
    cdef Row local_r, local_sum
    cdef Py_ssize_t row, pair, size, first = 0, width = fixed_width(kind, row_width(rows.n_classes))
    cdef double* r = local_rows(&local_r, by.spare)
    cdef double* by_state = local_rows(&local_sum, by.spare + width)
    cdef int64_t e
    cdef double weight
    row_fill(by_state, 0, width)
    while first < rows.size:
        size = min(<Py_ssize_t>BLOCK_ROWS, rows.size - first)
        for row in range(first, first + size):
            if by.weight == NULL:
                row_copy(r, by.z + row * width, width)
            elif gold_of(&rows, row) >= 0:
                row_copy(r, by.identity + rows.gold[row] * width, width)
            else:
                row_fill(r, 0, width)
                for e in range(rows.indptr[row], rows.indptr[row + 1]):
                    pair = rows.codes[e]
                    weight = by.weight[pair]
                    if row >= rows.n_plain:
                        weight *= weight_of(&rows, e)
                    row_add_scaled(r, by.identity + rows.label[pair] * width, weight, width)
            if by.tilt != NULL:
                row_multiply(r, by.tilt, width)
            row_scaled(by.z + row * width, r, 1 / row_sum(r, width), width)
            row_add_scaled(by_state, by.z + row * width, count_of(&rows, row), width)
        count_block(kind, rows, by.counts, by.z + first * width, first, size, width, by.spare)
        first += size
    row_copy(by.by_state, by_state, width)


def start_step(Shard shard, Responsibilities state not None, weights, tilts):
    """Set each z to the shares of a vote with weights[pair], or keep it, and count the labels.

    Any tilts[class] multiply it first.
    """
    cdef Py_ssize_t n_classes = shard.rows.n_classes, width = row_width(n_classes)
    cdef Counts sums = new_counts(shard.pairs.size, width, width)
    identity, scratch = identity_table(n_classes), new_table(2, width, False)
    cdef Start by
    by.weight = NULL if weights is None else doubles(weights, shard.pairs.size)
    by.tilt = NULL if tilts is None else doubles(tilts, width)
    by.z, by.identity = doubles(state.z, shard.rows.size * width), data_of(identity)
    by.counts, by.by_state = data_of(sums.by_pair), data_of(sums.by_state)
    by.spare = data_of(scratch)
    with nogil:
        if width == 2:
            start_rows(<Row2*>NULL, shard.rows, by)
        elif width == 4:
            start_rows(<Row4*>NULL, shard.rows, by)
        elif width == 6:
            start_rows(<Row6*>NULL, shard.rows, by)
        else:
            start_rows(<AnyRow*>NULL, shard.rows, by)
    return sums

# The default's M-step with many classes, on the cells that occur. It makes what csrc/shortlist.h
# describes. Each kind of count is pulled towards a simpler guess, as hard as its moments allow.

cdef double LEAN_POOLING = 3  # the room of the crowd's spread of habits, in each source's own


cdef struct Moments:
    # Of one row of counts N, whose expected shares are G.
    double n, squares
    double own      # the part of the squares that tasks can have made alone
    double cross    # the sum of N G
    double purity   # the sum of G^2, over all of the row


cdef inline void add_count(Moments* row, double count, double share, double unit) noexcept nogil:
    """`unit` is the most that one task adds to the count."""
    row.n += count
    row.squares += count * count
    row.own += count * min(count, unit)
    row.cross += count * share


cdef inline void add_record(
    Moments* row, double right, double wrong, double accuracy, double unit
) noexcept nogil:
    add_count(row, right, accuracy, unit)
    add_count(row, wrong, 1 - accuracy, unit)
    row.purity = accuracy * accuracy + (1 - accuracy) * (1 - accuracy)


cdef struct Spread:
    double excess, room


cdef void add_rows(Spread* sums, Moments* rows, Py_ssize_t size) noexcept nogil:
    """How much more often two tasks in a row fall together than G explains. It clears the rows."""
    cdef Py_ssize_t i
    cdef Moments row
    cdef double n_pairs, weight
    for i in range(size):
        row, rows[i] = rows[i], Moments(0, 0, 0, 0, 0)
        n_pairs, weight = ds_positive(row.n * row.n - row.own), 1 / (row.n + ROW_DAMPING)
        sums.excess += weight * (
            row.squares - row.own - n_pairs * (2 * row.cross / (row.n + 1e-100) - row.purity)
        )
        sums.room += weight * n_pairs * ds_positive(1 - row.purity)


cdef inline double ratio_of(Spread sums) noexcept nogil:
    return ds_positive(sums.excess) / (sums.room + 1e-9)


cdef double spread_of(Moments* rows, Py_ssize_t size) noexcept nogil:
    cdef Spread sums = Spread(0, 0)
    add_rows(&sums, rows, size)
    return ratio_of(sums)


cdef ds_crowd read_crowd(Pairs pairs, strengths, classes, sources) except *:
    cdef ds_crowd crowd
    crowd.strengths, crowd.n_classes = <const ds_strengths*>doubles(strengths, 4), pairs.n_classes
    crowd.classes = <const ds_class*>doubles(classes, 7 * pairs.n_classes)
    crowd.sources = <const ds_source*>doubles(sources, 5 * pairs.n_workers)
    return crowd


cdef struct ClassCounts:
    double tasks, met, right, wrong
    double said         # the errors that name it
    double errors       # those on its tasks
    double squares      # of the shares of its errors that are learnt
    double cross        # those shares times the crowd's habit


cdef struct SourceCounts:
    double right, expected
    double squares      # of its errors by label
    double say          # the weight of its errors in the crowd's
    Spread habits
    double purity       # the sum of the squares of its habits


@cython.final
cdef class CellFit:
    """The M-step for one set of `Cells`. Each call of `fit` also leaves:

    met: [row], the labels of a source on a class
    confused: [confusion], everyone's errors of that kind
    spread: how far the sources' rows lie from those expected, beyond sampling noise
    """

    cdef readonly object met, confused
    cdef readonly double spread
    cdef Trust trust
    cdef Pairs pairs
    cdef object kept
    cdef Py_ssize_t n_cells, n_rows, n_confusions
    cdef const int32_t* cell_pair       # and so on, as in `Cells`
    cdef const int32_t* cell_row
    cdef const int32_t* cell_confusion
    cdef const int32_t* row_source
    cdef const int32_t* row_true
    cdef const int32_t* row_pair
    cdef const int32_t* confusion_true
    cdef const int32_t* confusion_label
    cdef const double* even             # [class]
    cdef double* row_met
    cdef double* confusions
    cdef Moments* moments
    cdef ClassCounts* by_class
    cdef SourceCounts* by_source
    cdef ds_crowd crowd
    cdef ds_strengths* strengths
    cdef ds_class* classes
    cdef ds_source* sources
    cdef ds_cell* cells
    cdef double* errors                 # [pair]
    cdef double mean, n_rest, accuracy_strength

    def __init__(self, Trust trust not None, cells):
        self.trust, self.pairs, self.even = trust, trust.pairs, data_of(trust.even)
        self.n_cells, self.n_rows = len(cells.pair), len(cells.row_source)
        self.n_confusions = len(cells.confusion_true)
        self.cell_pair = int32s(cells.pair, self.n_cells)
        self.cell_row = int32s(cells.row, self.n_cells)
        self.cell_confusion = int32s(cells.confusion, self.n_cells)
        self.row_source = int32s(cells.row_source, self.n_rows)
        self.row_true = int32s(cells.row_true, self.n_rows)
        self.row_pair = int32s(cells.row_pair, self.n_rows)
        self.confusion_true = int32s(cells.confusion_true, self.n_confusions)
        self.confusion_label = int32s(cells.confusion_label, self.n_confusions)
        moments = new_table(max(self.pairs.n_workers, self.pairs.n_classes), 5, True)
        self.kept, self.moments = (cells, moments), <Moments*>data_of(moments)

    def fit(self, Counts counts not None, class_prior=None):
        """The `ListedCrowd` for these counts. Any class_prior[class] is its prior and its guess."""
        cdef Py_ssize_t k, n_classes = self.pairs.n_classes, n_sources = self.pairs.n_workers
        cdef const double* count = doubles(counts.by_pair, self.n_cells + self.pairs.size)
        cdef const double* tasks = doubles(counts.by_state, n_classes)
        cdef const double* fixed = NULL if class_prior is None else doubles(class_prior, n_classes)
        crowd = ListedCrowd(
            zeros(4, cnp.NPY_FLOAT64), new_table(n_classes, 7, True), new_table(n_sources, 5, True),
            zeros(self.pairs.size, cnp.NPY_FLOAT64), new_table(self.n_cells, 4, False),
            self.trust.by_source,
        )
        self.crowd = read_crowd(self.pairs, crowd.strengths, crowd.classes, crowd.sources)
        self.strengths = <ds_strengths*>self.crowd.strengths
        self.classes = <ds_class*>self.crowd.classes
        self.sources, self.cells = <ds_source*>self.crowd.sources, <ds_cell*>data_of(crowd.cells)
        self.met = zeros(self.n_rows, cnp.NPY_FLOAT64)
        self.confused = zeros(self.n_confusions, cnp.NPY_FLOAT64)
        by_class, by_source = new_table(n_classes, 8, True), new_table(n_sources, 7, True)
        self.row_met, self.confusions = data_of(self.met), data_of(self.confused)
        self.by_class, self.errors = <ClassCounts*>data_of(by_class), data_of(crowd.errors)
        self.by_source = <SourceCounts*>data_of(by_source)
        with nogil:
            self.sum_counts(count, tasks)
            self.fit_accuracies()
            self.sum_errors(count)
            self.fit_classes()
            self.fit_confusions()
            self.fit_habits()
            self.fit_odds()
            self.fit_rows(count)
            for k in range(n_classes):
                if fixed != NULL:
                    self.classes[k].prior = self.classes[k].guess = fixed[k]
                self.strengths.top_prior = max(self.strengths.top_prior, self.classes[k].prior)
        return crowd

    cdef inline void fetch_ahead(self, Py_ssize_t cell) noexcept nogil:
        cell = min(cell + 4 * LOOK_AHEAD, self.n_cells - 1)
        ds_prefetch(self.confusions + self.cell_confusion[cell])

    cdef void sum_counts(self, const double* count, const double* tasks) noexcept nogil:
        cdef Py_ssize_t i, w, k, pair
        cdef double n, n_right = 0, n_wrong = 0
        self.n_rest = 0
        for i in range(self.n_cells):
            pair = self.cell_pair[i]
            w, k = self.pairs.workers[pair], self.pairs.labels[pair]
            n = self.trust.trust[w] * count[i]
            self.row_met[self.cell_row[i]] += n
            if self.row_true[self.cell_row[i]] == k:
                self.by_source[w].right += n
                self.by_class[k].right += n
                n_right += n
            else:
                self.errors[pair] += n
        for pair in range(self.pairs.size):
            w = self.pairs.workers[pair]
            n = self.trust.trust[w] * count[self.n_cells + pair]
            self.n_rest += n
            self.errors[pair] += n
            self.sources[w].errors += self.errors[pair]
            self.by_source[w].squares += self.errors[pair] * self.errors[pair]
            n_wrong += self.errors[pair]
        for i in range(self.n_rows):
            self.sources[self.row_source[i]].met += self.row_met[i]
            self.by_class[self.row_true[i]].met += self.row_met[i]
        for k in range(self.pairs.n_classes):
            self.by_class[k].tasks = self.trust.scale * tasks[k]
        self.mean = min((n_right + 1) / (n_right + n_wrong + 2), NEARLY_ONE)

    cdef void fit_accuracies(self) noexcept nogil:
        cdef Py_ssize_t w, n_sources = self.pairs.n_workers
        cdef double strength, mean = self.mean
        cdef ds_source* source
        for w in range(n_sources):
            add_record(
                self.moments + w, self.by_source[w].right, self.sources[w].errors, mean,
                self.trust.trust[w],
            )
        strength = self.accuracy_strength = strength_of(spread_of(self.moments, n_sources))
        for w in range(n_sources):
            source = self.sources + w
            source.odds = self.by_source[w].right + strength * mean
            source.odds /= source.errors + strength * (1 - mean)
            source.miss = 1 / (1 + source.odds)
            self.by_source[w].say = max(
                min(source.odds * source.miss / mean, 1.0) ** 2,
                1 - self.by_source[w].squares / (source.errors * source.errors + 1e-100),
            )

    cdef void sum_errors(self, const double* count) noexcept nogil:
        """The crowd's, in which a poor source that keeps to one answer has little say."""
        cdef Py_ssize_t i, w, pair
        for i in range(self.n_cells):
            pair = self.cell_pair[i]
            w = self.pairs.workers[pair]
            self.fetch_ahead(i)
            self.confusions[self.cell_confusion[i]] += (
                self.by_source[w].say * self.trust.trust[w] * count[i]
                * (self.row_true[self.cell_row[i]] != self.pairs.labels[pair])
            )
        for pair in range(self.pairs.size):
            w = self.pairs.workers[pair]
            self.by_class[self.pairs.labels[pair]].said += self.by_source[w].say * self.errors[pair]

    cdef void fit_classes(self) noexcept nogil:
        """Their shares of the tasks, of the labels and of the wrong answers, and their ease."""
        cdef Py_ssize_t k
        cdef Moments tasks = Moments(0, 0, 0, 0, 0), said = tasks
        cdef ClassCounts* counts
        cdef ds_class* it
        cdef double n_tasks, n_said, n_met = 0, mean = self.mean, n_in_use = self.trust.n_in_use
        for k in range(self.pairs.n_classes):
            add_count(&tasks, self.by_class[k].tasks, self.even[k], 1)
            add_count(&said, self.by_class[k].said, self.even[k], 1)
            tasks.purity += self.even[k] * self.even[k]
            n_met += self.by_class[k].met
        said.purity, n_tasks, n_said = tasks.purity, tasks.n, said.n
        cdef double more_tasks = max(1 / (spread_of(&tasks, 1) + 1e-9), n_in_use)
        cdef double more_said = max(1 / (spread_of(&said, 1) + 1e-9), n_in_use)
        self.strengths.n_in_use = n_in_use
        for k in range(self.pairs.n_classes):
            it, counts = self.classes + k, self.by_class + k
            it.prior = (counts.tasks + more_tasks * self.even[k]) / (n_tasks + more_tasks)
            it.usual = (counts.met + more_tasks * self.even[k]) / (n_met + more_tasks)
            it.habit = (counts.said + more_said * self.even[k]) / (n_said + more_said)
            it.guess = self.even[k]
            counts.wrong = ds_positive(counts.met - counts.right) + self.n_rest * it.prior
            add_record(self.moments + k, counts.right, counts.wrong, mean, 1)
        cdef double strength = max(
            1 / (spread_of(self.moments, self.pairs.n_classes) + 1e-9), LEAST_STRENGTH
        )
        for k in range(self.pairs.n_classes):
            it, counts = self.classes + k, self.by_class + k
            it.ease = (counts.right + strength * mean) / (counts.wrong + strength * (1 - mean))
            it.ease *= (1 - mean) / mean * (1 - it.habit) / it.habit

    cdef double habit_purity(self) noexcept nogil:
        cdef Py_ssize_t k
        cdef double purity = 0
        for k in range(self.pairs.n_classes):
            purity += self.classes[k].habit * self.classes[k].habit
        return purity

    cdef void fit_confusions(self) noexcept nogil:
        """How far each class's errors follow its own counts, and not the crowd's habit."""
        cdef Py_ssize_t i, k
        cdef double share, spread, purity = self.habit_purity()
        cdef ds_class* it
        for i in range(self.n_confusions):
            k = self.confusion_true[i]
            share = self.classes[self.confusion_label[i]].habit / (1 - self.classes[k].habit)
            add_count(self.moments + k, self.confusions[i], share, 1)
        for k in range(self.pairs.n_classes):
            share = self.classes[k].habit
            self.moments[k].purity = (purity - share * share) / ((1 - share) * (1 - share))
            self.by_class[k].errors = self.moments[k].n
            self.by_class[k].squares = self.moments[k].squares
            self.by_class[k].cross = self.moments[k].cross
        spread = min(spread_of(self.moments, self.pairs.n_classes), 1.0)
        for k in range(self.pairs.n_classes):
            it = self.classes + k
            it.learnt = learnt_share(self.trust.n_in_use) * spread
            it.learnt /= spread * self.by_class[k].errors + 1
            it.even = 1 - it.learnt * self.by_class[k].errors
            self.by_class[k].squares *= it.learnt * it.learnt
            self.by_class[k].cross *= it.learnt

    cdef void fit_habits(self) noexcept nogil:
        """How far the sources differ in the classes that they meet, and in their wrong answers."""
        cdef Py_ssize_t i, w, k, n_sources = self.pairs.n_workers
        cdef double share, habit, n_met = 1e-100, purity = 0, n_in_use = self.trust.n_in_use
        for k in range(self.pairs.n_classes):
            n_met += self.by_class[k].met
            purity += self.by_class[k].met * self.by_class[k].met
        for i in range(self.n_rows):
            w, share = self.row_source[i], self.by_class[self.row_true[i]].met / n_met
            add_count(self.moments + w, self.row_met[i], share, self.trust.trust[w])
        for w in range(n_sources):
            self.moments[w].purity = purity / n_met / n_met
        cdef double unevenness = spread_of(self.moments, n_sources)
        self.strengths.skew = max(1 / (unevenness + 1e-12), SKEW_STRENGTH)
        for i in range(self.pairs.size):
            w, share = self.pairs.workers[i], self.classes[self.pairs.labels[i]].habit
            add_count(self.moments + w, self.errors[i], share, self.trust.trust[w])
        purity = self.habit_purity()
        cdef Spread pooled = Spread(0, 0), own
        for w in range(n_sources):
            self.moments[w].purity = purity
            add_rows(&self.by_source[w].habits, self.moments + w, 1)
            pooled.excess += self.by_source[w].habits.excess
            pooled.room += self.by_source[w].habits.room
        # A source that met few classes errs among few too, which is no lean.
        cdef double least = max(SORTED_PRECISION * n_in_use * n_in_use * unevenness, LEAST_STRENGTH)
        for w in range(n_sources):
            own = self.by_source[w].habits
            own = Spread(own.excess + LEAN_POOLING * ratio_of(pooled), own.room + LEAN_POOLING)
            self.sources[w].lean = max(1 / (ratio_of(own) + 1e-9), least)
            share = self.sources[w].lean / (self.sources[w].errors + self.sources[w].lean)
            self.by_source[w].purity = share * share * purity
        for i in range(self.pairs.size):
            w, k = self.pairs.workers[i], self.pairs.labels[i]
            share = ds_habit(&self.crowd, self.sources + w, k, 0, 0)
            habit = ds_habit(&self.crowd, self.sources + w, k, self.errors[i], 0)
            self.by_source[w].purity += habit * habit - share * share

    cdef inline double errors_in(self, Py_ssize_t row) noexcept nogil:
        return self.errors[self.row_pair[row]] if self.row_pair[row] >= 0 else 0

    cdef void fit_odds(self) noexcept nogil:
        """One step towards the odds that give each source its accuracy, on the classes it met."""
        cdef Py_ssize_t i, w, k, n_sources = self.pairs.n_workers
        cdef double habit, expected, strength = self.accuracy_strength
        cdef ds_source* source
        for i in range(self.n_rows):
            w, k = self.row_source[i], self.row_true[i]
            habit = ds_habit(&self.crowd, self.sources + w, k, self.errors_in(i), 0)
            expected = ds_accuracy(self.sources + w, self.classes + k, habit)
            self.by_source[w].expected += self.row_met[i] * expected
        for w in range(n_sources):
            source = self.sources + w
            expected = self.by_source[w].expected + strength * (1 - source.miss)
            source.odds *= source.odds / expected * (
                ds_positive(source.met - self.by_source[w].expected) + strength * source.miss
            )

    cdef inline double purity_in(self, Py_ssize_t row) noexcept nogil:
        """The sum of the squares of its G. The crowd's habit stands in where the two parts meet."""
        cdef Py_ssize_t w = self.row_source[row], k = self.row_true[row]
        cdef double habit = ds_habit(&self.crowd, self.sources + w, k, self.errors_in(row), 0)
        cdef double p = ds_accuracy(self.sources + w, self.classes + k, habit)
        cdef double even = self.classes[k].even
        cdef double errors = (self.by_source[w].purity - habit * habit) / (1 - habit) ** 2
        errors = even * (even * min(ds_positive(errors), 1.0) + 2 * self.by_class[k].cross)
        return p * p + (1 - p) ** 2 * (errors + self.by_class[k].squares)

    cdef void fit_rows(self, const double* count) noexcept nogil:
        """Write the cells, and find how far the sources' rows lie from those expected."""
        cdef Py_ssize_t w, first, row = 0, i = 0
        cdef Spread sums = Spread(0, 0)
        for w in range(self.pairs.n_workers):  # one at a time, so that their rows stay in the cache
            first = row
            while row < self.n_rows and self.row_source[row] == w:
                self.moments[row - first].purity = self.purity_in(row)
                row += 1
            while i < self.n_cells and self.cell_row[i] < row:
                self.write_cell(i, w, count[i], self.moments + self.cell_row[i] - first)
                i += 1
            add_rows(&sums, self.moments, row - first)
        self.spread = ratio_of(sums)
        self.strengths.strength = strength_of(self.spread)

    cdef inline void write_cell(
        self, Py_ssize_t i, Py_ssize_t w, double count, Moments* moments
    ) noexcept nogil:
        cdef Py_ssize_t pair = self.cell_pair[i], row = self.cell_row[i]
        cdef Py_ssize_t label = self.pairs.labels[pair], truth = self.row_true[row]
        cdef const ds_source* source = self.sources + w
        cdef ds_cell* cell = self.cells + i
        self.fetch_ahead(i)
        cell.count, cell.met = self.trust.trust[w] * count, self.row_met[row]
        cell.confused, cell.errors = self.confusions[self.cell_confusion[i]], self.errors_in(row)
        cdef double said = ds_habit(&self.crowd, source, label, self.errors[pair], 0)
        cdef double share = ds_expected(&self.crowd, source, label, truth, cell, said, 0)
        add_count(moments, cell.count, share, self.trust.trust[w])


def listed_confusion(Pairs pairs, crowd, counts, errors, met, confused):
    """Turn counts[source, true, given] into chances, from whole tables in place of the cells.

    errors and met are [source, class], and confused is [true, given].
    """
    cdef Py_ssize_t w, k, j, n = pairs.n_classes, n_sources = pairs.n_workers
    cdef ds_crowd it = read_crowd(pairs, crowd.strengths, crowd.classes, crowd.sources)
    cdef double* row = doubles(counts, n_sources * n * n)
    cdef const double* said = doubles(errors, n_sources * n)
    cdef const double* n_met = doubles(met, n_sources * n)
    cdef const double* shared = doubles(confused, n * n)
    cdef ds_cell cell
    cdef double habit
    with nogil:
        for w in range(n_sources):
            for k in range(n):
                for j in range(n):
                    cell = ds_cell(row[j], n_met[w * n + k], shared[k * n + j], said[w * n + k])
                    habit = ds_habit(&it, it.sources + w, j, said[w * n + j], 0)
                    row[j] = ds_chance(
                        &it, &cell, ds_expected(&it, it.sources + w, j, k, &cell, habit, 0)
                    )
                normalise(row, n)
                row += n

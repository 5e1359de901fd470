# The default, one task at a time. _model/learners.py has the course of it.
#
# A task is laid out as one row of a shard, so the fit's own loops temper its answer and measure its
# dependence. Its sources then take the fit's M-step as a team, while the crowd stays as it is.

ALARM, LEFT_AT_ALARM = 10.0, 50.0
"""Once guessing explains a worker's latest labels better than their past does, by so many nats,
their past shrinks to so many labels, which count as guesses."""
cdef double alarm = ALARM, left_at_alarm = LEFT_AT_ALARM


cdef struct Record:
    # Of a worker, or of a group of copies, whose counts are the sums of its members'. After it come
    # lean[class], labels[class], correct[class] and counts[given, true].
    double group, worth
    double surprise     # the nats so far towards an alarm
    double alarm_task   # one more than the number among the recent tasks of their last, or 0
    double skill, checked


cdef struct Totals:
    # Over the closed tasks. After it come tasks[class] by z, and then by their answers.
    double n_labels
    double[3] dependence


cdef struct Recent:
    int32_t task, worker, label, gold


cdef struct Vote:
    Py_ssize_t source   # a worker, or minus a group
    Py_ssize_t worker, label
    double n_labels     # more than 1 only for those without a name


cdef int compare_votes(const void* first, const void* second) noexcept nogil:
    cdef const Vote* a = <const Vote*>first
    cdef const Vote* b = <const Vote*>second
    cdef Py_ssize_t gap = a.source - b.source or a.worker - b.worker or a.label - b.label
    return (gap > 0) - (gap < 0)


cdef inline double faded(double count, double keep) noexcept nogil:
    """Arithmetic on subnormal numbers is slow, and they would never reach 0."""
    return count * keep if count > 1e-100 else 0


@cython.final
cdef class Learner:
    """Votes are a dict from worker to class, or for the nameless one to {class: number}.

    index: from a worker to their row in `records`, which has room for more
    pools: [group], the records of the groups. The first is blank, and stands for any new worker.
    recent: [vote, 4], as in _methods/recent.py, of which `n_recent` are filled
    allowance: [class], the votes for it that may yet come before the crowd `is_stale`
    """

    cdef readonly dict index
    cdef readonly object records, pools, totals, recent, allowance
    cdef readonly bint is_stale
    cdef public Py_ssize_t n_recent
    cdef tuple classes
    cdef Py_ssize_t n_classes, width, size, n_records, n_pools, room
    cdef double decay, strength, skew_weight, own_share, even
    cdef Totals* sums
    cdef Tilts team
    cdef Tempering tempering
    cdef object kept, kept_crowd, kept_task
    cdef const double* use          # [class], as are the next two
    cdef const double* usual
    cdef const double* prior        # of the answers
    cdef double* n_allowed
    cdef double* share              # [width], as are all down to q
    cdef double* logs
    cdef double* low
    cdef double* high
    cdef double* row
    cdef double* z
    cdef double* q
    cdef double* spare              # five rows
    cdef Rows rows                  # the task at hand, in which a label's `worker` is its source
    cdef int64_t[2] ends
    cdef Py_ssize_t n_sources, gold, task
    cdef double[3] dependence
    cdef Vote* votes
    cdef Record** sources
    cdef double* chances            # [vote, 2, width]: by the model, and by its worker's counts
    cdef double* accuracies         # [source, 2, width], as `dependence_rows` takes them

    def __cinit__(
        self, tuple classes not None, dict index not None, records, totals, recent, decay
    ):
        cdef Py_ssize_t n = len(classes), width = row_width(n)
        self.classes, self.index, self.n_classes, self.width = classes, index, n, width
        self.size = sizeof(Record) // sizeof(double) + n * (3 + n)
        self.records, self.totals, self.recent, self.decay = records, totals, recent, decay
        self.n_records = len(records)
        doubles(records, self.n_records * self.size)
        self.sums = <Totals*>doubles(totals, sizeof(Totals) // sizeof(double) + 2 * n)
        int32s(recent, 4 * len(recent))
        nobody = Pairs(empty(0, cnp.NPY_INT32), empty(0, cnp.NPY_INT32), np.empty(0), DS_LANES, n)
        self.team = Tilts(
            Trust(nobody, nobody.count, nobody.worker_count, np.ones(DS_LANES, bool), True)
        )
        self.kept = new_table(12, width, True)
        self.share = data_of(self.kept)
        self.logs, self.low = self.share + width, self.share + 2 * width
        self.high, self.row = self.share + 3 * width, self.share + 4 * width
        self.z, self.q = self.share + 5 * width, self.share + 6 * width
        self.spare = self.share + 7 * width
        self.rows.size, self.rows.n_classes = 1, n
        self.rows.indptr, self.rows.proba = &self.ends[0], self.q

    def set_pools(self, pools):
        doubles(pools, len(pools) * self.size)
        self.pools, self.n_pools = pools, len(pools)

    def set_crowd(self, crowd, allowance, bint is_guess_the_prior):
        """From a `Crowd`."""
        cdef Py_ssize_t k, n = self.n_classes, width = self.width
        cdef const double* off = doubles(crowd.off_diagonal, n * n)
        self.use, self.usual = doubles(crowd.use, n), doubles(crowd.usual, n)
        self.prior = doubles(crowd.guess, n) if is_guess_the_prior else self.share
        self.kept_crowd = crowd, read_tempering(&self.tempering, n, (crowd.guess, *crowd.tempering))
        self.n_allowed, self.allowance, self.is_stale = doubles(allowance, n), allowance, False
        row_fill(self.team.habit, 0, width)
        for k in range(n):
            self.team.diagonal[k] = doubles(crowd.diagonal, n)[k]
        for k in range(n * n):
            self.team.off[k // n * width + k % n] = off[k]
        self.team.tilt_crowd(self.team.habit)
        self.team.skill_variance = crowd.skill_variance
        self.team.lean_variance = crowd.lean_variance
        self.strength, self.skew_weight = strength_of(crowd.spread), crowd.skew_weight
        self.own_share, self.even = crowd.own_share, 1 / max(crowd.use.sum(), 2.0)

    def answer(self, dict votes not None):
        """The label, its probability, whether it is tied, and all the probabilities."""
        self.read(votes, False)
        if self.n_classes == 2:
            self.score(<Row2*>NULL, False)
        elif self.n_classes == 4:
            self.score(<Row4*>NULL, False)
        else:
            self.score(<AnyRow*>NULL, False)
        return self.decided()

    def learn(self, dict votes not None, Py_ssize_t gold):
        """Returns the answer. `gold` is the true class, or -1."""
        self.read(votes, True)
        cdef const Recent* recent = <Recent*>cnp.PyArray_DATA(<cnp.ndarray>self.recent)
        self.gold, self.task = gold, recent[self.n_recent - 1].task + 1 if self.n_recent else 0
        if self.n_classes == 2:
            self.step(<Row2*>NULL)
        elif self.n_classes == 4:
            self.step(<Row4*>NULL)
        else:
            self.step(<AnyRow*>NULL)
        self.remember()
        return self.decided()

    def recount(self):
        """Score the recent tasks, and then count them anew in their order, so that they fade."""
        cdef Py_ssize_t i, at = 0, n = self.n_classes, width = self.width
        table = new_table(self.n_recent, 2 * width + 3, False)
        cdef double* kept = data_of(table)
        while at < self.n_recent:
            at = self.read_recent(at)
            self.score(<AnyRow*>NULL, True)
            self.infer(<AnyRow*>NULL)
            row_copy(kept, self.z, 2 * width)
            for i in range(3):
                kept[2 * width + i] = self.dependence[i]
            kept += 2 * width + 3
        self.totals[:] = 0
        for records in self.records, self.pools:
            records[:, 5] = records[:, 6 + n:] = 0  # `checked`, and all that follows the leans
        at, kept = 0, data_of(table)
        while at < self.n_recent:
            at = self.read_recent(at)
            row_copy(self.z, kept, 2 * width)
            for i in range(3):
                self.dependence[i] = kept[2 * width + i]
            self.count(n)
            kept += 2 * width + 3

    cdef tuple decided(self):
        cdef bint tied = False
        cdef Py_ssize_t k, best = winner(self.q, self.n_classes, &tied)
        self.q[best] = min(self.q[best], 1.0)
        proba = tuple([self.q[k] for k in range(self.n_classes)])
        return self.classes[best], self.q[best], tied, proba

    cdef inline Record* record_of(self, Py_ssize_t source) noexcept:
        cdef bint is_worker = 0 <= source < self.n_records
        cdef cnp.ndarray table = <cnp.ndarray>(self.records if is_worker else self.pools)
        cdef Py_ssize_t row = source if is_worker else -source * (-self.n_pools < source < 0)
        return <Record*>(<double*>cnp.PyArray_DATA(table) + row * self.size)

    cdef int make_room(self, Py_ssize_t size) except -1:
        """For a task with so many votes."""
        if size <= self.room:
            return 0
        size *= 2
        votes, table = new_table(size, 6, False), new_table(size, 4 * self.width, True)
        numbers = np.tile(np.arange(size, dtype=np.int32), 3)
        self.kept_task, self.room = (votes, table, numbers), size
        self.votes, self.accuracies = <Vote*>data_of(votes), data_of(table)
        self.chances = self.accuracies + 2 * size * self.width
        self.rows.weight = <double*>(self.votes + size)
        self.sources = <Record**>(self.rows.weight + size)
        self.rows.codes = int32s(numbers, 3 * size)
        self.rows.worker, self.rows.label = self.rows.codes + size, self.rows.codes + 2 * size
        return 0

    cdef Py_ssize_t admit(self, worker, bint is_named) except -1:
        cdef Py_ssize_t row = len(self.index)
        if row >= self.n_records:
            records = new_table(2 * row + 64, self.size, True)
            records[:self.n_records] = self.records
            self.records, self.n_records = records, len(records)
        self.record_of(row).worth = 1 if is_named else UNLIMITED
        self.index[worker] = row
        return row

    cdef int read(self, dict votes, bint admits) except -1:
        cdef Py_ssize_t i, at, n = 0, n_new = 0
        self.make_room(len(votes) + self.n_classes)
        for worker, given in votes.items():
            found = self.index.get(worker)
            if found is not None:
                at = found
            elif admits:
                at = self.admit(worker, type(given) is not dict)
            else:
                at, n_new = self.n_records + n_new, n_new + 1
            for i in range(0, min(self.size, 40), 8):
                ds_prefetch(<double*>self.record_of(at) + i)
            if type(given) is not dict:
                n = self.put(n, Vote(at, at, given, 1))
                continue
            for label, number in (<dict>given).items():
                n = self.put(n, Vote(at, at, label, number))
        return self.lay_out(n)

    cdef Py_ssize_t read_recent(self, Py_ssize_t first) except -1:
        """Of the task whose votes begin there. Returns where they end."""
        cdef const Recent* vote = <Recent*>int32s(self.recent, 4 * len(self.recent)) + first
        cdef Py_ssize_t i, n = 1
        while first + n < self.n_recent and vote[n].task == vote.task:
            n += 1
        self.make_room(n)
        for i in range(n):
            self.put(i, Vote(vote[i].worker, vote[i].worker, vote[i].label, 1))
        self.lay_out(n)
        self.gold, self.task = vote.gold, vote.task
        return first + n

    cdef int lay_out(self, Py_ssize_t n) except -1:
        """Fill in `rows` from so many `votes`, with each source's labels together."""
        cdef Py_ssize_t i, end, at = 0
        cdef bint has_groups = False
        if not n or self.pools is None or self.kept_crowd is None:
            raise ValueError("a learner needs votes, its pools and a crowd")
        for i in range(n):
            if self.record_of(self.votes[i].worker).group > 0:
                self.votes[i].source = -<Py_ssize_t>self.record_of(self.votes[i].worker).group
                has_groups = True
        if has_groups:
            qsort(self.votes, n, sizeof(Vote), compare_votes)
        self.ends[1], self.n_sources = n, 0
        while at < n:
            end = at + 1
            while end < n and self.votes[end].source == self.votes[at].source:
                end += 1
            self.sources[self.n_sources] = self.record_of(self.votes[at].source)
            for i in range(at, end):
                (<int32_t*>self.rows.worker)[i] = self.n_sources
                (<int32_t*>self.rows.label)[i] = self.votes[i].label
                (<double*>self.rows.weight)[i] = (
                    self.votes[i].n_labels if self.votes[i].source >= 0
                    else min(self.sources[self.n_sources].worth / (end - at), 1.0)
                )
            self.n_sources, at = self.n_sources + 1, end
        return 0

    cdef inline Py_ssize_t put(self, Py_ssize_t place, Vote vote) except -1:
        if place >= self.room or not 0 <= vote.label < self.n_classes:
            raise ValueError("a learner's votes are out of range")
        self.votes[place] = vote
        return place + 1

    cdef inline Py_ssize_t load_team(self, Narrow* kind, Py_ssize_t first) noexcept:
        """From that source on. Returns how many there are. Any other lanes are blank."""
        cdef Py_ssize_t i, j, k, n = self.team.size(kind)
        cdef Py_ssize_t size = min(self.n_sources - first, <Py_ssize_t>DS_LANES)
        cdef Team* team = self.team.teams
        cdef TeamOnClass* cell = self.team.cells
        cdef const double* leans[DS_LANES]
        cdef ds_vec count, n_votes = ds_splat(0), checked = ds_splat(0)
        cdef Record* source
        for i in range(DS_LANES):
            source = self.sources[first + i] if i < size else self.record_of(self.n_records)
            leans[i] = <const double*>(source + 1)
        for k in range(n):
            cell[k].met = ds_splat(0)
        for j in range(n):
            cell[j].given, cell[j].lean = ds_splat(0), ds_gather(&leans[0], j)
            cell[j].boost = ds_vec_exp(cell[j].lean)
            for k in range(n):
                count = ds_gather(&leans[0], (3 + j) * n + k)
                cell[j].given += count
                cell[k].met += count
            cell[j].correct = ds_gather(&leans[0], (3 + j) * n + j)
            n_votes += cell[j].given
        team.skill, checked = ds_gather(&leans[0], -2), ds_gather(&leans[0], -1)
        team.trust = trust_of(checked, n_votes)
        for k in range(n):
            cell[k].met *= team.trust
            cell[k].given *= team.trust
        self.team.expect(kind, 0)
        return size

    cdef inline void find_chances(
        self, Narrow* kind, Py_ssize_t lane, Py_ssize_t e, bint learns
    ) noexcept:
        """Write the `chances` of the label e under each class. The second row is for `watch`."""
        cdef Py_ssize_t k, n = self.team.size(kind), j = self.rows.label[e]
        cdef const double* count = <double*>(self.sources[self.rows.worker[e]] + 1) + (3 + j) * n
        cdef TeamOnClass* cell = self.team.cells
        cdef double trust = lane_of(&self.team.teams.trust, lane)[0], expected
        cdef double met, boost = lane_of(&cell[j].boost, lane)[0]
        cdef double* chance = self.chances + 2 * e * self.width
        row_fill(chance, 1, fixed_width(kind, self.width))
        for k in range(n):
            expected = boost * self.team.off[j * self.width + k]
            if k == j:
                expected = lane_of(&cell[k].hit, lane)[0]
            expected *= lane_of(&cell[k].scale, lane)[0] * self.strength
            met = lane_of(&cell[k].met, lane)[0]
            chance[k] = (trust * count[k] + expected + 1e-100) / (met + self.strength)
            if learns:
                chance[self.width + k] = (trust * count[k] + LEAST_STRENGTH * chance[k]) / (
                    met + LEAST_STRENGTH
                )

    cdef inline void widen_skews(self, Narrow* kind, Py_ssize_t size) noexcept:
        """Make `low` and `high` take in the team's skews, as `Tilts.find_skews` has them."""
        cdef Py_ssize_t i, k
        cdef TeamOnClass* cell = self.team.cells
        cdef ds_vec skew, n = self.team.labels_of(kind, cell)
        cdef ds_vec slope = ds_inverse(n - self.team.teams.trust + SKEW_STRENGTH) * self.skew_weight
        cdef double least, most
        for k in range(self.team.size(kind)):
            least, most = min(self.share[k], self.usual[k]), max(self.share[k], self.usual[k])
            skew = cell[k].met - ds_min(ds_max(cell[k].met, n * least), n * most)
            skew = skew * slope * (1 / self.share[k]) + 1
            for i in range(size):
                self.low[k] = min(self.low[k], lane_of(&skew, i)[0])
                self.high[k] = max(self.high[k], lane_of(&skew, i)[0])

    cdef inline void keep_accuracies(self, Narrow* kind, Py_ssize_t at, Py_ssize_t size) noexcept:
        cdef Py_ssize_t i, k, width = fixed_width(kind, self.width)
        cdef TeamOnClass* cell = self.team.cells
        cdef ds_vec right
        cdef double p
        for k in range(self.team.size(kind)):
            right = cell[k].correct * self.team.teams.trust
            right += cell[k].hit * cell[k].scale * self.strength
            right *= ds_inverse(cell[k].met + self.strength)
            for i in range(size):
                p = self.accuracies[2 * (at + i) * width + k] = lane_of(&right, i)[0]
                self.accuracies[(2 * (at + i) + 1) * width + k] = sqrt(max(p * (1 - p), 0.0))

    cdef void score(self, Narrow* kind, bint learns) noexcept:
        """The E-step. Writes the answer to q, and if it `learns`, the untempered r to z."""
        cdef Py_ssize_t k, size, e = 0, first = 0
        cdef Py_ssize_t n = self.team.size(kind), width = fixed_width(kind, self.width)
        cdef const double* tasks = <double*>(self.sums + 1)
        for k in range(n):
            self.share[k] = tasks[k] + self.use[k]
        normalise(self.share, n)
        row_fill(self.logs, 0, width)
        row_fill(self.low, INFINITY if self.skew_weight > 0 else 1, width)
        row_fill(self.high, LEAST_SKEW if self.skew_weight > 0 else 1, width)
        while first < self.n_sources:
            size = self.load_team(kind, first)
            while e < self.ends[1] and self.rows.worker[e] < first + size:
                self.find_chances(kind, self.rows.worker[e] - first, e, learns)
                row_copy(self.row, self.chances + 2 * e * width, width)
                ds_log(self.row, width)
                row_add_scaled(self.logs, self.row, self.rows.weight[e], width)
                e += 1
            if self.skew_weight > 0:
                self.widen_skews(kind, size)
            if learns:
                self.keep_accuracies(kind, first, size)
            first += size
        if learns:
            self.add_prior(kind, self.z, self.share)
            ds_softmax(self.z, width)
        self.add_prior(kind, self.logs, self.prior)
        row_shift(self.logs, -row_max(self.logs, width), width)
        temper_block(kind, self.rows, self.tempering, self.logs, 0, 1)

    cdef inline void add_prior(self, Narrow* kind, double* out, const double* prior) noexcept:
        """Write `logs` with the log of the prior and the skew, and minus infinity as padding."""
        cdef Py_ssize_t k, n = self.team.size(kind), width = fixed_width(kind, self.width)
        row_fill(self.row, 1, width)
        for k in range(n):
            self.row[k] = max(prior[k], least_use / n if prior == self.share else 1e-290)
            self.row[k] *= min(max(self.low[k], 1.0), self.high[k])
        ds_log(self.row, width)
        for k in range(width):
            out[k] = self.logs[k] + self.row[k] if k < n else -INFINITY

    cdef inline void watch(self, Py_ssize_t n) noexcept:
        """Page's cumulative sum, on each label's chance given the rest of the task.

        It goes by the worker's own counts. The model would expect them to be like the crowd again
        once their past has gone, and so raise one alarm after another. A label may also be
        explained by even class shares, or a wave of a rare class would be blamed on the workers.
        """
        cdef Py_ssize_t k, e
        cdef const double* chance
        cdef Record* worker
        cdef double others, total, usual, even_total, even_usual
        for e in range(self.ends[1]):
            worker, chance = self.sources[self.rows.worker[e]], self.chances + 2 * e * self.width
            if self.record_of(self.votes[e].worker).alarm_task > self.task:  # among earlier ones
                self.record_of(self.votes[e].worker).alarm_task = 0
            if self.votes[e].source < 0 or worker.worth > 1:
                continue
            total = usual = even_total = even_usual = 0
            for k in range(n):
                others = (self.z[k] if self.gold < 0 else k == self.gold) / chance[k]
                total, usual = total + others, usual + others * chance[self.width + k]
                others *= self.use[k] / max(self.share[k], least_use / n)
                even_total += others
                even_usual += others * chance[self.width + k]
            usual = max(usual / total, even_usual / even_total)
            worker.surprise = max(worker.surprise + log(self.even / usual), 0.0)
            if worker.surprise > alarm:
                worker.surprise, worker.alarm_task = 0, self.task + 1

    cdef void infer(self, Narrow* kind) noexcept:
        """Turn r into the z that the counts take, impose any gold, and find the `dependence`."""
        cdef Py_ssize_t k, e, n = self.team.size(kind)
        cdef double n_votes = 0
        for e in range(self.ends[1]):
            n_votes += self.rows.weight[e]
        for k in range(n):
            self.z[k] *= self.own_share
        for e in range(self.ends[1]):
            self.z[self.rows.label[e]] += (1 - self.own_share) * self.rows.weight[e] / n_votes
        if self.gold >= 0:
            set_certain(self.z, n, self.gold)
            set_certain(self.q, n, self.gold)
        dependence_rows(
            kind, self.rows, self.z, self.accuracies, self.tempering.identity,
            &self.dependence[0], self.spare,
        )

    cdef void step(self, Narrow* kind) noexcept:
        cdef Py_ssize_t i, k, size, first = 0, n = self.team.size(kind)
        self.score(kind, True)
        if self.decay < 1 and (self.n_sources > 1 or self.gold >= 0):
            self.watch(n)
        self.infer(kind)
        self.count(n)
        while first < self.n_sources:
            size = self.load_team(kind, first)
            self.team.improve_skill(kind, 0)
            self.team.improve_leans(kind, 0, 1 / (1 - self.even))
            for i in range(size):
                self.sources[first + i].skill = lane_of(&self.team.teams.skill, i)[0]
                for k in range(n):
                    (<double*>(self.sources[first + i] + 1))[k] = (
                        lane_of(&self.team.cells[k].lean, i)[0]
                    )
            first += size

    cdef inline void count(self, Py_ssize_t n) noexcept:
        """Fade the workers' counts if the task checks them, and add the task to those."""
        cdef Totals* totals = self.sums
        cdef bint is_checked = self.n_sources > 1 or self.gold >= 0
        cdef double* tasks = <double*>(totals + 1)
        cdef Py_ssize_t e, k
        cdef Record* worker
        cdef Record* source
        cdef double* labels
        cdef double lost = 0, n_labels = 0
        for e in range(self.ends[1]):
            worker, source = self.record_of(self.votes[e].worker), self.sources[self.rows.worker[e]]
            if is_checked and (e == 0 or self.votes[e].worker != self.votes[e - 1].worker):
                lost += self.fade(n, worker, source)
            labels = <double*>(worker + 1) + n + self.rows.label[e]
            labels[0] += self.votes[e].n_labels
            labels[n] += self.votes[e].n_labels * self.q[self.rows.label[e]]
            n_labels += self.votes[e].n_labels
            self.add_label(n, worker, e, is_checked)
            if source != worker:
                self.add_label(n, source, e, is_checked)
        # What is known of the tasks fades as the labels do, all told.
        cdef double keep = max(1 - lost / (totals.n_labels + 1e-100), 0.0)
        totals.n_labels = totals.n_labels * keep + n_labels
        for k in range(3):
            totals.dependence[k] = totals.dependence[k] * keep + self.dependence[k]
        for k in range(n):
            tasks[k] = faded(tasks[k], keep) + self.z[k]
            tasks[n + k] = faded(tasks[n + k], keep) + self.q[k]

    cdef inline void add_label(self, Py_ssize_t n, Record* to, Py_ssize_t e, bint checks) noexcept:
        cdef Py_ssize_t k
        cdef double* count = <double*>(to + 1) + (3 + self.rows.label[e]) * n
        to.checked += self.rows.weight[e] * checks
        for k in range(n):
            count[k] += self.rows.weight[e] * self.z[k]

    cdef inline double fade(self, Py_ssize_t n, Record* worker, Record* source) noexcept:
        """Returns the labels that they lose. A long past first shrinks to what fading leaves."""
        cdef Py_ssize_t i, k
        cdef double given
        cdef double keep = self.decay / max(worker.checked * (1 - self.decay), 1.0), n_labels = 0
        cdef bint is_alarm = worker.alarm_task == self.task + 1 and source == worker
        if is_alarm:
            keep = min(keep, left_at_alarm / (worker.checked + 1e-100))
        cdef double* own = <double*>(worker + 1)
        cdef double* pooled = <double*>(source + 1)
        if source != worker:
            source.checked = max(source.checked - (1 - keep) * worker.checked, 0.0)
            for i in range(3 * n, (3 + n) * n):
                pooled[i] = max(pooled[i] - (1 - keep) * own[i], 0.0)
        worker.checked *= keep
        for i in range(n):
            n_labels += own[n + i]
        for i in range(n, (3 + n) * n):
            own[i] = faded(own[i], keep)
        for i in range(n if is_alarm else 0):
            own[2 * n + i] = own[n + i] * self.share[i]
            given = 0
            for k in range(n):
                given += own[(3 + i) * n + k]
            for k in range(n):
                own[(3 + i) * n + k] = given * self.share[k]
        return (1 - keep) * n_labels

    cdef void remember(self) noexcept:
        """Add the votes to `recent`, as far as it has room."""
        cdef Py_ssize_t e, room = cnp.PyArray_DIM(<cnp.ndarray>self.recent, 0)
        cdef Recent* recent = <Recent*>cnp.PyArray_DATA(<cnp.ndarray>self.recent)
        cdef Vote* vote
        for e in range(self.ends[1]):
            vote = self.votes + e
            self.n_allowed[vote.label] -= vote.n_labels
            self.is_stale |= self.n_allowed[vote.label] < 0
            for _ in range(<Py_ssize_t>min(vote.n_labels, <double>(room - self.n_recent))):
                recent[self.n_recent] = Recent(self.task, vote.worker, vote.label, self.gold)
                self.n_recent += 1

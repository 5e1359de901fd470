# The default's M-step on tables. docs/methods/default.md gives the reason for each constant.
#
# A worker is expected to give the answer j, where the class is k, with the probability
#
#     G[j, k] = C[j, k] * exp(habit[j] + lean[worker, j] + skill[worker] * [j = k]) / Z[k]
#
# C is the crowd's confusion. A worker has a lean only to the answers that they have given.
# The workers go through in teams, one in each lane of a vector, so that no loop depends on them.

cdef double POOLING = 0.5
cdef double EVEN_CLASSES = 4  # with so many classes, at least half of the errors are spread evenly
cdef double PRIOR_VARIANCE = 0.3  # the habit's, and a first guess at the skills' and the leans'
cdef double LEAST_STRENGTH = 3, MOST_STRENGTH = 1000, ROW_DAMPING = 10
cdef double SKEW_STRENGTH = 2, SORTED_PRECISION = 30


cdef inline double learnt_share(double n_in_use) noexcept nogil:
    """The most of a class's errors that follow its own counts."""
    return n_in_use / (n_in_use + EVEN_CLASSES)


cdef inline double strength_of(double spread) noexcept nogil:
    """The pseudo-labels that go with such a spread of the workers' rows."""
    return min(max(1 / (spread + 1e-9), LEAST_STRENGTH), MOST_STRENGTH)


cdef struct Team:
    ds_vec trust, skill
    ds_vec is_active    # 1 for a worker with labels, and else 0


cdef struct TeamOnClass:
    ds_vec met          # their trusted labels on tasks of the class
    ds_vec correct      # the right ones among those, without the trust
    ds_vec given        # their trusted labels that say it
    ds_vec lean
    ds_vec boost        # exp(lean)
    ds_vec certainty    # how far the labels and not the prior decide the lean
    ds_vec hit          # G[k, k] * Z[k]
    ds_vec scale        # 1 / Z[k]


cdef struct ClassSums:
    # Of the team at hand:
    ds_vec miss         # Z less the hit
    ds_vec load         # met / Z
    ds_vec square_load  # met / Z^2
    # Over all teams:
    ds_vec first, second


cdef inline double* lane_of(ds_vec* vector, size_t worker) noexcept nogil:
    return <double*>vector + worker % DS_LANES


cdef inline ds_vec is_positive(ds_vec x) noexcept nogil:
    return ds_clip(x * 1e300, 0, 1)


@cython.final
cdef class Tilts:
    """The skills, leans and habit of one fit, which each call of `fit` takes further.

    `fit` leaves what a new task needs, in tables [worker, class] that are yet to be divided by B,
    the workers' totals:

    right: A for a right answer
    wrong: times off_diagonal[label, class], A for an error that never occurred
    spread: how far the workers' rows lie from those expected, beyond sampling noise
    """

    cdef readonly object off_diagonal, right, wrong
    cdef readonly double spread
    cdef Trust trust
    cdef Pairs pairs
    cdef object kept
    cdef Py_ssize_t n_classes, width, n_teams
    cdef double mean, skill_variance, lean_variance, unevenness, skew_weight, smallest
    cdef Team* teams
    cdef TeamOnClass* cells     # [team, class]
    cdef ClassSums* sums        # [class]
    cdef double* count          # [pair, width]
    cdef double* totals         # [worker, width], as are the next two
    cdef double* rights         # and before that, the sums of the counts' squares
    cdef double* wrongs         # and before that, the sums of the counts times G Z
    cdef double* off            # [label, width]: C * exp(habit), with 0 on the diagonal
    cdef double* off_squares
    cdef double* habit          # [width], as are all below
    cdef double* diagonal
    cdef double* by_class       # the trusted labels on its tasks
    cdef double* spare          # four rows

    def __init__(self, Trust trust not None):
        cdef Pairs pairs = trust.pairs
        cdef Py_ssize_t w, pair, n_classes = pairs.n_classes, width = row_width(n_classes)
        cdef Py_ssize_t n_teams = (pairs.n_workers + DS_LANES - 1) // DS_LANES
        self.trust, self.pairs, self.n_teams = trust, pairs, n_teams
        self.n_classes, self.width = n_classes, width
        self.skill_variance = self.lean_variance = PRIOR_VARIANCE
        teams = new_table(n_teams, sizeof(Team) // sizeof(double), True)
        cells = new_table(n_teams * n_classes, sizeof(TeamOnClass) // sizeof(double), True)
        sums = new_table(n_classes, sizeof(ClassSums) // sizeof(double), True)
        by_class = new_table(n_classes + 7, width, True)
        right, wrong = [new_table(n_teams * DS_LANES, width, False) for _ in range(2)]
        self.kept = teams, cells, sums, by_class
        self.right, self.wrong = right[:pairs.n_workers], wrong[:pairs.n_workers]
        self.off_diagonal = new_table(n_classes, width, True)
        self.teams, self.cells = <Team*>data_of(teams), <TeamOnClass*>data_of(cells)
        self.sums, self.off = <ClassSums*>data_of(sums), data_of(self.off_diagonal)
        self.rights, self.wrongs, self.habit = data_of(right), data_of(wrong), data_of(by_class)
        self.diagonal, self.spare = self.habit + width, self.habit + 2 * width
        self.by_class, self.off_squares = self.habit + 6 * width, self.habit + 7 * width
        with nogil:
            for w in range(n_teams * DS_LANES):
                lane_of(&self.teams[w // DS_LANES].trust, w)[0] = (
                    trust.trust[w] if w < pairs.n_workers else 1
                )
            for pair in range(n_teams * n_classes):
                self.cells[pair].boost = ds_splat(1)
            for pair in range(pairs.size):
                w = pairs.workers[pair]
                lane_of(&self.teams[w // DS_LANES].is_active, w)[0] = 1
                lane_of(&self.cell_of(pair).given, w)[0] = (
                    trust.trust[w] * trust.given[pair] / trust.scale
                )

    @property
    def skill(self):
        """[worker]"""
        cdef Py_ssize_t w
        skills = empty(self.pairs.n_workers, cnp.NPY_FLOAT64)
        cdef double* skill = data_of(skills)
        for w in range(self.pairs.n_workers):
            skill[w] = lane_of(&self.teams[w // DS_LANES].skill, w)[0]
        return skills

    @property
    def lean(self):
        """[worker, class]"""
        cdef Py_ssize_t w, k, n_classes = self.n_classes
        leans = new_table(self.pairs.n_workers, n_classes, False)
        cdef double* lean = data_of(leans)
        for w in range(self.pairs.n_workers):
            for k in range(n_classes):
                lean[w * n_classes + k] = (
                    lane_of(&self.cells[w // DS_LANES * n_classes + k].lean, w)[0]
                )
        return leans

    def crowd(self):
        """What a `Learner` needs of the latest fit, as the first fields of a `Crowd`."""
        cdef Py_ssize_t k, n = self.n_classes
        by_class = [[self.diagonal[k], self.trust.use[k], self.by_class[k]] for k in range(n)]
        diagonal, use, usual = np.array(by_class).T.copy()
        normalise(data_of(usual), n)
        return (
            self.off_diagonal[:, :n].copy(), diagonal, use, usual, self.skill_variance,
            self.most_lean_variance(), self.spread, max(self.skew_weight, 0.0),
            self.trust.own_share,
        )

    cdef inline double most_lean_variance(self) noexcept nogil:
        """A worker who met mostly one class looks like one who leans to it, and free leans would
        explain that class away."""
        return 1 / max(1 / self.lean_variance, SORTED_PRECISION * self.unevenness)

    def fit(self, Counts counts not None, Py_ssize_t n_steps, class_prior=None):
        """Take Newton steps, and return the first arguments of `leave_one_out_step`.

        The counts become its table A. Any class_prior[class] replaces the shares that they show.
        """
        cdef Py_ssize_t k, n = self.pairs.n_workers, width = self.width
        cdef const double* tasks = doubles(counts.by_state, width)
        totals, shares = new_table(self.n_teams * DS_LANES, width, True), new_table(2, width, True)
        cdef double* share = data_of(shares)
        self.count, self.totals = doubles(counts.by_pair, self.pairs.size * width), data_of(totals)
        skews = new_table(self.n_teams * DS_LANES, width + 1, False).ravel()
        cdef double* skew = data_of(skews)
        with nogil:
            for k in range(self.n_classes):
                share[k] = self.trust.scale * tasks[k] + self.trust.use[k]
            normalise(share, self.n_classes)
            for k in range(self.n_classes):
                share[width + k] = 1 / share[k]
            if self.n_classes == 2:
                self.run(<Row2*>NULL, n_steps, share, skew)
            elif self.n_classes == 4:
                self.run(<Row4*>NULL, n_steps, share, skew)
            elif width == 6:
                self.run(<Row6*>NULL, n_steps, share, skew)
            else:
                self.run(<AnyRow*>NULL, n_steps, share, skew)
        if class_prior is not None:
            shares[0, :self.n_classes] = class_prior
        k = self.n_teams * DS_LANES * width
        local = (skews[:n * width], skews[k:k + n], shares[1]) if self.skew_weight > 0 else None
        return counts.by_pair, totals[:n], shares[0], self.smallest, 0, local

    cdef inline Py_ssize_t size(self, Row* _kind) noexcept nogil:
        """The number of classes, as a constant where that lets the loops unroll."""
        if Row is Row2 or Row is Row4:
            return sizeof(Row) // sizeof(double)
        else:
            return self.n_classes

    cdef inline TeamOnClass* cell_of(self, Py_ssize_t pair) noexcept nogil:
        cdef size_t team = <size_t>self.pairs.workers[pair] // DS_LANES
        return self.cells + team * self.n_classes + self.pairs.labels[pair]

    cdef void run(
        self, Row* kind, Py_ssize_t n_steps, const double* share, double* skews
    ) noexcept nogil:
        self.sum_counts(kind)
        self.pool(kind)
        self.skew_weight = self.find_skews(kind, share, skews)
        self.tilt_crowd(self.habit)
        for _ in range(n_steps):
            self.lean_variance = self.most_lean_variance()
            self.improve(kind)
        self.sum_products(kind)
        self.measure_spread(kind)
        self.find_pseudo_labels(kind)
        self.add_pseudo_labels(kind)

    cdef void sum_counts(self, Row* kind) noexcept nogil:
        """By worker into `totals` and as squares into `rights`, and by label into `off`."""
        cdef Py_ssize_t w, j, pair, width = fixed_width(kind, self.width)
        cdef const double* count = self.count
        cdef const double* trust = self.trust.trust
        cdef double* totals = self.totals
        cdef double* squares = self.rights
        cdef double* off = self.off
        row_fill(off, 0, self.n_classes * width)
        row_fill(squares, 0, self.n_teams * DS_LANES * width)
        for pair in range(self.pairs.size):
            w, j = self.pairs.workers[pair], self.pairs.labels[pair]
            row_add_moments(totals + w * width, squares + w * width, count, 1, width)
            row_add_scaled(off + j * width, count, trust[w], width)
            lane_of(&self.cell_of(pair).correct, w)[0] = count[j]
            count += width

    cdef void pool(self, Row* kind) noexcept nogil:
        """Write `met`, and C to `off` and `diagonal`."""
        cdef Py_ssize_t t, k, n_classes = self.size(kind), width = fixed_width(kind, self.width)
        cdef double* column = self.by_class
        cdef double pooled, n_right = 0
        for t in range(self.n_teams):
            for k in range(n_classes):
                self.cells[t * n_classes + k].met = self.teams[t].trust * ds_read_column(
                    self.totals + t * DS_LANES * width + k, width
                )
        row_fill(column, 0, width)
        for k in range(n_classes):
            row_add(column, self.off + k * width, width)
            n_right += self.off[k * width + k]
        self.mean = min((n_right + 1) / (row_sum(column, width) + 2), NEARLY_ONE)
        for k in range(n_classes):
            pooled = self.off[k * width + k] + self.trust.n_in_use * self.mean
            pooled /= column[k] + self.trust.n_in_use
            self.diagonal[k] = POOLING * pooled + (1 - POOLING) * self.mean
            self.off[k * width + k] = 0
        self.share_errors()

    cdef void share_errors(self) noexcept nogil:
        """Turn the pooled errors in `off` into C's, which are even as far as noise explains them.

        If errors go to a few siblings of the true class, even ones would make a wrong majority
        look impossible, and the rounds would merge the siblings.
        """
        cdef Py_ssize_t j, k, width = self.width
        cdef const double* in_use = self.trust.use
        cdef double* n = self.spare  # [class]: its errors, and later the weight of each
        cdef double* squares = n + width
        cdef double* cross = n + 2 * width
        cdef double* even = n + 3 * width
        cdef double others, purity, spread, weight, total = 0, square = 0, excess = 0, room = 1e-9
        row_fill(n, 0, 3 * width)
        for j in range(self.n_classes):
            row_add_moments(n, squares, self.off + j * width, 1, width)
            row_add_scaled(cross, self.off + j * width, in_use[j], width)
            total += in_use[j]
            square += in_use[j] * in_use[j]
        for k in range(self.n_classes):
            others = total - in_use[k]
            purity = min((square - in_use[k] * in_use[k]) / (others * others), 1.0)
            excess += squares[k] + n[k] * (n[k] * purity - 2 * cross[k] / others - 1 + purity)
            room += n[k] * max(n[k] - 1, 0.0) * (1 - purity)
        spread = min(excess / room, 1.0) if excess > 0 else 0.0
        row_fill(even, 0, width)
        for k in range(self.n_classes):
            weight = learnt_share(self.trust.n_in_use) * spread / (spread * n[k] + 1)
            even[k] = (1 - self.diagonal[k]) * (1 - weight * n[k]) / (total - in_use[k])
            n[k] = (1 - self.diagonal[k]) * weight
        for j in range(self.n_classes):
            row_multiply(self.off + j * width, n, width)
            row_add_scaled(self.off + j * width, even, in_use[j], width)
            self.off[j * width + j] = 0

    cdef double find_skews(self, Row* kind, const double* share, double* skews) noexcept nogil:
        """How many times as often as the crowd each worker met each class, for local_prior.pxi.

        share[class] is that of the tasks, and one over it follows. Where one class brings more
        labels, as when positives are checked, all workers meet it more often than that. Anything
        between that share and its share of the labels is therefore no skew.
        Returns their weight. Only if that is positive does it write skews[worker, width] and then
        the slopes. `unevenness` is the chi-squared for each label, beyond chance.
        """
        cdef Py_ssize_t t, k, n_classes = self.size(kind), width = fixed_width(kind, self.width)
        cdef const double* rarity = share + width
        cdef double* least = self.spare
        cdef double* most = least + width
        cdef double* slopes = skews + self.n_teams * DS_LANES * width
        cdef TeamOnClass* cell
        cdef ds_vec n, excess, squares, slope, trust
        cdef ds_vec largest = ds_splat(0), total = ds_splat(0), active = ds_splat(0)
        cdef double weight, chance, n_workers, n_labels = 0, n_free = self.trust.n_in_use - 1
        for k in range(n_classes):
            most[k] = self.by_class[k]
            n_labels += most[k]
        normalise(most, n_classes)
        for k in range(n_classes):
            least[k], most[k] = min(most[k], share[k]), max(most[k], share[k])
        for t in range(self.n_teams):
            cell, squares = self.cells + t * n_classes, ds_splat(0)
            n = self.labels_of(kind, cell)
            for k in range(n_classes):
                excess = cell[k].met - ds_min(ds_max(cell[k].met, n * least[k]), n * most[k])
                cell[k].scale = excess * rarity[k]
                squares += excess * cell[k].scale
            squares *= ds_inverse(n + SKEW_STRENGTH)
            largest, total = ds_max(largest, squares), total + squares
            active += self.teams[t].is_active
        # Chance takes either ratio past 1 about once in a hundred. At 2, the skews count in full.
        n_workers = ds_total(active)
        chance, weight = n_free * n_workers, ds_greatest(largest) / (n_free + log(100 * n_workers))
        weight = min(max(weight / 2, (ds_total(total) - chance) / 4 / sqrt(chance)) - 1, 1.0)
        self.unevenness = max(ds_total(total) - chance, 0.0) / n_labels
        for t in range(self.n_teams if weight > 0 else 0):
            cell, trust = self.cells + t * n_classes, self.teams[t].trust
            slope = ds_inverse(self.labels_of(kind, cell) - trust + SKEW_STRENGTH) * weight
            for k in range(width):
                excess = cell[k].scale + trust if k < n_classes else trust
                ds_write_column(skews + t * DS_LANES * width + k, width, slope * excess + 1)
            ds_write_column(slopes + t * DS_LANES, 1, slope * trust)
        return weight

    cdef inline ds_vec labels_of(self, Row* kind, const TeamOnClass* cell) noexcept nogil:
        cdef Py_ssize_t k
        cdef ds_vec n = ds_splat(0)
        for k in range(self.size(kind)):
            n += cell[k].met
        return n

    cdef void tilt_crowd(self, const double* habit) noexcept nogil:
        cdef Py_ssize_t j, width = self.width
        cdef double factor
        for j in range(self.n_classes):
            factor = exp(habit[j])
            self.diagonal[j] *= factor
            row_scale(self.off + j * width, factor, width)
        row_shifted_product(self.off_squares, self.off, -0.0, self.off, self.n_classes * width)

    cdef inline void expect(self, Row* kind, Py_ssize_t t) noexcept nogil:
        """Write the team's `hit`, `miss` and `scale`."""
        cdef Py_ssize_t j, k, n_classes = self.size(kind), width = fixed_width(kind, self.width)
        cdef TeamOnClass* cell = self.cells + t * n_classes
        cdef const double* off = self.off
        cdef ds_vec miss, skill = ds_vec_exp(self.teams[t].skill)
        for k in range(n_classes):
            miss = ds_splat(0)
            for j in range(n_classes):
                miss += cell[j].boost * off[j * width + k]
            cell[k].hit = cell[k].boost * skill * self.diagonal[k]
            self.sums[k].miss, cell[k].scale = miss, ds_inverse(cell[k].hit + miss)

    cdef inline ds_vec improve_skill(self, Row* kind, Py_ssize_t t) noexcept nogil:
        """One step, which `hit` and the loads follow. Returns how far the labels decide it.

        No step is over 1, since far from the optimum a log-odds is nearly flat.
        """
        cdef Py_ssize_t k
        cdef Team* team = self.teams + t
        cdef TeamOnClass* cell = self.cells + t * self.size(kind)
        cdef double precision = 1 / self.skill_variance
        cdef ds_vec chance, step, scale, information = ds_splat(0)
        cdef ds_vec gradient = -team.skill * precision
        for k in range(self.size(kind)):
            chance = cell[k].hit * cell[k].scale
            gradient += cell[k].correct * team.trust - cell[k].met * chance
            information += cell[k].met * chance * (1 - chance)
        cdef ds_vec variance = ds_inverse(information + precision)
        step = ds_clip(gradient * variance, -1, 1)
        team.skill, step = team.skill + step, ds_vec_exp(step)
        for k in range(self.size(kind)):
            cell[k].hit *= step
            scale = ds_inverse(cell[k].hit + self.sums[k].miss)
            self.sums[k].load = cell[k].met * scale
            self.sums[k].square_load = self.sums[k].load * scale
        return information * variance

    cdef inline void improve_leans(self, Row* kind, Py_ssize_t t, double per_free) noexcept nogil:
        """One step. It adds the habit's gradient and curvature to the first and second sums."""
        cdef Py_ssize_t j, k, n_classes = self.size(kind), width = fixed_width(kind, self.width)
        cdef TeamOnClass* cell = self.cells + t * n_classes
        cdef ClassSums* sums = self.sums
        cdef double precision = 1 / self.lean_variance
        cdef ds_vec errors, squares, expected, information, gradient, variance, step, is_given
        for j in range(n_classes):
            errors = squares = ds_splat(0)
            for k in range(n_classes):
                errors += sums[k].load * self.off[j * width + k]
                squares += sums[k].square_load * self.off_squares[j * width + k]
            expected = cell[j].boost * errors + cell[j].hit * sums[j].load
            squares *= cell[j].boost * cell[j].boost
            squares += cell[j].hit * cell[j].hit * sums[j].square_load
            is_given, gradient = is_positive(cell[j].given), cell[j].given - expected
            information = ds_max(expected - squares, ds_splat(0)) * is_given * per_free
            variance = ds_inverse(information + precision)
            step = ds_clip((gradient - cell[j].lean * precision) * variance, -1, 1) * is_given
            cell[j].lean += step
            cell[j].certainty = information * variance
            sums[j].first += gradient - information * step
            sums[j].second += cell[j].certainty * precision + (1 - is_given) * expected * per_free

    cdef void improve(self, Row* kind) noexcept nogil:
        """A step in each skill and lean, then in the habit. The variances follow MacKay's rule."""
        cdef Py_ssize_t t, j, n_classes = self.size(kind)
        cdef double* shift = self.spare
        cdef TeamOnClass* cell
        # Moving all of a worker's leans together changes nothing, so one of them is not free.
        cdef double step, free = 1 - 1 / self.trust.n_in_use
        cdef ds_vec known = ds_splat(0), squares = ds_splat(0)
        for j in range(n_classes):
            self.sums[j].first = self.sums[j].second = ds_splat(0)
        for t in range(self.n_teams):
            self.expect(kind, t)
            known += self.improve_skill(kind, t)
            squares += self.teams[t].skill * self.teams[t].skill
            self.improve_leans(kind, t, 1 / free)
        self.skill_variance = (ds_total(squares) + PRIOR_VARIANCE) / (ds_total(known) + 1)
        for j in range(n_classes):
            step = ds_total(self.sums[j].first) - self.habit[j] / PRIOR_VARIANCE
            step /= ds_total(self.sums[j].second) + 1 / PRIOR_VARIANCE
            shift[j] = min(max(step, -1.0), 1.0)
            self.habit[j] += shift[j]
        self.tilt_crowd(shift)
        known = squares = ds_splat(0)
        for t in range(self.n_teams):
            cell = self.cells + t * n_classes
            for j in range(n_classes):  # a lean that is known gives back what the habit took
                cell[j].lean -= cell[j].certainty * shift[j]
                cell[j].boost = ds_vec_exp(cell[j].lean)
                squares += cell[j].lean * cell[j].lean
                known += cell[j].certainty
        self.lean_variance = (ds_total(squares) + PRIOR_VARIANCE) / (ds_total(known) * free + 1)

    cdef void sum_products(self, Row* kind) noexcept nogil:
        """By worker into `wrongs`: their counts of errors, times G Z."""
        cdef Row local_product
        cdef Py_ssize_t w, j, pair, width = fixed_width(kind, self.width)
        cdef double* product = local_rows(&local_product, self.spare)
        cdef double* sums = self.wrongs
        cdef const double* count = self.count
        cdef const double* off = self.off
        row_fill(sums, 0, self.n_teams * DS_LANES * width)
        for pair in range(self.pairs.size):
            w, j = self.pairs.workers[pair], self.pairs.labels[pair]
            row_shifted_product(product, off + j * width, -0.0, count + pair * width, width)
            row_add_scaled(
                sums + w * width, product, lane_of(&self.cell_of(pair).boost, w)[0], width
            )

    cdef void measure_spread(self, Row* kind) noexcept nogil:
        """By the moments of a Dirichlet-multinomial."""
        cdef Py_ssize_t t, j, k, at, n_classes = self.size(kind)
        cdef Py_ssize_t width = fixed_width(kind, self.width)
        cdef TeamOnClass* cell
        cdef ds_vec trust, n, purity, cross, noise, distance, weight
        cdef ds_vec excess = ds_splat(0), room = ds_splat(0), zero = ds_splat(0)
        for t in range(self.n_teams):
            self.expect(kind, t)
            cell, trust = self.cells + t * n_classes, self.teams[t].trust
            for k in range(n_classes):
                self.sums[k].load = cell[k].boost * cell[k].boost
            for k in range(n_classes):
                at, n, purity = t * DS_LANES * width + k, cell[k].met, cell[k].hit * cell[k].hit
                for j in range(n_classes):
                    purity += self.sums[j].load * self.off_squares[j * width + k]
                purity *= cell[k].scale * cell[k].scale
                cross = ds_read_column(self.wrongs + at, width) + cell[k].correct * cell[k].hit
                distance = ds_read_column(self.rights + at, width) * trust * trust
                distance += n * (n * purity - trust * cross * cell[k].scale * 2)
                noise = n * trust * self.mean  # the labels are soft, about as the crowd errs
                weight = ds_inverse(n + ROW_DAMPING)
                excess += (distance - (1 - purity) * noise) * weight
                room += ds_max(1 - purity, zero) * ds_max(n * n - noise, zero) * weight
        self.spread = max(ds_total(excess), 0.0) / (ds_total(room) + 1e-9)

    cdef void find_pseudo_labels(self, Row* kind) noexcept nogil:
        """Write B, `rights` and `wrongs`, all over the worker's trust, and find `smallest`."""
        cdef Py_ssize_t t, k, at, n_classes = self.size(kind), width = fixed_width(kind, self.width)
        cdef double least_off = 1, strength = strength_of(self.spread)
        cdef TeamOnClass* cell
        cdef ds_vec pseudo, total, wrong, right, least_error, least, most
        cdef ds_vec one = ds_splat(1), zero = ds_splat(0), largest = one
        for k in range(n_classes * width):
            least_off = min(least_off, self.off[k] if self.off[k] > 0 else 1.0)
        for t in range(self.n_teams):
            cell, pseudo = self.cells + t * n_classes, ds_inverse(self.teams[t].trust) * strength
            least = least_error = most = one
            for k in range(n_classes):
                least_error = ds_min(least_error, cell[k].boost * least_off)
            for k in range(width):
                at, total, wrong, right = t * DS_LANES * width + k, one, zero, zero
                if k < n_classes:
                    total = ds_read_column(self.totals + at, width) + pseudo
                    wrong = pseudo * cell[k].scale
                    right = cell[k].correct + wrong * cell[k].hit
                    least = ds_min(least, wrong * ds_min(cell[k].hit, least_error))
                    most = ds_max(most, total)
                ds_write_column(self.totals + at, width, total)
                ds_write_column(self.rights + at, width, right)
                ds_write_column(self.wrongs + at, width, wrong)
            largest = ds_max(largest, most * ds_inverse(least) * self.teams[t].is_active)
        self.smallest = max(0.5 / ds_greatest(largest), 1e-100)

    cdef void add_pseudo_labels(self, Row* kind) noexcept nogil:
        """Turn the counts into A."""
        cdef Row local_guess
        cdef Py_ssize_t w, j, pair, width = fixed_width(kind, self.width)
        cdef double* guess = local_rows(&local_guess, self.spare)
        cdef double* floor = self.spare + width
        cdef double* count = self.count
        cdef const double* off = self.off
        cdef const double* wrong = self.wrongs
        cdef const double* right = self.rights
        for j in range(width):  # the floor outweighs the rounding of A - z, and the padding is 1
            floor[j] = COUNT_FLOOR if j < self.n_classes else 1
        for pair in range(self.pairs.size):
            w, j = self.pairs.workers[pair], self.pairs.labels[pair]
            row_scaled(guess, wrong + w * width, lane_of(&self.cell_of(pair).boost, w)[0], width)
            row_add_product(count, guess, off + j * width, floor, width)
            count[j] = right[w * width + j] + COUNT_FLOOR
            count += width

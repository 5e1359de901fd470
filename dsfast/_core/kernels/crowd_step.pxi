# The default's M-step. docs/methods/default.md gives the reason for each constant.
#
# A worker is expected to give the answer j, where the class is k, with the probability
#
#     G[j, k] = C[j, k] * exp(habit[j] + lean[worker, j] + skill[worker] * [j = k]) / Z[k]
#
# C is the crowd's confusion. A worker has a lean only to the answers that they have given, so Z
# is the crowd's own plus a term for each of their pairs, and the cost follows the pairs.

cdef double POOLING = 0.5
cdef double EVEN_CLASSES = 4  # with so many classes, at least half of the errors are spread evenly
cdef double PRIOR_VARIANCE = 0.3  # the habit's, and a first guess at the skills' and the leans'
cdef double LEAST_STRENGTH = 3, MOST_STRENGTH = 1000, ROW_DAMPING = 10, SORTED_PRECISION = 30


cdef inline double newton_step(double gradient, double curvature) noexcept nogil:
    """At most 1, since far from the optimum a log-odds is nearly flat."""
    return min(max(gradient / curvature, -1.0), 1.0)


@cython.final
cdef class Tilts:
    """The skills, leans and habit of one fit, which each call of `fit` takes further.

    A worker's counts are worth trusts[worker] times their number. in_use[class] is how far a class
    takes its share of the errors, and n_in_use stands for the number of classes, which an unused
    one must not change. `fit` leaves what the E-step and a new task need:

    totals: [worker, class], the B of leave_one_out_step, whose `smallest` is here too
    right: [worker, class], A / B for a right answer
    wrong: [worker, class]; times off_diagonal[label, class], A / B for an error that never occurred
    spread: how far the workers' rows lie from those expected, beyond sampling noise
    """

    cdef readonly object skill, off_diagonal, right, wrong, totals
    cdef readonly double spread, smallest
    cdef Pairs pairs
    cdef object kept
    cdef Py_ssize_t n_classes, width
    cdef double n_in_use, mean, skill_variance, lean_variance
    cdef const double* trust
    cdef const double* in_use
    cdef double* count      # [pair, class]
    cdef double* lean       # [pair], as are the next three
    cdef double* boost      # exp(lean)
    cdef double* given
    cdef double* certainty  # how far the labels and not the prior decide the lean
    cdef double* skills     # [worker], as is n_right
    cdef double* n_right
    cdef double* rows       # [worker, class]: their trusted labels on each class
    cdef double* off        # [label, class]: C * exp(habit), with 0 on the diagonal
    cdef double* habit      # [class], as are all below
    cdef double* diagonal
    cdef double* off_sum
    cdef double* hit        # of the worker at hand: G[k, k] * Z[k]
    cdef double* miss       # and Z[k] less that
    cdef double* spare      # seven rows

    def __init__(self, Pairs pairs not None, trusts, in_use, double n_in_use):
        cdef Py_ssize_t n = pairs.n_workers, size = pairs.size, width = row_width(pairs.n_classes)
        self.pairs, self.n_classes, self.width = pairs, pairs.n_classes, width
        self.skill_variance = self.lean_variance = PRIOR_VARIANCE
        by_pair, by_class = new_table(4, size, True), new_table(12, width, True)
        self.skill, n_right = zeros(n, cnp.NPY_FLOAT64), empty(n, cnp.NPY_FLOAT64)
        self.off_diagonal, self.totals = new_table(pairs.n_classes, width, True), None
        self.right, self.wrong = new_table(n, width, True), new_table(n, width, True)
        self.kept = trusts, in_use, by_pair, by_class, n_right
        self.trust, self.in_use = doubles(trusts, n), doubles(in_use, pairs.n_classes)
        self.lean, self.habit = doubles(by_pair, 4 * size), doubles(by_class, 12 * width)
        self.boost, self.given = self.lean + size, self.lean + 2 * size
        self.certainty = self.lean + 3 * size
        self.skills, self.n_right = doubles(self.skill, n), doubles(n_right, n)
        self.off = doubles(self.off_diagonal, pairs.n_classes * width)
        self.diagonal, self.off_sum = self.habit + width, self.habit + 2 * width
        self.hit, self.miss = self.habit + 3 * width, self.habit + 4 * width
        self.spare = self.habit + 5 * width
        self.n_in_use = n_in_use
        self.boost_leans()

    def fit(self, counts, Py_ssize_t n_steps, double unevenness):
        """Take Newton steps, and then add the pseudo-labels to counts[pair, class], which gives A.

        `unevenness` is from class_skews. A worker who met mostly one class looks like one who leans
        to it, and free leans would explain that class away.
        """
        cdef Py_ssize_t size = self.pairs.n_workers * self.width
        self.totals = new_table(self.pairs.n_workers, self.width, False)
        self.count = doubles(counts, self.pairs.size * self.width)
        self.rows = doubles(self.totals, size)
        cdef double* right = doubles(self.right, size)
        cdef double* wrong = doubles(self.wrong, size)
        with nogil:
            if self.width == 2:
                self.run(<Row2*>NULL, n_steps, unevenness, right, wrong)
            elif self.width == 4:
                self.run(<Row4*>NULL, n_steps, unevenness, right, wrong)
            else:
                self.run(<AnyRow*>NULL, n_steps, unevenness, right, wrong)

    cdef void run(
        self, Narrow* kind, Py_ssize_t n_steps, double unevenness, double* right, double* wrong
    ) noexcept nogil:
        self.pool(kind)
        self.tilt_crowd(self.habit)
        for _ in range(n_steps):
            self.lean_variance = 1 / max(1 / self.lean_variance, SORTED_PRECISION * unevenness)
            self.improve(kind)
        self.measure_spread(kind, right, wrong)
        self.add_pseudo_labels(kind, right, wrong)

    cdef void pool(self, Narrow* kind) noexcept nogil:
        """Sum the counts, and write C to `off` and `diagonal`."""
        cdef Py_ssize_t w, pair, j, k, n_classes = self.n_classes
        cdef Py_ssize_t width = fixed_width(kind, self.width)
        cdef double* column = self.spare
        cdef double* row
        cdef double trust, pooled, n_right = 0
        row_fill(self.off, 0, n_classes * width)
        row_fill(column, 0, width)
        for w in range(self.pairs.n_workers):
            trust, row, self.n_right[w] = self.trust[w], self.rows + w * width, 0
            row_fill(row, 0, width)
            for pair in range(self.pairs.starts[w], self.pairs.starts[w + 1]):
                j = self.pairs.labels[pair]
                row_add_scaled(row, self.count + pair * width, trust, width)
                row_add_scaled(self.off + j * width, self.count + pair * width, trust, width)
                self.given[pair] = trust * row_sum(self.count + pair * width, width)
                self.n_right[w] += trust * self.count[pair * width + j]
            row_add(column, row, width)
            n_right += self.n_right[w]
        self.mean = min((n_right + 1) / (row_sum(column, width) + 2), NEARLY_ONE)
        for k in range(n_classes):
            pooled = self.off[k * width + k] + self.n_in_use * self.mean
            pooled /= column[k] + self.n_in_use
            self.diagonal[k] = POOLING * pooled + (1 - POOLING) * self.mean
            self.off[k * width + k] = 0
        self.share_errors()

    cdef void share_errors(self) noexcept nogil:
        """Turn the pooled errors in `off` into C's, which are even as far as noise explains them.

        If errors go to a few siblings of the true class, even ones would make a wrong majority
        look impossible, and the rounds would merge the siblings.
        """
        cdef Py_ssize_t j, k, width = self.width
        cdef double* n = self.spare  # [class]: its errors, and later the weight of each
        cdef double* squares = n + width
        cdef double* cross = n + 2 * width
        cdef double* even = n + 3 * width
        cdef double others, purity, spread, weight, total = 0, square = 0, excess = 0, room = 1e-9
        row_fill(n, 0, 3 * width)
        for j in range(self.n_classes):
            row_add_moments(n, squares, self.off + j * width, 1, width)
            row_add_scaled(cross, self.off + j * width, self.in_use[j], width)
            total += self.in_use[j]
            square += self.in_use[j] * self.in_use[j]
        for k in range(self.n_classes):
            others = total - self.in_use[k]
            purity = min((square - self.in_use[k] * self.in_use[k]) / (others * others), 1.0)
            excess += squares[k] + n[k] * (n[k] * purity - 2 * cross[k] / others - 1 + purity)
            room += n[k] * max(n[k] - 1, 0.0) * (1 - purity)
        spread = min(excess / room, 1.0) if excess > 0 else 0.0
        row_fill(even, 0, width)
        for k in range(self.n_classes):
            weight = self.n_in_use / (self.n_in_use + EVEN_CLASSES) * spread / (spread * n[k] + 1)
            even[k] = (1 - self.diagonal[k]) * (1 - weight * n[k]) / (total - self.in_use[k])
            n[k] = (1 - self.diagonal[k]) * weight
        for j in range(self.n_classes):
            row_multiply(self.off + j * width, n, width)
            row_add_scaled(self.off + j * width, even, self.in_use[j], width)
            self.off[j * width + j] = 0

    cdef void tilt_crowd(self, const double* habit) noexcept nogil:
        cdef Py_ssize_t j, width = self.width
        cdef double factor
        row_fill(self.off_sum, 0, width)
        for j in range(self.n_classes):
            factor = exp(habit[j])
            self.diagonal[j] *= factor
            row_scale(self.off + j * width, factor, width)
            row_add(self.off_sum, self.off + j * width, width)

    cdef void boost_leans(self) noexcept nogil:
        cdef Py_ssize_t pair
        for pair in range(self.pairs.size):
            self.boost[pair] = self.lean[pair]
        ds_exp(self.boost, self.pairs.size)

    cdef void expect(self, Narrow* kind, Py_ssize_t w) noexcept nogil:
        """Write `hit` and `miss` for this worker."""
        cdef Py_ssize_t pair, j, width = fixed_width(kind, self.width)
        row_scaled(self.hit, self.diagonal, exp(self.skills[w]), width)
        row_copy(self.miss, self.off_sum, width)
        for pair in range(self.pairs.starts[w], self.pairs.starts[w + 1]):
            j = self.pairs.labels[pair]
            row_add_scaled(self.miss, self.off + j * width, self.boost[pair] - 1, width)
            self.hit[j] *= self.boost[pair]

    cdef double improve_skill(self, Narrow* kind, Py_ssize_t w) noexcept nogil:
        """One step, which `hit` follows. Returns how far the labels decide the skill."""
        cdef Py_ssize_t k, width = fixed_width(kind, self.width)
        cdef const double* row = self.rows + w * width
        cdef double chance, step, information = 0, precision = 1 / self.skill_variance
        cdef double gradient = self.n_right[w] - self.skills[w] * precision
        for k in range(self.n_classes):
            chance = self.hit[k] / (self.hit[k] + max(self.miss[k], 0.0))
            gradient -= row[k] * chance
            information += row[k] * chance * (1 - chance)
        step = newton_step(gradient, information + precision)
        self.skills[w] += step
        row_scale(self.hit, exp(step), width)
        return information / (information + precision)

    cdef void improve(self, Narrow* kind) noexcept nogil:
        """A step in each skill and lean, then in the habit. The variances follow MacKay's rule."""
        cdef Py_ssize_t w, pair, j, k, n_classes = self.n_classes
        cdef Py_ssize_t width = fixed_width(kind, self.width)
        cdef double* load = self.spare  # rows / Z
        cdef double* square_load = load + width  # rows / Z^2
        cdef double* all_load = load + 2 * width
        cdef double* unseen = load + 3 * width  # expected labels in pairs that never occur
        cdef double* gradients = load + 4 * width
        cdef double* curvatures = load + 5 * width
        cdef double* product = load + 6 * width
        cdef const double* off
        # Moving all of a worker's leans together changes nothing, so one of them is not free.
        cdef double free = 1 - 1 / self.n_in_use, precision = 1 / self.lean_variance
        cdef double scale, boost, errors, expected, information, gradient, step
        cdef double known_skills = 0, known_leans = 0, skill_squares = 0, lean_squares = 0
        row_fill(load, 0, 6 * width)
        for w in range(self.pairs.n_workers):
            self.expect(kind, w)
            known_skills += self.improve_skill(kind, w)
            skill_squares += self.skills[w] * self.skills[w]
            for k in range(n_classes):
                scale = 1 / (self.hit[k] + max(self.miss[k], 0.0))
                load[k] = self.rows[w * width + k] * scale
                square_load[k] = load[k] * scale
                all_load[k] += load[k]
                unseen[k] += load[k] * self.hit[k]
            for pair in range(self.pairs.starts[w], self.pairs.starts[w + 1]):
                j, boost = self.pairs.labels[pair], self.boost[pair]
                off = self.off + j * width
                row_shifted_product(product, off, -0.0, square_load, width)
                errors = row_dot(off, load, width)
                unseen[j] -= errors + self.hit[j] * load[j]
                expected = boost * errors + self.hit[j] * load[j]
                information = expected - boost * boost * row_dot(off, product, width)
                information -= self.hit[j] * self.hit[j] * square_load[j]
                information = max(information, 0.0) / free
                gradient = self.given[pair] - expected
                step = newton_step(gradient - self.lean[pair] * precision, information + precision)
                self.lean[pair] += step
                self.certainty[pair] = information / (information + precision)
                gradients[j] += gradient - information * step
                curvatures[j] += self.certainty[pair] * precision
        for j in range(n_classes):  # from here, `gradients` holds the habit's step
            expected = max(unseen[j] + row_dot(self.off + j * width, all_load, width), 0.0)
            gradients[j] = newton_step(
                gradients[j] - expected - self.habit[j] / PRIOR_VARIANCE,
                curvatures[j] + expected / free + 1 / PRIOR_VARIANCE,
            )
            self.habit[j] += gradients[j]
        self.tilt_crowd(gradients)
        for pair in range(self.pairs.size):  # a lean that is known gives back what the habit took
            self.lean[pair] -= self.certainty[pair] * gradients[self.pairs.labels[pair]]
            lean_squares += self.lean[pair] * self.lean[pair]
            known_leans += self.certainty[pair]
        self.boost_leans()
        self.skill_variance = (skill_squares + PRIOR_VARIANCE) / (known_skills + 1)
        self.lean_variance = (lean_squares + PRIOR_VARIANCE) / (known_leans * free + 1)

    cdef void measure_spread(self, Narrow* kind, double* right, double* wrong) noexcept nogil:
        """By the moments of a Dirichlet-multinomial. It also writes G[k, k] and 1 / Z by worker."""
        cdef Py_ssize_t w, pair, j, k, width = fixed_width(kind, self.width)
        cdef double* off_squares = self.spare
        cdef double* squares = self.spare + width  # of the errors, times Z^2
        cdef double* own = self.spare + 2 * width  # the sum of N^2
        cdef double* cross = self.spare + 3 * width  # the sum of N G Z
        cdef double* product = self.spare + 4 * width
        cdef const double* count
        cdef const double* off
        cdef double trust, boost, n, scale, purity, noise, distance, excess = 0, room = 1e-9
        row_fill(off_squares, 0, width)
        for j in range(self.n_classes):
            row_add_moments(product, off_squares, self.off + j * width, 1, width)
        for w in range(self.pairs.n_workers):
            self.expect(kind, w)
            trust = self.trust[w]
            row_copy(squares, off_squares, width)
            row_fill(own, 0, 2 * width)
            for pair in range(self.pairs.starts[w], self.pairs.starts[w + 1]):
                j, boost = self.pairs.labels[pair], self.boost[pair]
                off, count = self.off + j * width, self.count + pair * width
                row_shifted_product(product, off, -0.0, off, width)
                row_add_scaled(squares, product, boost * boost - 1, width)
                row_shifted_product(product, off, -0.0, count, width)
                row_add_scaled(cross, product, boost, width)
                row_add_moments(product, own, count, trust, width)
                cross[j] += count[j] * self.hit[j]
            for k in range(self.n_classes):
                n, scale = self.rows[w * width + k], 1 / (self.hit[k] + max(self.miss[k], 0.0))
                right[w * width + k], wrong[w * width + k] = self.hit[k] * scale, scale
                purity = (squares[k] + self.hit[k] * self.hit[k]) * scale * scale
                distance = own[k] + n * (n * purity - 2 * trust * cross[k] * scale)
                noise = n * trust * self.mean  # the labels are soft, about as the crowd errs
                excess += (distance - (1 - purity) * noise) / (n + ROW_DAMPING)
                room += max(1 - purity, 0.0) * max(n * n - noise, 0.0) / (n + ROW_DAMPING)
        self.spread = max(excess, 0.0) / room

    cdef void add_pseudo_labels(self, Narrow* kind, double* right, double* wrong) noexcept nogil:
        """Turn the counts into A, and `rows` into B. Both are divided by the worker's trust."""
        cdef Py_ssize_t w, pair, j, k, width = fixed_width(kind, self.width)
        cdef double strength = min(max(1 / (self.spread + 1e-9), LEAST_STRENGTH), MOST_STRENGTH)
        cdef double* guess = self.spare
        cdef double* floor = self.spare + width
        cdef double* count
        cdef double* total
        cdef double pseudo, least, most, least_off = 1
        for k in range(self.n_classes * width):
            least_off = min(least_off, self.off[k] if self.off[k] > 0 else 1.0)
        for k in range(width):  # the floor outweighs the rounding of A - z, and the padding is 1
            floor[k] = COUNT_FLOOR if k < self.n_classes else 1
        self.smallest = 1
        for w in range(self.pairs.n_workers):
            pseudo, total, least, most = strength / self.trust[w], self.rows + w * width, 1, 0
            for k in range(self.n_classes):
                total[k] = total[k] / self.trust[w] + pseudo
                least = min(least, right[k], least_off * wrong[k])
                most = max(most, total[k])
            for pair in range(self.pairs.starts[w], self.pairs.starts[w + 1]):
                j, count = self.pairs.labels[pair], self.count + pair * width
                row_scaled(guess, wrong, pseudo * self.boost[pair], width)
                row_add_product(count, guess, self.off + j * width, floor, width)
                count[j] += pseudo * right[j]
                right[j] = count[j] / pseudo
                self.smallest = min(
                    self.smallest, min(pseudo * least * min(self.boost[pair], 1.0), 1.0) / most
                )
            for k in range(self.n_classes):
                right[k] *= pseudo / total[k]
                wrong[k] *= pseudo / total[k]
            for k in range(self.n_classes, width):
                total[k] = 1
            right += width
            wrong += width
        self.smallest = max(self.smallest / 2, 1e-100)

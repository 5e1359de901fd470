# The M-step of the leave-one-out models.
#
# A worker's row for state s shrinks towards a guess that is right with the odds
# worker_odds[worker] * state_odds[s], and whose errors follow spread[label, s].

cdef double COUNT_FLOOR = 1e-9


def shrinkage_targets(
    Pairs pairs, counts, offsets, weights, double accuracy_strength, double pooling
):
    """Returns each worker's shrunk accuracy, the crowd's, state_odds and spread.

    offsets: float64[subtype], added to the log-odds of a right answer
    weights: each worker's in the crowd's figures, or None
    """
    cdef Py_ssize_t pair, w, y, k, s, n_classes = pairs.n_classes, n_subtypes = len(offsets)
    cdef Py_ssize_t n_states = n_classes * n_subtypes, width = row_width(n_states)
    cdef const double* count = doubles(counts, pairs.size * width)
    cdef const double* offset = doubles(offsets, n_subtypes)
    accuracies = zeros(pairs.n_workers, cnp.NPY_FLOAT64)
    state_odds, spreads = zeros(width, cnp.NPY_FLOAT64), new_table(n_classes, width, True)
    scratch = zeros(n_classes, cnp.NPY_FLOAT64)
    cdef double* accuracy = doubles(accuracies, pairs.n_workers)
    cdef double* odds = doubles(state_odds, width)
    cdef double* pooled = doubles(spreads, n_classes * width)
    cdef double* column = doubles(scratch, n_classes)
    cdef const double* weight = worker_weights(pairs, weights)
    cdef double even, mean, share, right = 0, n_labels = 0
    with nogil:
        for pair in range(pairs.size):
            share = 1 if weight == NULL else weight[pairs.workers[pair]]
            row_add_scaled(pooled + pairs.labels[pair] * width, count + pair * width, share, width)
            for s in range(n_subtypes):
                accuracy[pairs.workers[pair]] += count[
                    pair * width + s * n_classes + pairs.labels[pair]
                ]
        for w in range(pairs.n_workers):
            share = 1 if weight == NULL else weight[w]
            right += share * accuracy[w]
            n_labels += share * pairs.worker_counts[w]
        mean = (right + 1) / (n_labels + 2)
        for w in range(pairs.n_workers):
            accuracy[w] = (
                (accuracy[w] + accuracy_strength * mean)
                / (pairs.worker_counts[w] + accuracy_strength)
            )
        # The crowd's confusion [label, class] is part pooled counts and part even errors.
        for y in range(n_classes):
            sum_subtypes(pooled + y * width, pooled + y * width, n_classes, n_states)
            for k in range(n_classes):
                column[k] += pooled[y * width + k]
        for y in range(n_classes):
            for k in range(n_classes):
                even = mean if y == k else (1 - mean) / (n_classes - 1)
                pooled[y * width + k] = (1 - pooling) * even + pooling * (
                    (pooled[y * width + k] + n_classes * even) / (column[k] + n_classes)
                )
        for k in range(n_classes):
            column[k], pooled[k * width + k] = pooled[k * width + k], 0
            for s in range(n_subtypes):
                odds[s * n_classes + k] = (
                    column[k] / (1 - column[k]) * (1 - mean) / mean * exp(offset[s])
                )
        for y in range(n_classes):
            for k in range(n_classes):
                pooled[y * width + k] /= 1 - column[k]
            for s in range(n_classes, n_states):
                pooled[y * width + s] = pooled[y * width + s - n_classes]
    return accuracies, mean, state_odds, spreads


def shrink_counts(
    Pairs pairs, counts, accuracies, state_odds, spreads, Py_ssize_t n_subtypes, double strength
):
    """Add `strength` pseudo-labels to each worker's rows of counts, in place, which gives A.

    Returns B, the totals of those rows, and a lower bound as leave_one_out_step needs it.
    """
    cdef Py_ssize_t w, pair, s, n_classes = pairs.n_classes
    cdef Py_ssize_t n_states = n_classes * n_subtypes, width = row_width(n_states)
    cdef double* count = doubles(counts, pairs.size * width)
    cdef const double* accuracy = doubles(accuracies, pairs.n_workers)
    cdef const double* odds = doubles(state_odds, width)
    cdef const double* spread = doubles(spreads, n_classes * width)
    worker_rows, scratch = new_table(pairs.n_workers, width, False), new_table(3, width, True)
    cdef double* totals = doubles(worker_rows, pairs.n_workers * width)
    cdef double* wrong = doubles(scratch, 3 * width)
    cdef double* below = wrong + width
    cdef double* floor = below + width
    cdef double* row
    cdef double worker_odds, most = 0, weakest = INFINITY, strongest = 0
    cdef double least_odds = INFINITY, most_odds = 0, least_spread = 1
    with nogil:
        for s in range(n_states):
            least_odds, most_odds = min(least_odds, odds[s]), max(most_odds, odds[s])
        for s in range(n_classes * width):
            if spread[s] > 0:
                least_spread = min(least_spread, spread[s])
        for s in range(width):
            # The floor outweighs the rounding of A - z. The padding gets A = B.
            floor[s] = COUNT_FLOOR if s < n_states else strength
        for w in range(pairs.n_workers):
            worker_totals(pairs, w, count, totals + w * width, strength, width)
            most = max(most, pairs.worker_counts[w])
            worker_odds = accuracy[w] / (1 - accuracy[w])
            weakest, strongest = min(weakest, worker_odds), max(strongest, worker_odds)
            row_fill(below, 1, width)
            row_add_scaled(below, odds, worker_odds, width)
            row_fill(wrong, strength, width)
            row_divide(wrong, below, width)
            for pair in range(pairs.starts[w], pairs.starts[w + 1]):
                row = count + pair * width
                row_add_product(row, wrong, spread + pairs.labels[pair] * width, floor, width)
                s = pairs.labels[pair]
                while s < n_states:
                    row[s] += wrong[s] * worker_odds * odds[s]
                    s += n_classes
    cdef double least_guess = min(
        1 - 1 / (1 + weakest * least_odds), least_spread / (1 + strongest * most_odds)
    )
    return worker_rows, min(COUNT_FLOOR + strength * least_guess, 1.0) / 2 / (most + strength)


def weigh_counts(Pairs pairs, table, worker_totals, weights):
    """Make each worker's label count e = weights[worker] times, by changing A and B in place.

    ((A - z) / (B - z)) ** e would need a log for each label. To first order in z it is
    (A / B) ** e * (1 - e z / A) / (1 - e z / B), which is (A' - slope z) / (B' - z).
    Returns the slopes.
    """
    cdef Py_ssize_t w, pair, first, stop, width = table.shape[1]
    cdef double* count = doubles(table, pairs.size * width)
    cdef double* totals = doubles(worker_totals, pairs.n_workers * width)
    cdef const double* weight = doubles(weights, pairs.n_workers)
    slopes = new_table(pairs.size, width, False)
    cdef double* slope = doubles(slopes, pairs.size * width)
    with nogil:
        row_fill(slope, 1, pairs.size * width)
        for w in range(pairs.n_workers):
            if weight[w] == 1:
                continue
            first, stop = pairs.starts[w] * width, pairs.starts[w + 1] * width
            row_copy(slope + first, count + first, stop - first)
            for pair in range(pairs.starts[w], pairs.starts[w + 1]):
                row_divide(slope + pair * width, totals + w * width, width)
            ds_log(slope + first, stop - first)
            row_scale(slope + first, weight[w] - 1, stop - first)
            ds_exp(slope + first, stop - first)
            row_multiply(count + first, slope + first, stop - first)
            row_scale(count + first, 1 / weight[w], stop - first)
            row_scale(totals + w * width, 1 / weight[w], width)
    return slopes


def smoothed_shares(by_state, Py_ssize_t n_states):
    """A padded prior from the expected tasks in each state, with one more in each."""
    cdef Py_ssize_t s
    cdef const double* tasks = doubles(by_state, len(by_state))
    shares = zeros(len(by_state), cnp.NPY_FLOAT64)
    cdef double* share = doubles(shares, max(n_states, len(by_state)))
    for s in range(n_states):
        share[s] = tasks[s] + 1
    normalise(share, n_states)
    return shares

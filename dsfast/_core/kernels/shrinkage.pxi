# `shrunk`: its start, its M-step and its posteriors.
#
# A worker's row for the class k shrinks towards a guess that is right with the odds
# worker_odds[worker] * class_odds[k], and whose errors follow spread[label, k].

cdef double COUNT_FLOOR = 1e-9
cdef double NEARLY_ONE = 1 - 1e-14  # after a billion right labels, an accuracy would round to 1


def vote_patterns(Shard shard):
    """[row]: its stored posterior, and then its number of labels."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, k, n_classes = rows.n_classes
    table = new_table(rows.size, n_classes + 1, False)
    cdef double* out = doubles(table, rows.size * (n_classes + 1))
    with nogil:
        for row in range(rows.size):
            for k in range(n_classes):
                out[k] = proba_of(&rows, row)[k]
            out[n_classes] = rows.indptr[row + 1] - rows.indptr[row]
            out += n_classes + 1
    return table


def shrinkage_targets(Pairs pairs, counts, double accuracy_strength, double pooling):
    """Returns each worker's shrunk accuracy, the crowd's, class_odds and spread."""
    cdef Py_ssize_t pair, w, y, k, n_classes = pairs.n_classes, width = row_width(n_classes)
    cdef const double* count = doubles(counts, pairs.size * width)
    accuracies = zeros(pairs.n_workers, cnp.NPY_FLOAT64)
    class_odds, spreads = zeros(width, cnp.NPY_FLOAT64), new_table(n_classes, width, True)
    scratch = zeros(n_classes, cnp.NPY_FLOAT64)
    cdef double* accuracy = doubles(accuracies, pairs.n_workers)
    cdef double* odds = doubles(class_odds, width)
    cdef double* pooled = doubles(spreads, n_classes * width)
    cdef double* column = doubles(scratch, n_classes)
    cdef double even, mean, right = 0
    with nogil:
        for pair in range(pairs.size):
            row_add(pooled + pairs.labels[pair] * width, count + pair * width, width)
            accuracy[pairs.workers[pair]] += count[pair * width + pairs.labels[pair]]
        for w in range(pairs.n_workers):
            right += accuracy[w]
        mean = min((right + 1) / (pairs.n_labels + 2), NEARLY_ONE)
        for w in range(pairs.n_workers):
            accuracy[w] += accuracy_strength * mean
            accuracy[w] /= pairs.worker_counts[w] + accuracy_strength
            accuracy[w] = min(accuracy[w], NEARLY_ONE)
        # The crowd's confusion [label, class] is part pooled counts and part even errors.
        for y in range(n_classes):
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
            odds[k] = column[k] / (1 - column[k]) * (1 - mean) / mean
        for y in range(n_classes):
            for k in range(n_classes):
                pooled[y * width + k] /= 1 - column[k]
    return accuracies, mean, class_odds, spreads


def shrink_counts(Pairs pairs, counts, accuracies, class_odds, spreads, double strength):
    """Add `strength` pseudo-labels to each worker's rows of counts, in place, which gives A.

    Returns B, the totals of those rows, and a lower bound as leave_one_out_step needs it.
    """
    cdef Py_ssize_t w, pair, s, n_classes = pairs.n_classes, width = row_width(n_classes)
    cdef double* count = doubles(counts, pairs.size * width)
    cdef const double* accuracy = doubles(accuracies, pairs.n_workers)
    cdef const double* odds = doubles(class_odds, width)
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
        for s in range(n_classes):
            least_odds, most_odds = min(least_odds, odds[s]), max(most_odds, odds[s])
        for s in range(n_classes * width):
            if spread[s] > 0:
                least_spread = min(least_spread, spread[s])
        for s in range(width):
            # The floor outweighs the rounding of A - z. The padding gets A = B.
            floor[s] = COUNT_FLOOR if s < n_classes else strength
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
                row[s] += wrong[s] * worker_odds * odds[s]
    cdef double least_guess = min(
        1 - 1 / (1 + weakest * least_odds), least_spread / (1 + strongest * most_odds)
    )
    return worker_rows, min(COUNT_FLOOR + strength * least_guess, 1.0) / 2 / (most + strength)


def write_responsibilities(Shard shard, Responsibilities state not None, double start_share):
    """Store the latest r, which is z without the start's share."""
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, k, width = row_width(rows.n_classes)
    cdef const double* z = doubles(state.z, rows.size * width)
    cdef const double* starts = doubles(state.starts, len(state.starts) * width)
    cdef const int32_t* pattern = int32s(state.pattern, rows.size)
    cdef double r, scale = 1 / (1 - start_share)
    with nogil:
        for row in range(rows.size):
            for k in range(rows.n_classes):
                r = z[row * width + k] - start_share * starts[pattern[row] * width + k]
                proba_of(&rows, row)[k] = scale * max(r, 0.0)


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

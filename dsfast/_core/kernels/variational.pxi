# The variational M-steps of EBCC and MACE, whose parameters have Dirichlet posteriors.

def dirichlet_table(Pairs pairs, counts, Py_ssize_t n_subtypes, double right, double wrong):
    """Overwrite counts[pair, state] with exp(E[log P(given | state)]).

    The prior has `right` pseudo-labels on the true class and `wrong` >= 1 on each other.
    Returns the table's smallest possible entry, and minus the posteriors' KL from the prior.
    """
    cdef Py_ssize_t w, s, pair, n_classes = pairs.n_classes
    cdef Py_ssize_t n_states = n_classes * n_subtypes, width = row_width(n_states)
    cdef double* table = doubles(counts, pairs.size * width)
    scratch = new_table(3, width, True)
    cdef double* total = doubles(scratch, 3 * width)
    cdef double* log_gamma = total + width
    cdef double* expected = log_gamma + width
    cdef double* row
    cdef double whole = right + wrong * (n_classes - 1), most = 0
    cdef double bound = pairs.n_workers * n_states * lgamma(whole) - pairs.size * n_subtypes * (
        lgamma(right) + (n_classes - 1) * lgamma(wrong)
    )
    with nogil:
        for w in range(pairs.n_workers):
            most = max(most, pairs.worker_counts[w])
            worker_totals(pairs, w, table, total, whole, width)
            row_copy(log_gamma, total, width)
            ds_lgamma(log_gamma, width)
            ds_digamma(total, width)
            for s in range(n_states):
                bound -= log_gamma[s]
            for pair in range(pairs.starts[w], pairs.starts[w + 1]):
                row = table + pair * width
                row_fill(expected, wrong, width)
                for s in range(n_subtypes):
                    expected[s * n_classes + pairs.labels[pair]] = right
                row_add(expected, row, width)
                row_copy(log_gamma, expected, width)
                ds_lgamma(log_gamma, width)
                ds_digamma(expected, width)
                row_add_scaled(expected, total, -1, width)
                for s in range(n_states, width):
                    log_gamma[s] = expected[s] = 0
                row_multiply(row, expected, width)
                bound += row_sum(log_gamma, width) - row_sum(row, width)
                row_copy(row, expected, width)
        ds_exp(table, pairs.size * width)
    return 0.5 / (most + whole), bound


def mace_parameters(Pairs pairs, known, double know_prior, double guess_prior):
    """From each pair's expected labels that were known and not guessed.

    Returns know[worker], and the chance of guessing a label: for each pair, and for each
    worker where the pair was never seen.
    """
    cdef Py_ssize_t w, pair, n = pairs.n_workers
    cdef const double* knew = doubles(known, pairs.size)
    by_worker, by_pair = empty(4 * n + 1, cnp.NPY_FLOAT64), empty(pairs.size, cnp.NPY_FLOAT64)
    cdef double* know = doubles(by_worker, 4 * n + 1)
    cdef double* guess = know + n
    cdef double* labels = guess + n
    cdef double* guesses = labels + n
    cdef double* chance = doubles(by_pair, pairs.size)
    cdef double guessed
    with nogil:
        guesses[n] = guess_prior
        for w in range(n):
            guessed = 0
            for pair in range(pairs.starts[w], pairs.starts[w + 1]):
                guessed += pairs.counts[pair] - knew[pair]
                chance[pair] = pairs.counts[pair] - knew[pair] + guess_prior
            know[w] = pairs.worker_counts[w] - guessed + know_prior
            guess[w] = guessed + know_prior
            labels[w] = pairs.worker_counts[w] + 2 * know_prior
            guesses[w] = guessed + pairs.n_classes * guess_prior
        ds_digamma(know, 4 * n + 1)
        ds_digamma(chance, pairs.size)
        for w in range(n):
            know[w] -= labels[w]
            guess[w] -= labels[w] + guesses[w]
            for pair in range(pairs.starts[w], pairs.starts[w + 1]):
                chance[pair] += guess[w]
            guess[w] += guesses[n]
        ds_exp(know, 2 * n)
        ds_exp(chance, pairs.size)
    return by_worker[:n], by_pair, by_worker[n:2 * n]

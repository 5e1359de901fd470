# GLAD: a label is right with probability sigmoid(ability[worker] * exp(easiness[task])).

cdef void chances(
    const Rows* rows, const double* ability, const double* easiness, double* scale, double* right
) noexcept nogil:
    """scale[row] = exp(easiness), and right[label] = the probability that it is right."""
    cdef Py_ssize_t row
    cdef int64_t e, first = rows.indptr[0], n_labels = rows.indptr[rows.size] - first
    for row in range(rows.size):
        scale[row] = easiness[row]
    ds_exp(scale, rows.size)
    for row in range(rows.size):
        for e in range(rows.indptr[row], rows.indptr[row + 1]):
            right[e - first] = min(-ability[rows.worker[rows.codes[e]]] * scale[row], 700.0)
    ds_exp(right, n_labels)
    for e in range(n_labels):
        right[e] = 1 / (1 + right[e])


cdef void step_easiness(
    const Rows* rows, const double* ability, double* easiness, const double* scale,
    const double* right, double max_step,
) noexcept nogil:
    cdef Py_ssize_t row
    cdef int64_t e
    cdef double x, p, gradient, information
    for row in range(rows.size):
        gradient, information = 1 - easiness[row], 1
        for e in range(rows.indptr[row], rows.indptr[row + 1]):
            x, p = ability[rows.worker[rows.codes[e]]] * scale[row], right[e - rows.indptr[0]]
            gradient += (proba_of(rows, row)[rows.label[rows.codes[e]]] - p) * x
            information += p * (1 - p) * x * x
        easiness[row] += min(max(gradient / information, -max_step), max_step)


cdef double infer_classes(
    const Rows* rows, const double* ability, const double* scale, double* q
) noexcept nogil:
    """Store new posteriors. Returns how far they moved."""
    cdef Py_ssize_t row, k
    cdef int64_t e
    cdef double change = 0, others = log(rows.n_classes - 1)
    for row in range(rows.size):
        if gold_of(rows, row) >= 0:
            continue
        for k in range(rows.n_classes):
            q[k] = 0
        for e in range(rows.indptr[row], rows.indptr[row + 1]):
            q[rows.label[rows.codes[e]]] += (
                ability[rows.worker[rows.codes[e]]] * scale[row] + others
            )
        ds_softmax(q, rows.n_classes)
        for k in range(rows.n_classes):
            change += count_of(rows, row) * fabs(q[k] - proba_of(rows, row)[k])
            proba_of(rows, row)[k] = q[k]
    return change / 2


def glad_step(Shard shard, easinesses, abilities, double max_step, bint infer):
    """Take a Fisher-scoring step in each row's easiness, in place; with `infer`, an E-step too.

    Returns what the next step in ability needs, by worker: the gradient plus information *
    ability, and the information. Then the sum of the easiness, and the posteriors' change.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, size = rows.size + rows.n_classes + rows.indptr[rows.size] - rows.indptr[0]
    cdef const double* ability = doubles(abilities, shard.pairs.n_workers)
    cdef double* easiness = doubles(easinesses, rows.size)
    targets = zeros(shard.pairs.n_workers, cnp.NPY_FLOAT64)
    informations = zeros(shard.pairs.n_workers, cnp.NPY_FLOAT64)
    cdef double* target = doubles(targets, shard.pairs.n_workers)
    cdef double* informed = doubles(informations, shard.pairs.n_workers)
    scratch = empty(size, cnp.NPY_FLOAT64)
    cdef double* q = doubles(scratch, size)
    cdef double* scale = q + rows.n_classes
    cdef double* right = scale + rows.size
    cdef int64_t e, pair, w
    cdef double p, information, count, total = 0, change = 0
    with nogil:
        if max_step > 0:
            chances(&rows, ability, easiness, scale, right)
            step_easiness(&rows, ability, easiness, scale, right, max_step)
        chances(&rows, ability, easiness, scale, right)
        if infer:
            change = infer_classes(&rows, ability, scale, q)
        for row in range(rows.size):
            count = count_of(&rows, row)
            total += count * easiness[row]
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                pair, p = rows.codes[e], right[e - rows.indptr[0]]
                information = count * p * (1 - p) * scale[row] * scale[row]
                w = rows.worker[pair]
                target[w] += count * (proba_of(&rows, row)[rows.label[pair]] - p) * scale[row]
                target[w] += information * ability[w]
                informed[w] += information
    return targets, informations, total, change

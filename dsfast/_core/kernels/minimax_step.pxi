# Minimax entropy: P(label l | class k) = softmax over l of s[worker, k, l] + t[task, k, l].
# It is computed as exp(s) exp(t), so that a label needs no exp of its own.

cdef inline void label_chances(
    const double* worker, const double* task, Py_ssize_t n_classes, double* p
) noexcept nogil:
    """p[label], for one class."""
    cdef Py_ssize_t given
    cdef double scale = 0
    for given in range(n_classes):
        p[given] = worker[given] * task[given]
        scale += p[given]
    scale = 1 / scale
    for given in range(n_classes):
        p[given] *= scale


cdef inline void add_derivatives(
    const double* worker, const double* task, const double* q, double count, int32_t label,
    Py_ssize_t n_classes, double* p, double* gradient, double* information,
) noexcept nogil:
    cdef Py_ssize_t k, given, at
    cdef double weight
    for k in range(n_classes):
        if q[k] < 1e-14:
            continue
        at, weight = k * n_classes, count * q[k]
        label_chances(worker + at, task + at, n_classes, p)
        for given in range(n_classes):
            gradient[at + given] -= weight * p[given]
            information[at + given] += weight * p[given] * (1 - p[given])
        gradient[at + label] += weight


def minimax_step(Shard shard, effects, factors, log_priors, double penalty, bint infer):
    """With `infer`, a Newton step in each row's t, in place, and then an E-step.

    `factors` is exp(s). Returns the gradient and the information for s, and how far the
    posteriors moved.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t row, i, k, n_classes = rows.n_classes, size = n_classes * n_classes
    cdef Py_ssize_t at, n_workers = shard.pairs.n_workers
    cdef double* t = doubles(effects, rows.size * size)
    cdef const double* factor = doubles(factors, n_workers * size)
    cdef const double* log_prior = doubles(log_priors, n_classes)
    table = new_table(2 * n_workers, size, True)
    cdef double* by_worker = doubles(table, 2 * n_workers * size)
    scratch = empty(3 * size + 3 * n_classes, cnp.NPY_FLOAT64)
    cdef double* task = doubles(scratch, 3 * size + 3 * n_classes)
    cdef double* gradient = task + size
    cdef double* information = gradient + size
    cdef double* p = information + size
    cdef double* fresh = p + n_classes
    cdef double* product = fresh + n_classes
    cdef double* q
    cdef double count, step, total, change = 0
    cdef int64_t e
    cdef int32_t label
    with nogil:
        for row in range(rows.size):
            q, count = proba_of(&rows, row), count_of(&rows, row)
            for i in range(size):
                task[i], gradient[i], information[i] = t[i], 0, 0
            ds_exp(task, size)
            if infer:
                for e in range(rows.indptr[row], rows.indptr[row + 1]):
                    add_derivatives(
                        factor + rows.worker[rows.codes[e]] * size, task, q, 1,
                        rows.label[rows.codes[e]], n_classes, p, gradient, information,
                    )
                for i in range(size):
                    step = (gradient[i] - penalty * t[i]) / (2 * information[i] + penalty)
                    task[i] = t[i] = min(max(t[i] + min(max(step, -1.0), 1.0), -30.0), 30.0)
                ds_exp(task, size)
            if infer and gold_of(&rows, row) < 0:
                for k in range(n_classes):
                    fresh[k], product[k] = log_prior[k], 1
                for e in range(rows.indptr[row], rows.indptr[row + 1]):
                    at, label = rows.worker[rows.codes[e]] * size, rows.label[rows.codes[e]]
                    for k in range(n_classes):
                        total = 0
                        for i in range(k * n_classes, (k + 1) * n_classes):
                            total += factor[at + i] * task[i]
                        i = k * n_classes + label
                        product[k] *= factor[at + i] * task[i] / total
                        if product[k] < 1e-200:  # with s and t within 30, no factor is under 1e-70
                            fresh[k], product[k] = fresh[k] + log(product[k]), 1
                for k in range(n_classes):
                    fresh[k] += log(product[k])
                ds_softmax(fresh, n_classes)
                for k in range(n_classes):
                    change += count * fabs(fresh[k] - q[k]) / 2
                    q[k] = fresh[k]
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                at = rows.worker[rows.codes[e]] * size
                add_derivatives(
                    factor + at, task, q, count, rows.label[rows.codes[e]], n_classes, p,
                    by_worker + at, by_worker + n_workers * size + at,
                )
            t += size
    return table.reshape(2, n_workers, n_classes, n_classes), change

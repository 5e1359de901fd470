# Learning a correction: softmax regression with a normal prior, by Newton's method.
#
# The coefficients x lie end to end: mixing, a bias for each pair, a trust for each worker, and
# power - 1. Each is in units of its prior's spread, so that with X as the design the loss is
#
#     sum over tasks of count * (logsumexp(s) - s[truth]) + |x| ** 2 / 2,   s = z + X x
#
# Its Hessian, 1 + X' (diag(q) - q q') X, is never built: conjugate gradients only multiply by it.

cdef double LEAST_GRADIENT = 1e-7
cdef enum:
    MOST_NEWTON_STEPS = 100
    MOST_CONJUGATE_STEPS = 500
    MOST_HALVINGS = 40


cdef struct Regression:
    Rows rows               # a count of 0 holds a task out
    const int32_t* truth
    Py_ssize_t n_mixed, width, n_pairs
    Py_ssize_t size, cells  # of x, which is padded to be even, and of [task, width]
    Py_ssize_t trust        # where that part of x begins
    double spread, power_spread
    double* z
    double* q
    double* table
    double* spare           # a row, and then a number for each task


cdef void times_design(Regression* job, const double* x, double* scores) noexcept nogil:
    cdef Py_ssize_t pair, width = job.width
    cdef Terms terms = Terms(x, job.table, job.n_mixed, width)
    row_copy(job.table, x + job.n_mixed * width, job.n_pairs * width)
    for pair in range(job.n_pairs):
        job.table[pair * width + job.rows.label[pair]] += x[job.trust + job.rows.worker[pair]]
    row_scaled(scores, job.z, x[job.size - 1] * job.power_spread / job.spread, job.cells)
    add_terms(job.rows, terms, 0, job.rows.size, scores, job.spare)
    row_scale(scores, job.spread, job.cells)


cdef inline void scatter_terms(
    Row* kind, Regression* job, const double* values, double* x
) noexcept nogil:
    cdef Row local_own
    cdef Rows rows = job.rows
    cdef Py_ssize_t row, j, n_mixed = job.n_mixed, width = fixed_width(kind, job.width)
    cdef double* own = local_rows(&local_own, job.spare)
    cdef double* bias = x + n_mixed * width
    cdef int64_t e
    for row in range(rows.size):
        if rows.count[row]:
            row_scaled(own, values + row * width, job.spread, width)
            for j in range(n_mixed):
                row_add_scaled(x + j * width, own, proba_of(&rows, row)[j], width)
            row_scale(own, label_scale(&rows, row), width)
            for e in range(rows.indptr[row], rows.indptr[row + 1]):
                row_add(bias + rows.codes[e] * width, own, width)


cdef void times_transpose(Regression* job, const double* values, double* x) noexcept nogil:
    """x = X' values, which are 0 on the tasks that are held out."""
    cdef Py_ssize_t pair, width = job.width
    cdef const double* bias = x + job.n_mixed * width
    row_fill(x, 0, job.size)
    if width == 2:
        scatter_terms(<Row2*>NULL, job, values, x)
    elif width == 4:
        scatter_terms(<Row4*>NULL, job, values, x)
    elif width == 8:
        scatter_terms(<Row8*>NULL, job, values, x)
    elif width == 16:
        scatter_terms(<Row16*>NULL, job, values, x)
    else:
        scatter_terms(<AnyRow*>NULL, job, values, x)
    for pair in range(job.n_pairs):
        x[job.trust + job.rows.worker[pair]] += bias[pair * width + job.rows.label[pair]]
    x[job.size - 1] = job.power_spread * row_dot(job.z, values, job.cells)


cdef double regression_loss(Regression* job, const double* x, double* scores) noexcept nogil:
    """It also writes the scores s, and job.q."""
    cdef Py_ssize_t row
    cdef double loss = row_dot(x, x, job.size) / 2
    times_design(job, x, scores)
    row_add(scores, job.z, job.cells)
    row_copy(job.q, scores, job.cells)
    rule_out_padding(job.q, job.rows.size, job.rows.n_classes)
    for row in range(job.rows.size):
        loss -= job.rows.count[row] * scores[row * job.width + job.truth[row]]
    return loss + softmax_block(&job.rows, 0, job.rows.size, job.q, job.spare + job.width)


cdef void solve_for_step(
    Regression* job, double* step, double* residual, double* values, double enough
) noexcept nogil:
    """Until the residual, which two spare vectors follow, has a squared norm under `enough`."""
    cdef Py_ssize_t row, size = job.size, width = job.width
    cdef double* direction = residual + size
    cdef double* product = direction + size
    cdef double* own
    cdef double length, before, squares = row_dot(residual, residual, size)
    row_fill(step, 0, size)
    row_copy(direction, residual, size)
    for _ in range(MOST_CONJUGATE_STEPS):
        times_design(job, direction, values)
        for row in range(job.rows.size):
            own = values + row * width
            row_shifted_product(
                own, own, -row_dot(own, job.q + row * width, width), job.q + row * width, width
            )
            row_scale(own, job.rows.count[row], width)
        times_transpose(job, values, product)
        row_add(product, direction, size)
        length = squares / row_dot(direction, product, size)
        row_add_scaled(step, direction, length, size)
        row_add_scaled(residual, product, -length, size)
        before, squares = squares, row_dot(residual, residual, size)
        if squares < enough:
            return
        row_scale(direction, squares / before, size)
        row_add(direction, residual, size)


cdef void minimise(Regression* job, double* x, double* scores, double* work) noexcept nogil:
    cdef Py_ssize_t row, size = job.size, width = job.width
    cdef double* step = work
    cdef double* descent = step + size
    cdef double* values = descent + 3 * size
    cdef double squares, before, loss = regression_loss(job, x, scores)
    for _ in range(MOST_NEWTON_STEPS):
        for row in range(job.rows.size):
            row_scaled(values + row * width, job.q + row * width, -job.rows.count[row], width)
            values[row * width + job.truth[row]] += job.rows.count[row]
        times_transpose(job, values, descent)
        row_add_scaled(descent, x, -1, size)
        squares = row_dot(descent, descent, size)
        if squares < LEAST_GRADIENT * LEAST_GRADIENT:
            return
        solve_for_step(
            job, step, descent, values,
            max(squares * min(0.03, squares / 100), LEAST_GRADIENT * LEAST_GRADIENT / 4),
        )
        row_add(x, step, size)
        before, loss = loss, regression_loss(job, x, scores)
        for _ in range(MOST_HALVINGS):
            if loss <= before + 1e-11 * (1 + before):  # beyond rounding
                break
            row_scale(step, 0.5, size)
            row_add_scaled(x, step, -1, size)
            loss = regression_loss(job, x, scores)


def fit_correction(
    Shard shard, truth, Py_ssize_t n_mixed, double spread, double power_spread, start=None
):
    """Returns the coefficients, out of their units, and the scores s[task, width].

    The shard's counts are 1, or 0 for a task to hold out. The search begins at `start`.
    """
    cdef Rows rows = shard.rows
    cdef Py_ssize_t width = row_width(rows.n_classes), n_pairs = shard.pairs.size
    cdef Py_ssize_t trust = (n_mixed + n_pairs) * width, cells = rows.size * width
    cdef Py_ssize_t size = trust + shard.pairs.n_workers // 2 * 2 + 2
    cdef Py_ssize_t n_doubles = 4 * size + 3 * cells + (n_pairs + 1) * width + rows.size
    coefficients, scores = new_table(1, size, True)[0], new_table(rows.size, width, False)
    memory = new_table(1, n_doubles, False)
    cdef double* x = doubles(coefficients, size)
    cdef double* s = doubles(scores, cells)
    cdef double* z = doubles(memory, n_doubles)
    cdef double* table = z + 2 * cells
    cdef double* work = table + n_pairs * width
    cdef Regression job = Regression(
        rows, int32s(truth, rows.size), n_mixed, width, n_pairs, size, cells, trust, spread,
        power_spread, z, z + cells, table, work + 4 * size + cells,
    )
    if start is not None:
        row_scaled(x, doubles(start, size), 1 / spread, size)
        x[size - 1] *= spread / power_spread
    with nogil:
        write_logs(&rows, 0, rows.size, z)
        minimise(&job, x, s, work)
        row_scale(x, spread, size)
        x[size - 1] *= power_spread / spread
    return coefficients, scores

# The E-step: q[k] = prior[k] * product over the task's labels of P(label | k), normalised.
#
# Where the labels outnumber its rows, a table serves whole blocks of tasks, as in table_step.
# Any other task goes alone through csrc/posterior.h, as a model's tasks do.

cdef extern from "posterior.h" nogil:
    const double SMALL "DS_SMALL"

    ctypedef struct Product "ds_product":
        double value, log, zeros

    void multiply "ds_multiply"(Product* product, double factor)
    Product ds_posterior(const Product* weights, Py_ssize_t n, double* q)


cdef inline bint start_task(
    Product* weights, int64_t n_classes, const double* prior
) noexcept nogil:
    """Set the weights to the prior. False if it is not a distribution."""
    cdef int64_t k
    cdef double total = n_classes if prior == NULL else distribution_sum(prior, n_classes)
    cdef double share, scale = 1 / total
    for k in range(n_classes):
        share = scale if prior == NULL else prior[k] * scale
        weights[k] = Product(share, 0, 0) if share >= SMALL else Product(1, log(share), 0)
    return total > 0


cdef inline void add_one_coin_vote(
    Product* weight, Product* likelihood, double accuracy, double other_classes
) noexcept nogil:
    """All classes share the factor P(wrong label), so only the label's own needs its odds."""
    cdef double wrong = (1 - accuracy) / other_classes
    multiply(likelihood, wrong)
    if wrong == 0:
        weight.zeros -= 1
        multiply(weight, other_classes)
        multiply(likelihood, 1 / other_classes)
    else:
        multiply(weight, accuracy / wrong)


cdef inline void finish_task(
    const Product* weights, int64_t n_classes, double* q, Product* likelihood
) noexcept nogil:
    """Normalise the weights into q, and multiply the likelihood by their sum."""
    cdef Product total = ds_posterior(weights, n_classes, q)
    multiply(likelihood, total.value)
    likelihood.log += total.log
    likelihood.zeros += total.zeros


cdef struct EStep:
    bint one_coin
    const double* skill
    const double* prior     # NULL for an even one
    int64_t prior_step
    double* proba
    Product* weights        # [class]
    Product likelihood
    double* table           # [worker, label, class], padded; NULL where it would not pay
    double* products        # [task of the block, class], padded
    int64_t direct          # the most labels whose product cannot underflow


cdef int score_each(dsfast_votes votes, EStep* job, const Block* block) noexcept nogil:
    cdef int64_t task, e, k, worker, label, begin, end = block.begin, n_classes = votes.n_classes
    cdef double p, other_classes = max(n_classes - 1, 1)
    cdef Product* weights = job.weights
    cdef Product likelihood = job.likelihood
    cdef const double* skill = job.skill
    cdef bint one_coin = job.one_coin
    cdef int status
    for task in range(block.first, block.stop):
        if not next_task(&votes, task, &begin, &end):
            return DSFAST_BAD_INDPTR
        if not start_task(
            weights, n_classes, job.prior + task * job.prior_step if job.prior else NULL
        ):
            return DSFAST_BAD_DISTRIBUTION
        for e in range(begin, end):
            status = read_vote(&votes, e, &worker, &label)
            if status != DSFAST_OK:
                return status
            if one_coin:
                p = skill[worker]
                if not 0 <= p <= 1:
                    return DSFAST_BAD_PROBABILITY
                add_one_coin_vote(weights + label, &likelihood, p, other_classes)
            else:
                for k in range(n_classes):
                    p = skill[(worker * n_classes + k) * n_classes + label]
                    if not 0 <= p <= 1:
                        return DSFAST_BAD_PROBABILITY
                    multiply(weights + k, p)
        finish_task(weights, n_classes, job.proba + task * n_classes, &likelihood)
    job.likelihood = likelihood
    return DSFAST_OK


cdef void build_table(const dsfast_votes* votes, EStep* job) noexcept nogil:
    """An entry that is no probability becomes NaN, which sends its tasks to `score_each`."""
    cdef int64_t w, label, k, n_classes = votes.n_classes, width = row_width(n_classes)
    cdef int64_t n_rows = votes.n_workers * n_classes
    cdef double p, smallest = 0.5, share = 1.0 / max(n_classes - 1, 1)
    cdef double* row
    if n_classes < 2 or 2 * n_rows > votes.n_labels or (job.one_coin and n_classes > FEW_CLASSES):
        return
    job.table = <double*>calloc(n_rows + BLOCK_TASKS + 1, width * sizeof(double))
    if job.table == NULL:
        return
    job.products = job.table + n_rows * width
    for w in range(votes.n_workers):
        for label in range(n_classes):
            row = job.table + (w * n_classes + label) * width
            for k in range(n_classes):
                p = job.skill[w if job.one_coin else (w * n_classes + k) * n_classes + label]
                p = p if 0 <= p <= 1 else NAN
                row[k] = p = (1 - p) * share if job.one_coin and k != label else p
                smallest = p if 0 < p < smallest else smallest
    job.direct = min(<int64_t>(log(SMALL * SMALL) / log(smallest)), <int64_t>BLOCK_LABELS)


cdef bint score_block(
    Narrow* kind, dsfast_votes votes, EStep* job, Block* block
) noexcept nogil:
    """False, with nothing written, if any of its tasks needs care or has a fault."""
    cdef int64_t i, k, e, worker, label, pair, size = block.stop - block.first
    cdef int64_t n_classes = fixed_width(kind, votes.n_classes)
    cdef int64_t width = fixed_width(kind, row_width(votes.n_classes))
    cdef uint8_t* task = block.task
    cdef const double* table = job.table
    cdef const double* prior = job.prior + block.first * job.prior_step if job.prior else NULL
    cdef double* products = job.products
    cdef double* proba = job.proba + block.first * n_classes
    cdef double[BLOCK_TASKS] totals, prior_totals
    cdef int64_t begin = block.begin, step = job.prior_step, n_priors = size if step else 1
    cdef double scale
    cdef bint fits = prior == NULL or are_distributions(kind, prior, n_priors, n_classes)
    row_fill(products, 1, size * width)
    votes.workers += begin
    votes.labels += begin
    votes.n_classes = n_classes
    for e in range(block.end - begin):
        if read_vote(&votes, e, &worker, &label) != DSFAST_OK:
            return False
        pair = worker * n_classes + label
        row_multiply(products + task[e] * width, table + pair * width, width)
    for i in range(size):
        for k in range(n_classes, width):
            products[i * width + k] = 0
        if prior != NULL and Narrow is not AnyRow:
            row_multiply(products + i * width, prior + i * step, width)
        elif prior != NULL:
            for k in range(n_classes):
                products[i * width + k] *= prior[i * step + k]
        totals[i] = row_sum(products + i * width, width)
        fits &= totals[i] >= SMALL * SMALL
    if not fits:
        return False
    for i in range(n_priors):
        prior_totals[i] = distribution_sum(prior + i * step, n_classes) if prior else n_classes
    job.likelihood.log += ds_sum_log(totals, size) - (
        ds_sum_log(prior_totals, size) if step else size * log(prior_totals[0])
    )
    for i in range(size):
        scale = 1 / totals[i]
        if Narrow is not AnyRow:
            row_scaled(proba + i * width, products + i * width, scale, width)
        else:
            for k in range(n_classes):
                proba[i * n_classes + k] = products[i * width + k] * scale
    return True


cdef int score_tasks(dsfast_votes votes, EStep* job) noexcept nogil:
    cdef Block block
    cdef int status = DSFAST_OK
    cdef bint is_done
    block.stop = block.end = 0
    while block.stop < votes.n_tasks and status == DSFAST_OK:
        if not next_block(&votes, &block):
            return DSFAST_BAD_INDPTR
        if job.table == NULL or block.longest > job.direct:
            is_done = False
        elif votes.n_classes == 2:
            is_done = score_block(<Row2*>NULL, votes, job, &block)
        elif votes.n_classes == 4:
            is_done = score_block(<Row4*>NULL, votes, job, &block)
        else:
            is_done = score_block(<AnyRow*>NULL, votes, job, &block)
        if not is_done:
            status = score_each(votes, job, &block)
    return status


cdef int e_step(
    const dsfast_votes* given, bint one_coin, const double* skill, const double* prior,
    int64_t n_priors, double* proba, double* log_likelihood,
) noexcept nogil:
    cdef int status = check_votes(given)
    if status != DSFAST_OK:
        return status
    cdef dsfast_votes votes = given[0]
    if (
        (skill == NULL and votes.n_workers)
        or (votes.n_tasks and (proba == NULL or votes.n_classes == 0))
        or (prior != NULL and n_priors != 1 and n_priors != votes.n_tasks)
    ):
        return DSFAST_BAD_ARGUMENT
    cdef EStep job = EStep(
        one_coin, skill, prior, 0 if prior == NULL or n_priors == 1 else votes.n_classes, proba,
        <Product*>malloc((votes.n_classes + 1) * sizeof(Product)), Product(1, 0, 0), NULL, NULL, 0,
    )
    if job.weights == NULL:
        return DSFAST_NO_MEMORY
    build_table(&votes, &job)
    status = score_tasks(votes, &job)
    free(job.weights)
    free(job.table)
    if log_likelihood != NULL:
        log_likelihood[0] = (
            -INFINITY if job.likelihood.zeros else job.likelihood.log + log(job.likelihood.value)
        )
    return status


cdef int e_step_one_coin(
    const dsfast_votes* votes, const double* accuracy, const double* prior, int64_t n_priors,
    double* proba, double* log_likelihood,
) noexcept nogil:
    return e_step(votes, True, accuracy, prior, n_priors, proba, log_likelihood)


cdef int e_step_confusion(
    const dsfast_votes* votes, const double* confusion, const double* prior, int64_t n_priors,
    double* proba, double* log_likelihood,
) noexcept nogil:
    return e_step(votes, False, confusion, prior, n_priors, proba, log_likelihood)

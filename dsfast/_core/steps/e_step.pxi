# The E-step: q[k] = prior[k] * product over the task's labels of P(label | k), normalised.
#
# It builds no table, so a call costs its labels and posteriors however many workers there are.
# Factors are multiplied while that is safe; what would leave the range moves into a logarithm,
# and such a task ends in log-sum-exp.

cdef double SMALL = 1e-100
cdef double LARGE = 1e100


# value * exp(log) * epsilon^zeros, as epsilon goes to 0. Counting the factors that are 0 gives
# a posterior even where every class has one, as when two perfect workers disagree.
cdef struct Product:
    double value
    double log
    int64_t zeros


cdef inline void multiply(Product* product, double factor) noexcept nogil:
    cdef double value = product.value * factor
    if SMALL <= value <= LARGE:
        product.value = value
    elif factor == 0:
        product.zeros += 1
    else:
        product.log += log(product.value) + log(factor)
        product.value = 1


cdef inline bint start_task(
    Product* weights, int64_t n_classes, const double* prior
) noexcept nogil:
    """Set the weights to the prior. False if it is not a distribution."""
    cdef int64_t k
    cdef double total = n_classes if prior == NULL else distribution_sum(prior, n_classes)
    cdef double share, scale = 1 / total
    for k in range(n_classes):
        share = scale if prior == NULL else prior[k] * scale
        # No label can revive a class that the prior rules out, so its 0 is not an epsilon.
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
    cdef int64_t k, fewest = INT64_MAX
    cdef double total = 0
    cdef bint plain = True
    for k in range(n_classes):
        total += weights[k].value
        plain &= (weights[k].log == 0) & (weights[k].zeros == 0)
    if plain:
        multiply(likelihood, total)
        total = 1 / total
        for k in range(n_classes):
            q[k] = weights[k].value * total
        return
    for k in range(n_classes):
        q[k] = weights[k].value
        if weights[k].log > -INFINITY:
            fewest = min(fewest, weights[k].zeros)
    ds_log(q, n_classes)
    for k in range(n_classes):
        q[k] = q[k] + weights[k].log if weights[k].zeros == fewest else -INFINITY
    likelihood.log += ds_softmax(q, n_classes)
    if fewest < INT64_MAX:
        likelihood.zeros += fewest


cdef inline int score_tasks(
    dsfast_votes votes, bint one_coin, const double* skill, const double* prior,
    int64_t prior_step, Product* weights, double* proba, double* log_likelihood,
) noexcept nogil:
    cdef int64_t task, e, k, worker, label, begin, end = 0, n_classes = votes.n_classes
    cdef double p, other_classes = max(n_classes - 1, 1)
    cdef Product likelihood = Product(1, 0, 0)
    cdef int status
    for task in range(votes.n_tasks):
        if not next_task(&votes, task, &begin, &end):
            return DSFAST_BAD_INDPTR
        if not start_task(weights, n_classes, prior + task * prior_step if prior else NULL):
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
        finish_task(weights, n_classes, proba + task * n_classes, &likelihood)
    if log_likelihood != NULL:
        log_likelihood[0] = (
            -INFINITY if likelihood.zeros else likelihood.log + log(likelihood.value)
        )
    return DSFAST_OK


cdef inline int e_step(
    const dsfast_votes* votes, bint one_coin, const double* skill, const double* prior,
    int64_t n_priors, double* proba, double* log_likelihood,
) noexcept nogil:
    cdef int status = check_votes(votes)
    if status != DSFAST_OK:
        return status
    if (
        (skill == NULL and votes.n_workers)
        or (votes.n_tasks and (proba == NULL or votes.n_classes == 0))
        or (prior != NULL and n_priors != 1 and n_priors != votes.n_tasks)
    ):
        return DSFAST_BAD_ARGUMENT
    cdef int64_t prior_step = 0 if n_priors == 1 else votes.n_classes
    cdef Product* weights = <Product*>malloc((votes.n_classes + 1) * sizeof(Product))
    if weights == NULL:
        return DSFAST_NO_MEMORY
    status = score_tasks(
        votes[0], one_coin, skill, prior, prior_step, weights, proba, log_likelihood
    )
    free(weights)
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

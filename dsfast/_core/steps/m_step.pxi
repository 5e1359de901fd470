# The M-step on the caller's arrays: each worker's accuracy or confusion matrix, from posteriors.

# As in projected_em and dawid_skene, an option of 0 still keeps an estimate from sticking at 0.
cdef double LEAST_PROJECTION = 1e-12
cdef double LEAST_PSEUDO_COUNT = 1e-10


cdef struct WorkerSums:
    double total
    double labels


cdef inline int check_block(
    Narrow* kind, dsfast_votes votes, const Block* block, const double* proba
) noexcept nogil:
    cdef int64_t t, begin, end = block.begin, n_classes = fixed_width(kind, votes.n_classes)
    cdef int64_t size = block.stop - block.first
    if are_distributions(kind, proba + block.first * n_classes, size, n_classes):
        return DSFAST_OK
    for t in range(block.first, block.stop):  # a task without labels needs none
        if not next_task(&votes, t, &begin, &end):
            return DSFAST_BAD_INDPTR
        if begin < end and distribution_sum(proba + t * n_classes, n_classes) == 0:
            return DSFAST_BAD_DISTRIBUTION
    return DSFAST_OK


cdef inline int count_tasks(
    Narrow* kind, dsfast_votes votes, Block* block, const double* proba, double* sums,
    bint one_coin,
) noexcept nogil:
    """`sums` is WorkerSums[worker], or else [worker, given, true]."""
    cdef int64_t e, k, worker, label, n_classes = fixed_width(kind, votes.n_classes)
    cdef int64_t n_labels = block.end - block.begin
    cdef int64_t mask = 0 if block.longest > BLOCK_LABELS else -1  # where one task is alone
    cdef uint8_t* task = block.task
    cdef const double* q = proba + block.first * n_classes
    cdef const double* own
    cdef int status = check_block(kind, votes, block, proba)
    if status != DSFAST_OK:
        return status
    votes.workers += block.begin
    votes.labels += block.begin
    votes.n_classes = n_classes
    if one_coin:
        for e in range(n_labels):
            status = read_vote(&votes, e, &worker, &label)
            if status != DSFAST_OK:
                return status
            pair_add(sums + 2 * worker, q[task[e & mask] * n_classes + label], 1)
        return DSFAST_OK
    for e in range(n_labels):
        status = read_vote(&votes, e, &worker, &label)
        if status != DSFAST_OK:
            return status
        own = q + task[e & mask] * n_classes
        if Narrow is not AnyRow:
            row_add(sums + (worker * n_classes + label) * n_classes, own, n_classes)
        else:
            for k in range(n_classes):
                sums[(worker * n_classes + label) * n_classes + k] += own[k]
    return DSFAST_OK


cdef int count_labels(
    dsfast_votes votes, const double* proba, double* sums, bint one_coin
) noexcept nogil:
    cdef Block block
    cdef int status = DSFAST_OK
    block.stop = block.end = 0
    if votes.n_classes == 0:
        return DSFAST_BAD_DISTRIBUTION if votes.n_labels else DSFAST_OK
    while block.stop < votes.n_tasks and status == DSFAST_OK:
        if not next_block(&votes, &block):
            return DSFAST_BAD_INDPTR
        if votes.n_classes == 2:
            status = count_tasks(<Row2*>NULL, votes, &block, proba, sums, one_coin)
        elif votes.n_classes == 4:
            status = count_tasks(<Row4*>NULL, votes, &block, proba, sums, one_coin)
        else:
            status = count_tasks(<AnyRow*>NULL, votes, &block, proba, sums, one_coin)
    return status


cdef int m_step(
    const dsfast_votes* given, const double* proba, double projection, double* accuracy
) noexcept nogil:
    cdef int status = check_votes(given)
    if status != DSFAST_OK:
        return status
    cdef dsfast_votes votes = given[0]
    cdef int64_t w
    if (
        (proba == NULL and votes.n_tasks)
        or (accuracy == NULL and votes.n_workers)
        or not 0 <= projection <= 0.5
    ):
        return DSFAST_BAD_ARGUMENT
    cdef WorkerSums* tallies = <WorkerSums*>calloc(votes.n_workers + 1, sizeof(WorkerSums))
    if tallies == NULL:
        return DSFAST_NO_MEMORY
    status = count_labels(votes, proba, <double*>tallies, True)
    if status == DSFAST_OK:
        projection = max(projection, LEAST_PROJECTION)
        for w in range(votes.n_workers):
            accuracy[w] = projected(tallies[w].total, tallies[w].labels, projection)
    free(tallies)
    return status


cdef void finish_confusion(
    double* matrix, int64_t n_workers, int64_t n_classes, double smoothing
) noexcept nogil:
    """From counts[worker, given, true], in place."""
    cdef int64_t k, label
    cdef double total, pseudo_count = max(smoothing / n_classes, LEAST_PSEUDO_COUNT)
    for _ in range(n_workers):
        for k in range(n_classes):
            for label in range(k):
                matrix[k * n_classes + label], matrix[label * n_classes + k] = (
                    matrix[label * n_classes + k], matrix[k * n_classes + label]
                )
        for k in range(n_classes):
            total = n_classes * pseudo_count
            for label in range(n_classes):
                total += matrix[label]
            for label in range(n_classes):
                matrix[label] = (matrix[label] + pseudo_count) / total
            matrix += n_classes


cdef int m_step_confusion(
    const dsfast_votes* given, const double* proba, double smoothing, double* confusion
) noexcept nogil:
    cdef int status = check_votes(given)
    if status != DSFAST_OK:
        return status
    cdef dsfast_votes votes = given[0]
    cdef int64_t i
    if (
        (proba == NULL and votes.n_tasks)
        or (confusion == NULL and votes.n_workers and votes.n_classes)
        or not 0 <= smoothing <= 1e12
    ):
        return DSFAST_BAD_ARGUMENT
    for i in range(votes.n_workers * votes.n_classes * votes.n_classes):
        confusion[i] = 0
    status = count_labels(votes, proba, confusion, False)
    if status == DSFAST_OK:
        finish_confusion(confusion, votes.n_workers, votes.n_classes, smoothing)
    return status

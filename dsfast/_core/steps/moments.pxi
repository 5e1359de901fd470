# The moment estimator on the caller's arrays. ../kernels/projected_em.pxi has its formulas.

cdef int tally_ones(dsfast_votes votes, MomentSums* sums, WorkerSums* tallies) noexcept nogil:
    cdef int64_t task, e, worker, label, ones, begin, end = 0
    cdef int status
    for task in range(votes.n_tasks):
        if not next_task(&votes, task, &begin, &end):
            return DSFAST_BAD_INDPTR
        ones = 0
        for e in range(begin, end):
            status = read_vote(&votes, e, &worker, &label)
            if status != DSFAST_OK:
                return status
            ones += label
            tallies[worker].total += label
            tallies[worker].labels += 1
        if begin < end:
            add_task_moments(sums, ones, end - begin, 1)
    return DSFAST_OK


cdef int estimate_moments(
    const dsfast_votes* votes, int form, double* class_share, double* accuracy
) noexcept nogil:
    cdef int status = check_votes(votes)
    if status != DSFAST_OK:
        return status
    cdef int64_t w, n_workers = votes.n_workers
    if (
        votes.n_classes != 2
        or class_share == NULL
        or (accuracy == NULL and n_workers)
        or (form != DSFAST_PLUG_IN and form != DSFAST_U_STATISTIC)
    ):
        return DSFAST_BAD_ARGUMENT
    cdef WorkerSums* tallies = <WorkerSums*>calloc(n_workers + 1, sizeof(WorkerSums))
    if tallies == NULL:
        return DSFAST_NO_MEMORY
    cdef MomentSums sums = MomentSums(0, 0, 0, 0, 0)
    cdef double share
    status = tally_ones(votes[0], &sums, tallies)
    if status == DSFAST_OK:
        class_share[0] = share = moment_share(&sums, form == DSFAST_U_STATISTIC)
        for w in range(n_workers):
            accuracy[w] = moment_accuracy(tallies[w].total, tallies[w].labels, share)
        if share != share or share == 0.5:
            status = DSFAST_NO_ESTIMATE
    free(tallies)
    return status

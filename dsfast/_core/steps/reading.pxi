# Reading arrays that nobody has checked, and that may change while they are read.
#
# Each index is loaded once, through a volatile pointer so that the compiler cannot load it
# again after the check. Each step works on its own copy of the sizes and pointers.

# Room for rounded or single-precision input.
cdef double SUM_TOLERANCE = 1e-3


cdef inline int check_votes(const dsfast_votes* votes) noexcept nogil:
    if not (
        votes != NULL
        and votes.n_tasks >= 0
        and votes.n_labels >= 0
        and 0 <= votes.n_workers <= INT32_MAX
        and 0 <= votes.n_classes <= INT32_MAX
        and votes.indptr != NULL
        and (votes.n_labels == 0 or (votes.workers != NULL and votes.labels != NULL))
    ):
        return DSFAST_BAD_ARGUMENT
    if votes.indptr[0] != 0 or votes.indptr[votes.n_tasks] != votes.n_labels:
        return DSFAST_BAD_INDPTR
    return DSFAST_OK


cdef inline bint next_task(
    const dsfast_votes* votes, int64_t task, int64_t* begin, int64_t* end
) noexcept nogil:
    """Move [begin, end) on to this task's labels. False if indptr falls or overshoots."""
    begin[0] = end[0]
    end[0] = (<volatile int64_t*>votes.indptr)[task + 1]
    return begin[0] <= end[0] <= votes.n_labels


cdef inline int read_vote(
    const dsfast_votes* votes, int64_t e, int64_t* worker, int64_t* label
) noexcept nogil:
    worker[0] = (<volatile int32_t*>votes.workers)[e]
    label[0] = (<volatile int32_t*>votes.labels)[e]
    if <uint64_t>worker[0] >= <uint64_t>votes.n_workers:
        return DSFAST_BAD_WORKER
    return DSFAST_OK if <uint64_t>label[0] < <uint64_t>votes.n_classes else DSFAST_BAD_LABEL


cdef inline double distribution_sum(const double* q, int64_t n_classes) noexcept nogil:
    """The sum, which is close to 1, or else 0 if this is not a distribution."""
    cdef int64_t k
    cdef double total = 0
    for k in range(n_classes):
        if q[k] < 0:
            return 0
        total += q[k]
    return total if fabs(total - 1) <= SUM_TOLERANCE else 0

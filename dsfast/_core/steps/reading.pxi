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


# The caller's rows come in any order of length, and a mispredicted end of row costs more than its
# arithmetic. So one loop runs over all the labels of a block of tasks, and looks up their task.
cdef enum:
    BLOCK_TASKS = 128
    BLOCK_LABELS = 1024


cdef struct Block:
    int64_t first, stop     # its tasks
    int64_t begin, end      # its labels
    int64_t longest         # the most on one task. Past BLOCK_LABELS, that task is alone.
    uint8_t[BLOCK_LABELS + 16] task  # [label], from `first`


cdef inline bint next_block(const dsfast_votes* votes, Block* block) noexcept nogil:
    """Move on from the tasks and labels before. False if indptr falls or overshoots."""
    cdef int64_t i, e, first = block.stop, origin = block.end, begin, end = origin, longest = 0
    cdef int64_t size = min(<int64_t>BLOCK_TASKS, votes.n_tasks - first)
    cdef uint64_t[2] same
    for i in range(size):
        if not next_task(votes, first + i, &begin, &end):
            return False
        if end - origin > BLOCK_LABELS:
            if i:
                size, end = i, begin
            else:
                size, longest, block.task[0] = 1, end - begin, 0
            break
        longest = max(longest, end - begin)
        same[0] = same[1] = <uint64_t>i * 0x0101010101010101ULL
        memcpy(block.task + (begin - origin), same, 16)  # the next task overwrites any excess
        for e in range(begin + 16, end, 16):
            memcpy(block.task + (e - origin), same, 16)
    block.first, block.stop, block.begin, block.end = first, first + size, origin, end
    block.longest = longest
    return True


cdef inline bint are_distributions(
    Narrow* kind, const double* q, int64_t size, int64_t any_width
) noexcept nogil:
    cdef int64_t i, k, n_classes = fixed_width(kind, any_width)
    cdef double total, lowest
    cdef bint fits = True
    for i in range(size):
        total = lowest = q[i * n_classes]
        for k in range(1, n_classes):
            total += q[i * n_classes + k]
            lowest = min(lowest, q[i * n_classes + k])
        fits &= (fabs(total - 1) <= SUM_TOLERANCE) & (lowest >= 0)
    return fits

from libc.stdint cimport int32_t, int64_t


cdef class Pairs:
    cdef readonly object worker, label, count, worker_start, worker_count
    cdef readonly Py_ssize_t size, n_workers, n_classes
    cdef readonly double n_labels
    cdef const int32_t* workers
    cdef const int32_t* labels
    cdef const int64_t* starts
    cdef const double* counts
    cdef const double* worker_counts


cdef struct Rows:
    Py_ssize_t size, n_classes
    const int64_t* indptr   # [row + 1]: where each row's codes begin
    const int32_t* codes    # [label]: its (worker, label) pair
    const double* count     # [row]: the equal tasks that it stands for; NULL where all are 1
    const int32_t* gold     # [row]: the true class, or -1; NULL without gold
    const double* value     # [label]: its rating; NULL where each is its class's
    Py_ssize_t n_plain      # the rows before this one have only labels that are worth one vote
    int64_t first_weighted  # the first label after those
    const double* weight    # [label from that one on]: the votes that it is worth
    const int32_t* place    # [row]: that of its posterior; NULL for its own number
    const int32_t* label    # [pair]
    const int32_t* worker   # [pair]
    double* proba           # [row, class]; NULL where they are listed, or not stored


cdef class Shard:
    cdef readonly Pairs pairs
    cdef readonly Shard origin
    cdef readonly object indptr, codes, counts, gold, proba, values
    cdef object kept
    cdef readonly Py_ssize_t first, size
    cdef Rows rows
    cdef object counted
    cdef const double* labels_by_pair(self) except NULL


cdef class Counts:
    cdef readonly object by_pair, by_state
    cdef readonly double log_likelihood, change


cdef class Responsibilities:
    cdef readonly object starts, pattern, z


cdef inline int32_t gold_of(const Rows* rows, Py_ssize_t row) noexcept nogil:
    return rows.gold[row] if rows.gold != NULL else -1


cdef inline double* proba_of(const Rows* rows, Py_ssize_t row) noexcept nogil:
    return rows.proba + row * rows.n_classes


cdef inline double* placed_proba(const Rows* rows, Py_ssize_t row) noexcept nogil:
    return proba_of(rows, row if rows.place == NULL else rows.place[row])


cdef inline double count_of(const Rows* rows, Py_ssize_t row) noexcept nogil:
    return rows.count[row] if rows.count != NULL else 1


cdef inline double weight_of(const Rows* rows, int64_t label) noexcept nogil:
    return 1 if label < rows.first_weighted else rows.weight[label - rows.first_weighted]

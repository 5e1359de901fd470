# The scoring rule of csrc/rule.h, as a Python object.

cdef extern from "rule.h" nogil:
    enum:
        DS_OPENED, DS_NO_MEMORY

    ctypedef struct ds_listed_node:
        ds_crowd crowd

    ctypedef struct ds_node:
        ds_listed_node listed

    ctypedef struct ds_rule:
        Py_ssize_t n_classes, n_workers, n_scratch
        const double* silent
        const ds_node* listed

    ctypedef struct ds_task:
        Py_ssize_t size
        const int32_t* workers
        const int32_t* labels
        const double* ratings
        Py_ssize_t n_named

    ctypedef struct ds_answer:
        Py_ssize_t label
        bint tied
        double confidence, score, score_error

    int ds_open_rule(ds_rule* rule, const double* values, Py_ssize_t size)
    void ds_close_rule(ds_rule* rule)
    bint ds_probabilities(const ds_rule* rule, const ds_task* task, double* q, double* scratch)
    bint ds_score_listed(
        const ds_rule* rule, const ds_task* task, double* by_label, double* scratch,
        ds_summary* summary,
    )
    bint ds_score(
        const ds_rule* rule, const ds_task* task, double* q, double* scratch, bint needs_q,
        ds_answer* answer,
    )

BLEND_FLOOR, CORRECTION_FLOOR = DS_BLEND_FLOOR, DS_CORRECTION_FLOOR


@cython.final
cdef class Rule:
    """It takes over `values`, the float64 array that a model file holds."""

    cdef ds_rule rule
    cdef readonly object values

    def __cinit__(self, values):
        self.values = frozen(np.require(values, np.float64, "CAO"))
        cdef Py_ssize_t size = self.values.size
        cdef int status = ds_open_rule(&self.rule, doubles(self.values, size), size)
        if status == DS_NO_MEMORY:
            raise TooLargeError("not enough memory for the model's scoring rule")
        if status != DS_OPENED:
            raise InputError("the model's scoring rule has sizes or numbers that are out of range")

    def __dealloc__(self):
        ds_close_rule(&self.rule)

    def __reduce__(self):
        return Rule, (self.values,)

    @property
    def shape(self):
        return self.rule.n_workers, self.rule.n_classes

    @property
    def is_listed(self):
        """Whether it can give its answers as `Listed`."""
        return self.rule.listed != NULL

    @property
    def silent(self):
        """[class]: the probabilities of a task without labels, if silence is evidence."""
        if self.rule.silent == NULL:
            return None
        return np.array([self.rule.silent[k] for k in range(self.rule.n_classes)])


cdef int refuse_overflow() except -1:
    raise InputError("the model's numbers are too large to give probabilities for these labels")

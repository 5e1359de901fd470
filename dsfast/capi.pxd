"""The steps of dsfast's EM, for Cython. dsfast.h, in dsfast.get_include(), describes them."""

from libc.stdint cimport int32_t, int64_t


cdef extern from "dsfast.h":
    const char* DSFAST_CAPSULE_NAME

    enum:
        DSFAST_API_VERSION

    enum:
        DSFAST_OK
        DSFAST_BAD_ARGUMENT
        DSFAST_BAD_INDPTR
        DSFAST_BAD_WORKER
        DSFAST_BAD_LABEL
        DSFAST_BAD_PROBABILITY
        DSFAST_BAD_DISTRIBUTION
        DSFAST_NO_ESTIMATE
        DSFAST_NO_MEMORY

    enum:
        DSFAST_PLUG_IN
        DSFAST_U_STATISTIC

    ctypedef struct dsfast_votes:
        int64_t n_tasks
        int64_t n_workers
        int64_t n_classes
        int64_t n_labels
        const int64_t* indptr
        const int32_t* workers
        const int32_t* labels

    ctypedef struct dsfast_api:
        int version
        const char* (*status_message)(int status) noexcept nogil
        int (*e_step_one_coin)(
            const dsfast_votes* votes, const double* accuracy, const double* prior,
            int64_t n_priors, double* proba, double* log_likelihood,
        ) noexcept nogil
        int (*e_step_confusion)(
            const dsfast_votes* votes, const double* confusion, const double* prior,
            int64_t n_priors, double* proba, double* log_likelihood,
        ) noexcept nogil
        int (*m_step)(
            const dsfast_votes* votes, const double* proba, double projection, double* accuracy
        ) noexcept nogil
        int (*estimate_moments)(
            const dsfast_votes* votes, int form, double* class_share, double* accuracy
        ) noexcept nogil
        int (*m_step_confusion)(
            const dsfast_votes* votes, const double* proba, double smoothing, double* confusion
        ) noexcept nogil

    const dsfast_api* dsfast_import() except NULL

"""Projected EM for two classes, from the moment start, without the GIL."""

from libc.stdint cimport int32_t, int64_t

from dsfast.capi cimport DSFAST_OK, DSFAST_U_STATISTIC, dsfast_api, dsfast_import, dsfast_votes

cdef const dsfast_api* api = dsfast_import()


def fit(
    const int64_t[::1] indptr, const int32_t[::1] workers, const int32_t[::1] labels,
    double[::1] accuracy, double[:, ::1] proba, int n_iter,
):
    cdef dsfast_votes votes = dsfast_votes(
        n_tasks=len(proba), n_workers=len(accuracy), n_classes=2, n_labels=len(labels),
        indptr=&indptr[0], workers=&workers[0], labels=&labels[0],
    )
    cdef double* p = &accuracy[0]
    cdef double* q = &proba[0, 0]
    cdef double share, log_likelihood = 0
    cdef int status, i
    with nogil:
        status = api.estimate_moments(&votes, DSFAST_U_STATISTIC, &share, p)
        for i in range(n_iter + 1):
            if status == DSFAST_OK and i > 0:
                status = api.m_step(&votes, q, 0.01, p)
            if status == DSFAST_OK:
                status = api.e_step_one_coin(&votes, p, NULL, 0, q, &log_likelihood)
    if status != DSFAST_OK:
        raise ValueError(api.status_message(status).decode())
    return log_likelihood

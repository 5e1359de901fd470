# The table of C functions that dsfast.h declares, and the calls to it from dsfast.steps.
# They follow ../kernels/all.pxi in one module, and share its formulas.

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport INT32_MAX, uint8_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from ..capi cimport *

from ..errors import InputError, TooLargeError

include "reading.pxi"
include "e_step.pxi"
include "m_step.pxi"
include "moments.pxi"


cdef const char* status_message(int status) noexcept nogil:
    if status == DSFAST_OK:
        return "no error"
    if status == DSFAST_BAD_ARGUMENT:
        return "a pointer is null, or a size or an option is out of range"
    if status == DSFAST_BAD_INDPTR:
        return "indptr must start at 0, never fall, and end at n_labels"
    if status == DSFAST_BAD_WORKER:
        return "workers must hold codes from 0 to n_workers - 1"
    if status == DSFAST_BAD_LABEL:
        return "labels must hold codes from 0 to n_classes - 1"
    if status == DSFAST_BAD_PROBABILITY:
        return "accuracy or confusion must hold numbers from 0 to 1"
    if status == DSFAST_BAD_DISTRIBUTION:
        return "each row of prior or proba must hold numbers from 0 to 1 that sum to 1"
    if status == DSFAST_NO_ESTIMATE:
        return "the classes are balanced, or labels agree no more often than by chance"
    if status == DSFAST_NO_MEMORY:
        return "not enough memory"
    return "an unknown status"


cdef dsfast_api api
api.version = DSFAST_API_VERSION
api.status_message = status_message
api.e_step_one_coin = e_step_one_coin
api.e_step_confusion = e_step_confusion
api.m_step = m_step
api.estimate_moments = estimate_moments
api.m_step_confusion = m_step_confusion

capsule = PyCapsule_New(&api, DSFAST_CAPSULE_NAME, NULL)


cdef dsfast_votes as_votes(tuple csr, int64_t n_workers, int64_t n_classes) except *:
    indptr, workers, labels = csr
    cdef int64_t n_tasks = len(indptr) - 1, n_labels = len(labels)
    return dsfast_votes(
        n_tasks, n_workers, n_classes, n_labels,
        int64s(indptr, n_tasks + 1), int32s(workers, n_labels), int32s(labels, n_labels),
    )


cdef int raise_for(int status, const dsfast_votes* votes) except -1:
    if status == DSFAST_OK:
        return 0
    raise (TooLargeError if status == DSFAST_NO_MEMORY else InputError)(
        f"{status_message(status).decode()} (here n_tasks={votes.n_tasks}, "
        f"n_workers={votes.n_workers}, n_classes={votes.n_classes}, n_labels={votes.n_labels})"
    )


def write_posteriors(tuple csr, skill, prior, proba):
    """`skill` is accuracies or confusion matrices. Returns the log-likelihood."""
    cdef dsfast_votes votes = as_votes(csr, len(skill), proba.shape[1])
    cdef bint one_coin = skill.ndim == 1
    cdef int64_t n_priors = 0 if prior is None else len(prior)
    cdef const double* skills = doubles(skill, len(skill) * (1 if one_coin else proba.shape[1]**2))
    cdef const double* priors = doubles(prior, n_priors * votes.n_classes) if n_priors else NULL
    cdef double* q = doubles(proba, votes.n_tasks * votes.n_classes)
    cdef double log_likelihood = 0
    cdef int status
    with nogil:
        if one_coin:
            status = api.e_step_one_coin(&votes, skills, priors, n_priors, q, &log_likelihood)
        else:
            status = api.e_step_confusion(&votes, skills, priors, n_priors, q, &log_likelihood)
    raise_for(status, &votes)
    return log_likelihood


def write_skill(tuple csr, proba, double option, skill):
    """`skill` gets accuracies, with `option` as the projection, or matrices with that smoothing."""
    cdef dsfast_votes votes = as_votes(csr, len(skill), proba.shape[1])
    cdef bint one_coin = skill.ndim == 1
    cdef const double* q = doubles(proba, votes.n_tasks * votes.n_classes)
    cdef double* out = doubles(skill, len(skill) * (1 if one_coin else proba.shape[1]**2))
    cdef int status
    with nogil:
        if one_coin:
            status = api.m_step(&votes, q, option, out)
        else:
            status = api.m_step_confusion(&votes, q, option, out)
    raise_for(status, &votes)


def write_moments(tuple csr, bint unbiased, accuracy):
    """Returns the share of the second class, which is NaN or 0.5 where there is no estimate."""
    cdef dsfast_votes votes = as_votes(csr, len(accuracy), 2)
    cdef double* p = doubles(accuracy, votes.n_workers)
    cdef double share = 0
    cdef int status, form = DSFAST_U_STATISTIC if unbiased else DSFAST_PLUG_IN
    with nogil:
        status = api.estimate_moments(&votes, form, &share, p)
    if status != DSFAST_NO_ESTIMATE:
        raise_for(status, &votes)
    return share


def are_posteriors(proba):
    """Whether every row of proba[task, class] is a distribution."""
    cdef int64_t n_tasks = proba.shape[0], n_classes = proba.shape[1]
    cdef const double* q = doubles(proba, n_tasks * n_classes)
    cdef bint fits
    with nogil:
        if n_classes == 2:
            fits = are_distributions(<Row2*>NULL, q, n_tasks, n_classes)
        elif n_classes == 4:
            fits = are_distributions(<Row4*>NULL, q, n_tasks, n_classes)
        else:
            fits = n_classes > 0 and are_distributions(<AnyRow*>NULL, q, n_tasks, n_classes)
    return fits


def sum_by_row(proba, of_task, counts, int64_t n_rows):
    """[row, class]: count * proba, summed over each row's tasks. `counts` may be None."""
    cdef int64_t t, k, n_tasks = proba.shape[0], n_classes = proba.shape[1]
    cdef const double* q = doubles(proba, n_tasks * n_classes)
    cdef const int32_t* row = int32s(of_task, n_tasks)
    cdef const double* count = NULL if counts is None else doubles(counts, n_tasks)
    sums = new_table(n_rows, n_classes, True)
    cdef double* out = doubles(sums, n_rows * n_classes)
    cdef double weight
    cdef bint fits = True
    with nogil:
        for t in range(n_tasks):
            if row[t] < n_rows:
                fits &= distribution_sum(q + t * n_classes, n_classes) > 0
                weight = 1 if count == NULL else count[t]
                for k in range(n_classes):
                    out[row[t] * n_classes + k] += weight * q[t * n_classes + k]
    if not fits:
        raise InputError(status_message(DSFAST_BAD_DISTRIBUTION).decode())
    return sums


def confusion_from_counts(counts, double smoothing):
    """In place, from [worker, given, true] to [worker, true, given]."""
    finish_confusion(doubles(counts, counts.size), counts.shape[0], counts.shape[1], smoothing)

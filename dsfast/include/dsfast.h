/* The steps of dsfast's EM, for extension modules in C and C++.
 *
 * Compile with -I dsfast.get_include(); there is nothing to link. Call dsfast_import() once,
 * with the GIL. The functions in its table need no GIL, keep no state and may run on many
 * threads at once.
 *
 * Arrays are contiguous, aligned and row-major, and the caller vouches for their lengths.
 * Their contents are checked as they are read. After any status but DSFAST_OK, the outputs
 * hold nothing of use. */
#ifndef DSFAST_H
#define DSFAST_H

#include <Python.h>
#include <stdint.h>

/* Rises when functions are appended to dsfast_api. Nothing that is here ever changes. */
#define DSFAST_API_VERSION 2
#define DSFAST_CAPSULE_NAME "dsfast.steps._C_API"

enum {
    DSFAST_OK = 0,
    DSFAST_BAD_ARGUMENT = 1,    /* a null pointer, or a size or option out of range */
    DSFAST_BAD_INDPTR = 2,      /* it does not rise from 0 to n_labels */
    DSFAST_BAD_WORKER = 3,      /* outside [0, n_workers) */
    DSFAST_BAD_LABEL = 4,       /* outside [0, n_classes) */
    DSFAST_BAD_PROBABILITY = 5, /* an accuracy or a confusion entry outside [0, 1] */
    DSFAST_BAD_DISTRIBUTION = 6, /* a prior or a posterior that is negative or does not sum to 1 */
    DSFAST_NO_ESTIMATE = 7,     /* the moments do not determine the accuracies */
    DSFAST_NO_MEMORY = 8
};

enum { DSFAST_PLUG_IN = 0, DSFAST_U_STATISTIC = 1 };

/* Task t has the entries from indptr[t] up to indptr[t + 1] of workers and labels. */
typedef struct {
    int64_t n_tasks, n_workers, n_classes, n_labels;
    const int64_t *indptr;  /* [n_tasks + 1] */
    const int32_t *workers; /* [n_labels] */
    const int32_t *labels;  /* [n_labels] */
} dsfast_votes;

typedef struct {
    /* The DSFAST_API_VERSION of the dsfast that is running. */
    int version;

    /* A sentence in static memory, for any number. */
    const char *(*status_message)(int status);

    /* The E-step from accuracy[n_workers]. prior is [n_priors][n_classes], where n_priors is
     * 1 or n_tasks, or else NULL for an even prior. It writes proba[n_tasks][n_classes],
     * which may be the array of priors, and *log_likelihood unless that is NULL. */
    int (*e_step_one_coin)(const dsfast_votes *votes, const double *accuracy, const double *prior,
                           int64_t n_priors, double *proba, double *log_likelihood);

    /* The same from confusion[n_workers][true class][given label]. */
    int (*e_step_confusion)(const dsfast_votes *votes, const double *confusion, const double *prior,
                            int64_t n_priors, double *proba, double *log_likelihood);

    /* The M-step from proba[n_tasks][n_classes]. It writes accuracy[n_workers], within
     * [projection, 1 - projection]. projection is from 0 to 0.5. */
    int (*m_step)(const dsfast_votes *votes, const double *proba, double projection,
                  double *accuracy);

    /* The moment estimator, for two classes. form is DSFAST_U_STATISTIC or DSFAST_PLUG_IN.
     * It writes *class_share, the share of class 1, and accuracy[n_workers]. With
     * DSFAST_NO_ESTIMATE, the share is 0.5 for balanced classes and otherwise NaN. */
    int (*estimate_moments)(const dsfast_votes *votes, int form, double *class_share,
                            double *accuracy);

    /* From version 2. The M-step that writes confusion[n_workers][true class][given label], with
     * `smoothing` pseudo-labels, from 0 to 1e12, spread evenly over each row. */
    int (*m_step_confusion)(const dsfast_votes *votes, const double *proba, double smoothing,
                            double *confusion);
} dsfast_api;

/* The table, which lasts as long as the process, or NULL with a Python exception set. */
static inline const dsfast_api *dsfast_import(void) {
    const dsfast_api *api;
    PyObject *module = PyImport_ImportModule("dsfast.steps");
    if (module == NULL) return NULL;
    Py_DECREF(module);
    api = (const dsfast_api *)PyCapsule_Import(DSFAST_CAPSULE_NAME, 0);
    if (api != NULL && api->version < DSFAST_API_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "this module needs version %d of dsfast's C API, and the installed dsfast "
                     "has version %d. Upgrade dsfast.", DSFAST_API_VERSION, api->version);
        return NULL;
    }
    return api;
}

#endif

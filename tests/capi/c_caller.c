/* Calls each function of the C API without the GIL, on two tasks and three workers. */
#include "dsfast.h"

static const dsfast_api *api;

static const int64_t INDPTR[] = {0, 3, 6};
static const int32_t WORKERS[] = {0, 1, 2, 0, 1, 2}, LABELS[] = {0, 0, 0, 0, 0, 1};
static const dsfast_votes VOTES = {2, 3, 2, 6, INDPTR, WORKERS, LABELS};
static const double ACCURACY[] = {0.8, 0.8, 0.8}, PRIORS[] = {0.5, 0.5, 0.2, 0.8};
static const double CONFUSION[] = {0.8, 0.2, 0.2, 0.8, 0.8, 0.2, 0.2, 0.8, 0.8, 0.2, 0.2, 0.8};

static PyObject *answers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    double even[4], with_priors[4], log_likelihood, accuracy[3], share, start[3], matrices[12];
    int status;
    Py_BEGIN_ALLOW_THREADS
    status = api->e_step_one_coin(&VOTES, ACCURACY, NULL, 0, even, &log_likelihood);
    if (!status) status = api->e_step_confusion(&VOTES, CONFUSION, PRIORS, 2, with_priors, NULL);
    if (!status) status = api->m_step(&VOTES, even, 0.01, accuracy);
    if (!status) status = api->estimate_moments(&VOTES, DSFAST_PLUG_IN, &share, start);
    if (!status) status = api->m_step_confusion(&VOTES, PRIORS, 1, matrices);
    Py_END_ALLOW_THREADS
    if (status) return PyErr_Format(PyExc_ValueError, "%s", api->status_message(status));
    return Py_BuildValue("dddddd", even[2], log_likelihood, with_priors[2], accuracy[2], share,
                         matrices[9]);
}

/* The status of each of a list of mistakes. */
static PyObject *mistakes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    double q[4], p[3], share;
    const double too_high[] = {0.8, 1.5, 0.8}, zeros[] = {0, 0};
    dsfast_votes negative = VOTES, short_rows = VOTES, two_workers = VOTES, one_class = VOTES;
    dsfast_votes one_task = VOTES, overwritten = VOTES;
    union { double proba[4]; int32_t workers[8]; } shared = {.workers = {0, 1, 2, 0, 1, 2}};
    negative.n_tasks = -1;
    short_rows.n_labels = 5;
    two_workers.n_workers = 2;
    one_class.n_classes = 1;
    one_task.n_tasks = 1, one_task.n_labels = 3;
    overwritten.workers = shared.workers;
    return Py_BuildValue(
        "{sisisisisisisisisisisisisi}",
        "no votes", api->m_step(NULL, PRIORS, 0.01, p),
        "no output", api->e_step_one_coin(&VOTES, ACCURACY, NULL, 0, NULL, NULL),
        "negative size", api->e_step_one_coin(&negative, ACCURACY, NULL, 0, q, NULL),
        "three priors", api->e_step_one_coin(&VOTES, ACCURACY, PRIORS, 3, q, NULL),
        "projection", api->m_step(&VOTES, PRIORS, 0.6, p),
        "form", api->estimate_moments(&VOTES, 2, &share, p),
        "indptr", api->m_step(&short_rows, PRIORS, 0.01, p),
        "worker", api->e_step_confusion(&two_workers, CONFUSION, NULL, 0, q, NULL),
        "overlap", api->e_step_one_coin(&overwritten, ACCURACY, NULL, 0, shared.proba, NULL),
        "label", api->e_step_one_coin(&one_class, ACCURACY, NULL, 0, q, NULL),
        "accuracy", api->e_step_one_coin(&VOTES, too_high, NULL, 0, q, NULL),
        "prior", api->e_step_one_coin(&VOTES, ACCURACY, zeros, 1, q, NULL),
        "one task", api->estimate_moments(&one_task, DSFAST_U_STATISTIC, &share, p));
}

static PyMethodDef methods[] = {
    {"answers", answers, METH_NOARGS, NULL},
    {"mistakes", mistakes, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "c_caller", .m_size = -1, .m_methods = methods,
};

PyMODINIT_FUNC PyInit_c_caller(void) {
    api = dsfast_import();
    return api == NULL ? NULL : PyModule_Create(&definition);
}

/* The library's scoring functions, which check the caller's codes before the scorer sees them. */
#include <math.h>

#include "model.h"

int dsfast_version(void) { return DSFAST_VERSION_NUMBER; }

const char *dsfast_status_message(int status) {
    switch (status) {
    case DSFAST_SUCCESS: return "no error";
    case DSFAST_ERROR_ARGUMENT:
        return "a pointer is null, or indptr does not rise from 0 to n_labels";
    case DSFAST_ERROR_MEMORY: return "not enough memory";
    case DSFAST_ERROR_READ: return "the file cannot be read";
    case DSFAST_ERROR_NOT_A_MODEL: return "it is not a dsfast model";
    case DSFAST_ERROR_OLD_FORMAT:
        return "it has format version 1, without a scoring rule; in Python, load it and save it "
               "again";
    case DSFAST_ERROR_NEW_FORMAT: return "it is from a newer dsfast; upgrade libdsfast";
    case DSFAST_ERROR_DAMAGED: return "it is truncated or altered";
    case DSFAST_ERROR_UNKNOWN_NAME: return "the model has no such name";
    case DSFAST_ERROR_AMBIGUOUS_NAME:
        return "two of the model's values have this name; use their codes";
    case DSFAST_ERROR_WORKER: return "a worker's code is neither the model's nor DSFAST_NEW_WORKER";
    case DSFAST_ERROR_LABEL: return "a label is not among the model's classes";
    case DSFAST_ERROR_RATING:
        return "a rating is no number near the scale, or the model takes only classes";
    case DSFAST_ERROR_OVERFLOW: return "the model's numbers are too large to give probabilities";
    default: return "an unknown status";
    }
}

/* It begins with room for the probabilities, in case the caller has none. */
size_t dsfast_scratch_size(const dsfast_model *model) {
    return model ? (size_t)(model->rule.n_classes + model->rule.n_scratch) + 1 : 1;
}

static int are_within(const int32_t *codes, ptrdiff_t size, int32_t first, ptrdiff_t stop) {
    int fits = 1;
    for (ptrdiff_t i = 0; i < size; i++) fits &= (codes[i] >= first) & (codes[i] < stop);
    return fits;
}

/* Within a million times the scale's range of it, as in Python. */
static int are_ratings(const ds_rule *rule, const double *ratings, ptrdiff_t size) {
    double low = INFINITY, high = -INFINITY;
    for (ptrdiff_t k = 0; k < rule->n_classes; k++) {
        low = rule->scale[k] < low ? rule->scale[k] : low;
        high = rule->scale[k] > high ? rule->scale[k] : high;
    }
    double reach = 1e6 * (high > low ? high - low : high != 0 ? fabs(high) : 1);
    int fits = 1;
    for (ptrdiff_t i = 0; i < size; i++) fits &= fabs(ratings[i] - low) <= reach;
    return fits;
}

static int score(const ds_rule *rule, ds_task task, dsfast_answer *answer, double *proba,
                 double *scratch) {
    if (!answer || !scratch || task.size < 0) return DSFAST_ERROR_ARGUMENT;
    if (task.size && !(task.workers && (task.labels || task.ratings))) return DSFAST_ERROR_ARGUMENT;
    if (!are_within(task.workers, task.size, DSFAST_NEW_WORKER, rule->n_workers))
        return DSFAST_ERROR_WORKER;
    if (task.labels && !are_within(task.labels, task.size, 0, rule->n_classes))
        return DSFAST_ERROR_LABEL;
    if (task.ratings && !(rule->takes_numbers && are_ratings(rule, task.ratings, task.size)))
        return DSFAST_ERROR_RATING;
    ds_answer found;
    double *q = proba ? proba : scratch;
    if (!ds_score(rule, &task, q, scratch + rule->n_classes, proba != NULL, &found))
        return DSFAST_ERROR_OVERFLOW;
    *answer = (dsfast_answer){(int32_t)found.label, found.tied, found.confidence, found.score,
                              found.score_error};
    return DSFAST_SUCCESS;
}

int dsfast_score(const dsfast_model *model, size_t n_labels, const int32_t *workers,
                 const int32_t *labels, dsfast_answer *answer, double *proba, double *scratch) {
    ds_task task = {(ptrdiff_t)n_labels, workers, labels, NULL, 0};
    return model ? score(&model->rule, task, answer, proba, scratch) : DSFAST_ERROR_ARGUMENT;
}

int dsfast_score_ratings(const dsfast_model *model, size_t n_labels, const int32_t *workers,
                         const double *ratings, dsfast_answer *answer, double *proba,
                         double *scratch) {
    ds_task task = {(ptrdiff_t)n_labels, workers, NULL, ratings, 0};
    return model ? score(&model->rule, task, answer, proba, scratch) : DSFAST_ERROR_ARGUMENT;
}

int dsfast_score_batch(const dsfast_model *model, size_t n_tasks, const int64_t *indptr,
                       size_t n_labels, const int32_t *workers, const int32_t *labels,
                       dsfast_answer *answers, double *proba, double *scratch) {
    if (!model || !indptr || (n_tasks && !answers) || (n_labels && !(workers && labels)) ||
        indptr[0] != 0 || indptr[n_tasks] < 0 || (uint64_t)indptr[n_tasks] != n_labels)
        return DSFAST_ERROR_ARGUMENT;
    for (size_t t = 0; t < n_tasks; t++) {
        int64_t begin = indptr[t], end = indptr[t + 1];
        if (end < begin || (uint64_t)end > n_labels) return DSFAST_ERROR_ARGUMENT;
        ds_task task = {(ptrdiff_t)(end - begin), NULL, NULL, NULL, 0};
        if (task.size) task.workers = workers + begin, task.labels = labels + begin;
        double *row = proba ? proba + t * (size_t)model->rule.n_classes : NULL;
        int status = score(&model->rule, task, answers + t, row, scratch);
        if (status != DSFAST_SUCCESS) return status;
    }
    return DSFAST_SUCCESS;
}

/* libdsfast scores tasks with a model that dsfast saved. It needs only libc and libm.
 *
 * A loaded model is never written to, and the library has no other state, so any number of
 * threads may share one. Only loading allocates. After any status but DSFAST_SUCCESS the outputs
 * hold nothing of use, unless a function says otherwise.
 *
 * The caller vouches for the lengths of arrays, and their contents are checked. Later versions
 * may add functions and statuses, and change nothing that is here. */
#ifndef LIBDSFAST_H
#define LIBDSFAST_H

#include <stddef.h>
#include <stdint.h>

#define DSFAST_VERSION "0.3.0"
#define DSFAST_VERSION_NUMBER 300 /* 10000 major + 100 minor + patch */

#if !defined(DSFAST_BUILDING_SHARED)
#define DSFAST_EXPORT
#elif defined(_WIN32)
#define DSFAST_EXPORT __declspec(dllexport)
#else
#define DSFAST_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum {
    DSFAST_SUCCESS = 0,
    DSFAST_ERROR_ARGUMENT = 1,       /* a null pointer, or an indptr that is out of order */
    DSFAST_ERROR_MEMORY = 2,
    DSFAST_ERROR_READ = 3,           /* the file cannot be opened or read; errno says why */
    DSFAST_ERROR_NOT_A_MODEL = 4,
    DSFAST_ERROR_OLD_FORMAT = 5,     /* format 1: load it in Python and save it again */
    DSFAST_ERROR_NEW_FORMAT = 6,
    DSFAST_ERROR_DAMAGED = 7,
    DSFAST_ERROR_UNKNOWN_NAME = 8,
    DSFAST_ERROR_AMBIGUOUS_NAME = 9, /* two values have this name, as b"a" and "a" do */
    DSFAST_ERROR_WORKER = 10,        /* neither a worker's code nor DSFAST_NEW_WORKER */
    DSFAST_ERROR_LABEL = 11,         /* not a class's code */
    DSFAST_ERROR_RATING = 12,        /* not near the scale, or the model takes no numbers */
    DSFAST_ERROR_OVERFLOW = 13       /* the model's numbers are too large for these labels */
};

/* The code of a worker whom the model has not met, and who counts as a typical one.
 * Each label with this code is taken to come from a different worker. */
#define DSFAST_NEW_WORKER (-1)
/* The label of a task without evidence. */
#define DSFAST_NO_LABEL (-1)

typedef struct dsfast_model dsfast_model;

typedef struct {
    int32_t label;      /* the likeliest class, and the first of them in a tie */
    int32_t tied;       /* 1 if another class is as likely */
    double confidence;  /* its probability; 0 without evidence */
    double score;       /* for ordered classes, as in Python; otherwise NaN */
    double score_error;
} dsfast_answer;

/* The DSFAST_VERSION_NUMBER of the library that is linked. */
DSFAST_EXPORT int dsfast_version(void);

/* A phrase in English, which is never freed. */
DSFAST_EXPORT const char *dsfast_status_message(int status);

/* Both set *model, to NULL if they fail. `data` is copied, and need not be aligned.
   On Windows, `path` is UTF-8. */
DSFAST_EXPORT int dsfast_load(const char *path, dsfast_model **model);
DSFAST_EXPORT int dsfast_load_memory(const void *data, size_t size, dsfast_model **model);

/* NULL is allowed. */
DSFAST_EXPORT void dsfast_free(dsfast_model *model);

/* Codes count from 0, in the order of model.workers and model.classes in Python. */
DSFAST_EXPORT int32_t dsfast_n_workers(const dsfast_model *model);
DSFAST_EXPORT int32_t dsfast_n_classes(const dsfast_model *model);

/* A name is Python's str() of the value, in UTF-8, and that of bytes is those bytes. It ends with
 * a zero byte, and lasts as long as the model. `length` may be NULL. A bad code gives NULL. */
DSFAST_EXPORT const char *dsfast_worker_name(const dsfast_model *model, int32_t worker,
                                             size_t *length);
DSFAST_EXPORT const char *dsfast_class_name(const dsfast_model *model, int32_t label,
                                            size_t *length);

/* Both match `length` bytes exactly. With DSFAST_ERROR_UNKNOWN_NAME the code is -1, which for a
 * worker is DSFAST_NEW_WORKER and may be scored. With another error, scoring refuses the code. */
DSFAST_EXPORT int dsfast_find_worker(const dsfast_model *model, const char *name, size_t length,
                                     int32_t *worker);
DSFAST_EXPORT int dsfast_find_class(const dsfast_model *model, const char *name, size_t length,
                                    int32_t *label);

/* The doubles of working space that scoring needs, however many labels there are; at least 1.
 * Each thread needs its own, which need not be initialised. */
DSFAST_EXPORT size_t dsfast_scratch_size(const dsfast_model *model);

/* Scores one task. `proba` gets a probability for each class, unless it is NULL. */
DSFAST_EXPORT int dsfast_score(const dsfast_model *model, size_t n_labels, const int32_t *workers,
                               const int32_t *labels, dsfast_answer *answer, double *proba,
                               double *scratch);

/* Likewise, for a model of the method "ratings" whose classes are numbers. A rating may lie
 * between the classes. */
DSFAST_EXPORT int dsfast_score_ratings(const dsfast_model *model, size_t n_labels,
                                       const int32_t *workers, const double *ratings,
                                       dsfast_answer *answer, double *proba, double *scratch);

/* Scores many. Task t has the labels from indptr[t] to indptr[t + 1] - 1, and indptr rises from 0
 * to n_labels. `answers` is [task], and `proba` is [task, class] in row order, or NULL. */
DSFAST_EXPORT int dsfast_score_batch(const dsfast_model *model, size_t n_tasks,
                                     const int64_t *indptr, size_t n_labels, const int32_t *workers,
                                     const int32_t *labels, dsfast_answer *answers, double *proba,
                                     double *scratch);

#ifdef __cplusplus
}
#endif

#endif

/* A model's scoring rule: a small tree whose nodes each turn a task's labels into probabilities.
 * docs/model-format.md gives its layout and its formulas. rule.c reads it and score.c applies it,
 * for Python and for libdsfast alike. An open rule is never written to. */
#ifndef DS_RULE_H
#define DS_RULE_H

#include <stddef.h>
#include <stdint.h>

#include "ratings.h"
#include "shortlist.h"

enum { DS_VOTE = 1, DS_TABLE, DS_RATINGS, DS_MIX, DS_BLEND, DS_GROUP, DS_CORRECT, DS_SOURCES,
       DS_TEMPER, DS_LISTED };
enum { DS_OPENED, DS_DAMAGED, DS_NO_MEMORY };
enum { DS_MOST_NODES = 64, DS_FEW_VOTES = 16 };

/* An array by worker has one more row, for a new worker. One that is absent is NULL. */
typedef struct ds_node {
    int kind;
    const struct ds_node *first, *second;
    /* As many labels as `direct` can be multiplied into the prior without leaving 1e-200 to 1e200,
     * which needs no exp. `factors` holds the exp of the prior, and then of the labels' logs.
     * In a tempered node it holds log(votes + guess[class]), for each of a few whole votes. */
    ptrdiff_t direct;
    double *factors;
    union {
        struct { const double *by_worker, *by_pair, *log_prior; } vote;
        struct {
            ptrdiff_t n_states;
            const double *log_prior, *seen, *right, *wrong, *spread, *skew, *worker_prior;
        } table;
        struct { const ds_score_prior *prior; const ds_rater *raters; } ratings;
        struct { double share; } mix;
        struct { double model_power, vote_power, smoothing, floor; const double *weight; } blend;
        struct { ptrdiff_t size; const double *of_worker, *worth; } group;
        struct { double power, floor; const double *mixing, *trust, *bias; } correct;
        struct { ds_tempering by; const double *guess; } temper;
        struct {
            ds_tempering by;
            ds_crowd crowd;
            const double *source;
            ds_sparse errors, counts, met, confused, hints;
            ptrdiff_t n_pairs; /* of the sources: the entries of `errors` */
        } listed;
    };
} ds_node;

typedef struct {
    ptrdiff_t n_classes, n_workers, n_pairs, n_nodes;
    ptrdiff_t n_scratch;            /* the doubles that scoring needs */
    const ds_node *listed;          /* the node that gives the answer, if that has shortlists */
    int takes_numbers;              /* whether any number near the scale is a label */
    ds_sparse pairs;                /* [worker, class], without values */
    const double *scale, *silent;   /* [class] */
    int32_t *pair_of;               /* [worker, class], or NULL where most would be -1 */
    ds_node nodes[DS_MOST_NODES];   /* the root comes first */
} ds_rule;

/* Any worker that is not one of the rule's is new. The labels must be among its classes.
 * The codes from n_workers up tell `n_named` new workers apart, so that their repeats are seen.
 * Scoring then needs as many more doubles of scratch.
 * Without `labels`, each is the class nearest to its rating, and the rule must take numbers. */
typedef struct {
    ptrdiff_t size;
    const int32_t *workers, *labels;
    const double *ratings;          /* NULL where each is its class's own number */
    ptrdiff_t n_named;
} ds_task;

typedef struct {
    ptrdiff_t label;                /* -1 without evidence */
    int tied;
    double confidence, score, score_error;
} ds_answer;

/* Checks the values, which must outlive the rule. Whatever it returns, ds_close_rule follows. */
int ds_open_rule(ds_rule *rule, const double *values, ptrdiff_t size);
void ds_close_rule(ds_rule *rule);

/* Writes q[class]. Returns 0 if the rule's numbers overflowed. */
int ds_probabilities(const ds_rule *rule, const ds_task *task, double *q, double *scratch);

/* For a rule that is `listed`, and a task with labels: the answer, at a cost that follows those.
 * It writes each label's own probability, unless `by_label` is NULL. Returns 0 on overflow. */
int ds_score_listed(const ds_rule *rule, const ds_task *task, double *by_label, double *scratch,
                    ds_summary *summary);

/* Writes q[class] and the answer, or returns 0. Unless `needs_q`, it may leave q as scratch. */
int ds_score(const ds_rule *rule, const ds_task *task, double *q, double *scratch,
             int needs_q, ds_answer *answer);

#endif

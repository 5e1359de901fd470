/* Scoring one task by a rule. docs/model-format.md gives each node's formula. */
#include <math.h>

#include "decide.h"
#include "posterior.h"
#include "rule.h"

#ifdef __GNUC__
#define FETCH(address) __builtin_prefetch(address)
#else
#define FETCH(address) (void)(address)
#endif

/* The tables of more workers than the first are far from the CPU. */
enum { CACHED_WORKERS = 1 << 14, FEW_LABELS = 8 };

/* A task on its way down the tree. Below a node of groups or sources, its labels have weights. */
typedef struct {
    const ds_rule *rule;
    const ds_task *task;
    const ds_node *groups;      /* NULL where each label counts once */
    const double *group_labels; /* [group]: how many of the labels make one vote */
    ds_summary *summary;        /* where a listed node gives its answer in place of q, or NULL */
    double *by_label;
} view;

static void score_node(const ds_node *node, const view *v, double *q, double *scratch);

static inline ptrdiff_t worker_at(const view *v, ptrdiff_t i) {
    ptrdiff_t worker = v->task->workers[i];
    return (size_t)worker < (size_t)v->rule->n_workers ? worker : v->rule->n_workers;
}

/* Asking for every label's row at once is much quicker than waiting for each in turn. */
static inline ptrdiff_t labels_to_fetch(const view *v) {
    return v->rule->n_workers > CACHED_WORKERS ? v->task->size : 0;
}

/* Halfway between two classes, a rating goes to the lower. */
static ptrdiff_t nearest_class(const ds_rule *rule, double x) {
    const double *scale = rule->scale;
    ptrdiff_t below = -1, above = -1;
    for (ptrdiff_t k = 0; k < rule->n_classes; k++) {
        if (scale[k] <= x)
            below = below < 0 || scale[k] > scale[below] ? k : below;
        else
            above = above < 0 || scale[k] < scale[above] ? k : above;
    }
    return above < 0 || (below >= 0 && x <= scale[below] / 2 + scale[above] / 2) ? below : above;
}

static inline ptrdiff_t label_at(const view *v, ptrdiff_t i) {
    return v->task->labels ? v->task->labels[i] : nearest_class(v->rule, v->task->ratings[i]);
}

/* Under a node of sources, each named new worker is one more. */
static inline ptrdiff_t group_at(const ds_node *node, const view *v, ptrdiff_t i) {
    ptrdiff_t named = v->task->workers[i] - v->rule->n_workers;
    if (node->group.worth && (size_t)named < (size_t)v->task->n_named)
        return node->group.size + named;
    return (ptrdiff_t)node->group.of_worker[worker_at(v, i)];
}

static inline double weight_at(const view *v, ptrdiff_t i) {
    return v->groups ? 1 / v->group_labels[group_at(v->groups, v, i)] : 1;
}

/* The entry's position, or -1 if the table lacks it. */
static inline ptrdiff_t find(const ds_sparse *table, ptrdiff_t row, ptrdiff_t column) {
    ptrdiff_t low = (ptrdiff_t)table->starts[row], size = (ptrdiff_t)table->starts[row + 1] - low;
    if (!size) return -1;
    for (; size > 1; size -= size / 2) /* no branch, since each half is as likely */
        low += size / 2 * (table->columns[low + size / 2] <= (double)column);
    return table->columns[low] == (double)column ? low : -1;
}

/* 0 if the table lacks the entry, or if the row is -1. */
static inline double value_of(const ds_sparse *table, ptrdiff_t row, ptrdiff_t column) {
    ptrdiff_t at = row < 0 ? -1 : find(table, row, column);
    return at < 0 ? 0 : table->values[at];
}

/* -1 where the model has not seen this worker give this label. */
static inline ptrdiff_t pair_of(const ds_rule *rule, ptrdiff_t worker, ptrdiff_t label) {
    if (rule->pair_of) return rule->pair_of[worker * rule->n_classes + label];
    return worker == rule->n_workers ? -1 : find(&rule->pairs, worker, label);
}

/* Adds each label's number to its own class: its pair's, or else its worker's. */
static void add_votes(const view *v, const double *by_worker, const double *by_pair, double *sums) {
    for (ptrdiff_t i = 0; i < v->task->size; i++) {
        ptrdiff_t worker = worker_at(v, i), label = label_at(v, i);
        ptrdiff_t pair = by_pair ? pair_of(v->rule, worker, label) : -1;
        sums[label] += weight_at(v, i) * (pair < 0 ? by_worker[worker] : by_pair[pair]);
    }
}

/* Whether the task's factors can be multiplied as they are, with no risk of overflow. */
static inline int is_direct(const ds_node *node, const view *v) {
    return v->task->size <= node->direct && !v->groups;
}

static void score_vote(const ds_node *node, const view *v, double *restrict q) {
    ptrdiff_t n_classes = v->rule->n_classes;
    const double *log_prior = node->vote.log_prior;
    if (is_direct(node, v)) {
        const double *by_worker = node->factors + n_classes;
        const double *by_pair = by_worker + v->rule->n_workers + 1;
        for (ptrdiff_t k = 0; k < n_classes; k++) q[k] = node->factors[k];
        for (ptrdiff_t i = 0; i < v->task->size; i++) {
            ptrdiff_t worker = worker_at(v, i), label = label_at(v, i);
            ptrdiff_t pair = node->vote.by_pair ? pair_of(v->rule, worker, label) : -1;
            q[label] *= pair < 0 ? by_worker[worker] : by_pair[pair];
        }
        ds_rescale(q, n_classes);
        return;
    }
    for (ptrdiff_t k = 0; k < n_classes; k++) q[k] = log_prior ? log_prior[k] : 0;
    add_votes(v, node->vote.by_worker, node->vote.by_pair, q);
    if (log_prior)
        ds_from_logs(q, n_classes);
    else
        ds_normalise(q, n_classes);
}

/* Returns 0 if the task needs logarithms. */
static int multiply_rows(const ds_node *node, const view *v, double *restrict joint) {
    ptrdiff_t n_states = node->table.n_states;
    if (!is_direct(node, v)) return 0;
    const double *product = node->factors; /* which begins with the prior */
    for (ptrdiff_t i = 0; i < v->task->size; i++) {
        ptrdiff_t pair = pair_of(v->rule, worker_at(v, i), label_at(v, i));
        if (pair < 0) return 0;
        const double *row = node->factors + (pair + 1) * n_states;
        for (ptrdiff_t s = 0; s < n_states; s++) joint[s] = product[s] * row[s];
        product = joint;
    }
    return 1;
}

static double log_prior_of(const ds_node *node, const view *v, ptrdiff_t state) {
    if (!node->table.worker_prior) return node->table.log_prior[state];
    double sum = 0;
    for (ptrdiff_t i = 0; i < v->task->size; i++)
        sum += node->table.worker_prior[worker_at(v, i) * node->table.n_states + state];
    return log(sum);
}

/* [state]: the log of label i's factor. It is written to `spare` if the pair was never seen. */
static inline const double *log_row(const ds_node *node, const view *v, ptrdiff_t i,
                                    double *spare) {
    ptrdiff_t n_states = node->table.n_states, worker = worker_at(v, i), label = label_at(v, i);
    ptrdiff_t pair = pair_of(v->rule, worker, label), at = worker * n_states;
    if (pair >= 0) return node->table.seen + pair * n_states;
    for (ptrdiff_t s = 0; s < n_states; s++)
        spare[s] = node->table.wrong[at + s] + node->table.spread[label * n_states + s];
    for (ptrdiff_t s = label; s < n_states; s += v->rule->n_classes)
        spare[s] = node->table.right[at + s];
    return spare;
}

static void add_rows(const ds_node *node, const view *v, double *joint, ds_product *products) {
    ptrdiff_t n_states = node->table.n_states;
    for (ptrdiff_t s = 0; s < n_states; s++)
        products[s] = (ds_product){1, log_prior_of(node, v, s), 0};
    for (ptrdiff_t i = 0; i < v->task->size; i++) {
        const double *row = log_row(node, v, i, joint);
        double weight = weight_at(v, i);
        for (ptrdiff_t s = 0; s < n_states; s++) ds_multiply_log(products + s, row[s], weight);
    }
    ds_posterior(products, n_states, joint);
}

/* The number nearest to 1 in the range of the workers' skews for this class. */
static double skew_of(const double *skew, const view *v, ptrdiff_t k) {
    double low = INFINITY, high = 0;
    for (ptrdiff_t i = 0; i < v->task->size; i++) {
        double ratio = skew[worker_at(v, i) * v->rule->n_classes + k];
        low = ratio < low ? ratio : low;
        high = ratio > high ? ratio : high;
    }
    low = low > 1 ? low : 1;
    return low < high ? low : high;
}

static void score_table(const ds_node *node, const view *v, double *q, double *joint) {
    ptrdiff_t n_states = node->table.n_states, n_classes = v->rule->n_classes;
    if (!multiply_rows(node, v, joint)) add_rows(node, v, joint, (ds_product *)(joint + n_states));
    for (ptrdiff_t k = 0; k < n_classes; k++) {
        double sum = joint[k];
        for (ptrdiff_t s = k + n_classes; s < n_states; s += n_classes) sum += joint[s];
        q[k] = node->table.skew ? sum * skew_of(node->table.skew, v, k) : sum;
    }
    ds_normalise(q, n_classes);
}

static void score_ratings(const ds_node *node, const view *v, double *q, double *figures) {
    const ds_score_prior *prior = node->ratings.prior;
    const double *scale = v->rule->scale;
    ds_evidence sums = ds_before_ratings(prior);
    for (ptrdiff_t i = 0; i < v->task->size; i++) {
        double x = v->task->ratings ? v->task->ratings[i] : scale[v->task->labels[i]];
        const ds_rater *rater = node->ratings.raters + worker_at(v, i);
        ds_add_rating(&sums, rater, (x - prior->origin) / prior->unit);
    }
    ds_report_score(&sums, prior, scale, v->rule->n_classes, q, figures);
}

static void score_mix(const ds_node *node, const view *v, double *q, double *other) {
    double share = node->mix.share;
    score_node(node->first, v, q, other);
    score_node(node->second, v, other, other + v->rule->n_classes);
    for (ptrdiff_t k = 0; k < v->rule->n_classes; k++) q[k] = (1 - share) * q[k] + share * other[k];
}

static void score_blend(const ds_node *node, const view *v, double *q, double *votes) {
    ptrdiff_t n_classes = v->rule->n_classes;
    double even = 1.0 / (double)n_classes;
    score_node(node->first, v, q, votes);
    for (ptrdiff_t k = 0; k < n_classes; k++) votes[k] = even;
    add_votes(v, node->blend.weight, NULL, votes);
    for (ptrdiff_t k = 0; k < n_classes; k++) {
        q[k] = node->blend.model_power * log(q[k] + node->blend.floor * even);
        if (node->blend.vote_power != 0) q[k] += node->blend.vote_power * log(votes[k]);
    }
    ds_from_logs(q, n_classes);
    ds_smooth(q, votes, node->blend.smoothing, n_classes);
}

/* The labels that a group may give before each counts for less than one. */
static inline double worth_of(const ds_node *node, ptrdiff_t group) {
    if (!node->group.worth) return group ? 1 : INFINITY;
    return group < node->group.size ? node->group.worth[group] : 1;
}

/* Whether a short task has no group twice, which it can tell without the scratch by group. */
static int are_apart(const ds_node *node, const view *v) {
    ptrdiff_t groups[FEW_LABELS], size = v->task->size;
    int repeats = size > FEW_LABELS;
    for (ptrdiff_t i = 0; i < size && size <= FEW_LABELS; i++) {
        groups[i] = group_at(node, v, i);
        for (ptrdiff_t j = 0; j < i; j++) repeats |= groups[j] == groups[i];
    }
    return !repeats;
}

static void score_groups(const ds_node *node, const view *v, double *q, double *counts) {
    view weighted = {v->rule, v->task, NULL, counts, v->summary, v->by_label};
    for (ptrdiff_t i = 0; v->rule->pair_of && i < labels_to_fetch(v); i++)
        FETCH(v->rule->pair_of + worker_at(v, i) * v->rule->n_classes);
    ptrdiff_t size = are_apart(node, v) ? 0 : v->task->size; /* the labels to count */
    ptrdiff_t n_named = node->group.worth ? v->task->n_named : 0;
    for (ptrdiff_t i = 0; i < size; i++) counts[group_at(node, v, i)] = 0;
    for (ptrdiff_t i = 0; i < size; i++) {
        ptrdiff_t group = group_at(node, v, i);
        if (--counts[group] < -1 && -counts[group] > worth_of(node, group)) weighted.groups = node;
    }
    for (ptrdiff_t i = 0; weighted.groups && i < size; i++) { /* a count is negative until used */
        ptrdiff_t group = group_at(node, v, i);
        if (counts[group] < 0) counts[group] = fmax(-counts[group] / worth_of(node, group), 1);
    }
    score_node(node->first, &weighted, q, counts + node->group.size + n_named);
}

/* It adds the table's logarithms, since probabilities could underflow before they are cooled. */
static void score_tempered(const ds_node *node, const view *v, double *restrict q,
                           double *restrict votes) {
    ptrdiff_t n_classes = v->rule->n_classes;
    const ds_node *table = node->first;
    const double *guess = node->temper.guess, *skew = table->table.skew;
    ds_tempering by = node->temper.by;
    double n = 0;
    for (ptrdiff_t i = 0; i < labels_to_fetch(v); i++) {
        ptrdiff_t worker = worker_at(v, i), pair = pair_of(v->rule, worker, label_at(v, i));
        ptrdiff_t at = worker * n_classes;
        FETCH(pair < 0 ? table->table.wrong + at : table->table.seen + pair * n_classes);
        if (pair < 0) FETCH(table->table.right + at);
        if (skew) FETCH(skew + at);
    }
    for (ptrdiff_t k = 0; k < n_classes; k++) q[k] = table->table.log_prior[k], votes[k] = 0;
    for (ptrdiff_t i = 0; i < v->task->size; i++) {
        const double *row = log_row(table, v, i, votes + n_classes);
        double weight = weight_at(v, i);
        for (ptrdiff_t k = 0; k < n_classes; k++) q[k] += weight * row[k];
        votes[label_at(v, i)] += weight;
        n += weight;
    }
    double coolness = 1 / (1 + by.saturation * (n - 1)), vote_share = by.vote_share / (n + 1);
    for (ptrdiff_t k = 0; k < n_classes; k++) {
        if (skew) q[k] += log(skew_of(skew, v, k));
        ptrdiff_t whole = votes[k] < DS_FEW_VOTES ? (ptrdiff_t)votes[k] : 0;
        double log_votes = votes[k] == (double)whole ? node->factors[whole * n_classes + k]
                                                     : log(votes[k] + guess[k]);
        q[k] = coolness * q[k] + by.vote_power * log_votes;
    }
    ds_from_logs(q, n_classes);
    double own_share = ds_positive(1 - by.vote_share - by.guess_share);
    for (ptrdiff_t k = 0; k < n_classes; k++)
        q[k] = own_share * q[k] + vote_share * (votes[k] + guess[k]) + by.guess_share * guess[k];
}

/* The position of label i among the pairs of the sources, or -1. */
static ptrdiff_t source_pair(const ds_node *node, const view *v, ptrdiff_t i) {
    ptrdiff_t source = (ptrdiff_t)node->listed.source[worker_at(v, i)];
    return find(&node->listed.errors, source, label_at(v, i));
}

static void clear_hinted(const ds_sparse *hints, ptrdiff_t row, double *slots) {
    for (ptrdiff_t i = (ptrdiff_t)hints->starts[row]; i < (ptrdiff_t)hints->starts[row + 1]; i++)
        slots[(ptrdiff_t)hints->columns[i]] = 0;
}

/* Returns the number of classes with votes. It first clears the slots that it will use. */
static ptrdiff_t tally_classes(const ds_node *node, const view *v, ds_tally *tally) {
    const ds_sparse *hints = &node->listed.hints;
    ptrdiff_t n_classes = v->rule->n_classes, size = v->task->size;
    int has_own = hints->starts[n_classes] < hints->starts[n_classes + node->listed.n_pairs];
    for (ptrdiff_t i = 0; i < size; i++) {
        ptrdiff_t pair = has_own ? source_pair(node, v, i) : -1;
        tally->slots[label_at(v, i)] = 0;
        clear_hinted(hints, label_at(v, i), tally->slots);
        if (pair >= 0) clear_hinted(hints, n_classes + pair, tally->slots);
    }
    for (ptrdiff_t i = 0; i < size; i++) ds_entry(tally, label_at(v, i))->votes += weight_at(v, i);
    ptrdiff_t n_voted = tally->size;
    for (ptrdiff_t i = 0; i < size; i++) {
        ptrdiff_t pair = has_own ? source_pair(node, v, i) : -1;
        ds_add_hints(tally, hints, label_at(v, i), weight_at(v, i));
        if (pair >= 0) ds_add_hints(tally, hints, n_classes + pair, weight_at(v, i));
    }
    return n_voted;
}

static void score_listed(const ds_node *node, const view *v, double *q, double *scratch) {
    const ds_crowd *crowd = &node->listed.crowd;
    const ds_sparse *errors = &node->listed.errors;
    ds_voted *voted = (ds_voted *)(scratch + crowd->n_classes);
    ds_tally tally = {voted, scratch, 0};
    ptrdiff_t n_voted = tally_classes(node, v, &tally), n_listed = ds_shortlist(&tally, &n_voted);
    ds_product others = {1, 0, 0};
    for (ptrdiff_t i = 0; i < v->task->size; i++) {
        ptrdiff_t w = (ptrdiff_t)node->listed.source[worker_at(v, i)], label = label_at(v, i);
        ptrdiff_t pair = source_pair(node, v, i);
        const ds_source *source = crowd->sources + w;
        double weight = weight_at(v, i);
        double said = ds_habit(crowd, source, label, pair < 0 ? 0 : errors->values[pair], 0);
        ds_multiply_power(&others, source->miss * said, weight);
        for (ds_voted *it = voted; it < voted + n_listed; it++) {
            ds_cell cell = {value_of(&node->listed.counts, pair, it->label),
                            value_of(&node->listed.met, w, it->label), 0, 0};
            if (it->label != label) {
                cell.confused = value_of(&node->listed.confused, it->label, label);
                cell.errors = value_of(errors, w, it->label);
            }
            double expected = ds_expected(crowd, source, label, it->label, &cell, said, 0);
            ds_weigh(crowd, source, &cell, ds_chance(crowd, &cell, expected), weight, 0, it);
        }
    }
    ds_summary summary =
        ds_answer_listed(crowd, node->listed.by, voted, n_voted, n_listed, others, scratch);
    if (!v->summary) {
        ds_spread_out(crowd, voted, n_voted, summary.rest, q);
        ds_rescale(q, crowd->n_classes);
        return;
    }
    *v->summary = summary;
    for (ptrdiff_t i = 0; i < n_voted; i++) scratch[voted[i].label] = voted[i].q;
    for (ptrdiff_t i = 0; v->by_label && i < v->task->size; i++)
        v->by_label[i] = scratch[label_at(v, i)];
}

static void score_corrected(const ds_node *node, const view *v, double *q, double *p) {
    ptrdiff_t n_classes = v->rule->n_classes;
    double even = 1.0 / (double)n_classes, scale = 1 / sqrt((double)v->task->size);
    score_node(node->first, v, p, p + n_classes);
    for (ptrdiff_t k = 0; k < n_classes; k++)
        q[k] = node->correct.power * log(p[k] + node->correct.floor * even);
    for (ptrdiff_t j = 0; node->correct.mixing && j < n_classes; j++)
        for (ptrdiff_t k = 0; k < n_classes; k++)
            q[k] += p[j] * node->correct.mixing[j * n_classes + k];
    for (ptrdiff_t i = 0; i < v->task->size; i++) {
        ptrdiff_t worker = worker_at(v, i), label = label_at(v, i);
        ptrdiff_t pair = pair_of(v->rule, worker, label);
        q[label] += scale * node->correct.trust[worker];
        for (ptrdiff_t k = 0; pair >= 0 && k < n_classes; k++)
            q[k] += scale * node->correct.bias[pair * n_classes + k];
    }
    ds_from_logs(q, n_classes);
}

/* For a task with at least one label. */
static void score_node(const ds_node *node, const view *v, double *q, double *scratch) {
    switch (node->kind) {
    case DS_VOTE: score_vote(node, v, q); break;
    case DS_TABLE: score_table(node, v, q, scratch); break;
    case DS_RATINGS: score_ratings(node, v, q, scratch); break;
    case DS_MIX: score_mix(node, v, q, scratch); break;
    case DS_BLEND: score_blend(node, v, q, scratch); break;
    case DS_GROUP:
    case DS_SOURCES: score_groups(node, v, q, scratch); break;
    case DS_TEMPER: score_tempered(node, v, q, scratch); break;
    case DS_LISTED: score_listed(node, v, q, scratch); break;
    case DS_CORRECT: score_corrected(node, v, q, scratch); break;
    }
}

static void expected_score(const ds_rule *rule, const double *q, ds_answer *answer) {
    double mean = 0, variance = 0;
    for (ptrdiff_t k = 0; k < rule->n_classes; k++) mean += q[k] * rule->scale[k];
    for (ptrdiff_t k = 0; k < rule->n_classes; k++)
        variance += q[k] * (rule->scale[k] - mean) * (rule->scale[k] - mean);
    answer->score = mean, answer->score_error = sqrt(variance);
}

int ds_probabilities(const ds_rule *rule, const ds_task *task, double *q, double *scratch) {
    ptrdiff_t n_classes = rule->n_classes;
    if (task->size) {
        view whole = {rule, task, NULL, NULL, NULL, NULL};
        score_node(rule->nodes, &whole, q, scratch);
        /* Such products cannot overflow, and the check below would add a quarter to their time. */
        if (rule->nodes->kind == DS_VOTE && is_direct(rule->nodes, &whole)) return 1;
    } else {
        for (ptrdiff_t k = 0; k < n_classes; k++)
            q[k] = rule->silent ? rule->silent[k] : 1.0 / (double)n_classes;
        if (!rule->silent) return 1;
    }
    double total = 0;
    for (ptrdiff_t k = 0; k < n_classes; k++) total += q[k];
    return fabs(total - 1) < 1e-6;
}

int ds_score_listed(const ds_rule *rule, const ds_task *task, double *by_label, double *scratch,
                    ds_summary *summary) {
    view whole = {rule, task, NULL, NULL, summary, by_label};
    score_node(rule->nodes, &whole, NULL, scratch);
    return summary->named[0].q > 0 && summary->rest < INFINITY;
}

int ds_score(const ds_rule *rule, const ds_task *task, double *q, double *scratch, int needs_q,
             ds_answer *answer) {
    ptrdiff_t n_classes = rule->n_classes;
    *answer = (ds_answer){-1, n_classes > 1, 0, NAN, NAN};
    if (!needs_q && rule->listed && !rule->scale && task->size) {
        ds_summary it;
        if (!ds_score_listed(rule, task, NULL, scratch, &it)) return 0;
        *answer = (ds_answer){(ptrdiff_t)it.named[0].label, it.tied != 0, it.named[0].q, NAN, NAN};
        return 1;
    }
    if (!ds_probabilities(rule, task, q, scratch)) return 0;
    if (!task->size && !rule->silent) return 1;
    ptrdiff_t best = answer->label = ds_winner(q, n_classes, &answer->tied);
    answer->confidence = q[best] = q[best] < 1 ? q[best] : 1;
    if (task->size && rule->nodes[0].kind == DS_RATINGS)
        answer->score = scratch[0], answer->score_error = scratch[1];
    else if (rule->scale)
        expected_score(rule, q, answer);
    return 1;
}

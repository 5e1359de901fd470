/* The default with many classes, where a task is scored on a shortlist of those that its votes
 * put in play, and one term stands for the rest. The kernels and the scorer share this arithmetic.
 * docs/methods/default.md has the equations. Each struct of doubles is a row of a table. */
#ifndef DS_SHORTLIST_H
#define DS_SHORTLIST_H

#include "decide.h"
#include "posterior.h"

/* A shortlist has at most so many classes with votes, and so many that the votes only hint at.
 * Each needs one part in DS_MOST_VOTED of the leader's votes. */
enum { DS_MOST_VOTED = 32, DS_MOST_HINTED = 2, DS_MOST_LISTED = DS_MOST_VOTED + DS_MOST_HINTED };

/* A table that holds only some of its entries. Each row's columns rise. */
typedef struct {
    const double *starts, *columns, *values;
} ds_sparse;

typedef struct {
    double prior, guess;
    double habit;  /* its share of the crowd's wrong answers */
    double ease;   /* it multiplies the odds of a right answer */
    double learnt; /* the weight of each of its counted errors */
    double even;   /* the share of its errors that follow a source's habits instead */
    double usual;  /* its share of the labels, by true class */
} ds_class;

typedef struct {
    double odds;
    double miss;   /* the share of its labels that are wrong */
    double errors; /* their number */
    double met;    /* its labels on tasks whose class is listed */
    double lean;   /* the pseudo-errors that follow the crowd's habit */
} ds_source;

/* What was counted of one source, one answer and one true class. */
typedef struct {
    double count;    /* such labels */
    double met;      /* the source's labels on that class */
    double confused; /* everyone's errors of this kind */
    double errors;   /* the source's errors that name the true class */
} ds_cell;

typedef struct {
    double strength, skew; /* the pseudo-labels in a source's rows, and in the classes it met */
    double n_in_use, top_prior;
} ds_strengths;

typedef struct {
    const ds_strengths *strengths;
    const ds_class *classes;
    const ds_source *sources;
    ptrdiff_t n_classes;
} ds_crowd;

typedef struct {
    double saturation, vote_power, vote_share, guess_share;
} ds_tempering;

/* A class that a task's votes name or hint at. */
typedef struct {
    ptrdiff_t label;
    double votes, hints;
    ds_product chance; /* of the task's labels, if this is the class */
    double low, high;  /* of its sources' skews */
    double q;
} ds_voted;

typedef struct {
    double label, q;
} ds_named;

/* A task's answer. A class that has no votes and is not named here has `rest` times its prior. */
typedef struct {
    double rest, tied;
    ds_named named[1 + DS_MOST_HINTED]; /* the winner, which may come again */
} ds_summary;

static inline double ds_positive(double x) { return x > 0 ? x : 0; }

static inline ds_voted ds_new_voted(ptrdiff_t label, double votes) {
    return (ds_voted){label, votes, 0, {1, 0, 0}, INFINITY, 0, 0};
}

static inline ds_summary ds_new_summary(double rest, ptrdiff_t winner, double q, int tied) {
    ds_summary it = {rest, tied, {{0, 0}}};
    for (int i = 0; i <= DS_MOST_HINTED; i++) it.named[i].label = (double)winner, it.named[i].q = q;
    return it;
}

/* The classes in play on a task. slots[class] is its place among them, from 1, or else 0. */
typedef struct {
    ds_voted *voted;
    double *slots;
    ptrdiff_t size;
} ds_tally;

static inline ds_voted *ds_entry(ds_tally *tally, ptrdiff_t label) {
    if (!tally->slots[label]) {
        tally->voted[tally->size++] = ds_new_voted(label, 0);
        tally->slots[label] = (double)tally->size;
    }
    return tally->voted + (ptrdiff_t)tally->slots[label] - 1;
}

/* A row of `hints` has the true classes that often lie behind a pair or a label, and how often. */
static inline void ds_add_hints(ds_tally *tally, const ds_sparse *hints, ptrdiff_t row,
                                double weight) {
    for (ptrdiff_t i = (ptrdiff_t)hints->starts[row]; i < (ptrdiff_t)hints->starts[row + 1]; i++)
        ds_entry(tally, (ptrdiff_t)hints->columns[i])->hints += weight * hints->values[i];
}

static inline double ds_support(const ds_voted *it) { return it->votes ? it->votes : it->hints; }

/* Swaps the one with most support to the front, or the first class of those, and returns that. */
static inline double ds_bring_best(ds_voted *first, ds_voted *stop) {
    ds_voted *best = first, other = *first;
    for (ds_voted *x = first + 1; x < stop; x++) {
        double ours = ds_support(x), theirs = ds_support(best);
        if (ours * DS_TIED > theirs || (ours >= theirs * DS_TIED && x->label < best->label))
            best = x;
    }
    *first = *best, *best = other;
    return ds_support(first);
}

/* Moves the shortlist to the front, and returns its length. The first *n_kept of the tally have
 * votes. They then follow the shortlist, and that number includes the hinted classes on it. */
static inline ptrdiff_t ds_shortlist(ds_tally *tally, ptrdiff_t *n_kept) {
    ds_voted *voted = tally->voted;
    double least = ds_bring_best(voted, voted + *n_kept) * DS_TIED / DS_MOST_VOTED;
    ptrdiff_t n = 1;
    while (n < *n_kept && n < DS_MOST_VOTED && ds_bring_best(voted + n, voted + *n_kept) >= least)
        n++;
    for (int i = 0; i < DS_MOST_HINTED && *n_kept < tally->size; i++) {
        if (ds_bring_best(voted + *n_kept, voted + tally->size) < least) break;
        ds_voted hinted = voted[*n_kept];
        voted[(*n_kept)++] = voted[n];
        voted[n++] = hinted;
    }
    return n;
}

/* The share of a source's wrong answers that name a class, as `errors` of them did.
 * `own` is the error that is left out. */
static inline double ds_habit(const ds_crowd *crowd, const ds_source *source, ptrdiff_t label,
                              double errors, double own) {
    double share = (ds_positive(errors) + source->lean * crowd->classes[label].habit) /
                   (ds_positive(source->errors - own) + source->lean);
    return share < 1 - 1e-9 ? share : 1 - 1e-9;
}

/* The chance of a right answer before the source's own counts, given its habit for the class. */
static inline double ds_accuracy(const ds_source *source, const ds_class *truth, double habit) {
    double hit = source->odds * truth->ease * habit;
    return hit / (hit + 1 - habit);
}

/* The chance of a label before the source's own counts. `said` is its habit for the answer. */
static inline double ds_expected(const ds_crowd *crowd, const ds_source *source, ptrdiff_t label,
                                 ptrdiff_t truth, const ds_cell *cell, double said, double own) {
    const ds_class *it = crowd->classes + truth;
    if (label == truth) return ds_accuracy(source, it, said);
    double habit = ds_habit(crowd, source, truth, cell->errors, own);
    return (it->learnt * cell->confused * (1 - habit) + it->even * said) /
           (source->odds * it->ease * habit + 1 - habit);
}

static inline double ds_chance(const ds_crowd *crowd, const ds_cell *cell, double expected) {
    double strength = crowd->strengths->strength;
    return (cell->count + strength * expected) / (cell->met + strength);
}

static inline void ds_multiply_power(ds_product *product, double factor, double power) {
    if (power == 1)
        ds_multiply(product, factor);
    else
        product->log += power * log(factor);
}

/* Takes in a label with this chance and weight. `own` is the task's part of the source's `met`. */
static inline void ds_weigh(const ds_crowd *crowd, const ds_source *source, const ds_cell *cell,
                            double chance, double weight, double own, ds_voted *it) {
    double skew = crowd->strengths->skew, usual = crowd->classes[it->label].usual;
    double ratio = (cell->met + skew * usual) / ((ds_positive(source->met - own) + skew) * usual);
    it->low = ratio < it->low ? ratio : it->low;
    it->high = ratio > it->high ? ratio : it->high;
    ds_multiply_power(&it->chance, chance, weight);
}

static inline double ds_log_of(ds_product x) { return x.log + log(x.value); }

/* The log of a listed class's prior, skew and chance. */
static inline double ds_log_weight(const ds_crowd *crowd, const ds_voted *it) {
    double skew = it->low > 1 ? it->low : it->high < 1 ? it->high : 1;
    return it->chance.log + log(it->chance.value * skew * crowd->classes[it->label].prior);
}

/* The prior of the classes that are not listed. */
static inline double ds_rest_prior(const ds_crowd *crowd, const ds_voted *voted,
                                   ptrdiff_t n_listed) {
    double left = 1;
    for (ptrdiff_t i = 0; i < n_listed; i++) left -= crowd->classes[voted[i].label].prior;
    return left > 1e-100 ? left : 1e-100;
}

/* Writes q[class] from a task's answer. */
static inline void ds_spread_out(const ds_crowd *crowd, const ds_voted *voted, ptrdiff_t n_voted,
                                 double rest, double *q) {
    for (ptrdiff_t k = 0; k < crowd->n_classes; k++) q[k] = rest * crowd->classes[k].prior;
    for (ptrdiff_t i = 0; i < n_voted; i++) q[voted[i].label] = voted[i].q;
}

/* Writes each voted class's q, as the tempered node would if all the rest were typical classes.
 * `others` is the chance of the labels under any of those. `spare` has room for every class. */
static inline ds_summary ds_answer_listed(const ds_crowd *crowd, ds_tempering by, ds_voted *voted,
                                          ptrdiff_t n_voted, ptrdiff_t n_listed, ds_product others,
                                          double *spare) {
    double u[DS_MOST_LISTED + 1], n = 0, guessed = 1, n_in_use = crowd->strengths->n_in_use;
    for (ptrdiff_t i = 0; i < n_voted; i++) n += voted[i].votes;
    double coolness = 1 / (1 + by.saturation * (n - 1)), vote_share = by.vote_share / (n + 1);
    double own_share = ds_positive(1 - by.vote_share - by.guess_share);
    double left = ds_rest_prior(crowd, voted, n_listed);
    for (ptrdiff_t i = 0; i < n_listed; i++) {
        double guess = crowd->classes[voted[i].label].guess;
        u[i] = coolness * ds_log_weight(crowd, voted + i) +
               by.vote_power * log(voted[i].votes + guess);
        guessed -= guess;
    }
    u[n_listed] =
        log(left) + coolness * ds_log_of(others) + (1 - coolness - by.vote_power) * log(n_in_use);
    ds_from_logs(u, n_listed + 1);
    double floor = vote_share + by.guess_share, top = 0;
    double rest = (own_share * u[n_listed] + (left > 1e-15) * floor * ds_positive(guessed)) / left;
    for (ptrdiff_t i = 0; i < n_voted; i++) {
        const ds_class *it = crowd->classes + voted[i].label;
        voted[i].q = vote_share * voted[i].votes +
                     (i < n_listed ? own_share * u[i] + floor * it->guess : rest * it->prior);
        top = voted[i].q > top ? voted[i].q : top;
    }
    ptrdiff_t best = crowd->n_classes - 1, n_top = 0;
    if (rest * crowd->strengths->top_prior >= top * DS_TIED) { /* a class without votes may win */
        int tied;
        ds_spread_out(crowd, voted, n_voted, rest, spare);
        best = ds_winner(spare, crowd->n_classes, &tied);
        top = spare[best], n_top = 1 + tied;
    } else {
        for (ptrdiff_t i = 0; i < n_voted; i++) {
            if (voted[i].q < top * DS_TIED) continue;
            best = voted[i].label < best ? voted[i].label : best;
            n_top++;
        }
        for (ptrdiff_t i = 0; i < n_voted; i++) top = voted[i].label == best ? voted[i].q : top;
    }
    ds_summary summary = ds_new_summary(rest, best, top > 1 ? 1 : top, n_top > 1);
    for (int i = 1; i <= DS_MOST_HINTED && i < n_listed && !voted[n_listed - i].votes; i++) {
        summary.named[i].label = (double)voted[n_listed - i].label;
        summary.named[i].q = voted[n_listed - i].q;
    }
    return summary;
}

#endif

/* From a task's ratings to its score, and from that to its classes.
 * A worker's rating is offset + slope * score + noise, and a score's prior is normal. */
#ifndef DS_RATINGS_H
#define DS_RATINGS_H

#include <math.h>
#include <stddef.h>

typedef struct {
    double offset, slope, precision;
} ds_rater;

/* A rating x enters as (x - origin) / unit, and all else here is in those units but `scale`. */
typedef struct {
    double origin, unit, mean, precision, low, high, spread;
} ds_score_prior;

typedef struct {
    double precision, weighted, low, high;
} ds_evidence;

static inline ds_evidence ds_before_ratings(const ds_score_prior *prior) {
    return (ds_evidence){prior->precision, prior->precision * prior->mean, prior->low, prior->high};
}

static inline void ds_add_rating(ds_evidence *sums, const ds_rater *rater, double x) {
    double weight = rater->slope * rater->precision;
    sums->precision += weight * rater->slope;
    sums->weighted += weight * (x - rater->offset);
    sums->low = x < sums->low ? x : sums->low;
    sums->high = x > sums->high ? x : sums->high;
}

/* q gets a bell curve over the classes, and `figures` its centre, the score, and that one's
 * standard error. */
static inline void ds_report_score(const ds_evidence *sums, const ds_score_prior *prior,
                                   const double *scale, ptrdiff_t n, double *q, double *figures) {
    double score = sums->weighted / sums->precision;
    score = score < sums->low ? sums->low : score > sums->high ? sums->high : score;
    double total = 0, least = INFINITY, sharpness = 0.5 / (1 / sums->precision + prior->spread);
    for (ptrdiff_t k = 0; k < n; k++) {
        q[k] = (scale[k] - prior->origin) / prior->unit - score;
        q[k] *= q[k] * sharpness;
        least = q[k] < least ? q[k] : least;
    }
    for (ptrdiff_t k = 0; k < n; k++) {
        q[k] = q[k] - least < 700 ? exp(least - q[k]) : 0;
        total += q[k];
    }
    for (ptrdiff_t k = 0; k < n; k++) q[k] /= total;
    figures[0] = prior->origin + prior->unit * score;
    figures[1] = prior->unit / sqrt(sums->precision);
}

#endif

/* From weights to probabilities, and from those to a class. The kernels and the scorer share it. */
#ifndef DS_DECIDE_H
#define DS_DECIDE_H

#include <stddef.h>

/* Spread evenly over a posterior before its logarithm is taken. In a blend it lets votes overrule
 * a model that is certain, and in an audit's correction it lets a class come back. */
#define DS_BLEND_FLOOR 2e-4
#define DS_CORRECTION_FLOOR 1e-3

/* Closer than this ratio, two probabilities differ only by the order of their sums. */
#define DS_TIED (1 - 1e-9)

/* The probability from which a class ties with the likeliest. */
static inline double ds_tie_level(const double *q, ptrdiff_t n) {
    double top = q[0];
    for (ptrdiff_t k = 1; k < n; k++) top = q[k] > top ? q[k] : top;
    return top * DS_TIED;
}

static inline ptrdiff_t ds_first_likeliest(const double *q, ptrdiff_t n, int *tied) {
    ptrdiff_t best = 0, count = 0;
    double level = ds_tie_level(q, n);
    for (ptrdiff_t k = n - 1; k >= 0; k--) {
        best += (k - best) * (q[k] >= level); /* no branch, since the winner is unpredictable */
        count += q[k] >= level;
    }
    *tied = count > 1;
    return best;
}

/* The first of the likeliest classes. The loops unroll for the commonest sizes. */
static inline ptrdiff_t ds_winner(const double *q, ptrdiff_t n, int *tied) {
    if (n == 2) return ds_first_likeliest(q, 2, tied);
    return n == 4 ? ds_first_likeliest(q, 4, tied) : ds_first_likeliest(q, n, tied);
}

/* Scales to a sum of one. No weight at all is an even tie. */
static inline void ds_normalise(double *q, ptrdiff_t n) {
    double total = 0;
    for (ptrdiff_t k = 0; k < n; k++) total += q[k];
    for (ptrdiff_t k = 0; k < n; k++) q[k] = total > 0 ? q[k] / total : 1.0 / (double)n;
}

/* Moves q by `share` towards two parts of the vote and one part of an even guess. */
static inline void ds_smooth(double *q, const double *votes, double share, ptrdiff_t n) {
    double total = 0, even = 1.0 / (double)n;
    for (ptrdiff_t k = 0; k < n; k++) total += votes[k];
    for (ptrdiff_t k = 0; k < n; k++) q[k] += share * ((2 * votes[k] / total + even) / 3 - q[k]);
}

#endif

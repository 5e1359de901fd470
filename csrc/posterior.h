/* The E-step for one task: q[k] is in proportion to prior[k] times a factor for each label.
 * Models and dsfast.steps both end in ds_posterior, so they treat a factor of zero alike. */
#ifndef DS_POSTERIOR_H
#define DS_POSTERIOR_H

#include <math.h>
#include <stddef.h>

#define DS_SMALL 1e-100
#define DS_LARGE 1e100

/* value * exp(log) * epsilon^zeros, as epsilon goes to 0. Counting the factors that are 0 gives a
 * posterior even where every class has one, as when two perfect workers disagree. A log of minus
 * infinity is for a class that the prior rules out, which no label can revive. */
typedef struct {
    double value, log, zeros;
} ds_product;

/* What would take the value out of its range moves into the logarithm. */
static inline void ds_multiply(ds_product *product, double factor) {
    double value = product->value * factor;
    if (DS_SMALL <= value && value <= DS_LARGE) {
        product->value = value;
    } else if (factor == 0) {
        product->zeros += 1;
    } else {
        product->log += log(product->value) + log(factor);
        product->value = 1;
    }
}

/* Multiplies by exp(log_factor)^power. */
static inline void ds_multiply_log(ds_product *product, double log_factor, double power) {
    if (log_factor == -INFINITY)
        product->zeros += power;
    else
        product->log += power * log_factor;
}

/* Scales weights with a positive sum to a sum of one, and returns the sum. */
static inline double ds_rescale(double *q, ptrdiff_t n) {
    double total = 0;
    for (ptrdiff_t k = 0; k < n; k++) total += q[k];
    double scale = 1 / total;
    for (ptrdiff_t k = 0; k < n; k++) q[k] *= scale;
    return total;
}

/* Turns log-weights into probabilities, by way of their largest. Returns the weights' sum. */
static inline ds_product ds_from_logs(double *q, ptrdiff_t n) {
    double top = q[0];
    for (ptrdiff_t k = 1; k < n; k++) top = q[k] > top ? q[k] : top;
    for (ptrdiff_t k = 0; k < n; k++) q[k] = q[k] == top ? 1 : exp(q[k] - top);
    return (ds_product){ds_rescale(q, n), top, 0};
}

/* Normalises the weights into q, and returns their sum. Only those with the fewest zeros count. */
static inline ds_product ds_posterior(const ds_product *weights, ptrdiff_t n, double *q) {
    int is_plain = 1;
    for (ptrdiff_t k = 0; k < n; k++) {
        q[k] = weights[k].value;
        is_plain &= (weights[k].log == 0) & (weights[k].zeros == 0);
    }
    if (is_plain) return (ds_product){ds_rescale(q, n), 0, 0};
    double fewest = INFINITY;
    for (ptrdiff_t k = 0; k < n; k++)
        if (weights[k].log > -INFINITY && weights[k].zeros < fewest) fewest = weights[k].zeros;
    for (ptrdiff_t k = 0; k < n; k++)
        q[k] =
            weights[k].zeros != fewest ? -INFINITY : weights[k].log + (q[k] == 1 ? 0 : log(q[k]));
    ds_product sum = ds_from_logs(q, n);
    sum.zeros = fewest;
    return sum;
}

#endif

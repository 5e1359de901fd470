/* exp, log and the gamma functions over arrays of doubles, in vector registers.
 * exp and log are good to a few units in the last place, the gamma functions to 1e-13. */
#ifndef DS_VECMATH_H
#define DS_VECMATH_H

#include <math.h>

#include "vector.h"

/* log(2) in two parts, so that an exponent times the first is exact. */
#define DS_LN2_HIGH 0x1.62e42fee00000p-1
#define DS_LN2_LOW 0x1.a39ef35793c76p-33
#define DS_MANTISSA 0x000fffffffffffffULL
#define DS_ONE_BITS 0x3ff0000000000000ULL
#define DS_SQRT_HALF_BITS 0x3fe6a09e667f3bcdULL

/* For x <= 709. Below -708, minus infinity included, the result is 0 and never subnormal. */
DS_INLINE ds_vec ds_vec_exp(ds_vec x) {
    const double rounder = 0x1.8p52; /* adding it leaves the nearest integer in the low bits */
    ds_bits kept = (ds_bits)(x > ds_splat(-708.0));
    x = (ds_vec)((ds_bits)x & kept);
    ds_vec shifted = x * 1.4426950408889634 + rounder;
    ds_vec exponent = shifted - rounder;
    ds_vec r = x - exponent * DS_LN2_HIGH - exponent * DS_LN2_LOW;
    /* Taylor's series to degree 12, as two independent chains. |r| <= log(2) / 2. */
    ds_vec r2 = r * r;
    ds_vec even = ((((r2 * (1.0 / 479001600) + 1.0 / 3628800) * r2 + 1.0 / 40320) * r2 +
                    1.0 / 720) * r2 + 1.0 / 24) * r2 + 0.5;
    ds_vec odd = (((r2 * (1.0 / 39916800) + 1.0 / 362880) * r2 + 1.0 / 5040) * r2 +
                  1.0 / 120) * r2 + 1.0 / 6;
    ds_vec series = 1.0 + (r + r2 * (even + r * odd));
    return (ds_vec)(((ds_bits)series + ((ds_bits)shifted << 52)) & kept);
}

/* Splits a positive normal x into a mantissa in [sqrt(1/2), sqrt(2)) and a power of two. */
DS_INLINE ds_vec ds_vec_split(ds_vec x, ds_vec *exponent) {
    ds_bits bits = (ds_bits)x + (DS_ONE_BITS - DS_SQRT_HALF_BITS);
    *exponent = (ds_vec)((bits >> 52) | 0x4330000000000000ULL) - (0x1p52 + 1023);
    return (ds_vec)((bits & DS_MANTISSA) + DS_SQRT_HALF_BITS);
}

/* For positive normal x. */
DS_INLINE ds_vec ds_vec_log(ds_vec x) {
    ds_vec exponent, mantissa = ds_vec_split(x, &exponent);
    /* log(m) = 2 atanh(s), with |s| < 0.172. */
    ds_vec s = (mantissa - 1.0) / (mantissa + 1.0), s2 = s * s, s4 = s2 * s2;
    ds_vec first = (((s4 * (2.0 / 19) + 2.0 / 15) * s4 + 2.0 / 11) * s4 + 2.0 / 7) * s4 + 2.0 / 3;
    ds_vec second = (((s4 * (2.0 / 21) + 2.0 / 17) * s4 + 2.0 / 13) * s4 + 2.0 / 9) * s4 + 2.0 / 5;
    ds_vec tail = s * s2 * (first + s2 * second) + exponent * DS_LN2_LOW;
    return exponent * DS_LN2_HIGH + (2.0 * s + tail);
}

/* Both gamma functions step x up by ten, where Stirling's series is accurate.
 * This gives x (x+1) ... (x+9) and its derivative. */
DS_INLINE ds_vec ds_vec_rising(ds_vec x, ds_vec *slope) {
    ds_vec product = x;
    *slope = ds_splat(1.0);
    for (int step = 1; step < 10; step++) {
        *slope = *slope * (x + (double)step) + product;
        product *= x + (double)step;
    }
    return product;
}

/* For 1e-300 < x < 1e30. */
DS_INLINE ds_vec ds_vec_digamma(ds_vec x) {
    ds_vec slope, rising = ds_vec_rising(x, &slope);
    ds_vec y = x + 10.0, u = 1.0 / y, v = u * u;
    ds_vec series =
        v * (1.0 / 12 - v * (1.0 / 120 - v * (1.0 / 252 - v * (1.0 / 240 - v / 132.0))));
    return ds_vec_log(y) - 0.5 * u - series - slope / rising;
}

/* For 1e-300 < x < 1e30. */
DS_INLINE ds_vec ds_vec_lgamma(ds_vec x) {
    ds_vec slope, rising = ds_vec_rising(x, &slope);
    ds_vec y = x + 10.0, u = 1.0 / y, v = u * u;
    ds_vec series =
        u * (1.0 / 12 - v * (1.0 / 360 - v * (1.0 / 1260 - v * (1.0 / 1680 - v / 1188.0))));
    return (y - 0.5) * ds_vec_log(y) - y + 0.9189385332046728 + series - ds_vec_log(rising);
}

/* Defines name(x, n), which replaces each of n doubles by its function. */
#define DS_DEFINE_MAP(name, function)                                  \
    static inline void name(double *x, ptrdiff_t n) {                  \
        ptrdiff_t i = 0;                                               \
        for (; i + DS_LANES <= n; i += DS_LANES)                       \
            *(ds_vec *)(x + i) = function(*(ds_vec *)(x + i));         \
        if (i < n) {                                                   \
            ds_vec rest = ds_splat(1.0);                               \
            for (int lane = 0; lane < DS_LANES; lane++)                \
                if (i + lane < n) rest[lane] = x[i + lane];            \
            rest = function(rest);                                     \
            for (int lane = 0; lane < DS_LANES; lane++)                \
                if (i + lane < n) x[i + lane] = rest[lane];            \
        }                                                              \
    }
DS_DEFINE_MAP(ds_exp, ds_vec_exp)
DS_DEFINE_MAP(ds_log, ds_vec_log)
DS_DEFINE_MAP(ds_digamma, ds_vec_digamma)
DS_DEFINE_MAP(ds_lgamma, ds_vec_lgamma)

/* The sum of the logs of n positive normal doubles. Mantissas multiply and exponents add,
 * so one log serves 1,024 vectors, whose product stays within 2^-512 and 2^512. */
static inline double ds_sum_log(const double *x, ptrdiff_t n) {
    ds_vec logs = {0}, exponents = {0}, exponent;
    ptrdiff_t i = 0;
    double sum = 0.0;
    while (i + DS_LANES <= n) {
        ds_vec product = ds_splat(1.0);
        for (int left = 1024; left && i + DS_LANES <= n; left--, i += DS_LANES) {
            product *= ds_vec_split(*(const ds_vec *)(x + i), &exponent);
            exponents += exponent;
        }
        logs += ds_vec_log(product);
    }
    logs += exponents * (DS_LN2_HIGH + DS_LN2_LOW);
    for (int lane = 0; lane < DS_LANES; lane++) sum += logs[lane];
    for (; i < n; i++) sum += log(x[i]);
    return sum;
}

/* Turns n log-weights into probabilities and returns their log-sum-exp.
 * Minus infinity gives probability 0. At least one weight must be finite. */
static inline double ds_softmax(double *x, ptrdiff_t n) {
    double top = x[0], total = 0.0;
    for (ptrdiff_t i = 1; i < n; i++) top = x[i] > top ? x[i] : top;
    for (ptrdiff_t i = 0; i < n; i++) x[i] -= top;
    ds_exp(x, n);
    for (ptrdiff_t i = 0; i < n; i++) total += x[i];
    double scale = 1.0 / total;
    for (ptrdiff_t i = 0; i < n; i++) x[i] *= scale;
    return top + log(total);
}

#endif

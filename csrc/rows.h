/* Arithmetic on one row of a table. A row's width is even.
 * Where the width is a constant, each loop unrolls and a local row lives in registers. */
#ifndef DS_ROWS_H
#define DS_ROWS_H

#include "vector.h"

#define DS_ROW_LOOP(vector, ...)                                          \
    {                                                                     \
        typedef vector V;                                                 \
        const ptrdiff_t lanes = sizeof(V) / sizeof(double);               \
        _Pragma("GCC unroll 8") for (; k + lanes <= width; k += lanes) {  \
            __VA_ARGS__;                                                  \
        }                                                                 \
    }

/* Runs a statement along a row, with the widest vectors that fit. */
#define DS_ALONG_ROW(...)                                                 \
    ptrdiff_t k = 0;                                                      \
    DS_ROW_LOOP(ds_vec, __VA_ARGS__)                                      \
    if (DS_LANES > 2 && k < width) {                                      \
        typedef ds_vec2 V;                                                \
        __VA_ARGS__;                                                      \
    }
#define AT(row) (*(V *)((row) + k))

DS_INLINE void row_fill(double *x, double value, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) = (V){0} + value)
}
DS_INLINE void row_copy(double *x, const double *y, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) = AT(y))
}
DS_INLINE void row_add(double *x, const double *y, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) += AT(y))
}
DS_INLINE void row_multiply(double *x, const double *y, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) *= AT(y))
}
DS_INLINE void row_divide(double *x, const double *y, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) /= AT(y))
}
DS_INLINE void row_shift(double *x, double shift, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) += shift)
}
DS_INLINE void row_scale(double *x, double factor, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) *= factor)
}
/* x = factor * y */
DS_INLINE void row_scaled(double *x, const double *y, double factor, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) = AT(y) * factor)
}
/* x = (y + shift) * z */
DS_INLINE void row_shifted_product(double *x, const double *y, double shift, const double *z,
                                   ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) = (AT(y) + shift) * AT(z))
}
/* x += factor * y */
DS_INLINE void row_add_scaled(double *x, const double *y, double factor, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) += AT(y) * factor)
}
/* x += y * z + w */
DS_INLINE void row_add_product(double *x, const double *y, const double *z, const double *w,
                               ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) += AT(y) * AT(z) + AT(w))
}
/* x = y - z */
DS_INLINE void row_difference(double *x, const double *y, const double *z, ptrdiff_t width) {
    DS_ALONG_ROW(AT(x) = AT(y) - AT(z))
}
/* With v = factor * x: sum += v, and squares += v * v */
DS_INLINE void row_add_moments(double *sum, double *squares, const double *x, double factor,
                               ptrdiff_t width) {
    DS_ALONG_ROW(V v = AT(x) * factor; AT(sum) += v; AT(squares) += v * v)
}
/* z = scale * r + start_share * start. Adds `count` times scale * r to sum, and how far z moved
 * to change. A comparison has the integer type of the same width, which can clear the sign. */
DS_INLINE void row_update(double *z, double *sum, double *change, const double *r, double scale,
                          const double *start, double start_share, double count, ptrdiff_t width) {
    DS_ALONG_ROW(V own = AT(r) * scale, next = own + AT(start) * start_share, d = next - AT(z);
                 AT(z) = next; AT(sum) += own * count;
                 AT(change) += (V)((__typeof__(d < d))d & INT64_MAX) * count)
}

/* z goes `stride` times the way to scale * r, though not below 0. Adds `count` times that way's
 * length to change. */
DS_INLINE void row_overshoot(double *z, double *change, const double *r, double scale,
                             double stride, double count, ptrdiff_t width) {
    DS_ALONG_ROW(V d = AT(r) * scale - AT(z), next = AT(z) + d * stride;
                 AT(z) = DS_MAX(next, (V){0});
                 AT(change) += (V)((__typeof__(d < d))d & INT64_MAX) * count)
}

/* Widens [low, high] to hold x - factor * y. */
DS_INLINE void row_widen(double *low, double *high, const double *x, const double *y,
                         double factor, ptrdiff_t width) {
    DS_ALONG_ROW(V v = AT(x) - AT(y) * factor; AT(low) = DS_MIN(v, AT(low));
                 AT(high) = DS_MAX(v, AT(high)))
}
/* x = the number in [low, high] that is nearest to 1 */
DS_INLINE void row_nearest_one(double *x, const double *low, const double *high, ptrdiff_t width) {
    DS_ALONG_ROW(V v = DS_MAX(AT(low), (V){0} + 1.0); AT(x) = DS_MIN(AT(high), v))
}

DS_INLINE void pair_add(double *x, double first, double second) {
    *(ds_vec2 *)x += (ds_vec2){first, second};
}

/* For pairs a, b and c: x[0:2] += factor * (a - c), and x[2:4] += factor * (b - c). */
DS_INLINE void pairs_add_differences(double *x, const double *a, const double *b, const double *c,
                                     double factor) {
    ds_vec2 first = *(const ds_vec2 *)a - *(const ds_vec2 *)c;
    ds_vec2 second = *(const ds_vec2 *)b - *(const ds_vec2 *)c;
    typedef DS_VECTOR(double, 4) four;
    *(four *)x += (four){first[0], first[1], second[0], second[1]} * factor;
}

DS_INLINE double row_sum(const double *x, ptrdiff_t width) {
    /* Minus zero, unlike zero, is an addend that the compiler may drop. */
    ds_vec wide = -(ds_vec){0};
    ds_vec2 sum = {-0.0, -0.0};
    ptrdiff_t k = 0;
    DS_ROW_LOOP(ds_vec, wide += AT(x))
    if (k)
        for (size_t lane = 0; lane < sizeof(wide) / sizeof(double); lane += 2)
            sum += (ds_vec2){wide[lane], wide[lane + 1]};
    if (k < width) sum += *(const ds_vec2 *)(x + k);
    return sum[0] + sum[1];
}

DS_INLINE double row_dot(const double *x, const double *y, ptrdiff_t width) {
    ds_vec even = {0}, odd = {0}; /* two chains, since an addition is slow to answer */
    const ptrdiff_t lanes = sizeof(even) / sizeof(double);
    ds_vec2 sum = {0};
    ptrdiff_t k = 0;
    for (; k + 2 * lanes <= width; k += 2 * lanes) {
        even += *(const ds_vec *)(x + k) * *(const ds_vec *)(y + k);
        odd += *(const ds_vec *)(x + k + lanes) * *(const ds_vec *)(y + k + lanes);
    }
    for (; k < width; k += 2) sum += *(const ds_vec2 *)(x + k) * *(const ds_vec2 *)(y + k);
    even += odd;
    for (ptrdiff_t lane = 0; lane < lanes; lane += 2) sum += (ds_vec2){even[lane], even[lane + 1]};
    return sum[0] + sum[1];
}

DS_INLINE double row_max(const double *x, ptrdiff_t width) {
    double even = x[0], odd = x[1]; /* two chains, since a comparison is slow to answer */
    for (ptrdiff_t k = 2; k < width; k += 2) {
        even = x[k] > even ? x[k] : even;
        odd = x[k + 1] > odd ? x[k + 1] : odd;
    }
    return even > odd ? even : odd;
}

/* For a width that is a multiple of four. They fetch a `later` row of a large table, one cache
 * line for each line of arithmetic. A whole row's requests at once would stall the CPU. */
#define DS_FETCHING(operation)                                            \
    ptrdiff_t done = 0;                                                   \
    for (; done + 8 <= width; done += 8) {                                \
        __builtin_prefetch(later + done, 0, 2);                           \
        operation(x + done, y + done, 8);                                 \
    }                                                                     \
    __builtin_prefetch(later + width - 1, 0, 2);                          \
    if (done < width) operation(x + done, y + done, 4);

DS_INLINE void row_multiply_fetching(double *x, const double *y, const double *later,
                                     ptrdiff_t width) {
    DS_FETCHING(row_multiply)
}
DS_INLINE void row_add_fetching(double *x, const double *y, const double *later, ptrdiff_t width) {
    DS_FETCHING(row_add)
}

#undef AT
#endif

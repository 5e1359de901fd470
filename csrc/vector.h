/* Vectors of doubles as wide as the instruction set that this file is compiled for.
 * They use the vector extension of gcc and clang, so one source serves x86 and Arm. */
#ifndef DS_VECTOR_H
#define DS_VECTOR_H

#if !defined(__GNUC__) && !defined(__clang__)
#error "dsfast's kernels use the vector extension of gcc and clang. Set CC to one of those."
#endif

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX2__)
#define DS_LANES 4
#else
#define DS_LANES 2
#endif

#define DS_INLINE static inline __attribute__((always_inline))

/* aligned(8) lets a vector be read at any double. */
#define DS_VECTOR(type, lanes) type __attribute__((vector_size(8 * (lanes)), aligned(8)))
typedef DS_VECTOR(double, 2) ds_vec2;
typedef DS_VECTOR(double, DS_LANES) ds_vec;
typedef DS_VECTOR(uint64_t, DS_LANES) ds_bits;

DS_INLINE ds_vec ds_splat(double x) { return (ds_vec){0} + x; }

/* The lesser and the greater in each lane, for vectors of any width without NaN.
 * gcc does not find the one instruction that does it. */
#if defined(__AVX2__) && !defined(__clang__)
#define DS_BY_LANE(instruction, test, a, b) ({                                  \
    __typeof__((a) + (b)) first = (a), second = (b), result;                    \
    __asm__(instruction " %2, %1, %0" : "=v"(result) : "v"(first), "v"(second)); \
    result; })
#else
#define DS_BY_LANE(instruction, test, a, b) ({                                  \
    __typeof__((a) + (b)) first = (a), second = (b);                            \
    __typeof__(first < second) mask = first test second;                        \
    (__typeof__(first))(((__typeof__(mask))first & mask) | ((__typeof__(mask))second & ~mask)); })
#endif
#define DS_MIN(a, b) DS_BY_LANE("vminpd", <, a, b)
#define DS_MAX(a, b) DS_BY_LANE("vmaxpd", >, a, b)

DS_INLINE ds_vec ds_min(ds_vec a, ds_vec b) { return DS_MIN(a, b); }
DS_INLINE ds_vec ds_max(ds_vec a, ds_vec b) { return DS_MAX(a, b); }
DS_INLINE ds_vec ds_clip(ds_vec x, double low, double high) {
    return ds_min(ds_max(x, ds_splat(low)), ds_splat(high));
}
DS_INLINE ds_vec ds_inverse(ds_vec x) { return 1.0 / x; }

DS_INLINE double ds_total(ds_vec x) {
    double total = x[0];
    for (int lane = 1; lane < DS_LANES; lane++) total += x[lane];
    return total;
}
DS_INLINE double ds_greatest(ds_vec x) {
    double top = x[0];
    for (int lane = 1; lane < DS_LANES; lane++) top = x[lane] > top ? x[lane] : top;
    return top;
}

/* Between a vector and a column of a table, whose rows have this width or lie anywhere. */
DS_INLINE ds_vec ds_read_column(const double *x, ptrdiff_t width) {
    ds_vec column = {0};
    for (int lane = 0; lane < DS_LANES; lane++) column[lane] = x[lane * width];
    return column;
}
DS_INLINE ds_vec ds_gather(const double **rows, ptrdiff_t at) {
    ds_vec column = {0};
    for (int lane = 0; lane < DS_LANES; lane++) column[lane] = rows[lane][at];
    return column;
}
DS_INLINE void ds_write_column(double *x, ptrdiff_t width, ds_vec column) {
    for (int lane = 0; lane < DS_LANES; lane++) x[lane * width] = column[lane];
}

DS_INLINE int ds_count_bits(uint64_t bits) { return __builtin_popcountll(bits); }

DS_INLINE void ds_prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile(""); /* or gcc drops the calls of a function that only fetches */
}

#endif

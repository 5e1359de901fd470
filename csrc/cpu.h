/* Which instruction sets this CPU and its operating system can run. */
#ifndef DS_CPU_H
#define DS_CPU_H

#if defined(__x86_64__)
/* The compiler's check also asks whether the system saves the wide registers. */
static inline int ds_has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
static inline int ds_has_avx512(void) {
    return ds_has_avx2() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#else
static inline int ds_has_avx2(void) { return 0; }
static inline int ds_has_avx512(void) { return 0; }
#endif

#endif

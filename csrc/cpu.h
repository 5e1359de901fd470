/* Which instruction sets this CPU and its operating system can run.
 * It asks the CPU itself: __builtin_cpu_supports needs a run-time library that not every
 * toolchain links or initialises. */
#ifndef DS_CPU_H
#define DS_CPU_H

#if defined(__x86_64__)
#include <cpuid.h>

/* Bits of XCR0: the system saves these registers when it switches threads. */
enum { DS_SAVES_YMM = 0x06 };

static inline int ds_has_all(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

/* Those kernels also need AVX and FMA. */
static inline int ds_has_avx2(void) {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !ds_has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return 0;
    /* Volatile, so that it stays behind the test: without OSXSAVE the instruction is illegal. */
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return ds_has_all(a, DS_SAVES_YMM) && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           ds_has_all(b, bit_AVX2);
}
#else
static inline int ds_has_avx2(void) { return 0; }
#endif

#endif

/* Which instruction sets this CPU and its operating system can run.
 * It asks the CPU itself: __builtin_cpu_supports needs a run-time library that not every
 * toolchain links or initialises. */
#ifndef DS_CPU_H
#define DS_CPU_H

#if defined(__x86_64__)
#include <cpuid.h>

/* Bits of XCR0: the registers that the system saves when it switches threads. */
enum { DS_SAVES_YMM = 0x06, DS_SAVES_ZMM = 0xe6 };

static inline int ds_has_all(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

/* `extended` has bits of EBX in leaf 7. Every variant also needs AVX and FMA. */
static inline int ds_can_run(unsigned extended, unsigned registers) {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !ds_has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return 0;
    /* Volatile, so that it stays behind the test: without OSXSAVE the instruction is illegal. */
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return ds_has_all(a, registers) && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           ds_has_all(b, extended);
}

static inline int ds_has_avx2(void) { return ds_can_run(bit_AVX2, DS_SAVES_YMM); }
static inline int ds_has_avx512(void) {
    return ds_can_run(bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512VL, DS_SAVES_ZMM);
}
#else
static inline int ds_has_avx2(void) { return 0; }
static inline int ds_has_avx512(void) { return 0; }
#endif

#endif

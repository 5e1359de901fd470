/* The floor: a loop that only gathers a table's rows and scatters them again, with no tasks,
 * no normalising and no likelihood. Compile it with -DWIDTH=<1, 2 or a multiple of 4>. */
#include <stdint.h>

enum { LANES = WIDTH < 4 ? WIDTH : 4, PARTS = WIDTH / LANES };
typedef double vector __attribute__((vector_size(8 * LANES)));

void gather_and_scatter(int64_t n, const int32_t *codes, const vector *table, vector *counts) {
    for (int64_t e = 0; e + 4 <= n; e += 4) {
        const int64_t a = codes[e] * PARTS, b = codes[e + 1] * PARTS;
        const int64_t c = codes[e + 2] * PARTS, d = codes[e + 3] * PARTS;
        for (int k = 0; k < PARTS; k++) {
            const vector sum = (table[a + k] + table[b + k]) + (table[c + k] + table[d + k]);
            counts[a + k] += sum;
            counts[b + k] += sum;
            counts[c + k] += sum;
            counts[d + k] += sum;
        }
    }
}

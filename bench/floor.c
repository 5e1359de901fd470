/* The floor: a loop that only gathers a table's rows and scatters them again, with no tasks,
 * no normalising and no likelihood. Compile it with -DWIDTH=<classes>. */
#include <stdint.h>

enum { BLOCK = 4 };

void gather_and_scatter(int64_t n, const int32_t *codes, const double *restrict table,
                        double *restrict counts) {
    for (int64_t e = 0; e + BLOCK <= n; e += BLOCK) {
        const int64_t a = codes[e], b = codes[e + 1], c = codes[e + 2], d = codes[e + 3];
        double sum[WIDTH];
        for (int k = 0; k < WIDTH; k++)
            sum[k] = (table[a * WIDTH + k] + table[b * WIDTH + k]) +
                     (table[c * WIDTH + k] + table[d * WIDTH + k]);
        for (int k = 0; k < WIDTH; k++) counts[a * WIDTH + k] += sum[k];
        for (int k = 0; k < WIDTH; k++) counts[b * WIDTH + k] += sum[k];
        for (int k = 0; k < WIDTH; k++) counts[c * WIDTH + k] += sum[k];
        for (int k = 0; k < WIDTH; k++) counts[d * WIDTH + k] += sum[k];
    }
}

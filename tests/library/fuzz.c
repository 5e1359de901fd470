/* For .ci/fuzz. An input is a model file without its checksum, which is added here, since
 * otherwise no change would get past it. Whatever loads must give probabilities or a status. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* Changes of single bytes seldom make a small whole number, or move a section's end with it. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    static const double odd[] = {-1, 0.5, 2147483646, 1e100, -1e100, 1e308, 5e-324, -INFINITY, NAN};
    if (size < 64 || seed % 2) return LLVMFuzzerMutate(data, size, most);
    uint8_t *sizes = data + size - 16, *at = sizes - 8 * (1 + rand_r(&seed) % ((size - 16) / 8));
    double number = rand_r(&seed) % 2 ? odd[rand_r(&seed) % 9] : rand_r(&seed) % 12;
    int change = rand_r(&seed) % 8; /* 0 inserts the number, 1 removes one, and others overwrite */
    int step = change == 0 && size + 8 <= most ? 8 : change == 1 ? -8 : 0;
    uint64_t rule_size = ds_read_number(sizes + 8, 8) + (uint64_t)step;
    memmove(at + 8 + step, at + 8, (size_t)(data + size - at - 8));
    memcpy(sizes + step + 8, &rule_size, 8);
    if (step >= 0) memcpy(at, &number, 8);
    return size + (size_t)step;
}

static void use(const dsfast_model *model, const uint8_t *noise, size_t size) {
    int32_t n_workers = dsfast_n_workers(model), n_classes = dsfast_n_classes(model), code;
    size_t length;
    for (int32_t w = 0; w < n_workers; w++) {
        const char *name = dsfast_worker_name(model, w, &length);
        assert(!name[length]);
        assert(dsfast_find_worker(model, name, length, &code) || code == w);
    }
    double *scratch = malloc(sizeof(double) * dsfast_scratch_size(model));
    double *proba = malloc(sizeof(double) * (size_t)n_classes), ratings[34];
    int32_t workers[34], labels[34];
    for (size_t i = 0; i < 34; i++) {
        workers[i] = (int32_t)((size + i) % ((size_t)n_workers + 1)) - 1;
        labels[i] = n_classes ? (noise[i] + (int32_t)(i * i / 3)) % n_classes : 0;
        ratings[i] = noise[i] / 16.0;
    }
    for (size_t n = 0; n <= 34; n += 1 + n / 2) {
        dsfast_answer answer;
        dsfast_score_ratings(model, n, workers, ratings, &answer, NULL, scratch);
        if (dsfast_score(model, n, workers, labels, &answer, proba, scratch)) continue;
        assert(answer.label >= -1 && answer.label < n_classes);
        for (int32_t k = 0; k < n_classes; k++) assert(proba[k] >= 0 && proba[k] <= 1 + 1e-6);
    }
    free(scratch);
    free(proba);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *file = malloc(size + 32);
    memcpy(file, data, size);
    ds_sha256(file, size, file + size);
    dsfast_model *model;
    int status = dsfast_load_memory(file, size + 32, &model);
    free(file);
    assert((status == DSFAST_SUCCESS) == (model != NULL));
    if (model) use(model, data, size);
    dsfast_free(model);
    return 0;
}

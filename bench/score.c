/* Times libdsfast on tasks of five random labels. Prints the seconds to load the model, and for a
 * task: alone, in a batch, and from names. */
#include <libdsfast.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { N_TASKS = 50000, SIZE = 5, N_LABELS = N_TASKS * SIZE, N_ROUNDS = 20, N_LOADS = 3 };

static int32_t workers[N_LABELS], labels[N_LABELS];
static const char *worker_names[N_LABELS], *label_names[N_LABELS];
static size_t worker_lengths[N_LABELS], label_lengths[N_LABELS];
static int64_t indptr[N_TASKS + 1];
static dsfast_answer answers[N_TASKS];

/* Lowers *best to the seconds since the last call. */
static void lap(double *best) {
    static double last;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = time.tv_sec + 1e-9 * time.tv_nsec;
    if (best && now - last < *best) *best = now - last;
    last = now;
}

/* A request brings its own text, and does not point into the model's. */
static const char *copied(const char *text, size_t length) {
    return memcpy(malloc(length + 1), text, length);
}

int main(int argc, char **argv) {
    dsfast_model *model, *again;
    if (argc != 2 || dsfast_load(argv[1], &model)) return 1;
    double *scratch = malloc(sizeof(double) * dsfast_scratch_size(model));
    double *proba = malloc(sizeof(double) * N_TASKS * dsfast_n_classes(model));
    for (int i = 0; i < N_LABELS; i++) {
        workers[i] = rand() % dsfast_n_workers(model), labels[i] = rand() % dsfast_n_classes(model);
        worker_names[i] = dsfast_worker_name(model, workers[i], worker_lengths + i);
        label_names[i] = dsfast_class_name(model, labels[i], label_lengths + i);
        worker_names[i] = copied(worker_names[i], worker_lengths[i]);
        label_names[i] = copied(label_names[i], label_lengths[i]);
        indptr[i / SIZE + 1] = i + 1;
    }
    double best[4] = {1e9, 1e9, 1e9, 1e9};
    int failed = 0;
    for (int round = 0; round < N_ROUNDS; round++) {
        lap(NULL);
        if (round < N_LOADS) {
            failed |= dsfast_load(argv[1], &again);
            dsfast_free(again);
            lap(best);
        }
        for (int i = 0; i < N_LABELS; i += SIZE)
            failed |= dsfast_score(model, SIZE, workers + i, labels + i, answers, proba, scratch);
        lap(best + 1);
        failed |= dsfast_score_batch(model, N_TASKS, indptr, N_LABELS, workers, labels, answers,
                                     proba, scratch);
        lap(best + 2);
        for (int i = 0; i < N_LABELS; i += SIZE) {
            for (int j = i; j < i + SIZE; j++) {
                failed |= dsfast_find_worker(model, worker_names[j], worker_lengths[j], workers + j);
                failed |= dsfast_find_class(model, label_names[j], label_lengths[j], labels + j);
            }
            failed |= dsfast_score(model, SIZE, workers + i, labels + i, answers, proba, scratch);
        }
        lap(best + 3);
    }
    printf("%g %g %g %g\n", best[0], best[1] / N_TASKS, best[2] / N_TASKS, best[3] / N_TASKS);
    return failed;
}

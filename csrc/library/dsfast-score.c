/* dsfast-score MODEL WORKER=LABEL...  prints the task's label, a tab and its confidence. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <locale.h>
#include <windows.h>
#endif

#include "libdsfast.h"

static const char USAGE[] =
    "usage: dsfast-score MODEL [WORKER=LABEL]...\n"
    "Prints the label of the one task that has these labels, a tab and its confidence.\n";

/* A name must not move the cursor or add a column, so control characters go as \xNN. */
static void print_name(FILE *stream, const char *name, size_t length) {
    const unsigned char *byte = (const unsigned char *)name;
    for (size_t i = 0; i < length; i++) {
        int is_c1 = byte[i] == 0xc2 && i + 1 < length && byte[i + 1] >= 0x80 && byte[i + 1] < 0xa0;
        i += is_c1;
        fprintf(stream, is_c1 || byte[i] < 0x20 || byte[i] == 0x7f ? "\\x%02x" : "%c", byte[i]);
    }
}

/* Returns the exit status of a failure. */
static int complain(const char *subject, const char *message) {
    fputs("dsfast-score: ", stderr);
    print_name(stderr, subject, strlen(subject));
    fprintf(stderr, ": %s\n", message);
    return 1;
}

typedef struct {
    int32_t *workers, *labels;
    double *ratings;
    size_t size;
} task;

static int read_number(const char *text, const char *stop, double *number) {
    char *end;
    *number = strtod(text, &end);
    return end != text && end == stop && strspn(text, "0123456789+-.eE") >= (size_t)(stop - text);
}

static int read_rating(const char *text, double *rating) {
    return read_number(text, text + strlen(text), rating);
}

/* Whether the model takes any number, and each label is one. Otherwise they are names of classes. */
static int are_ratings(const dsfast_model *model, char **given, double *scratch) {
    dsfast_answer answer;
    double rating = 0;
    for (; *given; given++)
        if (!strchr(*given, '=') || !read_rating(strrchr(*given, '=') + 1, &rating)) return 0;
    return dsfast_score_ratings(model, 0, NULL, &rating, &answer, NULL, scratch) == DSFAST_SUCCESS;
}

/* By over half of the scale's range, where Python warns too. */
static int is_far_off_scale(const dsfast_model *model, double rating) {
    double low = INFINITY, high = -INFINITY, point;
    for (int32_t k = 0; k < dsfast_n_classes(model); k++) {
        if (!read_rating(dsfast_class_name(model, k, NULL), &point)) return 0;
        low = fmin(low, point), high = fmax(high, point);
    }
    return fabs(2 * rating - low - high) > 2 * (high - low);
}

/* Whether a known worker is this number, written another way: 7.0 for 7. */
static int has_lookalike(const dsfast_model *model, const char *name, const char *stop) {
    double given, known;
    if (!read_number(name, stop, &given) || !(fabs(given) < 0x1p53)) return 0;
    for (int32_t w = 0; w < dsfast_n_workers(model); w++)
        if (read_rating(dsfast_worker_name(model, w, NULL), &known) && known == given) return 1;
    return 0;
}

/* Either name may hold '=', so each is tried, and a known worker wins. Returns a fault, or NULL. */
static const char *add_label(const dsfast_model *model, const char *given, int is_rating,
                             task *to) {
    int best = 0, n_best = 0;
    const char *split = NULL;
    for (const char *sign = strchr(given, '='); sign; sign = strchr(sign + 1, '=')) {
        int32_t worker, label = 0;
        double rating = 0;
        int of_worker = dsfast_find_worker(model, given, (size_t)(sign - given), &worker);
        int of_label = is_rating ? 0 : dsfast_find_class(model, sign + 1, strlen(sign + 1), &label);
        if (of_label == DSFAST_ERROR_UNKNOWN_NAME || (is_rating && !read_rating(sign + 1, &rating)))
            continue;
        if (of_worker == DSFAST_ERROR_AMBIGUOUS_NAME || of_label == DSFAST_ERROR_AMBIGUOUS_NAME)
            return dsfast_status_message(DSFAST_ERROR_AMBIGUOUS_NAME);
        int rank = of_worker == DSFAST_SUCCESS ? 2 : 1;
        n_best = rank > best ? 1 : n_best + (rank == best);
        if (rank <= best) continue;
        best = rank, split = sign;
        to->workers[to->size] = worker, to->labels[to->size] = label,
        to->ratings[to->size] = rating;
    }
    if (!strchr(given, '=')) return "expected WORKER=LABEL";
    if (n_best > 1) return "it splits into a worker and a label in more than one way";
    if (!n_best) return "the label is not among the model's classes";
    if (best == 1 && has_lookalike(model, given, split))
        return "this worker is new, but the model knows the same number written another way";
    if (is_rating && is_far_off_scale(model, to->ratings[to->size]))
        complain(given, "note: this rating is far outside the model's scale");
    if (best == 1)
        complain(given, "note: this worker is new to the model, and counts as a typical one");
    to->size++;
    return NULL;
}

static int answer_task(const dsfast_model *model, char **given, task *labels, double *scratch) {
    int is_rating = are_ratings(model, given, scratch), status;
    for (; *given; given++) {
        const char *fault = add_label(model, *given, is_rating, labels);
        if (fault) return complain(*given, fault);
    }
    dsfast_answer answer;
    if (is_rating)
        status = dsfast_score_ratings(model, labels->size, labels->workers, labels->ratings,
                                      &answer, NULL, scratch);
    else
        status = dsfast_score(model, labels->size, labels->workers, labels->labels, &answer, NULL,
                              scratch);
    if (status != DSFAST_SUCCESS) return complain("cannot score", dsfast_status_message(status));
    if (answer.label == DSFAST_NO_LABEL)
        return complain("cannot score", "give at least one WORKER=LABEL");
    if (answer.tied) complain("note", "another class is as likely");
    size_t length;
    const char *name = dsfast_class_name(model, answer.label, &length);
    print_name(stdout, name, length);
    printf("\t%.15g\n", answer.confidence);
    return fflush(stdout) ? complain("cannot write", strerror(errno)) : 0;
}

static int run(int argc, char **argv) {
    if (argc < 2) return fputs(USAGE, stderr), 2;
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) return fputs(USAGE, stdout), 0;
    if (!strcmp(argv[1], "--version")) return puts("dsfast-score " DSFAST_VERSION), 0;
    dsfast_model *model;
    int status = dsfast_load(argv[1], &model);
    if (status != DSFAST_SUCCESS)
        return complain(argv[1], status == DSFAST_ERROR_READ ? strerror(errno)
                                                             : dsfast_status_message(status));
    size_t most = (size_t)argc;
    int32_t *codes = calloc(2 * most, sizeof *codes);
    double *numbers = calloc(most + dsfast_scratch_size(model), sizeof *numbers);
    if (codes && numbers) {
        task labels = {codes, codes + most, numbers, 0};
        status = answer_task(model, argv + 2, &labels, numbers + most);
    } else {
        status = complain("cannot score", dsfast_status_message(DSFAST_ERROR_MEMORY));
    }
    free(codes);
    free(numbers);
    dsfast_free(model);
    return status;
}

#ifdef _WIN32
/* A model's names are UTF-8. main's arguments would be in a code page, with the nearest letter in
   place of any that it lacks, so that one worker could turn into another. */
int wmain(int argc, wchar_t **wide) {
    setlocale(LC_CTYPE, ".UTF8"); /* for a console */
    char **argv = calloc((size_t)argc + 1, sizeof *argv);
    for (int i = 0; i < argc; i++) {
        int room = 3 * (int)wcslen(wide[i]) + 1;
        if (!argv || !(argv[i] = malloc((size_t)room)))
            return complain("cannot score", dsfast_status_message(DSFAST_ERROR_MEMORY));
        if (!WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide[i], -1, argv[i], room, 0, 0))
            return complain("cannot score", "an argument is not valid Unicode");
    }
    return run(argc, argv);
}
#else
int main(int argc, char **argv) { return run(argc, argv); }
#endif

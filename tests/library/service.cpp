// A service in small: threads share a model, and scoring allocates nothing.
// It is linked with --wrap, so that the library's calls of the allocator pass through here.
#include <libdsfast.h>

#include <atomic>
#include <cstdio>
#include <thread>
#include <vector>

static std::atomic<int> n_allocations;

extern "C" {
void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void *, size_t);
void *__wrap_malloc(size_t size) { return n_allocations++, __real_malloc(size); }
void *__wrap_calloc(size_t n, size_t size) { return n_allocations++, __real_calloc(n, size); }
void *__wrap_realloc(void *old, size_t size) { return n_allocations++, __real_realloc(old, size); }
}

// The sum of the confidences of many tasks, or -1 after an error.
static double score_many(const dsfast_model *model) {
    std::vector<double> scratch(dsfast_scratch_size(model));
    std::vector<int32_t> workers, labels;
    for (int i = 0; i < 1300; i++) {
        workers.push_back(i * 7 % (dsfast_n_workers(model) + 1) - 1);
        labels.push_back(i * i % 11 % dsfast_n_classes(model));
    }
    double sum = 0;
    for (int t = 0; t < 20000; t++) {
        dsfast_answer answer;
        int at = t % 1000, size = t % 100 ? t % 7 : 300;
        if (dsfast_score(model, size, &workers[at], &labels[at], &answer, nullptr, scratch.data()))
            return -1;
        sum += answer.confidence;
    }
    return sum;
}

int main(int, char **argv) {
    dsfast_model *model;
    if (dsfast_version() != DSFAST_VERSION_NUMBER || dsfast_load(argv[1], &model)) return 1;
    int in_loading = n_allocations;
    double alone = score_many(model);
    std::atomic<int> n_equal{0};
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++) threads.emplace_back([&] { n_equal += score_many(model) == alone; });
    for (auto &thread : threads) thread.join();
    std::printf("%d %d %d %f\n", in_loading, n_allocations - in_loading, n_equal.load(), alone);
    dsfast_free(model);
}

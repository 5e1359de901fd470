/* Reading a scoring rule. Every size and index is checked here, so that score.c checks none. */
#include "rule.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "posterior.h"

#define MOST_CODES (INT32_MAX - 1)

typedef struct {
    ds_rule *rule;
    const double *next, *end;
    int status; /* after a fault, nothing more is read */
    int has_sources;
} reader;

static int require(reader *in, int condition) {
    if (!condition && in->status == DS_OPENED) in->status = DS_DAMAGED;
    return in->status == DS_OPENED;
}

static int is_whole(double x, double low, double high) {
    return x >= low && x <= high && x == floor(x);
}

/* The length of the next array, or 0 after a fault. */
static int64_t next_length(reader *in) {
    ptrdiff_t left = in->end - in->next;
    if (!require(in, left > 0 && is_whole(*in->next, 0, (double)(left - 1)))) return 0;
    return (int64_t)*in->next;
}

/* The next array, which must have this size and range. NULL after a fault. */
static const double *take(reader *in, int64_t size, double low, double high) {
    if (!require(in, next_length(in) == size)) return NULL;
    const double *values = in->next + 1;
    int fits = 1;
    for (int64_t i = 0; i < size; i++) fits &= values[i] >= low && values[i] <= high;
    in->next = values + size;
    return require(in, fits) ? values : NULL;
}

static const double *take_optional(reader *in, int64_t size, double low, double high) {
    if (next_length(in)) return take(in, size, low, high);
    take(in, 0, low, high);
    return NULL;
}

static void *allocate(reader *in, int64_t count, size_t size) {
    if (in->status != DS_OPENED) return NULL;
    void *memory = (uint64_t)count < SIZE_MAX / size ? malloc((size_t)count * size + 1) : NULL;
    if (!memory) in->status = DS_NO_MEMORY;
    return memory;
}

static double largest(const double *x, int64_t size, double least) {
    for (int64_t i = 0; i < size; i++) least = fabs(x[i]) > least ? fabs(x[i]) : least;
    return least;
}

static void write_exps(double *out, const double *logs, int64_t size) {
    for (int64_t i = 0; i < size; i++) out[i] = exp(logs[i]);
}

/* Makes room for the factors, unless not even one label can be multiplied in. */
static int begin_factors(reader *in, ds_node *node, const double *log_prior, int64_t n_states,
                         double largest_log, int64_t n_factors) {
    double n_labels = (460 - largest(log_prior, n_states, 0)) / fmax(largest_log, 1e-3);
    if (!(n_labels >= 1)) return 0; /* it is NaN with a zero in both the prior and the table */
    if (!(node->factors = allocate(in, n_states + n_factors, sizeof(double)))) return 0;
    node->direct = (ptrdiff_t)n_labels;
    write_exps(node->factors, log_prior, n_states);
    return 1;
}

static void read_vote(reader *in, ds_node *node) {
    int64_t n_classes = in->rule->n_classes, n_rows = in->rule->n_workers + 1;
    const double *log_prior = take_optional(in, n_classes, -DS_LARGE, DS_LARGE);
    double low = log_prior ? -DS_LARGE : 0, high = log_prior ? DS_LARGE : DBL_MAX;
    const double *by_worker = take(in, n_rows, low, high);
    const double *by_pair = take_optional(in, in->rule->n_pairs, low, high);
    node->vote.log_prior = log_prior, node->vote.by_worker = by_worker;
    node->vote.by_pair = by_pair;
    if (in->status != DS_OPENED || !log_prior) return;
    int64_t n_pairs = by_pair ? in->rule->n_pairs : 0;
    double largest_log = largest(by_pair, n_pairs, largest(by_worker, n_rows, 0));
    if (begin_factors(in, node, log_prior, n_classes, largest_log, n_rows + n_pairs)) {
        write_exps(node->factors + n_classes, by_worker, n_rows);
        write_exps(node->factors + n_classes + n_rows, by_pair, n_pairs);
    }
}

static void read_table(reader *in, ds_node *node) {
    int64_t n_classes = in->rule->n_classes, n_rows = in->rule->n_workers + 1;
    int64_t n_states = next_length(in);
    if (!require(in, n_classes && n_states && n_states <= MOST_CODES && n_states % n_classes == 0))
        return;
    int64_t n_seen = in->rule->n_pairs * n_states;
    node->table.n_states = (ptrdiff_t)n_states;
    node->table.log_prior = take(in, n_states, -INFINITY, DS_LARGE);
    node->table.seen = take(in, n_seen, -INFINITY, DS_LARGE);
    node->table.right = take(in, n_rows * n_states, -INFINITY, DS_LARGE);
    node->table.wrong = take(in, n_rows * n_states, -INFINITY, DS_LARGE);
    node->table.spread = take(in, n_classes * n_states, -INFINITY, DS_LARGE);
    node->table.skew = take_optional(in, n_rows * n_classes, 0, DS_LARGE);
    node->table.worker_prior = take_optional(in, n_rows * n_states, DBL_MIN, DS_LARGE);
    int is_tempered = node > in->rule->nodes && node[-1].kind == DS_TEMPER; /* which adds logs */
    if (in->status != DS_OPENED || node->table.worker_prior || is_tempered) return;
    double largest_log = largest(node->table.seen, n_seen, 0);
    if (begin_factors(in, node, node->table.log_prior, n_states, largest_log, n_seen))
        write_exps(node->factors + n_states, node->table.seen, n_seen);
}

static void read_ratings(reader *in, ds_node *node) {
    int64_t n_rows = in->rule->n_workers + 1;
    const ds_score_prior *prior = (const ds_score_prior *)take(in, 7, -DBL_MAX, DBL_MAX);
    const ds_rater *raters = (const ds_rater *)take(in, 3 * n_rows, -DS_LARGE, DS_LARGE);
    if (!require(in, in->rule->scale != NULL)) return;
    require(in, prior->unit > 0 && prior->precision > 0 && prior->spread >= 0);
    require(in, prior->low <= prior->high);
    for (int64_t w = 0; w < n_rows; w++) require(in, raters[w].precision >= 0);
    node->ratings.prior = prior, node->ratings.raters = raters;
}

static void read_groups(reader *in, ds_node *node) {
    int64_t n_rows = in->rule->n_workers + 1;
    const double *group = node->group.of_worker = take(in, n_rows, 0, (double)n_rows);
    if (!group) return;
    for (int64_t w = 0; w < n_rows; w++) require(in, group[w] == floor(group[w]));
    node->group.size = (ptrdiff_t)largest(group, n_rows, 0) + 1;
    if (node->kind == DS_SOURCES) node->group.worth = take(in, node->group.size, 1, DS_LARGE);
}

static ds_tempering read_tempering(reader *in, const double *head) {
    require(in, head[1] >= 0 && head[3] >= 0 && head[4] >= 0 && head[3] + head[4] <= 1 + 1e-9);
    return (ds_tempering){head[1], head[2], head[3], head[4]};
}

static void read_guess(reader *in, ds_node *node) {
    int64_t n_classes = in->rule->n_classes;
    node->temper.guess = take(in, n_classes, DBL_MIN, 1);
    node->factors = allocate(in, DS_FEW_VOTES * n_classes, sizeof(double));
    for (int64_t i = 0; node->factors && i < DS_FEW_VOTES * n_classes; i++)
        node->factors[i] = log((double)(i / n_classes) + node->temper.guess[i % n_classes]);
}

/* The starts of the rows, and their rising classes. A negative `size` allows any number. */
static ds_sparse read_columns(reader *in, int64_t n_rows, int64_t size) {
    ds_sparse table = {take(in, n_rows + 1, 0, MOST_CODES), NULL, NULL};
    if (!table.starts) return table;
    if (size < 0) size = (int64_t)table.starts[n_rows];
    table.columns = take(in, size, 0, (double)(in->rule->n_classes - 1));
    require(in, table.starts[0] == 0 && table.starts[n_rows] == (double)size);
    for (int64_t row = 0; row < n_rows; row++) {
        if (!require(in, is_whole(table.starts[row + 1], table.starts[row], (double)size))) break;
        double least = 0;
        for (int64_t i = (int64_t)table.starts[row]; i < (int64_t)table.starts[row + 1]; i++) {
            require(in, is_whole(table.columns[i], least, MOST_CODES));
            least = table.columns[i] + 1;
        }
    }
    return table;
}

static int64_t size_of(const reader *in, ds_sparse table, int64_t n_rows) {
    return in->status == DS_OPENED ? (int64_t)table.starts[n_rows] : 0;
}

static ds_sparse read_sparse(reader *in, int64_t n_rows) {
    ds_sparse table = read_columns(in, n_rows, -1);
    table.values = take(in, size_of(in, table, n_rows), 0, DS_LARGE);
    return table;
}

static void read_listed(reader *in, ds_node *node) {
    int64_t n_classes = in->rule->n_classes, n_rows = in->rule->n_workers + 1;
    const double *source = node->listed.source = take(in, n_rows, 0, (double)(n_rows - 1));
    for (int64_t w = 0; source && w < n_rows; w++) require(in, source[w] == floor(source[w]));
    ds_crowd *crowd = &node->listed.crowd;
    require(in, (crowd->n_classes = (ptrdiff_t)n_classes) > 0);
    crowd->strengths = (const ds_strengths *)take(in, 4, DBL_MIN, DS_LARGE);
    crowd->classes = (const ds_class *)take(in, 7 * n_classes, 0, DS_LARGE);
    crowd->sources = (const ds_source *)take(in, 5 * n_rows, 0, DS_LARGE);
    node->listed.errors = read_sparse(in, n_rows);
    node->listed.n_pairs = (ptrdiff_t)size_of(in, node->listed.errors, n_rows);
    node->listed.counts = read_sparse(in, node->listed.n_pairs);
    node->listed.met = read_sparse(in, n_rows);
    node->listed.confused = read_sparse(in, n_classes);
    node->listed.hints = read_sparse(in, n_classes + node->listed.n_pairs);
}

/* Reads a node and those below it. Returns the doubles of scratch that it needs. */
static int64_t read_node(reader *in, const ds_node **place) {
    static const int n_settings[] = {
        [DS_MIX] = 1, [DS_BLEND] = 4, [DS_CORRECT] = 2, [DS_TEMPER] = 4, [DS_LISTED] = 4};
    ds_rule *rule = in->rule;
    int64_t n_classes = rule->n_classes, n_rows = rule->n_workers + 1, size = next_length(in);
    const double *head = take(in, size, -DS_LARGE, DS_LARGE);
    if (!require(in, head && size > 0 && is_whole(head[0], DS_VOTE, DS_LISTED) &&
                         size == 1 + n_settings[(int)head[0]] && rule->n_nodes < DS_MOST_NODES))
        return 0;
    ds_node *node = &rule->nodes[rule->n_nodes++];
    *place = node;
    int64_t first, second;
    switch (node->kind = (int)head[0]) {
    case DS_VOTE:
        read_vote(in, node);
        return 0;
    case DS_TABLE:
        read_table(in, node);
        return 4 * (int64_t)node->table.n_states; /* a probability and a ds_product */
    case DS_RATINGS:
        read_ratings(in, node);
        return 2;
    case DS_MIX:
        node->mix.share = head[1];
        require(in, head[1] >= 0 && head[1] <= 1);
        first = read_node(in, &node->first);
        second = n_classes + read_node(in, &node->second);
        return first > second ? first : second;
    case DS_BLEND:
        node->blend.model_power = head[1], node->blend.vote_power = head[2];
        node->blend.smoothing = head[3], node->blend.floor = head[4];
        require(in, head[3] >= 0 && head[3] <= 1 && head[4] >= DS_SMALL);
        node->blend.weight = take(in, n_rows, 0, DS_LARGE);
        first = read_node(in, &node->first);
        return first > n_classes ? first : n_classes;
    case DS_GROUP:
    case DS_SOURCES:
        /* At most one may use the scratch for named new workers. */
        require(in, node->kind == DS_GROUP || !in->has_sources++);
        read_groups(in, node);
        return node->group.size + read_node(in, &node->first);
    case DS_TEMPER:
        node->temper.by = read_tempering(in, head);
        read_guess(in, node);
        first = read_node(in, &node->first);
        if (require(in, node->first && node->first->kind == DS_TABLE))
            require(in, node->first->table.n_states == n_classes &&
                            !node->first->table.worker_prior);
        return first;
    case DS_LISTED:
        node->listed.by = read_tempering(in, head);
        read_listed(in, node);
        return n_classes * (int64_t)(1 + (sizeof(ds_voted) + sizeof(double) - 1) / sizeof(double));
    default:
        node->correct.power = head[1], node->correct.floor = head[2];
        require(in, head[2] >= DS_SMALL);
        node->correct.mixing = take_optional(in, n_classes * n_classes, -DS_LARGE, DS_LARGE);
        node->correct.trust = take(in, n_rows, -DS_LARGE, DS_LARGE);
        node->correct.bias = take(in, rule->n_pairs * n_classes, -DS_LARGE, DS_LARGE);
        return n_classes + read_node(in, &node->first);
    }
}

static void read_pairs(reader *in) {
    ds_rule *rule = in->rule;
    int64_t n_workers = rule->n_workers, n_classes = rule->n_classes, n_pairs = rule->n_pairs;
    ds_sparse pairs = rule->pairs = read_columns(in, n_workers, n_pairs);
    int64_t n_cells = (n_workers + 1) * n_classes;
    if (n_cells > 8 * (n_pairs + n_workers) + 4096) return;
    if (!(rule->pair_of = allocate(in, n_cells, sizeof(int32_t)))) return;
    memset(rule->pair_of, -1, (size_t)n_cells * sizeof(int32_t));
    for (int64_t w = 0; w < n_workers; w++)
        for (int32_t pair = (int32_t)pairs.starts[w]; pair < pairs.starts[w + 1]; pair++)
            rule->pair_of[w * n_classes + (int64_t)pairs.columns[pair]] = pair;
}

int ds_open_rule(ds_rule *rule, const double *values, ptrdiff_t size) {
    memset(rule, 0, sizeof *rule);
    reader in = {rule, values, values + size, DS_OPENED, 0};
    const double *head = take(&in, 4, 0, MOST_CODES);
    for (int i = 0; head && i < 4; i++) require(&in, is_whole(head[i], 0, i < 3 ? MOST_CODES : 1));
    if (in.status != DS_OPENED) return in.status;
    rule->n_classes = (ptrdiff_t)head[0], rule->n_workers = (ptrdiff_t)head[1];
    rule->n_pairs = (ptrdiff_t)head[2], rule->takes_numbers = (int)head[3];
    read_pairs(&in);
    rule->scale = take_optional(&in, rule->n_classes, -DS_LARGE, DS_LARGE);
    rule->silent = take_optional(&in, rule->n_classes, 0, 1 + 1e-9);
    require(&in, rule->scale || !rule->takes_numbers);
    const ds_node *root;
    int64_t n_scratch = read_node(&in, &root);
    if (in.status == DS_OPENED && root->kind == DS_SOURCES && root->first->kind == DS_LISTED)
        rule->listed = root->first;
    require(&in, in.next == in.end && n_scratch <= (int64_t)(PTRDIFF_MAX / 16));
    rule->n_scratch = (ptrdiff_t)n_scratch;
    return in.status;
}

void ds_close_rule(ds_rule *rule) {
    for (ptrdiff_t i = 0; i < rule->n_nodes; i++) free(rule->nodes[i].factors);
    free(rule->pair_of);
    memset(rule, 0, sizeof *rule);
}

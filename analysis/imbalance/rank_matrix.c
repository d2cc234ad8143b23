#include "analysis/imbalance/rank_matrix.h"

#include "base/cancel.h"

/* The spread of a regrouped bucket, as it is being found. */
typedef struct {
    pc_summary summary;
    pc_u256 squares;
    pc_value sum;
    size_t counted; /* how many ranks of the population */
} running_spread;

static inline void add_value(pc_rank_matrix *m, uint32_t bucket, pc_value value) {
    m->touched.items[m->touched.len] = bucket;
    m->touched.len += !m->is_touched[bucket];
    m->is_touched[bucket] = true;
    m->values[bucket] += value;
}

/* A rank's largest values are by function, even where it had call paths. */
static bool add_slice(void *context, const pc_slice *slice, pc_error *err) {
    (void)err;
    pc_rank_matrix *m = context;
    bool is_by_node = slice->key.kind == PC_OF_NODES;
    const uint32_t *buckets = is_by_node                   ? m->attribution.of_node
                              : pc_rank_is_inexact(m->row) ? m->only_bucket
                                                           : m->attribution.home;
    for (size_t i = 0; i < slice->len; i++)
        if (buckets[slice->ids[i]] != PC_NONE)
            add_value(m, buckets[slice->ids[i]], slice->values[i]);
    return true;
}

bool pc_rank_matrix_look_up(pc_rank_matrix *matrix, size_t index, pc_error *err) {
    while (matrix->touched.len) {
        uint32_t bucket = matrix->touched.items[--matrix->touched.len];
        matrix->is_touched[bucket] = false;
        matrix->values[bucket] = 0;
    }
    matrix->row = matrix->ranks[index].row;
    matrix->scan.context = matrix;
    return pc_store_scan(&matrix->profile->store, matrix->row, &matrix->scan, err);
}

bool pc_rank_matrix_knows(const pc_rank_matrix *matrix, const pc_bucket *bucket) {
    if (!pc_rank_is_inexact(matrix->row) || bucket->is_complete)
        return true;
    if (bucket->regrouped)
        return false;
    return matrix->is_touched[bucket - matrix->attribution.list.items] ||
           (bucket->has_spread && !pc_rankset_has(bucket->spread.ranks, matrix->row->number));
}

static void add_to_spread(const pc_rank_matrix *m, running_spread *t, pc_value value) {
    bool is_first = t->counted == 0;
    uint32_t rank = m->ranks[t->counted++].row->number;
    if (is_first || value < t->summary.min) {
        t->summary.min = value;
        t->summary.min_rank = rank;
    }
    if (is_first || value > t->summary.max) {
        t->summary.max = value;
        t->summary.max_rank = rank;
    }
    pc_u256_add(&t->squares, pc_u256_square(value));
    t->sum += value;
}

/* Counts the ranks before `end` as zero. Only the first of them can hold a minimum or a maximum. */
static void add_zeros_until(const pc_rank_matrix *m, running_spread *t, size_t end) {
    if (t->counted < end)
        add_to_spread(m, t, 0);
    t->counted = end;
}

static void set_spread(pc_rank_matrix *m, pc_bucket *bucket, running_spread *t) {
    bucket->is_complete = !m->approximate || t->sum == bucket->stat.self;
    if (!bucket->regrouped) {
        bucket->has_spread = pc_profile_spread(m->profile, m->population, m->metric, PC_BY_FUNCTION,
                                               bucket->frame, bucket->stat.self, &bucket->spread);
        return;
    }
    add_zeros_until(m, t, m->population.count);
    t->summary.mean = (double)bucket->stat.self / (double)m->population.count;
    t->summary.deviation = pc_u256_deviation(t->squares, t->sum, m->population.count);
    t->summary.ranks = &m->profile->ranks;
    pc_summary function;
    if (pc_profile_spread(m->profile, m->population, m->metric, PC_BY_FUNCTION, bucket->frame, 0,
                          &function))
        t->summary.ranks = function.ranks;
    bucket->spread = t->summary;
    bucket->has_spread = bucket->is_complete;
}

/* A filter on ranks that were already added up changes the sums, but not the rows. */
static bool totals_are_stale(const pc_rank_matrix *m) {
    pc_value sum = 0;
    for (size_t i = 0; i < m->population.count; i++)
        sum += m->ranks[i].total;
    return sum != pc_values_total(&m->profile->values, m->metric);
}

static void add_rank(pc_rank_matrix *m, size_t index, bool recount, running_spread *spreads) {
    pc_rank_times *rank = &m->ranks[index];
    if (recount)
        rank->total = 0;
    for (size_t n = 0; n < m->touched.len; n++) {
        uint32_t at = m->touched.items[n];
        const pc_bucket *bucket = &m->attribution.list.items[at];
        if (recount)
            rank->total += m->values[at];
        if (bucket->waits)
            rank->waiting += m->values[at];
        if (bucket->regrouped) {
            add_zeros_until(m, &spreads[at], index);
            add_to_spread(m, &spreads[at], m->values[at]);
        } else if (m->approximate) {
            spreads[at].sum += m->values[at];
        }
    }
}

static bool add_up(pc_rank_matrix *m, pc_error *err) {
    size_t count = m->attribution.list.len;
    running_spread *spreads = PC_NEW_ARRAY(running_spread, count);
    if (!spreads)
        return pc_fail_nomem(err);
    bool recount = totals_are_stale(m);
    for (size_t i = 0; i < m->population.count; i++)
        m->approximate |= pc_rank_is_inexact(m->ranks[i].row);
    bool ok = true;
    for (size_t i = 0; ok && i < m->population.count; i++)
        if ((ok = pc_may_continue(err) && pc_rank_matrix_look_up(m, i, err)))
            add_rank(m, i, recount, spreads);
    for (size_t at = 0; ok && m->population.count && at < count; at++)
        set_spread(m, &m->attribution.list.items[at], &spreads[at]);
    free(spreads);
    return ok;
}

static bool mark_unknown_waiting(pc_rank_matrix *m, pc_error *err) {
    for (size_t i = 0; i < m->population.count; i++) {
        if (!pc_rank_is_inexact(m->ranks[i].row))
            continue;
        if (!pc_rank_matrix_look_up(m, i, err))
            return false;
        for (size_t at = 0; at < m->attribution.list.len; at++) {
            const pc_bucket *bucket = &m->attribution.list.items[at];
            m->ranks[i].may_wait_more |= bucket->waits && !pc_rank_matrix_knows(m, bucket);
        }
    }
    return true;
}

static void find_only_buckets(pc_rank_matrix *m) {
    const pc_attribution *a = &m->attribution;
    const pc_dictionary *dictionary = &m->profile->dictionary;
    for (uint32_t frame = 0; frame < dictionary->frames.len; frame++)
        m->only_bucket[frame] = a->home[frame];
    /* Here `is_touched` tells, by home bucket, whether a part of the function has been met. */
    for (size_t slot = 0; slot < m->profile->values.functions.len; slot++)
        m->is_touched[a->home[m->profile->values.functions.ids[slot]]] = true;
    for (uint32_t node = PC_ROOT + 1; node < dictionary->nodes.len; node++) {
        uint32_t frame = dictionary->nodes.items[node].frame;
        if (!a->node_self[node])
            continue;
        bool is_first = !m->is_touched[a->home[frame]];
        bool agrees = is_first || m->only_bucket[frame] == a->of_node[node];
        m->only_bucket[frame] = agrees ? a->of_node[node] : PC_NONE;
        m->is_touched[a->home[frame]] = true;
    }
    memset(m->is_touched, 0, a->list.len * sizeof *m->is_touched);
}

bool pc_rank_matrix_init(pc_rank_matrix *matrix, const pc_profile *profile, const char *metric,
                         const pc_wait_rules *rules, pc_error *err) {
    *matrix = (pc_rank_matrix){.profile = profile};
    if (!pc_profile_choose_metric(profile, metric, &matrix->metric, err) ||
        !pc_call_graph_init_functions(&matrix->graph, profile, matrix->metric, err) ||
        !pc_attribution_init(&matrix->attribution, profile, matrix->metric, &matrix->graph, rules,
                             err))
        return false;
    matrix->population = pc_profile_population(profile, matrix->metric);
    matrix->ranks = PC_NEW_ARRAY(pc_rank_times, matrix->population.count);
    matrix->values = PC_NEW_ARRAY(pc_value, matrix->attribution.list.len);
    matrix->only_bucket = PC_NEW_ARRAY(uint32_t, profile->dictionary.frames.len);
    matrix->is_touched = PC_NEW_ARRAY(bool, matrix->attribution.list.len);
    if (!matrix->ranks || !matrix->values || !matrix->only_bucket || !matrix->is_touched ||
        !PC_RESERVE(matrix->touched, matrix->attribution.list.len + 1))
        return pc_fail_nomem(err);
    matrix->scan = (pc_scan){PC_SCAN_SELF, matrix->metric, add_slice};
    const pc_rank *row = profile->rows.items;
    for (size_t len = 0; len < matrix->population.count; row++)
        if (pc_population_has(profile, matrix->population, row))
            matrix->ranks[len++] = (pc_rank_times){row, pc_rank_total(row, matrix->metric), 0};
    find_only_buckets(matrix);
    return add_up(matrix, err) && mark_unknown_waiting(matrix, err);
}

void pc_rank_matrix_free(pc_rank_matrix *matrix) {
    pc_call_graph_free(&matrix->graph);
    pc_attribution_free(&matrix->attribution);
    free(matrix->ranks);
    free(matrix->values);
    free(matrix->only_bucket);
    free(matrix->is_touched);
    free(matrix->touched.items);
    pc_scan_free(&matrix->scan);
    *matrix = (pc_rank_matrix){0};
}

bool pc_rank_matrix_require(const pc_profile *profile, size_t fewest, const char *command,
                            pc_error *err) {
    if (pc_profile_population(profile, PC_NONE).count >= fewest)
        return true;
    return pc_fail(err, PC_ERR_UNSUPPORTED,
                   "%s, so there is no per-rank data to compare. Give the ranks' own dumps: "
                   "profconcat %s 'prof.%%d'. Or merge them into a format that keeps ranks apart: "
                   "profconcat 'prof.%%d' -o job.pcprof",
                   profile->values.traits & PC_UNATTRIBUTED
                       ? "the input holds ranks that are already added up"
                       : "the input is one rank, or one file in which ranks are already added up",
                   command);
}

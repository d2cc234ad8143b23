#include "analysis/imbalance/rank_matrix.h"

#include "base/cancel.h"
#include "merge/annotations.h"

/* The spread of a regrouped bucket, as it is being found. */
typedef struct {
    pc_spread_summary summary;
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

/* The whole rank's values count, less the blocked time of the units that are helpers. */
static bool add_clock_slice(void *context, const pc_slice *slice, pc_error *err) {
    (void)err;
    pc_rank_matrix *m = context;
    const pc_attribution *a = &m->attribution;
    bool is_helper = pc_job_times_is_helper(&m->times, m->place, slice->key.unit);
    if (slice->key.kind != PC_OF_NODES || (slice->key.unit != PC_NONE && !is_helper))
        return true;
    pc_clock_signs signs = pc_clocks_signs(&m->times.clocks, slice->key.metric);
    int all = signs.running + signs.blocked + signs.ready;
    for (size_t i = 0; i < slice->len; i++) {
        uint32_t node = slice->ids[i];
        if (node == PC_ROOT)
            continue;
        pc_value value = is_helper ? -slice->values[i] : slice->values[i];
        pc_wait_kind kind = a->list.items[a->of_node[node]].kind;
        if (kind != PC_WORKS) {
            const uint32_t *buckets = kind == PC_WAITS_ON_ITS_OWN ? a->blocked_of_node : a->of_node;
            add_value(m, buckets[node], all * value);
            continue;
        }
        if (!is_helper)
            add_value(m, a->of_node[node], signs.running * value);
        if (signs.blocked && a->blocked_of_node[node] != PC_NONE)
            add_value(m, a->blocked_of_node[node], value);
    }
    return true;
}

static bool look_up(pc_rank_matrix *matrix, size_t index, pc_error *err) {
    while (matrix->touched.len) {
        uint32_t bucket = matrix->touched.items[--matrix->touched.len];
        matrix->is_touched[bucket] = false;
        matrix->values[bucket] = 0;
    }
    matrix->row = matrix->ranks[index].row;
    matrix->place = index;
    matrix->scan.context = matrix;
    return pc_clocks_scan(&matrix->times.clocks, matrix->profile, matrix->row, &matrix->scan, err);
}

bool pc_rank_matrix_select(pc_rank_matrix *matrix, pc_bucket_test *is_needed, const void *context,
                           pc_error *err) {
    const pc_profile *profile = matrix->profile;
    if (!profile->store.source || matrix->needs_all)
        return pc_store_fetch(&profile->store, NULL, err);
    const pc_attribution *a = &matrix->attribution;
    const pc_id_counts counts = pc_id_counts_of(&profile->dictionary);
    const uint32_t *const buckets[] = {[PC_OF_FRAMES] = a->home, [PC_OF_NODES] = a->of_node};
    pc_id_selection selection = {0};
    bool ok = true;
    for (size_t kind = 0; kind < PC_COUNT(buckets); kind++)
        for (uint32_t id = 0; ok && id < counts.ids[kind]; id++)
            if (buckets[kind][id] != PC_NONE &&
                is_needed(&a->list.items[buckets[kind][id]], context))
                ok = pc_rankset_add(&selection.ids[kind], id);
    ok = ok ? pc_store_fetch(&profile->store, &selection, err) : pc_fail_nomem(err);
    pc_id_selection_free(&selection);
    return ok;
}

bool pc_rank_matrix_look_up_selected(pc_rank_matrix *matrix, size_t index, pc_error *err) {
    matrix->scan.has_selected = true;
    bool ok = look_up(matrix, index, err);
    matrix->scan.has_selected = false;
    return ok;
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
    if (pc_clocks_are_known(&m->times.clocks)) {
        bucket->stat.self = t->sum;
        bucket->in_use = t->sum;
    }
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
    pc_spread_summary function;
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
    pc_value work = 0;
    if (recount)
        rank->total = 0;
    for (size_t n = 0; n < m->touched.len; n++) {
        uint32_t at = m->touched.items[n];
        const pc_bucket *bucket = &m->attribution.list.items[at];
        if (recount)
            rank->total += m->values[at];
        if (bucket->waits)
            rank->in_waits += m->values[at];
        else
            work += m->values[at];
        if (bucket->regrouped) {
            add_zeros_until(m, &spreads[at], index);
            add_to_spread(m, &spreads[at], m->values[at]);
        } else if (m->approximate) {
            spreads[at].sum += m->values[at];
        }
    }
    rank->work = pc_clocks_are_known(&m->times.clocks) ? work : rank->total - rank->in_waits;
}

/* The profile has the spreads of the other buckets, and their sum is the rest of a rank's total. */
static bool is_added_up(const pc_bucket *bucket, const void *context) {
    (void)context;
    return bucket->waits || bucket->regrouped;
}

static bool add_up(pc_rank_matrix *m, pc_error *err) {
    size_t count = m->attribution.list.len;
    running_spread *spreads = PC_NEW_ARRAY(running_spread, count);
    if (!spreads)
        return pc_fail_nomem(err);
    bool recount = totals_are_stale(m);
    for (size_t i = 0; i < m->population.count; i++)
        m->approximate |= pc_rank_is_inexact(m->ranks[i].row);
    m->needs_all = recount || m->approximate || pc_clocks_are_known(&m->times.clocks);
    bool ok = pc_rank_matrix_select(m, is_added_up, NULL, err);
    for (size_t i = 0; ok && i < m->population.count; i++)
        if ((ok = pc_may_continue(err) && pc_rank_matrix_look_up_selected(m, i, err)))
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
        if (!look_up(m, i, err))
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

static bool has_units(const pc_profile *profile) {
    for (size_t i = 0; i < profile->rows.len; i++)
        if (profile->rows.items[i].units.len > 1)
            return true;
    return false;
}

static bool measure_times(pc_rank_matrix *m, pc_error *err) {
    const pc_profile *profile = m->profile;
    pc_attribution *a = &m->attribution;
    pc_clocks clocks = pc_clocks_of(profile, m->population);
    m->scan = (pc_scan){PC_SCAN_SELF, .visit = add_slice};
    if (pc_clocks_are_known(&clocks) || has_units(profile)) {
        m->sites = pc_call_sites(&profile->dictionary);
        if (!m->sites)
            return pc_fail_nomem(err);
    }
    if (pc_clocks_are_known(&clocks)) {
        m->scan = (pc_scan){PC_SCAN_SELF | PC_SCAN_UNITS, .visit = add_clock_slice};
        if (!pc_attribution_add_blocked(a, profile, &m->graph, m->sites,
                                        pc_values_tree(&profile->values, clocks.blocked)))
            return pc_fail_nomem(err);
        for (size_t at = 0; at < a->list.len; at++)
            a->list.items[at].regrouped = true;
    }
    m->times = (pc_job_times){profile, m->population, a, m->sites, clocks};
    return pc_job_times_measure(&m->times, err);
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
    if (!measure_times(matrix, err))
        return false;
    matrix->ranks = PC_NEW_ARRAY(pc_rank_times, matrix->population.count);
    matrix->values = PC_NEW_ARRAY(pc_value, matrix->attribution.list.len);
    matrix->only_bucket = PC_NEW_ARRAY(uint32_t, profile->dictionary.frames.len);
    matrix->is_touched = PC_NEW_ARRAY(bool, matrix->attribution.list.len);
    if (!matrix->ranks || !matrix->values || !matrix->only_bucket || !matrix->is_touched ||
        !PC_RESERVE(matrix->touched, matrix->attribution.list.len + 1))
        return pc_fail_nomem(err);
    const pc_rank *row = profile->rows.items;
    for (size_t len = 0; len < matrix->population.count; row++)
        if (pc_population_has(profile, matrix->population, row))
            matrix->ranks[len++] = (pc_rank_times){row, pc_rank_total(row, matrix->metric)};
    find_only_buckets(matrix);
    return add_up(matrix, err) && mark_unknown_waiting(matrix, err);
}

void pc_rank_matrix_free(pc_rank_matrix *matrix) {
    pc_call_graph_free(&matrix->graph);
    pc_attribution_free(&matrix->attribution);
    pc_job_times_free(&matrix->times);
    free(matrix->sites);
    free(matrix->ranks);
    free(matrix->values);
    free(matrix->only_bucket);
    free(matrix->is_touched);
    free(matrix->touched.items);
    pc_scan_free(&matrix->scan);
    *matrix = (pc_rank_matrix){0};
}

/* One dump whose writer saw no other ranks, or which has its processes apart. */
static bool is_whole_job(const pc_profile *profile) {
    if (profile->rows.len != 1 || profile->values.traits & PC_UNATTRIBUTED)
        return false;
    const pc_rank *row = profile->rows.items;
    const pc_value *size = pc_rank_fact(row, &profile->dictionary, PC_NOTE_WORLD_SIZE);
    if (size && *size > PC_ONE)
        return false;
    for (size_t i = 0; i < row->units.len; i++)
        if (row->units.items[i].flags & PC_UNIT_WORKER)
            return true;
    return pc_rank_has_origin(row, &profile->dictionary);
}

bool pc_rank_matrix_require(const pc_profile *profile, size_t fewest, const char *command,
                            pc_error *err) {
    if (pc_profile_population(profile, PC_NONE).count >= fewest)
        return true;
    if (is_whole_job(profile))
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "the job had one rank, and no workers or threads that share its work, so "
                       "there is nothing to compare. `profconcat top` shows where its time went");
    return pc_fail(err, PC_ERR_UNSUPPORTED,
                   "%s, so there is no per-rank data to compare. `%s` needs the dumps of several "
                   "ranks, or a .pcprof file that was merged from them",
                   profile->values.traits & PC_UNATTRIBUTED
                       ? "the input holds ranks that are already added up"
                       : "the input is one rank, or one file in which ranks are already added up",
                   command);
}

#include "analysis/imbalance/rank_matrix.h"

#include "merge/tree_index.h"

typedef struct pc_rank_matrix_function {
    bool has_spread;
    pc_summary spread;
    pc_value unlisted;  /* its value where a row's list is cut off above it */
    pc_value value;     /* on the rank being looked up */
    double path_weight; /* the sum over its split nodes, on that rank */
} function;

/* The spread of a regrouped bucket, as it is being found. */
typedef struct {
    pc_summary summary;
    pc_u256 squares;
    pc_value sum;
    size_t counted; /* how many ranks of the population */
} running_spread;

static void describe_functions(pc_rank_matrix *m) {
    const pc_profile *profile = m->profile;
    for (size_t i = 0; i < m->population.count; i++) {
        const pc_cells *cells = &m->ranks[i].row->largest;
        for (size_t at = 0; at < cells->len; at++) {
            if (cells->items[at].metric != m->metric)
                continue;
            m->functions[cells->items[at].id].value += 1; /* here a count of the listed ones */
            m->functions[cells->items[at].id].unlisted -= cells->items[at].value;
        }
    }
    for (size_t slot = 0; slot < m->graph.functions->len; slot++) {
        uint32_t frame = m->graph.functions->ids[slot];
        pc_value self = PC_CELLS(m->graph.functions, pc_stat)[slot].self;
        function *f = &m->functions[frame];
        f->has_spread = pc_profile_spread(profile, m->population, m->metric, PC_BY_FUNCTION, frame,
                                          self, &f->spread);
        pc_value others =
            (f->has_spread ? pc_rankset_size(f->spread.ranks) : m->population.count) - f->value;
        f->unlisted = others > 0 ? (self + f->unlisted) / others : 0;
    }
    for (uint32_t frame = 0; frame < profile->dictionary.frames.len; frame++) {
        m->functions[frame].value = 0;
        if (m->functions[frame].unlisted)
            m->unlisted_frames.items[m->unlisted_frames.len++] = frame;
    }
}

static pc_value *touch(pc_rank_matrix *m, uint32_t bucket) {
    if (!m->is_touched[bucket])
        m->touched.items[m->touched.len++] = bucket;
    m->is_touched[bucket] = true;
    return &m->values[bucket];
}

static void forget_rank(pc_rank_matrix *m) {
    while (m->touched.len) {
        uint32_t bucket = m->touched.items[--m->touched.len];
        m->is_touched[bucket] = false;
        m->values[bucket] = m->functions[m->attribution.list.items[bucket].frame].value = 0;
    }
}

static void set_function(pc_rank_matrix *m, uint32_t frame, pc_value value) {
    *touch(m, m->attribution.home[frame]) = m->functions[frame].value = value;
}

static void look_up_functions(pc_rank_matrix *m, const pc_rank *row) {
    for (size_t i = 0; !row->complete && i < m->unlisted_frames.len; i++) {
        uint32_t frame = m->unlisted_frames.items[i];
        const function *f = &m->functions[frame];
        if (!f->has_spread || pc_rankset_has(f->spread.ranks, row->number))
            set_function(m, frame, f->unlisted);
    }
    for (size_t at = 0; at < row->largest.len; at++)
        if (row->largest.items[at].metric == m->metric)
            set_function(m, row->largest.items[at].id, row->largest.items[at].value);
}

static void move(pc_rank_matrix *m, uint32_t node, pc_value value) {
    *touch(m, m->attribution.home[m->profile->dictionary.nodes.items[node].frame]) -= value;
    *touch(m, m->attribution.of_node[node]) += value;
}

/* The node's self value on one rank, as far as the spread of its inclusive value tells. */
static double guess_path(const pc_rank_matrix *m, uint32_t node, uint32_t rank) {
    const pc_spread *known =
        PC_FIND(pc_spreads_column(&m->profile->spreads, m->metric, PC_BY_NODE), pc_spread, node);
    double self = (double)pc_value_abs(m->attribution.node_self[node]);
    pc_value sum = m->node_inclusive[node];
    if (!known || known->count == PC_SPREAD_LOST || sum <= 0 || known->min < 0)
        return self / (double)m->population.count;
    if (!pc_rankset_has(&m->profile->spreads.pool.items[known->set].ranks, rank))
        return 0;
    double share = self / (double)sum;
    if (rank == known->max_rank || rank == known->min_rank || known->count <= 2)
        return share * (double)(rank == known->max_rank ? known->max : known->min);
    return share * (double)(sum - known->max - known->min) / (known->count - 2);
}

static void move_by_guess(pc_rank_matrix *m, uint32_t rank) {
    const pc_ids *nodes = &m->attribution.split_nodes;
    const pc_node *tree = m->profile->dictionary.nodes.items;
    for (size_t i = 0; i < nodes->len; i++)
        m->functions[tree[nodes->items[i]].frame].path_weight = 0;
    for (size_t i = 0; i < nodes->len; i++)
        m->functions[tree[nodes->items[i]].frame].path_weight +=
            guess_path(m, nodes->items[i], rank);
    for (size_t i = 0; i < nodes->len; i++) {
        const function *f = &m->functions[tree[nodes->items[i]].frame];
        double share =
            f->path_weight > 0 ? guess_path(m, nodes->items[i], rank) / f->path_weight : 0;
        if (share > 0 && share <= 1)
            move(m, nodes->items[i], share == 1 ? f->value : (pc_value)((double)f->value * share));
    }
}

void pc_rank_matrix_look_up(pc_rank_matrix *matrix, size_t index) {
    const pc_rank *row = matrix->ranks[index].row;
    forget_rank(matrix);
    look_up_functions(matrix, row);
    if (!row->kept) {
        move_by_guess(matrix, row->number);
        return;
    }
    const pc_sparse_array *tree = pc_values_tree(row->kept, matrix->metric);
    for (size_t slot = 0; slot < tree->len; slot++)
        if (tree->ids[slot] != PC_ROOT)
            move(matrix, tree->ids[slot], PC_CELLS(tree, pc_value)[slot]);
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
    const function *f = &m->functions[bucket->frame];
    bucket->has_spread = f->has_spread;
    bucket->spread = f->spread;
    if (!bucket->regrouped)
        return;
    add_zeros_until(m, t, m->population.count);
    pc_value mean = bucket->stat.self / (pc_value)m->population.count;
    t->summary.min = PC_MIN(t->summary.min, mean); /* guessed values need not add up */
    t->summary.max = PC_MAX(t->summary.max, mean);
    t->summary.mean = (double)bucket->stat.self / (double)m->population.count;
    t->summary.deviation = pc_u256_deviation(t->squares, t->sum, m->population.count);
    bucket->spread = t->summary;
}

/* A filter on ranks that were already added up changes the sums, but not the rows. */
static bool totals_are_stale(const pc_rank_matrix *m) {
    pc_value sum = 0;
    for (size_t i = 0; i < m->population.count; i++)
        sum += m->ranks[i].total;
    return sum != pc_values_total(&m->profile->values, m->metric);
}

static bool add_up(pc_rank_matrix *m) {
    pc_bucket *buckets = m->attribution.list.items;
    size_t count = m->attribution.list.len;
    running_spread *spreads = PC_NEW_ARRAY(running_spread, count);
    if (!spreads)
        return false;
    bool recount = totals_are_stale(m);
    m->approximate = recount;
    for (size_t i = 0; i < m->population.count; i++) {
        pc_rank_times *rank = &m->ranks[i];
        pc_rank_matrix_look_up(m, i);
        if (recount)
            rank->total = 0;
        for (size_t n = 0; n < m->touched.len; n++) {
            uint32_t at = m->touched.items[n];
            if (recount)
                rank->total += m->values[at];
            if (buckets[at].waits)
                rank->waiting += m->values[at];
            if (buckets[at].regrouped) {
                add_zeros_until(m, &spreads[at], i);
                add_to_spread(m, &spreads[at], m->values[at]);
            }
        }
        m->approximate |=
            !rank->row->complete || (!rank->row->kept && m->attribution.split_nodes.len);
        if (m->approximate && rank->total >= 0)
            rank->waiting = PC_MIN(rank->waiting, rank->total);
    }
    for (size_t at = 0; m->population.count && at < count; at++)
        set_spread(m, &buckets[at], &spreads[at]);
    free(spreads);
    return true;
}

bool pc_rank_matrix_is_exact(const pc_profile *profile) {
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (pc_rank_has_data(row) && !(row->kept && row->complete))
            return false;
    }
    return true;
}

bool pc_rank_matrix_is_small(const pc_profile *profile) {
    enum { MOST_RANKS = 256, MOST_VALUES = 1000000 };
    const pc_dictionary *dictionary = &profile->dictionary;
    size_t ranks = pc_profile_rank_count(profile, PC_NONE);
    return ranks <= MOST_RANKS &&
           ranks * (dictionary->frames.len + dictionary->nodes.len) <= MOST_VALUES;
}

/* Functions that were joined lost their spread, which exact rows can give back. */
static void recover_spreads(pc_rank_matrix *m) {
    for (size_t at = 0; at < m->attribution.list.len; at++) {
        pc_bucket *bucket = &m->attribution.list.items[at];
        bucket->regrouped |= !m->functions[bucket->frame].has_spread;
    }
    for (size_t frame = 0; frame < m->profile->dictionary.frames.len; frame++)
        m->functions[frame].has_spread = true;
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
    matrix->functions = PC_NEW_ARRAY(function, profile->dictionary.frames.len);
    matrix->node_inclusive = pc_tree_inclusive(profile, matrix->metric);
    matrix->is_touched = PC_NEW_ARRAY(bool, matrix->attribution.list.len);
    if (!matrix->ranks || !matrix->values || !matrix->functions || !matrix->node_inclusive ||
        !matrix->is_touched || !PC_RESERVE(matrix->touched, matrix->attribution.list.len) ||
        !PC_RESERVE(matrix->unlisted_frames, profile->dictionary.frames.len))
        return pc_fail_nomem(err);
    const pc_rank *row = profile->rows.items;
    for (size_t len = 0; len < matrix->population.count; row++)
        if (pc_population_has(profile, matrix->population, row))
            matrix->ranks[len++] = (pc_rank_times){row, pc_rank_total(row, matrix->metric), 0};
    describe_functions(matrix);
    if (pc_rank_matrix_is_exact(profile))
        recover_spreads(matrix);
    return add_up(matrix) || pc_fail_nomem(err);
}

void pc_rank_matrix_free(pc_rank_matrix *matrix) {
    pc_call_graph_free(&matrix->graph);
    pc_attribution_free(&matrix->attribution);
    free(matrix->ranks);
    free(matrix->values);
    free(matrix->functions);
    free(matrix->node_inclusive);
    free(matrix->is_touched);
    free(matrix->touched.items);
    free(matrix->unlisted_frames.items);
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

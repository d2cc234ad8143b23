#include "analysis/imbalance/rank_matrix.h"

#include "merge/tree_index.h"

typedef struct pc_rank_matrix_function {
    bool has_spread;
    pc_summary spread;
    pc_value unlisted;  /* its value where a row's list is cut off above it */
    pc_value value;     /* on the rank being looked up */
    double path_weight; /* the sum over its split nodes, on that rank */
} function;

/* The spread of a regrouped account, as it is being found. */
typedef struct {
    pc_summary summary;
    pc_u256 squares;
    pc_value sum;
    size_t counted; /* how many ranks of the population */
} tally;

static void describe_functions(pc_rank_matrix *l) {
    const pc_profile *profile = l->profile;
    for (size_t i = 0; i < l->population.count; i++) {
        const pc_cells *cells = &l->ranks[i].row->largest;
        for (size_t at = 0; at < cells->len; at++) {
            if (cells->items[at].metric != l->metric)
                continue;
            l->functions[cells->items[at].id].value += 1; /* here a count of the listed ones */
            l->functions[cells->items[at].id].unlisted -= cells->items[at].value;
        }
    }
    for (size_t slot = 0; slot < l->graph.functions->len; slot++) {
        uint32_t frame = l->graph.functions->ids[slot];
        pc_value self = PC_CELLS(l->graph.functions, pc_stat)[slot].self;
        function *f = &l->functions[frame];
        f->has_spread = pc_profile_spread(profile, l->population, l->metric, PC_BY_FUNCTION, frame,
                                          self, &f->spread);
        pc_value others =
            (f->has_spread ? pc_rankset_size(f->spread.ranks) : l->population.count) - f->value;
        f->unlisted = others > 0 ? (self + f->unlisted) / others : 0;
    }
    for (uint32_t frame = 0; frame < profile->dictionary.frames.len; frame++) {
        l->functions[frame].value = 0;
        if (l->functions[frame].unlisted)
            l->unlisted_frames.items[l->unlisted_frames.len++] = frame;
    }
}

static pc_value *touch(pc_rank_matrix *l, uint32_t account) {
    if (!l->is_touched[account])
        l->touched.items[l->touched.len++] = account;
    l->is_touched[account] = true;
    return &l->values[account];
}

static void forget_rank(pc_rank_matrix *l) {
    while (l->touched.len) {
        uint32_t account = l->touched.items[--l->touched.len];
        l->is_touched[account] = false;
        l->values[account] = l->functions[l->accounts.list.items[account].frame].value = 0;
    }
}

static void set_function(pc_rank_matrix *l, uint32_t frame, pc_value value) {
    *touch(l, l->accounts.home[frame]) = l->functions[frame].value = value;
}

static void look_up_functions(pc_rank_matrix *l, const pc_rank *row) {
    for (size_t i = 0; !row->complete && i < l->unlisted_frames.len; i++) {
        uint32_t frame = l->unlisted_frames.items[i];
        const function *f = &l->functions[frame];
        if (!f->has_spread || pc_rankset_has(f->spread.ranks, row->number))
            set_function(l, frame, f->unlisted);
    }
    for (size_t at = 0; at < row->largest.len; at++)
        if (row->largest.items[at].metric == l->metric)
            set_function(l, row->largest.items[at].id, row->largest.items[at].value);
}

static void move(pc_rank_matrix *l, uint32_t node, pc_value value) {
    *touch(l, l->accounts.home[l->profile->dictionary.nodes.items[node].frame]) -= value;
    *touch(l, l->accounts.of_node[node]) += value;
}

/* The node's self value on one rank, as far as the spread of its inclusive value tells. */
static double guess_path(const pc_rank_matrix *l, uint32_t node, uint32_t rank) {
    const pc_spread *known =
        PC_FIND(pc_spreads_column(&l->profile->spreads, l->metric, PC_BY_NODE), pc_spread, node);
    double self = (double)pc_value_abs(l->accounts.node_self[node]);
    pc_value sum = l->node_inclusive[node];
    if (!known || known->count == PC_SPREAD_LOST || sum <= 0 || known->min < 0)
        return self / (double)l->population.count;
    if (!pc_rankset_has(&l->profile->spreads.pool.items[known->set].ranks, rank))
        return 0;
    double share = self / (double)sum;
    if (rank == known->max_rank || rank == known->min_rank || known->count <= 2)
        return share * (double)(rank == known->max_rank ? known->max : known->min);
    return share * (double)(sum - known->max - known->min) / (known->count - 2);
}

static void move_by_guess(pc_rank_matrix *l, uint32_t rank) {
    const pc_ids *nodes = &l->accounts.split_nodes;
    const pc_node *tree = l->profile->dictionary.nodes.items;
    for (size_t i = 0; i < nodes->len; i++)
        l->functions[tree[nodes->items[i]].frame].path_weight = 0;
    for (size_t i = 0; i < nodes->len; i++)
        l->functions[tree[nodes->items[i]].frame].path_weight +=
            guess_path(l, nodes->items[i], rank);
    for (size_t i = 0; i < nodes->len; i++) {
        const function *f = &l->functions[tree[nodes->items[i]].frame];
        double share =
            f->path_weight > 0 ? guess_path(l, nodes->items[i], rank) / f->path_weight : 0;
        if (share > 0 && share <= 1)
            move(l, nodes->items[i], share == 1 ? f->value : (pc_value)((double)f->value * share));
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

static void add_to_tally(const pc_rank_matrix *l, tally *t, pc_value value) {
    bool is_first = t->counted == 0;
    uint32_t rank = l->ranks[t->counted++].row->number;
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
static void catch_up(const pc_rank_matrix *l, tally *t, size_t end) {
    if (t->counted < end)
        add_to_tally(l, t, 0);
    t->counted = end;
}

static void set_spread(pc_rank_matrix *l, pc_bucket *account, tally *t) {
    const function *f = &l->functions[account->frame];
    account->has_spread = f->has_spread;
    account->spread = f->spread;
    if (!account->regrouped)
        return;
    catch_up(l, t, l->population.count);
    pc_value mean = account->stat.self / (pc_value)l->population.count;
    t->summary.min = PC_MIN(t->summary.min, mean); /* guessed values need not add up */
    t->summary.max = PC_MAX(t->summary.max, mean);
    t->summary.mean = (double)account->stat.self / (double)l->population.count;
    t->summary.deviation = pc_u256_deviation(t->squares, t->sum, l->population.count);
    account->spread = t->summary;
}

/* A filter on ranks that were already added up changes the sums, but not the rows. */
static bool totals_are_stale(const pc_rank_matrix *l) {
    pc_value sum = 0;
    for (size_t i = 0; i < l->population.count; i++)
        sum += l->ranks[i].total;
    return sum != pc_values_total(&l->profile->values, l->metric);
}

static bool add_up(pc_rank_matrix *l) {
    pc_bucket *accounts = l->accounts.list.items;
    size_t count = l->accounts.list.len;
    tally *tallies = PC_NEW_ARRAY(tally, count);
    if (!tallies)
        return false;
    bool recount = totals_are_stale(l);
    l->approximate = recount;
    for (size_t i = 0; i < l->population.count; i++) {
        pc_rank_times *rank = &l->ranks[i];
        pc_rank_matrix_look_up(l, i);
        if (recount)
            rank->total = 0;
        for (size_t n = 0; n < l->touched.len; n++) {
            uint32_t at = l->touched.items[n];
            if (recount)
                rank->total += l->values[at];
            if (accounts[at].waits)
                rank->waiting += l->values[at];
            if (accounts[at].regrouped) {
                catch_up(l, &tallies[at], i);
                add_to_tally(l, &tallies[at], l->values[at]);
            }
        }
        l->approximate |= !rank->row->complete || (!rank->row->kept && l->accounts.split_nodes.len);
        if (l->approximate && rank->total >= 0)
            rank->waiting = PC_MIN(rank->waiting, rank->total);
    }
    for (size_t at = 0; l->population.count && at < count; at++)
        set_spread(l, &accounts[at], &tallies[at]);
    free(tallies);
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
    size_t ranks = PC_MAX(pc_rankset_size(&profile->ranks), pc_profile_population(profile).count);
    return ranks <= MOST_RANKS &&
           ranks * (dictionary->frames.len + dictionary->nodes.len) <= MOST_VALUES;
}

/* Functions that were joined lost their spread, which exact rows can give back. */
static void recover_spreads(pc_rank_matrix *l) {
    for (size_t at = 0; at < l->accounts.list.len; at++) {
        pc_bucket *account = &l->accounts.list.items[at];
        account->regrouped |= !l->functions[account->frame].has_spread;
    }
    for (size_t frame = 0; frame < l->profile->dictionary.frames.len; frame++)
        l->functions[frame].has_spread = true;
}

bool pc_rank_matrix_init(pc_rank_matrix *matrix, const pc_profile *profile, const char *metric,
                         const pc_wait_rules *rules, pc_error *err) {
    *matrix = (pc_rank_matrix){.profile = profile, .population = pc_profile_population(profile)};
    if (!pc_profile_choose_metric(profile, metric, &matrix->metric, err) ||
        !pc_call_graph_init_functions(&matrix->graph, profile, matrix->metric, err) ||
        !pc_attribution_init(&matrix->accounts, profile, matrix->metric, &matrix->graph, rules,
                             err))
        return false;
    matrix->ranks = PC_NEW_ARRAY(pc_rank_times, matrix->population.count);
    matrix->values = PC_NEW_ARRAY(pc_value, matrix->accounts.list.len);
    matrix->functions = PC_NEW_ARRAY(function, profile->dictionary.frames.len);
    matrix->node_inclusive = pc_tree_inclusive(profile, matrix->metric);
    matrix->is_touched = PC_NEW_ARRAY(bool, matrix->accounts.list.len);
    if (!matrix->ranks || !matrix->values || !matrix->functions || !matrix->node_inclusive ||
        !matrix->is_touched || !PC_RESERVE(matrix->touched, matrix->accounts.list.len) ||
        !PC_RESERVE(matrix->unlisted_frames, profile->dictionary.frames.len))
        return pc_fail_nomem(err);
    const pc_rank *row = profile->rows.items;
    for (size_t len = 0; len < matrix->population.count; row++)
        if (pc_rank_has_data(row))
            matrix->ranks[len++] = (pc_rank_times){row, pc_rank_total(row, matrix->metric), 0};
    describe_functions(matrix);
    if (pc_rank_matrix_is_exact(profile))
        recover_spreads(matrix);
    return add_up(matrix) || pc_fail_nomem(err);
}

void pc_rank_matrix_free(pc_rank_matrix *matrix) {
    pc_call_graph_free(&matrix->graph);
    pc_attribution_free(&matrix->accounts);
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
    if (pc_profile_population(profile).count >= fewest)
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

/* Holds the measurements of one file, one rank or a whole job, by the ids of some dictionary. */
#pragma once

#include "base/sparse_array.h"
#include "merge/breakdown.h"

/* What pstats holds for a function or an edge. Counts are plain; times are scaled. */
typedef struct {
    pc_value calls;
    pc_value primitive_calls; /* or, negated, the PC_UNKNOWN_ flags of what some input lacked */
    pc_value self, cumulative;
} pc_stat;

/* The other fields then hold the part that is known, which is not to be shown as the whole. */
enum { PC_UNKNOWN_CALLS = 1 << 0, PC_UNKNOWN_TIMES = 1 << 1, PC_UNKNOWN_ALL = (1 << 2) - 1 };

static inline unsigned pc_stat_unknown(const pc_stat *stat) {
    return stat->primitive_calls < 0 ? (unsigned)-stat->primitive_calls : 0;
}

static inline bool pc_stat_has_calls(const pc_stat *stat) {
    return !(pc_stat_unknown(stat) & PC_UNKNOWN_CALLS);
}

/* False for an edge that is only a count, as those of Python's `profile` module are. */
static inline bool pc_stat_has_times(const pc_stat *stat) {
    return !(pc_stat_unknown(stat) & PC_UNKNOWN_TIMES);
}

/* Where recursion was not recorded, every call counts as primitive. */
static inline pc_value pc_stat_primitive_calls(const pc_stat *stat) {
    return stat->primitive_calls < 0 ? stat->calls : stat->primitive_calls;
}

/* A stat whose numbers are small, as nearly all in one dump are, in half the space. */
typedef struct {
    uint32_t id;
    uint32_t
        caller; /* for a reader that does not know an edge's id yet, and has the callee there */
    uint32_t calls, primitive_calls;
    uint64_t self, cumulative;
} pc_small_stat;

typedef PC_VECTOR(pc_small_stat) pc_small_stats;

/* Facts about the inputs that combine by "or". They are stored in .pcprof files. */
enum {
    PC_TRACED_STATS = 1 << 0,  /* some stats count calls */
    PC_SAMPLED_STATS = 1 << 1, /* some stats count samples where calls would stand */
    PC_TIMED_EDGES = 1 << 2,   /* some edge has times, not just a count */
    PC_UNATTRIBUTED = 1 << 3,  /* some values belong to no one rank, so there is no spread */
    PC_ESTIMATED = 1 << 4,     /* some values rest on call paths that were estimated from stats */
    PC_REAL_SECONDS = 1 << 5,  /* some of PC_TIME is time; see PC_NOTE_STATS_METRIC */
    /* Some stats only correct a tree that has given the time of its smallest paths to their
     * callers. They move that time back to the right functions, so their self times add up to zero.
     */
    PC_CORRECTING_STATS = 1 << 6,
    PC_ALL_TRAITS = (1 << 7) - 1,
};

/* A zeroed pc_values is empty. */
typedef struct {
    unsigned traits;
    pc_sparse_array functions; /* pc_stat by frame */
    pc_sparse_array edges;     /* pc_stat by edge */
    PC_VECTOR(pc_sparse_array)
    trees;                 /* by metric: the self pc_value by node. No cells, no metric. */
    pc_sparse_array notes; /* pc_value by note */
    /* More for `functions` and `edges`, as a reader met them. A dump is usually only added to a
     * sum, which takes them from here. To look at those columns, call pc_values_settle first. */
    pc_small_stats unsettled_functions, unsettled_edges;
    pc_breakdown breakdown; /* of one file or rank; a sum has none, and pc_values_add skips it */
} pc_values;

/* For each id of one dictionary, the id in another. PC_NONE marks ids that no value uses. */
typedef struct {
    uint32_t *strings, *frames, *metrics, *edges, *nodes, *notes;
    bool is_identity; /* both dictionaries are the same one */
} pc_remap;

void pc_values_free(pc_values *values);
/* Empties `values` and keeps the memory. */
void pc_values_clear(pc_values *values);

/* The functions below are false if memory ran out. */

/* Adds `more`, whose ids go through `remap`. With no remap both have the same dictionary. */
bool pc_values_add(pc_values *values, const pc_dictionary *dictionary, const pc_values *more,
                   const pc_remap *remap);
bool pc_values_add_note(pc_values *values, const pc_dictionary *dictionary, uint32_t note,
                        pc_value value);
/* Makes room for `cells` self values in all, of nodes below `node_limit`. */
bool pc_values_reserve_tree(pc_values *values, uint32_t metric, size_t cells, size_t node_limit);
bool pc_values_settle(pc_values *values);
/* Puts every column in the order of its ids. */
bool pc_values_sort(pc_values *values);
/* Gives up look-up to save memory; the values can still be added to others. */
void pc_values_drop_indexes(pc_values *values);

/* Adds to the cell of `id` in a column of pc_value. */
static inline bool pc_column_add(pc_sparse_array *column, uint32_t id, pc_value value) {
    pc_value *cell = PC_TOUCH(column, pc_value, id);
    if (cell)
        *cell += value;
    return cell;
}

static inline bool pc_values_add_self(pc_values *values, uint32_t metric, uint32_t node,
                                      pc_value self) {
    if (metric == PC_NONE || !PC_EXTEND(values->trees, (size_t)metric + 1))
        return false;
    return pc_column_add(&values->trees.items[metric], node, self);
}

/* `more` holds no negated counts, which would pass for flags. */
static inline void pc_stat_add(pc_stat *sum, const pc_stat *more) {
    sum->calls += more->calls;
    if (__builtin_expect((sum->primitive_calls | more->primitive_calls) < 0, 0))
        sum->primitive_calls = -(pc_value)(pc_stat_unknown(sum) | pc_stat_unknown(more));
    else
        sum->primitive_calls += more->primitive_calls;
    sum->self += more->self;
    sum->cumulative += more->cumulative;
}

/* Adds to the cell of `id` in a column of pc_stat. False if memory ran out. */
__attribute__((always_inline)) static inline bool pc_stats_add(pc_sparse_array *stats, uint32_t id,
                                                               const pc_stat *more) {
    pc_stat *cell = PC_FIND(stats, pc_stat, id);
    if (cell)
        pc_stat_add(cell, more);
    else if ((cell = pc_sparse_array_append(stats, id, sizeof *cell)))
        *cell = *more;
    return cell;
}

/* A function's self value in PC_TIME or PC_CALLS. */
static inline pc_value pc_stat_self(const pc_stat *stat, uint32_t metric) {
    return metric == PC_TIME ? stat->self : stat->calls * PC_ONE;
}

static inline pc_value pc_small_stat_self(const pc_small_stat *stat, uint32_t metric) {
    return metric == PC_TIME ? (pc_value)stat->self : (pc_value)stat->calls * PC_ONE;
}

/* The self values of a metric by node; an empty column if there are none. */
const pc_sparse_array *pc_values_tree(const pc_values *values, uint32_t metric);
/* Whether any metric has a call tree. */
bool pc_values_have_tree(const pc_values *values);
/* Whether there are function stats whose time is in no call tree. */
bool pc_values_lack_paths(const pc_values *values);
/* Whether function stats contribute to `metric`. */
bool pc_values_have_stats(const pc_values *values, uint32_t metric);
bool pc_values_have_metric(const pc_values *values, uint32_t metric);
/* Whether `metric` was measured wherever `other` was, and so comes from the same inputs. */
bool pc_values_cover(const pc_values *values, uint32_t metric, uint32_t other);
bool pc_values_cover_all(const pc_values *values, uint32_t metric);
/* The sum of all self values, in stats and tree. */
pc_value pc_values_total(const pc_values *values, uint32_t metric);
/* What shares are taken of: the same sum without its signs, as in pprof. */
pc_value pc_values_absolute_total(const pc_values *values, uint32_t metric);

/* Adds to `inclusive` (pc_value by node) every node of `tree` and its ancestors, parents in earlier
 * slots than their children. The cost follows the tree, not the dictionary. */
bool pc_values_inclusive(const pc_dictionary *dictionary, const pc_sparse_array *tree,
                         pc_sparse_array *inclusive);

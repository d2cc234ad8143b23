/* Holds times and samples by unit and node, over the whole run and by interval. */
#pragma once

#include "base/hash_index.h"
#include "writer/common/intervals.h"

typedef struct {
    uint32_t unit, node;
} pc_time_key;

typedef struct {
    pc_times times;
    int64_t samples;
} pc_time_total;

/* With the rules of its `intervals` set and the rest zeroed, it is empty. */
typedef struct {
    PC_KEYS(pc_time_key) keys;
    PC_VECTOR(pc_time_total) totals; /* by id in `keys` */
    pc_intervals intervals;
    double sampled_cpu,
        squared_cpu;    /* sums, over all stacks, of the CPU time that each was given */
    bool is_incomplete; /* memory ran out */
} pc_time_table;

/* Empties the table, and keeps its rules. */
void pc_time_table_free(pc_time_table *table);
/* Adds what was measured in [from, to). */
void pc_time_table_add(pc_time_table *table, pc_time_key key, pc_time_total more, int64_t from,
                       int64_t to);
/* Adds `more` without its intervals. `nodes` is as below, or NULL to keep them. */
void pc_time_table_add_totals(pc_time_table *table, const pc_time_table *more,
                              const uint32_t *nodes);
/* Adds all of `more`, whose node n is `nodes[n]` in `table`. */
void pc_time_table_add_all(pc_time_table *table, const pc_time_table *more, const uint32_t *nodes);

/* Keeps a writer's times by interval, unit and call path, in bounded memory.
 *
 * Intervals start at 0.1 s, are aligned to Unix time, and double whenever there would be more than
 * 256. Each keeps its heaviest call paths. The times of the others go to the nearest ancestor that
 * is kept, so that each unit's sums stay exact. Units and nodes are the writer's own numbers. */
#pragma once

#include "base/vector.h"
#include "merge/interval.h"
#include "writer/common/thread_clock.h"

enum {
    PC_INTERVALS_SHORTEST = 100000000, /* nanoseconds */
    PC_INTERVALS_PATHS = 48,           /* a good `path_limit` */
};

typedef struct {
    uint32_t unit, node;
    pc_times times;
} pc_interval_cell;

typedef PC_VECTOR(pc_interval_cell) pc_interval_cells;

typedef struct {
    /* Node 0 is the root, and is not asked about. A parent's number is lower than its child's. */
    uint32_t (*parent_of)(void *context, uint32_t unit, uint32_t node);
    void *context;
    /* An interval that is over keeps this many cells, and three more for each of its units. */
    uint32_t path_limit;
} pc_interval_rules;

/* With its `rules` set and the rest zeroed, it is empty. It takes no lock. */
typedef struct {
    pc_interval_rules rules;
    uint32_t doublings;
    int64_t first; /* the number of the first interval, counted from 1970 */
    PC_VECTOR(pc_interval_cells) intervals;
} pc_intervals;

/* Empties the table, and keeps its rules. */
void pc_intervals_free(pc_intervals *table);

/* The next three are false if memory ran out, and may then have lost some times. */

/* Spreads the cell's times evenly over [from, to), in Unix nanoseconds. Calls come in order of time
 * or nearly so; what lies before the first interval counts towards that. */
bool pc_intervals_add(pc_intervals *table, pc_interval_cell cell, int64_t from, int64_t to);
/* Sets `copy`, which is zeroed or in use, to a table that later additions do not change. */
bool pc_intervals_copy(pc_intervals *copy, const pc_intervals *table);
/* Brings the last interval within the limit too, as before a dump. Then every interval is sorted by
 * unit and has each cell once. */
bool pc_intervals_prune(pc_intervals *table);

static inline int64_t pc_intervals_length(const pc_intervals *table) {
    return (int64_t)PC_INTERVALS_SHORTEST << table->doublings;
}

/* Where `intervals.items[index]` begins. */
static inline int64_t pc_intervals_start(const pc_intervals *table, size_t index) {
    return (table->first + (int64_t)index) * pc_intervals_length(table);
}

/* Puts a writer's times into its dump, as the metrics `time`, `cpu`, `blocked` and `ready`. */
#pragma once

#include "merge/builder.h"
#include "writer/common/intervals.h"

#define PC_NANOSECOND (PC_SECOND / 1000000000)

/* The metrics' ids. Set one to PC_NONE to leave it out. */
typedef struct {
    uint32_t time, cpu, blocked, ready;
} pc_time_metrics;

/* Declares all four in the dump. */
bool pc_dump_declare_times(pc_builder *dump, pc_time_metrics *metrics, pc_error *err);

/* These add to the unit that has been begun. */

/* Adds to the whole run's values of a node of the dump. */
bool pc_dump_add_times(pc_builder *dump, const pc_time_metrics *metrics, uint32_t node,
                       pc_times times, pc_error *err);
/* Adds the cells of `unit` in a table that has just been pruned. `nodes` gives the dump's node for
 * each of the table's, and is NULL if they are the same. */
bool pc_dump_add_intervals(pc_builder *dump, const pc_time_metrics *metrics,
                           const pc_intervals *table, uint32_t unit, const uint32_t *nodes,
                           pc_error *err);

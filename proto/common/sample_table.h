/* Sums a file's samples by thread, event, stack and interval of time, for a reader that learns what
 * they mean only at the file's end. The intervals double so that there are at most 256, and so
 * memory follows the distinct stacks and not the samples. It is for samples that have a
 * timestamp; sample_times.h is for those that have only a length, in a unit that is told later. */
#pragma once

#include "merge/builder.h"

/* The numbers are the reader's own. */
typedef struct {
    uint32_t thread, event, stack;
    uint32_t is_timed;
    int64_t time; /* nanoseconds, from 0 to PC_SAMPLE_TIME_MAX; in the table, its interval */
} pc_sample_key;

#define PC_SAMPLE_TIME_MAX ((int64_t)1 << 62)

typedef struct {
    uint64_t count;
    pc_value weight;
} pc_sample_sum;

/* A zeroed table is empty. */
typedef struct {
    bool skips_intervals; /* set it if the dump has no use for them */
    bool has_times;
    int64_t first, last; /* times */

    /* The rest is private. */
    unsigned doublings;
    PC_KEYS(pc_sample_key) keys;
    PC_VECTOR(pc_sample_sum) sums; /* by key */
} pc_sample_table;

typedef struct {
    uint32_t metric; /* of the weights, or PC_NONE */
    pc_value scale;  /* the value of a weight of 1 */
    bool is_counted; /* in the metric `samples` */
} pc_sample_event;

/* What the numbers of the keys stand for. */
typedef struct {
    const pc_unit *threads;
    const pc_sample_event *events;
    int64_t origin;        /* the time from which the dump's intervals count, if not from 0 */
    const uint32_t *nodes; /* by stack; PC_NONE leaves it out. NULL if stacks are nodes. */
} pc_sample_meanings;

void pc_sample_table_free(pc_sample_table *table);
/* False if memory ran out. */
bool pc_sample_table_add(pc_sample_table *table, pc_sample_key key, uint64_t weight);
/* Adds the sums to `dump`, and the time from the first sample to the last as its duration. */
bool pc_sample_table_finish(const pc_sample_table *table, const pc_sample_meanings *meanings,
                            pc_builder *dump, pc_error *err);

/* The node beneath which --split-threads puts the file's thread number `index`, from 0. */
uint32_t pc_sample_thread_node(pc_builder *dump, uint32_t index);

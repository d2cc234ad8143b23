/* Turns a call tree into pprof's samples: stacks of lines, each with a value for every metric. */
#pragma once

#include "merge/profile.h"

/* A line of a function. Its id in the file is its place plus one. */
typedef struct {
    uint64_t frame;
    int64_t line;
} pc_pprof_site;

/* A metric in whole multiples of `unit`, whose sum fits in 64 bits. */
typedef struct {
    uint32_t metric;
    int64_t unit;
    int64_t *self; /* in such units, by the slots of the metric's tree; set on writing */
} pc_pprof_column;

/* A zeroed set is empty. */
typedef struct {
    PC_VECTOR(pc_pprof_column) columns;
    PC_KEYS(pc_pprof_site) sites;
} pc_pprof_samples;

void pc_pprof_samples_free(pc_pprof_samples *samples);
/* Adds the samples of the sorted `profile` to `out`, as fields of the message, and fills in
 * `sites`. False if memory ran out. */
bool pc_pprof_samples_write(pc_pprof_samples *samples, const pc_profile *profile, pc_buffer *out);

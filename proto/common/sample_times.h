/* Notes when one thread's samples were taken, for formats that tell only later when the run began,
 * what the unit is or what a stack means. Its memory follows the stacks, and not the samples. */
#pragma once

#include "merge/builder.h"

typedef struct {
    uint32_t slot, stack;
} pc_sample_slot;

/* Times count 10^-18 of the format's unit, from the thread's start. A zeroed one is empty. */
typedef struct {
    pc_value end;   /* of the latest sample */
    unsigned shift; /* a slot lasts 2^shift */
    PC_KEYS(pc_sample_slot) keys;
    PC_VECTOR(pc_value) lengths; /* in the order of `keys` */
} pc_sample_times;

void pc_sample_times_free(pc_sample_times *times);
/* `stack` is any number of the reader's. What is not positive, or ends beyond all measure, is left
 * out. False if memory ran out. */
bool pc_sample_times_add(pc_sample_times *times, uint32_t stack, pc_value from, pc_value length);

typedef struct {
    uint32_t metric;
    int64_t scale;         /* the pc_value of the format's unit, which is a second or less */
    const uint32_t *nodes; /* by stack; NULL if stacks are nodes */
    pc_value start;        /* Unix time, scaled */
    double stretch;        /* how many seconds passed for each one that was sampled */
} pc_sample_placing;

/* Gives the dump, and its unit at hand, the values by interval. */
bool pc_sample_times_place(const pc_sample_times *times, const pc_sample_placing *placing,
                           pc_builder *dump, pc_error *err);

/* Turns what a pprof message tells beyond its stacks into notes of a dump. */
#pragma once

#include "merge/builder.h"
#include "proto/pprof/message.h"

/* One function on one path of locations. */
typedef struct {
    uint32_t node;
    uint32_t step;           /* the path, as the reader numbers them */
    int64_t line, call_line; /* the one that it runs, and its caller's; 0 if unknown */
} pc_pprof_visit;

typedef PC_VECTOR(pc_pprof_visit) pc_pprof_visits;

/* The start, the duration and the period. */
bool pc_pprof_add_facts(const pc_pprof_message *m, pc_builder *dump, pc_error *err);
/* `passing` is the inclusive value of `metric` by step. False if memory ran out. */
bool pc_pprof_add_lines(const pc_pprof_visits *visits, const pc_value *passing, uint32_t metric,
                        pc_builder *dump);

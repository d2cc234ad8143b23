/* Puts each thread's times and current stack into the dump, as a unit. */
#pragma once

#include "merge/builder.h"
#include "writer/native/live_threads.h"

typedef struct {
    const pc_thread_units *units;
    const uint32_t *stacks;     /* by unit: a node of the dump, or PC_NONE */
    int64_t seen;               /* when the stacks were taken */
    const pc_time_table *times; /* by the dump's nodes */
    bool has_sampler, is_worker;
} pc_unit_source;

bool pc_dump_add_units(pc_builder *dump, const pc_unit_source *source, pc_error *err);
/* Afterwards: lets what is added from now on count for the thread too. */
bool pc_dump_resume_unit(pc_builder *dump, const pc_thread_unit *thread, pc_error *err);

/* Adds to a dump how much time passed through each line. Its frames stay whole functions. */
#pragma once

#include "merge/builder.h"
#include "writer/native/live_threads.h"

typedef struct {
    const pc_sampling *sampling;
    const pc_thread_units *units;
    const pc_time_table *times; /* by CCT node */
    const pc_ids *named;        /* by CCT node, the dictionary's node */
} pc_line_source;

bool pc_dump_add_lines(pc_builder *dump, const pc_line_source *source, pc_error *err);

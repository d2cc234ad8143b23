/* Gives a plain cProfile dump a time axis, from the differences between its versions. */
#pragma once

#include "daemon/live/cached_dump.h"

enum { PC_STEP_FUNCTIONS = 12 };

/* The self time that was added between two versions. */
typedef struct {
    int64_t from, to; /* Unix nanoseconds */
    pc_value total;
    pc_cell largest[PC_STEP_FUNCTIONS]; /* by frame; unused cells are zero */
} pc_rewrite_step;

/* A zeroed one is empty. Neighbouring steps are joined to keep their number bounded. */
typedef PC_VECTOR(pc_rewrite_step) pc_rewrite_history;

/* Records that `now`, written at `time`, replaces `before`. The history begins anew if `now` does
 * not continue `before`, and is emptied if `now` is no plain dump. */
bool pc_rewrite_history_add(pc_rewrite_history *history, const pc_cached_dump *before,
                            const pc_cached_dump *now, int64_t time, pc_error *err);
/* Adds the intervals to `dump`, which holds the last version. Each function is placed beneath its
 * heaviest caller, since stats have no call paths. */
bool pc_rewrite_history_apply(const pc_rewrite_history *history, pc_builder *dump, pc_error *err);

/* Turns the CCT and the counters into the bytes of a .pcprof file, for one thread at a time. */
#pragma once

#include "merge/dictionary.h"

/* What the sampler adds to the regions. */
typedef struct {
    int64_t period_ns;
    /* Before the code nodes of a dump are named. */
    void (*locate)(void);
    /* The dictionary's node beneath `parent` for a code node of the CCT. It may be `parent` itself
     * unless the node `has_samples`. */
    uint32_t (*name)(pc_dictionary *dictionary, uint32_t parent, uint32_t node, bool has_samples);
    /* In a forked child. */
    void (*restart)(void);
} pc_sampling;

/* Starts afresh, also in a forked child. `sampling` may be NULL. A child's time is not added to the
 * span that its rank covers. */
void pc_native_snapshot_reset(const pc_sampling *sampling, bool is_child);
bool pc_native_snapshot_take(pc_error *err);
bool pc_native_snapshot_write(pc_buffer *out, pc_error *err);

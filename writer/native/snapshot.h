/* From the steps and tallies to the bytes of a .pcprof file. One thread at a time. */
#pragma once

#include "merge/dictionary.h"

/* What the sampler adds to the regions. */
typedef struct {
    int64_t period_ns;
    /* Before the code steps of a dump are named. */
    void (*locate)(void);
    /* The node of a code step beneath `parent`, which it may return unless it `has_samples`. */
    uint32_t (*name)(pc_dictionary *dictionary, uint32_t parent, uint32_t step, bool has_samples);
    /* In a forked child. */
    void (*restart)(void);
} pc_sampling;

/* Starts afresh, also in a forked child. `sampling` may be NULL. A child's time is not added to the
 * span that its rank covers. */
void pc_snapshot_reset(const pc_sampling *sampling, bool is_child);
bool pc_snapshot_take(pc_error *err);
bool pc_snapshot_write(pc_buffer *out, pc_error *err);

/* A tree as a list of weighted stacks, for the formats that store samples in order. */
#pragma once

#include "merge/dump.h"
#include "merge/profile.h"

typedef struct {
    pc_value value;
    uint32_t node;
} pc_sample;

typedef PC_VECTOR(pc_sample) pc_samples;

/* The functions below are false if memory ran out. */

/* Fills the empty `samples` from a sorted profile: with each rank's timeline in turn if those add
 * up to the metric's tree, and otherwise with its non-zero self values in the order of the nodes.
 */
bool pc_samples_list(const pc_profile *profile, uint32_t metric, pc_samples *samples);
/* Appends to the dump's PC_SERIES_TIMELINE. */
bool pc_samples_add_to_timeline(pc_dump *dump, pc_sample sample);
/* Replaces `path` by the nodes from below the root down to `node`. */
bool pc_samples_path(const pc_shape *shape, uint32_t node, pc_ids *path);

/* Adds a line that says what the profile is: its program, its ranks and whether it is estimated. */
void pc_samples_describe(const pc_profile *profile, bool is_estimated, pc_buffer *out);

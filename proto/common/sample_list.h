/* Turns a tree into a list of weighted stacks, for the formats that store samples in order. */
#pragma once

#include "merge/builder.h"
#include "merge/profile.h"

typedef struct {
    pc_value value;
    uint32_t node;
} pc_sample;

typedef PC_VECTOR(pc_sample) pc_sample_list;

/* The functions below are false if memory ran out. */

/* Fills the empty `samples` from a sorted profile: with each rank's timeline in turn if those add
 * up to the metric's tree, and otherwise with its non-zero self values in the order of the nodes.
 */
bool pc_sample_list_collect(const pc_profile *profile, uint32_t metric, pc_sample_list *samples);
/* Appends to the dump's PC_SERIES_TIMELINE. */
bool pc_sample_list_add_to_timeline(pc_builder *dump, pc_sample sample);
/* Replaces `path` by the nodes from below the root down to `node`. */
bool pc_sample_list_path(const pc_dictionary *dictionary, uint32_t node, pc_ids *path);

/* Adds a line that says what the profile is: its program, its ranks and whether it is estimated. */
void pc_sample_list_describe(const pc_profile *profile, bool is_estimated, pc_buffer *out);

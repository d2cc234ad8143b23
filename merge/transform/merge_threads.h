/* Finds and removes the frames that --split-threads puts at the top of each thread's stacks. */
#pragma once

#include "merge/profile.h"

bool pc_node_is_thread(const pc_dictionary *dictionary, pc_node node);
/* Whether the sorted profile has any. */
bool pc_threads_are_split(const pc_profile *profile);
/* Fills `joined`, which the caller frees either way, with a sorted copy that lacks them. A path
 * that several threads took loses its spread. */
bool pc_threads_join(pc_profile *joined, const pc_profile *profile, pc_error *err);

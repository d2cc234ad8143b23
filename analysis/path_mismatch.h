/* Finds functions that are the same but for the directory that each rank had its code in. */
#pragma once

#include "merge/profile.h"

typedef struct {
    size_t count;      /* of functions with the name, line and base name of an earlier one */
    pc_bytes files[2]; /* of one such pair; borrowed from the profile */
} pc_path_mismatch;

/* Whether the sorted `profile` has such pairs, and they are no coincidence: they are many, or one
 * is large and seems to come from different ranks. */
bool pc_find_path_mismatch(const pc_profile *profile, pc_path_mismatch *mismatch);

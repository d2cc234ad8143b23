/* Finds functions that are the same but for the directory that each rank had its code in. */
#pragma once

#include "merge/profile.h"

typedef struct {
    size_t count;
    pc_bytes files[2]; /* of one such pair; borrowed from the profile */
} pc_path_mismatch;

/* Whether so many functions of the sorted `profile` have a twin that it is no coincidence. */
bool pc_find_path_mismatch(const pc_profile *profile, pc_path_mismatch *twins);

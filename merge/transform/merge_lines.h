/* Joins the frames of a function, for profilers that make a frame of each running line. */
#pragma once

#include "merge/profile.h"

/* Whether a frame's line may be the one that was running, not the one where its function begins. */
bool pc_frames_are_lines(const pc_profile *profile);
/* Whether that is so, and some function has several frames. True if memory ran out. */
bool pc_profile_has_lines_to_join(const pc_profile *profile);
/* Fills `joined`, which the caller frees either way, with a sorted copy of `profile` in which all
 * frames of one file and name are one, at the lowest of their lines. It has no spreads by
 * node, which would be most of its size. */
bool pc_profile_join_lines(pc_profile *joined, const pc_profile *profile, pc_error *err);
/* By frame of a sorted dictionary: its id in that copy. The caller frees it; NULL if memory ran
 * out. */
uint32_t *pc_joined_frames(const pc_dictionary *dictionary);

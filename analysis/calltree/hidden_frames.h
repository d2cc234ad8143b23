/* Tells which frames pyinstrument leaves out of its call trees unless it is asked to show all. */
#pragma once

#include "merge/lookup.h"

/* Whether the sorted profile holds a pyinstrument session. */
bool pc_hidden_frames_applies(const pc_profile *profile);
/* Whether a node is import machinery or asked to be hidden, so that its children move up. */
bool pc_hidden_frames_is_skipped(const pc_profile *profile, uint32_t node);
/* Whether a frame is pyinstrument's own command, the exec in it, or the runpy under that. `step`
 * counts from 0 in that order. */
bool pc_hidden_frames_is_launcher(const pc_dictionary *dictionary, uint32_t frame, size_t step);
/* Whether a frame is in an installed library, rather than in the program's own code. */
bool pc_hidden_frames_is_library(const pc_profile *profile, uint32_t frame, bool caller_is_library);

/* What pyinstrument leaves out of its call trees unless it is asked to show all. */
#pragma once

#include "analysis/calltree/rows.h"

/* Whether the sorted profile holds a pyinstrument session. */
bool pc_hidden_frames_applies(const pc_profile *profile);
/* Whether a node is import machinery or asked to be hidden, so that its children move up. */
bool pc_hidden_frames_is_skipped(const pc_profile *profile, uint32_t node);
/* Whether a frame is pyinstrument's own command, the exec in it, or the runpy under that. `step`
 * counts from 0 in that order. */
bool pc_hidden_frames_is_launcher(const pc_dictionary *dictionary, uint32_t frame, size_t step);
/* Sets `group` and `is_folded` of the rows. False if memory ran out. */
bool pc_hidden_frames_fold(pc_outline *outline, const pc_profile *profile);

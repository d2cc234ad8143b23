/* At each tick, takes the time that the call paths have gained, splits it into running, blocked and
 * ready, and adds it to their totals and to the intervals. Needs no GIL.
 *
 * A path's wall time is exact. Its thread has noted how long it was off a core in that path, and
 * the kernel's counts for the whole thread say how much of that was sleep. */
#pragma once

#include "writer/python/trace/call_paths.h"

/* The caller holds the layout. It books to [from, to), and says whether it did; if the counts are
 * not to be had, the time is left for the next tick. `notes_states` is false while a
 * thread may be asleep only because it waits for a dump. */
bool pc_path_times_take(pc_call_paths *paths, int64_t from, int64_t to, bool notes_states);

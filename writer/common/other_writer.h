/* Lets two copies of the writer in one process work together, as Python's and that of a C library
 * with regions. Those with the same output are one rank, and count no second twice. */
#pragma once

#include "base/env/origin.h"

/* Finds the copy that writes to the same `pattern`, or registers this one for a later copy to find.
 * Returns whether another copy was first. Only the first call does the work; forks inherit it. */
bool pc_other_writer_join(const char *pattern);
/* What pc_other_writer_join has said. */
bool pc_other_writer_was_first(void);

/* The origin of the first writer that has started, or NULL. */
const pc_origin *pc_other_writer_origin(void);
void pc_other_writer_offer_origin(const pc_origin *origin);

/* Tells the other copy which threads this one times. `is_timed` runs in signal handlers. */
void pc_other_writer_time_threads(bool (*is_timed)(void));
/* Tells a copy with regions, but no sampler, that this one samples every thread. */
void pc_other_writer_sample_threads(void);
/* Whether the other copy has said that. */
bool pc_other_writer_has_sampler(void);
/* Whether the calling thread's time is in another copy's dump. Safe in a signal handler. */
bool pc_other_writer_times_this_thread(void);

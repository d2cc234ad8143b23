/* The counters and times of regions, kept where a thread without the GIL can read them. */
#pragma once

#include "base/buffer.h"
#include "merge/fixed_point.h"

/* Adds `amount`, in 10^-9 of its unit, to the counter of `key`: a line of proto/pstats/regions.h
 * with no value. The counter gains a second each second for every clock that runs; `clocks` starts
 * or stops some. Needs the GIL. False if memory ran out. */
bool pc_counters_add(pc_bytes key, pc_value amount, int clocks);
/* Sets all to zero; their clocks run on. Needs the GIL. */
void pc_counters_clear(void);
/* Adds their lines, within pc_snapshot_lock_read. */
void pc_counters_write(pc_buffer *out);

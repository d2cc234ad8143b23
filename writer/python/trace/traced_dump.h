/* Follows the writer's tracer over time, and makes its dumps. It serves one tracer. */
#pragma once

#include "writer/common/dump_thread.h"
#include "writer/python/trace/threads.h"

/* Starts the ticks, and starts them afresh in a forked child. `tracer` keeps call paths, `origin`
 * is the writer's, and `every` is the time between its dumps. */
void pc_traced_dump_start(pc_tracer *tracer, const pc_origin *origin, double every, bool is_worker);

/* The rest are the writer's callbacks, and need no GIL. */

/* False until the start in this process, which the writer's thread may be ahead of. */
bool pc_traced_dump_has_started(void);
void pc_traced_dump_on_waiting(bool is_waiting);
/* Brings the paths' times up to now. Call it before pc_snapshot_lock_read. */
void pc_traced_dump_prepare(void);
/* Within pc_snapshot_lock_read. False if memory ran out. */
bool pc_traced_dump_take(pc_dump_reason reason);
/* Adds the dict and the body. */
bool pc_traced_dump_write(pc_buffer *out, pc_error *err);

/* Turns the threads' times and the counters into the bytes of a .pcprof file, for one thread at a
 * time. */
#pragma once

#include "base/buffer.h"
#include "writer/native/sampling.h"

typedef struct {
    const pc_sampling *sampling; /* or NULL */
    int64_t start;               /* by pc_ticker_now */
    double every;                /* the seconds between dumps, or 0 */
    bool is_worker;              /* a descendant of the rank's first process */
    bool is_second;              /* another writer in this process came first */
} pc_native_process;

/* Starts afresh, also in a forked child. */
void pc_native_snapshot_reset(pc_native_process process);
/* With signals blocked. A snapshot that is not final has the threads' current stacks. */
bool pc_native_snapshot_take(bool is_final, pc_error *err);
bool pc_native_snapshot_write(pc_buffer *out, pc_error *err);

/* Writes what follows the dict in a dump of the `trace` engine: see proto/pstats/body.h. */
#pragma once

#include "merge/profile.h"
#include "writer/python/trace/path_snapshot.h"

typedef struct {
    pc_path_snapshot paths; /* finished */
    pc_series resident;     /* may be empty */
    int64_t cpu_time;       /* of the process, in nanoseconds */
    double every;           /* the seconds between dumps, or 0 */
    bool is_worker;
    bool has_sampler; /* a native writer in this process measures what is not wall time */
} pc_body_content;

/* `stats` has the function stats of the same instant. It takes over `content->resident`. */
bool pc_dump_body_write(pc_body_content *content, const pc_profile *stats, pc_buffer *out,
                        pc_error *err);

/* Tells the page what each thread and worker of a rank did. */
#pragma once

#include "analysis/imbalance/job_times.h"
#include "report/web/reply.h"

/* Writes the array "threads" of the rank at `place`, with its functions as mentions. Its rank has
 * several units, and `times` has its `sites`. */
bool pc_reply_put_threads(pc_reply *reply, const pc_job_times *times, size_t place, pc_error *err);

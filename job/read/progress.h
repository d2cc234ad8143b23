/* Shows how far a long run has come: in place on a terminal, and in a log as a line now and then.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    atomic_size_t done; /* of this process's files */
    size_t total;
    bool is_share; /* other processes are reading too */
    double started, shown;
    bool on_screen;
} pc_progress;

void pc_progress_start(pc_progress *progress);
/* Call it often; it knows when to print. */
void pc_progress_show(pc_progress *progress);
void pc_progress_end(pc_progress *progress);

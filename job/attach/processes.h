/* Finds this user's processes of a program on this node, and their ranks. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

typedef struct {
    long pid, parent;
    uint64_t start_ticks;
    uint64_t launch; /* equal for the processes of one launch */
    long rank;       /* -1 if no launcher gave it one */
    long size;       /* of its job, or 0 */
    bool is_worker;  /* started by another process of the same rank */
} pc_found_process;

typedef PC_VECTOR(pc_found_process) pc_found_processes;

/* `name` is that of a program, or of the script or module that Python runs. Of several launches the
 * newest counts, and `*left_out` is how many processes the others have. Inside a scheduler's job,
 * only that job is looked at. The processes come by rank. If this node `is_one_of_many`, processes
 * under another host name are left to the others: nodes in containers may see each other's. */
bool pc_processes_find(const char *name, bool is_one_of_many, pc_found_processes *found,
                       size_t *left_out, pc_error *err);

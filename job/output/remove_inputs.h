/* Takes inputs away once their content is safely in an output, on whichever node has them. */
#pragma once

#include "job/read/file_status.h"
#include "job/warnings.h"
#include "mpi/topology.h"

typedef enum {
    PC_DELETE,
    PC_SET_ASIDE, /* it was only partly read */
    PC_PASS_OVER, /* it stays, but repeats data of the output, and must not be read again */
    PC_DELETE_WITH_ORIGIN,
    PC_OLDER_JOB, /* it stays, and the run that finishes this one must not take it for the newest */
    PC_SPARE,     /* it stays, and the output has its data, so later runs must add to that */
    PC_DISPOSALS,
} pc_disposal;

typedef struct {
    const char *path; /* absolute */
    const char *host; /* one that sees it */
    pc_file_id id;    /* as it was read */
    pc_disposal disposal;
    uint32_t reader; /* the position of the process that has just read it, or PC_NONE */
} pc_removal_item;

typedef PC_VECTOR(pc_removal_item) pc_removal_items;

static inline bool pc_removal_leaves_file(const pc_removal_item *removal) {
    return removal->disposal == PC_PASS_OVER || removal->disposal == PC_OLDER_JOB ||
           removal->disposal == PC_SPARE;
}

void pc_removal_items_pack(const pc_removal_items *removals, pc_buffer *out);
void pc_removal_items_unpack(pc_removal_items *removals, pc_arena *arena, pc_unpacker *in);

/* Carries out `removals` and warns of files that stay. Leaves in `removals` those that are still
 * open: the file stays, or its host is not in the topology. */
bool pc_remove_inputs(pc_topology *topology, pc_removal_items *removals, pc_warnings *warnings,
                      pc_error *err);
void pc_remove_inputs_follow(pc_topology *topology, pc_unpacker *request);

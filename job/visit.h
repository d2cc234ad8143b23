/* The steps that send sources to other processes, to have something about each found out there. */
#pragma once

#include "job/listing.h"
#include "mpi/team.h"

/* Peeks at those sources that `deferred` indexes, all of which rank 0 has listed. For one process
 * that would be a slow call for each rank. */
bool pc_visit_peek(pc_team *team, pc_listing *listing, const pc_ids *deferred, pc_error *err);
void pc_visit_follow_peek(pc_team *team, pc_unpacker *order);

/* The stamp of each of `files`, taken on the node that has it: on rank 0's node its path may be
 * another file, or none. The caller frees the array. NULL with `err` set on failure. */
pc_stamp *pc_visit_stamp(pc_team *team, const pc_directories *directories, const pc_sources *files,
                         pc_error *err);
void pc_visit_follow_stamp(pc_team *team, pc_unpacker *order);

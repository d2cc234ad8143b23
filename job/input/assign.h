/* Which rank each file is, and which process reads it. */
#pragma once

#include "job/input/file_list.h"
#include "mpi/topology.h"

/* Gives every source but a stray its rank, drops those that are not among `only_ranks` (if it has
 * any), puts each rank's files in a group, and sorts them by the process that is to read them.
 * Files without a number get the ones after all others, including the ranks that are `taken`
 * already. */
bool pc_assign_readers(pc_file_list *listing, const pc_topology *topology,
                       const pc_rankset *only_ranks, const pc_rankset *taken, pc_error *err);
/* The order in which a plan leaves sources, for PC_SORT. */
int pc_plan_compare_owners(const void *left, const void *right);

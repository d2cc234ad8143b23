/* Finds and probes a merge's input files on all nodes. Rank 0 looks first, so that the other nodes
 * need list only the directories that they do not share with it. */
#pragma once

#include "job/input/file_list.h"
#include "job/warnings.h"
#include "mpi/topology.h"

/* Fills the zeroed `listing` for the resolver. Warns of each input that stands for no file, and
 * fails if none stands for any. */
bool pc_discover(pc_topology *topology, const pc_merge_options *options, pc_file_list *listing,
                 pc_warnings *warnings, pc_error *err);
void pc_discover_follow(pc_topology *topology, pc_unpacker *request);

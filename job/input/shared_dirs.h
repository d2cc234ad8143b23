/* Spares other nodes the search for inputs that they would find just as rank 0 has.
 *
 * An input's anchor is the first directory that its search entered. If that search followed no link
 * from there on, whoever shares the anchor and has nothing mounted beneath it shares all that was
 * found. */
#pragma once

#include "job/input/file_list.h"
#include "mpi/topology.h"

/* Asks all nodes about the anchors in rank 0's listing, and sets `is_shared` of its patterns. */
bool pc_shared_dirs_ask(pc_topology *topology, pc_file_list *listing, pc_error *err);
void pc_shared_dirs_follow(pc_topology *topology, pc_unpacker *request);

/* Decides which process reads which rank's files. */
#pragma once

#include "job/input/input_file.h"
#include "mpi/topology.h"

/* Takes the files as pc_input_files_add_used leaves them, sets their owners, and sorts them. False
 * if memory ran out. */
bool pc_assign_readers(pc_input_files *sources, const pc_topology *topology);

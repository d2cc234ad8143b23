/* Reads the planned files on all processes, and reduces them to one profile on rank 0. */
#pragma once

#include "job/input/input_file.h"
#include "job/options.h"
#include "job/read/fetch_blocks.h"
#include "job/read/file_status.h"

/* Fills `statuses` and the zeroed profile of `remote`, unsorted and without the blocks of other
 * processes. The caller frees both either way. */
bool pc_parallel_read(pc_remote_blocks *remote, const pc_merge_options *options,
                      const pc_input_files *sources, pc_file_statuses *statuses, pc_error *err);
/* Fills the zeroed profile of `remote` with that of this process's subtree. */
void pc_parallel_read_follow(pc_remote_blocks *remote, pc_unpacker *request);

/* Files that profconcat wrote earlier, when they turn up among the inputs. */
#pragma once

#include "job/input/file_list.h"

/* Drops each merged file that was caught beside the dumps it was made from, and says so. Sets
 * `*lossy` if such a file holds other ranks too, or an earlier run's. */
bool pc_earlier_leave_out(pc_file_list *listing, bool quiet, bool *lossy, pc_error *err);

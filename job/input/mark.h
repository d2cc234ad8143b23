/* Says of an output which ranks and metric it holds, where its format has no room for that. The
 * mark is an extended attribute, so it exists only where the file system has those. */
#pragma once

#include "merge/profile.h"

/* Adds "NAME:UNIT" of a metric, with the unit in which formats that state none are written. */
void pc_mark_name_metric(const pc_profile *profile, uint32_t metric, pc_buffer *out);
/* Marks a file that is written to its end; `path` is for a warning. These fail only for a fault. */
bool pc_mark_write(int fd, const char *path, const pc_profile *profile, uint32_t metric,
                   pc_error *err);
/* They add nothing if the file has no mark that still holds. */
bool pc_mark_read_ranks(int fd, pc_rankset *ranks, pc_error *err);
bool pc_mark_read_metric(const char *path, pc_buffer *out, pc_error *err);

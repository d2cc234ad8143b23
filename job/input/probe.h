/* Learns what a file is from its first or last bytes, before the plan says who reads it. */
#pragma once

#include "job/input/file_list.h"

/* A zeroed glimpse is empty. The caller frees `ranks`. */
typedef struct {
    pc_rankset ranks;         /* that it holds, if profconcat wrote it */
    pc_origin origin;         /* if it has one inside */
    pc_error flaw;            /* why it is no profile, or PC_OK */
    const pc_format *doubted; /* as which it reads, if much other text would too */
} pc_probe_result;

/* Fails only by a fault (job/io_error.h), which leaves it open what the file is. */
bool pc_probe_file(const char *path, pc_probe_result *seen, pc_error *err);
/* Whether there is a profile at `path` that profconcat did not write. */
bool pc_probe_is_dump(const char *path, bool *is_dump, pc_error *err);

/* Sets `merged` if profconcat wrote the source, and its origin if it has one. Fails if memory ran
 * out. */
bool pc_probe_source(pc_input_file *source, pc_arena *arena, pc_error *err);

/* Makes strays of the doubtful sources, if `always` or if there are other profiles. */
void pc_probe_refuse_doubtful(pc_input_files *sources, bool always);

/* Sorts the sources by directory and name, and peeks at them. So as not to open every dump twice, a
 * long run of names that differ only in their digits is judged by its first and last file, unless
 * those have origins. Then the rest of the run is only added to `deferred`, if that is given. */
bool pc_probe_listing(pc_file_list *listing, pc_ids *deferred, pc_error *err);

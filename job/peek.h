/* Learns what a file is from its first or last bytes, before the plan says who reads it. */
#pragma once

#include "job/listing.h"

/* A zeroed glimpse is empty. The caller frees `ranks`. */
typedef struct {
    pc_rankset ranks;         /* that it holds, if profconcat wrote it */
    pc_origin origin;         /* if it has one inside */
    pc_error flaw;            /* why it is no profile, or PC_OK */
    const pc_format *doubted; /* as which it reads, if much other text would too */
} pc_glimpse;

/* Fails only by a fault (job/fault.h), which leaves it open what the file is. */
bool pc_peek_file(const char *path, pc_glimpse *seen, pc_error *err);
/* Whether there is a profile at `path` that profconcat did not write. */
bool pc_peek_is_dump(const char *path, bool *is_dump, pc_error *err);

/* Sets `merged` if profconcat wrote the source, and its origin if it has one. Fails if memory ran
 * out. */
bool pc_peek_source(pc_source *source, pc_arena *arena, pc_error *err);

/* Makes strays of the doubtful sources, if `always` or if there are other profiles. */
void pc_peek_refuse_doubtful(pc_sources *sources, bool always);

/* Sorts the sources by directory and name, and peeks at them. So as not to open every dump twice, a
 * long run of names that differ only in their digits is judged by its first and last file, unless
 * those have origins. Then the rest of the run is only added to `deferred`, if that is given. */
bool pc_peek_listing(pc_listing *listing, pc_ids *deferred, pc_error *err);

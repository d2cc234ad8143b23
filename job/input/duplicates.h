/* Compares the content of files where their names and records cannot tell whether one of them
 * repeats the others: a copy of a dump, or the sum of a directory's dumps. */
#pragma once

#include "job/input/candidate.h"

/* Sets `is_copy`, and takes the fingerprints by which the resolver can tell a sum. It reads little
 * unless there is one. `files` are probed, and sorted by their places. */
bool pc_find_duplicates(pc_candidates *files, pc_arena *arena, pc_error *err);

/* Learns what files are from their first or last bytes, before it is decided which to read. */
#pragma once

#include "job/input/candidate.h"

/* Fills in the facts about one file. A `thorough` probe also asks whether its writer still runs.
 * Fails only if memory ran out. */
bool pc_probe(pc_candidate *file, bool thorough, pc_arena *arena, pc_error *err);
/* The same for any file, such as an output. It also fails if the file's kind stays unknown. */
bool pc_probe_path(pc_candidate *file, const char *path, pc_arena *arena, pc_error *err);

/* Sorts the files by their places, probes them, and looks for copies and sums among them.
 *
 * So as not to open every dump twice, a long series is judged by its first and last file, unless
 * those name their ranks or the probe is `thorough`. The files between them are then only added to
 * `deferred`, if that is given, for the caller to probe. */
bool pc_probe_all(pc_candidates *files, bool thorough, pc_ids *deferred, pc_arena *arena,
                  pc_error *err);

/* The dot-file .NAME.origin, which holds a file's record where its format has no room for one.
 *
 * Beside a writer's dump it has the origin. Beside a merged file it has the marker, with the hash
 * of the content, so that it lapses if something else writes over the file. */
#pragma once

#include "base/atomic_file.h"
#include "merge/builder.h"

/* Adds to `line` the record of the file at `path`, or nothing if none holds for it. Fails only by a
 * transient error. */
bool pc_side_file_read(const char *path, pc_buffer *line, pc_error *err);
/* Sets the origin of the dump that was read from `path`, or else its remark. */
bool pc_side_file_read_origin(const char *path, pc_origin *origin, pc_error *remark, pc_error *err);
/* Records `marker` for the closed file `output`, which is about to be published. The record of the
 * file that it replaces stays valid until then. */
bool pc_side_file_write(const pc_new_file *output, pc_bytes marker, pc_error *err);
/* Gives a renamed file its record. If that fails, only the numbers of its ranks are lost. */
void pc_side_file_copy(const char *from, const char *to);

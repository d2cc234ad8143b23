/* Names a dump, puts its origin into it, and stores it. */
#pragma once

#include "base/atomic_file.h"
#include "base/env/liveness.h"

typedef enum {
    PC_ORIGIN_IN_TRAILER, /* pstats */
    PC_ORIGIN_IN_GZIP,    /* .pcprof, as its format writes it: the gzip header's comment */
    PC_ORIGIN_BESIDE,     /* any other format: the file .NAME.origin */
} pc_origin_place;

/* `path` from the present working directory, which the program may leave. */
bool pc_dump_absolute(const char *path, pc_path *absolute, pc_error *err);
/* Fills in the % fields of `pattern`, and adds nothing. */
bool pc_dump_fill(const char *pattern, const pc_origin *origin, pc_buffer *name, pc_error *err);
/* The absolute name that `pattern` gives the rank. */
bool pc_dump_name(const char *pattern, const pc_origin *origin, pc_path *path, pc_error *err);
bool pc_dump_make_directory(const char *path, pc_error *err);

/* Writes the origin to the empty `line`, and puts that into `content` if that is its place. */
bool pc_dump_add_origin(pc_buffer *content, pc_origin_place place, const pc_origin *origin,
                        pc_buffer *line, pc_error *err);
/* False unless `path` is a dump with an origin, in any of the three places. */
bool pc_dump_read_origin(const char *path, pc_origin *origin);
/* Replaces the dump in one step, and its origin file if there is a `line_beside`. `lock` moves from
 * the old dump to the new one. */
bool pc_dump_store(const char *path, pc_bytes content, const char *line_beside, pc_live_lock *lock,
                   pc_error *err);

/* Writes files that appear whole or not at all, and resolves paths. */
#pragma once

#include "base/buffer.h"

#include <limits.h>

typedef struct {
    char text[PATH_MAX];
} pc_path;

/* What follows the last slash. */
const char *pc_path_base(const char *path);
/* What precedes it, or "." or "/". */
void pc_path_parent(const char *path, pc_path *parent);
/* An absolute path without symbolic links. The file need not exist, but its directory must. */
bool pc_path_resolve(const char *path, pc_path *resolved, pc_error *err);
/* Whether an errno says only that the path leads to nothing that this user may read. Any other is
 * a fault, such as a stale NFS handle, and must not pass for that answer. */
bool pc_path_is_to_blame(int cause);
/* These two fail only for a fault. `target` is resolved. */
bool pc_path_exists(const char *path, bool *exists, pc_error *err);
bool pc_path_leads_to(const char *path, const pc_path *target, bool *does, pc_error *err);
/* "DIR/.NAME.SUFFIX": a dot-file, which patterns and directories skip. */
bool pc_path_hidden_beside(const char *path, const char *suffix, pc_path *hidden, pc_error *err);

/* Adds a whole file to `content`; "-" is standard input. */
bool pc_file_read(const char *path, pc_buffer *content, pc_error *err);
/* The hash of a file's content. One that does not exist counts as empty. */
bool pc_file_hash(const char *path, uint64_t *hash, pc_error *err);
/* Renames a file to the first free one of ".NAME.SUFFIX", ".NAME.SUFFIX2" and so on. */
bool pc_file_move_aside(const char *path, const char *suffix, pc_path *aside, pc_error *err);
/* Whether `path` is "-" or a device or pipe, which is written in place. */
bool pc_file_is_stream(const char *path);
/* Makes renames and removals in the directory of `path` survive a power cut. */
bool pc_file_sync_parent(const char *path, pc_error *err);

/* A file being written aside. Append to `out`, then close, publish and discard, in that order.
 * It must not be moved while open. */
typedef struct {
    pc_buffer out;
    int fd;
    bool durable;
    const char *name; /* borrowed, for messages */
    pc_path target;
    pc_path temporary; /* empty for a stream, and once published */
} pc_new_file;

/* A durable file is synced to disk. Its writer must hold the file's lock: the temporary then has
 * a fixed name, so that killed runs do not pile them up. Discard the file even if this fails. */
bool pc_new_file_open(pc_new_file *file, const char *path, bool durable, pc_error *err);
bool pc_new_file_close(pc_new_file *file, pc_error *err);
/* Puts the file in its place in one step. */
bool pc_new_file_publish(pc_new_file *file, pc_error *err);
/* Frees it, and removes what was not published. */
void pc_new_file_discard(pc_new_file *file);

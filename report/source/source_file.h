/* Finds and reads the source file that a profile names.
 *
 * A profile can name any path. So whatever shows source to others, such as the daemon or an HTML
 * file, gets only files that really lie beneath the folders that the user gave. */
#pragma once

#include "base/atomic_file.h"
#include "base/options.h"
#include "base/vector.h"

enum { PC_SOURCE_FOLDERS_MAX = 16 };

/* Zeroed rules let no file be read. */
typedef struct pc_source_rules {
    const char *folders[PC_SOURCE_FOLDERS_MAX]; /* borrowed */
    size_t len;
    bool reads_anywhere; /* for a command that prints to the user who ran it */
} pc_source_rules;

pc_option_parser pc_parse_source_folder; /* adds to a pc_source_rules */

/* A zeroed one holds no file. */
typedef struct {
    pc_buffer name; /* as the profile has it */
    bool is_found;
    pc_path path;    /* where it was found, without symbolic links */
    double modified; /* Unix time */
    pc_buffer text;
    PC_VECTOR(pc_bytes) lines; /* without their ends; line 1 is the first */
} pc_source_file;

/* Replaces `file` by the one called `name`, unless it is that already. It is not found unless it is
 * a regular file of text. Fails only if memory ran out. */
bool pc_source_file_load(pc_source_file *file, const pc_source_rules *rules, pc_bytes name,
                         pc_error *err);
void pc_source_file_free(pc_source_file *file);

/* The ranks' uploads that have an origin. Which of them count depends on each other and on the
 * watched files: an older job is left out, and so is a rank that is watched too, unless the
 * files have fallen behind. */
#pragma once

#include "base/intern.h"
#include "daemon/live/segment_tree.h"

/* A zeroed list is empty. */
typedef struct {
    pc_input_files sources;        /* by file of the sum tree; other kinds of upload have no path */
    PC_VECTOR(int64_t) elapsed_ms; /* by file, too */
    pc_arena arena;
    pc_strings jobs_told;
} pc_upload_precedence;

typedef struct {
    pc_input_file source;
    int64_t elapsed_ms;
} pc_upload_precedence_entry;

void pc_upload_precedence_free(pc_upload_precedence *pushed);
/* `group` is shared by a rank and its children. False, with no change, if memory ran out. */
bool pc_upload_precedence_add(pc_upload_precedence *pushed, uint32_t file, uint32_t group,
                              const pc_origin *origin);
/* What is known of a file, and the way to make it so again. */
pc_upload_precedence_entry pc_upload_precedence_get(const pc_upload_precedence *pushed,
                                                    uint32_t file);
void pc_upload_precedence_restore(pc_upload_precedence *pushed, uint32_t file,
                                  const pc_upload_precedence_entry *entry);
/* Sets their groups in `sums`. `*watched` may be NULL, and becomes so if the uploads take its
 * place. */
bool pc_upload_precedence_arrange(pc_upload_precedence *pushed, pc_segment_tree *sums,
                                  const pc_merge_options *options, const pc_profile **watched,
                                  pc_error *err);

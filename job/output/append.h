/* What an output holds already, for --append. */
#pragma once

#include "job/options.h"

typedef struct {
    const char *path;
    bool has_content;
    pc_rankset ranks; /* as far as the file tells them */
} pc_old_output;

/* Fills the zeroed `old`, which borrows `path`. The caller frees its ranks either way. */
bool pc_append_peek(pc_old_output *old, const char *path, pc_error *err);
/* The sorted sum of `profile` and `old`, made in the zeroed `*sum`; `profile` itself if `old` has
 * no content. NULL if the file is not whole, or if `format` could not keep all of it. */
const pc_profile *pc_append_to(const pc_merge_options *options, const pc_old_output *old,
                               const pc_format *format, const pc_profile *profile, pc_profile *sum,
                               pc_error *err);

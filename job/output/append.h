/* Reads what an output holds already, and adds a profile to that. */
#pragma once

#include "job/input/candidate.h"
#include "job/options.h"
#include "job/warnings.h"

typedef struct {
    pc_candidate file;
    pc_provenance held; /* as far as the file tells; the caller frees it */
} pc_old_output;

/* `path` is for messages, and `real` is where the file is. It need not exist. */
bool pc_old_output_probe(pc_old_output *old, const char *path, const char *real, pc_arena *arena,
                         pc_error *err);

/* An empty file, as mktemp leaves it, holds nothing to keep. */
static inline bool pc_old_output_has_content(const pc_old_output *old) {
    return old->file.id.size > 0;
}

/* Adds " metric=NAME:UNIT", for the marker of a format that does not say what it measures. */
void pc_add_metric_field(const pc_profile *profile, uint32_t metric, pc_buffer *out);

/* The sorted sum of `profile` and `old`, made in the zeroed `*sum`; or `profile` itself, if that
 * has all of `old`. NULL if the file is not whole, if `format` could not keep all of it, or if
 * something would count twice. `fresh` is the provenance of `profile`, or NULL if `old` has all of
 * that. */
const pc_profile *pc_append_to(const pc_merge_options *options, const pc_old_output *old,
                               const pc_format *format, const pc_profile *profile,
                               const pc_provenance *fresh, pc_profile *sum, pc_warnings *warnings,
                               pc_error *err);

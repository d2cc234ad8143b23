/* Lays a function's values by line beside its source text. */
#pragma once

#include "analysis/functions/line_table.h"
#include "report/render/context.h"
#include "report/source/source_file.h"

typedef struct {
    int64_t number;
    const pc_line *entry; /* NULL if nothing was measured on it */
    const pc_bytes *text; /* NULL if the file is missing, or too short */
} pc_listed_line;

/* Serves one function after another. */
typedef struct {
    const pc_line_table *table;
    const pc_source_rules *rules;
    double profiled; /* Unix time, or 0 if it is not known */

    /* Of the function that was listed last. */
    pc_source_file file;
    PC_VECTOR(pc_listed_line) lines;
    bool is_newer; /* the file has changed since the profile was taken */
} pc_listing;

/* `rules` may be NULL, for no files. `written` is the Unix time at which the inputs were written,
 * or 0. It counts if the profile does not say when it began. */
pc_listing pc_listing_of(const pc_line_table *table, const pc_source_rules *rules, double written);
void pc_listing_free(pc_listing *listing);

/* Lists the function that the table has under `frame`. */
bool pc_listing_show(pc_listing *listing, uint32_t frame, pc_error *err);

/* "source", the file's path or null, and "newer". */
void pc_put_source_file(pc_render_context *context, const pc_listing *listing);

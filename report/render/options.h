/* Defines the options of every report: its form, metric, length and screen. */
#pragma once

#include "base/buffer.h"

typedef enum { PC_AS_TEXT, PC_AS_JSON, PC_AS_CSV, PC_AS_SVG } pc_form;

enum { PC_WIDEST_TEXT = 10000 }; /* columns */

/* A zeroed view is plain UTF-8 text of the default metric, as wide as it needs to be. */
typedef struct {
    pc_form form;
    const char *metric; /* or NULL to choose */
    uint32_t limit;     /* of rows, or 0 for the default */
    uint32_t width;     /* in columns, or 0 for any */
    bool colour;
    bool ascii; /* draw with ASCII only */
} pc_render_options;

#define PC_ALL_ROWS UINT32_MAX

/* How many of `count` rows to show. By default text has a screenful, and JSON and CSV have all. */
static inline size_t pc_render_row_limit(const pc_render_options *view, size_t count,
                                         size_t screenful) {
    size_t limit = view->limit ? view->limit : view->form == PC_AS_TEXT ? screenful : count;
    return PC_MIN(limit, count);
}

typedef enum { PC_PLAIN, PC_BOLD, PC_DIM, PC_RED, PC_YELLOW, PC_GREEN, PC_CYAN } pc_tint;

/* Puts what is written between the two in a tint, if the view has colour. */
void pc_tint_begin(pc_buffer *out, const pc_render_options *view, pc_tint tint);
void pc_tint_end(pc_buffer *out, const pc_render_options *view, pc_tint tint);

enum { PC_BAR_LEVELS = 8 };
/* One column of a sparkline. */
void pc_render_bar(pc_buffer *out, const pc_render_options *view, size_t level);

/* Frees a buffer whose text went into `out`, which takes over its failure. */
void pc_scratch_free(pc_buffer *scratch, pc_buffer *out);

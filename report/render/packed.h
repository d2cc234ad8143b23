/* Writes numbers as packed columns in JSON, for programs that read answers too large to have an
 * object for each row. docs/reports.md specifies the form. */
#pragma once

#include "report/render/context.h"

/* Fails unless the view is JSON. */
bool pc_packed_check(const pc_render_context *context, pc_error *err);
/* Writes one block's part of a column. `len` is not 0, and NAN stands for null. */
void pc_put_packed(pc_render_context *context, const char *key, const double *cells, size_t len);

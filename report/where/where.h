/* What the page shows of the `where` report. */
#pragma once

#include "analysis/where/where.h"
#include "report/render/context.h"

/* The tree of stacks as text, without idle helpers. The context has its labels. False if memory ran
 * out. */
bool pc_where_write_stacks(pc_render_context *context, const pc_where *where);

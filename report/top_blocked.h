/* Adds to `top` where a program is blocked, since `time` may hide that or pass it off as work. */
#pragma once

#include "report/render/context.h"

/* In text a table, and in JSON the list "blocked"; nothing unless the context's metric is time, and
 * the profile has enough blocked time to matter. */
bool pc_top_write_blocked(pc_render_context *context, pc_error *err);

/* Reports what the inputs are, and what they hold. */
#pragma once

#include "report/render/context.h"

/* As text, or as the JSON object `key`, which is NULL at the top level. */
bool pc_report_info(pc_render_context *context, const char *key, pc_error *err);

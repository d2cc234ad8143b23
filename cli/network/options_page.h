/* The manual's reference of options, as Markdown. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Adds the page to `out`. Fails only if memory runs out. */
bool pc_options_page_write(pc_buffer *out, pc_error *err);

/* Writes the daemon's OpenAPI file from the table of routes and the registry of reports.
 * docs/openapi.json is a copy of it. */
#pragma once

#include "base/buffer.h"

bool pc_openapi_write(pc_buffer *out, pc_error *err);

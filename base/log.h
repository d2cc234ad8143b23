/* Prints messages on standard error, one line each, with control characters escaped. */
#pragma once

#include "base/error.h"

PC_PRINTF(1) void pc_log_error(const char *format, ...);
PC_PRINTF(1) void pc_log_warning(const char *format, ...);
/* Notes and plain information are what --quiet hides. */
PC_PRINTF(2) void pc_log_note(bool quiet, const char *format, ...);
PC_PRINTF(2) void pc_log_info(bool quiet, const char *format, ...);

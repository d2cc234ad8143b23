/* Reads environment variables, of this process or of another. */
#pragma once

#include "base/bytes.h"

/* The value of an environment variable, or NULL if it is unset or empty. */
const char *pc_setting(const char *variable);
/* A variable's value in the content of /proc/PID/environ; empty if it is not set. */
pc_bytes pc_environment_value(pc_bytes environment, const char *variable);

/* Both return -1 unless the variable, which may be NULL, holds a number from 0 to INT32_MAX. */
long pc_setting_number(const char *variable);
long pc_environment_number(pc_bytes environment, const char *variable);

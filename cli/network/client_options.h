/* The options with which query and push choose a daemon and a run. */
#pragma once

#include "cli/network.h"
#include "daemon/client/client.h"

/* Rows for the table of a command whose settings `type` has a pc_target called `target`. */
// clang-format off
#define PC_TARGET_OPTIONS(type)                                                                    \
    {"connection-file", 0, "FILE", pc_parse_text, offsetof(type, target.connection_file),          \
     "the daemon's connection file (default: this job's,\nor the only one in ~/.profconcat)"},                     \
    {"url", 0, "URL", pc_parse_text, offsetof(type, target.url),                                   \
     "connect to this URL, for example through a tunnel"},                                                    \
    {"run", 0, "NAME", pc_parse_text, offsetof(type, target.run), "the run to use (default: default)"}
// clang-format on

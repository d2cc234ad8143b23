/* The options of every command that writes a profile. */
#pragma once

#include "cli/options.h"

/* These fill a pc_merge_options: where and how it is written, and what is kept of each rank. */
extern const pc_option pc_output_options[], pc_keeping_options[];

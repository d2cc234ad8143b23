/* The options of every command that writes a profile or shows the page. */
#pragma once

#include "job/input_options.h"

/* Where and how a profile is written. */
void pc_add_output_options(pc_option_set *options, pc_merge_options *job);
/* What is kept of each rank, and what the page counts as waiting. */
void pc_add_keeping_options(pc_option_set *options, const char *title, pc_merge_options *job);

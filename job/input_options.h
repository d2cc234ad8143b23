/* The options that say which inputs to read and how, for every command and for HTTP requests. */
#pragma once

#include "job/options.h"
#include "report/registry.h"

/* These fill a pc_merge_options. */
extern const pc_option pc_input_options[], pc_running_options[];

pc_option_parser pc_parse_texts; /* pc_texts, for an option that may be repeated */

/* Makes a job keep what a report needs. */
void pc_merge_options_add_needs(pc_merge_options *options, const pc_report_needs *needs);

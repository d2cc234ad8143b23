/* Some options apply only to certain formats, and a user cannot see that they did nothing. */
#pragma once

#include "job/input/input_file.h"
#include "job/options.h"

/* Logs each option of `job` that applied to no input of the sorted `profile`. */
void pc_diagnose_unused_options(const pc_merge_options *options, const pc_input_files *sources,
                                const pc_profile *profile);

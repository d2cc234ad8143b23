/* The file that a command draws a picture into. "-" is standard output. */
#pragma once

#include "job/pipeline.h"

/* Fails if `path` has the extension of another kind of picture than SVG. */
bool pc_report_file_check_name(const char *path, pc_error *err);
/* As pc_collect. An earlier picture at `path` that a pattern caught is no input; any other input
 * there is an error, since it would be replaced. */
bool pc_report_file_collect(pc_topology *topology, const pc_merge_options *options,
                            const char *path, pc_merge_result *result, pc_error *err);

/* The table of what can be written: the formats of proto/, and pictures and the page from report/.
 */
#pragma once

#include "job/options.h"
#include "job/read/file_status.h"
#include "job/warnings.h"

/* The format that the options ask for, or else the one that the name's extension implies, or
 * pstats. Among several outputs, the extension of another format comes first. */
const pc_format *pc_output_format(const pc_merge_options *options, const char *path, pc_error *err);
/* Adds the names that --format takes, separated by commas. */
void pc_output_list_formats(pc_buffer *out);
/* Adds what the job's outputs need to its `keep`. */
bool pc_output_prepare_options(pc_merge_options *options, pc_error *err);
/* Whether the outputs would be the same without the call paths that repeat function stats. */
bool pc_outputs_need_only_stats(const pc_merge_options *options);

/* The metric that an output of `format` is about. */
bool pc_output_metric(const pc_merge_options *options, const pc_format *format,
                      const pc_profile *profile, uint32_t *metric, pc_error *err);
/* Whether every input would leave its mark in a file that can be read again. */
bool pc_output_has_all_inputs(const pc_merge_options *options, const pc_format *format,
                              const pc_profile *profile, const pc_file_statuses *statuses);
/* Says what `format` cannot hold of the profile. */
void pc_output_describe_losses(const pc_merge_options *options, const pc_format *format,
                               const char *path, const pc_profile *profile, pc_warnings *warnings);
/* Writes the sorted `profile`. */
bool pc_output_write(const pc_merge_options *options, const pc_format *format, const char *path,
                     const pc_profile *profile, pc_buffer *out, pc_error *err);

/* Finds an output among the inputs. It is never read as one, and never replaces a dump unread. */
#pragma once

#include "job/input/file_list.h"

/* Which of the inputs an output may replace. */
typedef enum { PC_REPLACE_PICTURE, PC_REPLACE_MERGE, PC_REPLACE_ANY } pc_replaceable;

/* Marks the file at `path` as the output, or fails if it may not be replaced. */
bool pc_mark_output(pc_file_list *listing, const char *path, pc_replaceable allowed, pc_error *err);
/* The same for the outputs of all ranks, by a `pattern` with %d. */
bool pc_mark_rank_outputs(pc_file_list *listing, const char *pattern, pc_replaceable allowed,
                          pc_error *err);
/* Refuses an output that a slip on the command line seems to have named: the last of the dumps,
 * as in `profconcat prof.*`, or a program. `is_last_word` says that it was not named with -o. */
bool pc_check_output_is_meant(pc_file_list *listing, const pc_merge_options *options,
                              const char *path, bool is_readable, bool is_last_word, pc_error *err);

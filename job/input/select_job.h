/* What a job makes of the origins of its dumps (base/env/origin.h). */
#pragma once

#include "job/input/file_list.h"

/* Gives the source its rank, host and job. False if memory ran out. */
bool pc_input_file_set_origin(pc_input_file *source, const pc_origin *origin, pc_arena *arena);
/* Reads the origin file beside `path`. It fails only by a fault (job/io_error.h): a damaged or
 * missing file gives no origin, and sets `flaw`. */
bool pc_origin_read_beside(const char *path, pc_origin *origin, pc_error *flaw, pc_error *err);
/* Adds the facts of a dump's origin to its values. */
bool pc_builder_note_origin(pc_builder *dump, pc_error *err);

/* Whether the job of `a` began after that of `b`. Ties go by the id. */
bool pc_job_is_newer(const char *a, int64_t a_start_ms, const char *b, int64_t b_start_ms);

/* Moves to `others` the sources of jobs that are not `wanted`, as pc_merge_options has it. By
 * default those are the older jobs of each pattern or directory. */
bool pc_origins_choose(pc_input_files *sources, const char *wanted, pc_input_files *others,
                       pc_error *err);
/* Logs each job of `others`, with its ranks and one of its files. It sorts them. With
 * `told`, which it adds to, a job is logged only once. */
void pc_origins_tell(pc_input_files *others, const pc_merge_options *options, pc_strings *told);
/* How many jobs the sources' origins name. */
size_t pc_origins_count_jobs(const pc_input_files *sources);

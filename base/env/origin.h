/* Where a writer's dump is from, and the line that says so. docs/writers.md specifies it. */
#pragma once

#include "base/buffer.h"
#include "base/env/launcher.h"

#define PC_ORIGIN_START "#profconcat/"
/* Of the dot-file that holds the line for a format with no room for it. */
#define PC_ORIGIN_SUFFIX "origin"
/* Before the process id in the name of a forked child's dump. */
#define PC_CHILD_SUFFIX ".pid"
/* Of the request that pushes a dump. */
#define PC_ORIGIN_HEADER "Profconcat-Origin"
#define PC_ORIGIN_MS_MAX (INT64_MAX / 1000)
enum { PC_JOB_ID_SIZE = 128, PC_ORIGIN_LINE_MAX = 2048 };

/* A zeroed one is unknown. */
typedef struct {
    bool is_known;
    bool is_stated; /* by another profiler, which tells no more than `rank`, `size` and `host` */
    bool is_final;  /* written as the process ended in good order */
    bool is_child;  /* of a process that the rank started */
    uint32_t rank;
    uint32_t size; /* of the job; 0 if the launcher does not tell */
    uint32_t pid;
    int64_t start_ms; /* Unix time at which the rank began; its forked children have the same */
    int64_t elapsed_ms;
    char job[PC_JOB_ID_SIZE];
    char array[PC_JOB_ID_SIZE]; /* the scheduler's id of the job array, or empty */
    char host[PC_HOST_NAME_SIZE];
} pc_origin;

/* Records the rank that another profiler's file names, unless a writer's origin is known. `size`
 * may be 0 and `host` empty. A job of one process has no rank to tell, and neither has a number out
 * of range. */
void pc_origin_state_rank(pc_origin *origin, int64_t rank, int64_t size, pc_bytes host);
bool pc_origin_equal(const pc_origin *a, const pc_origin *b);
/* Adds the line, with no line end. It is printable ASCII. */
void pc_origin_format(const pc_origin *origin, pc_buffer *out);
/* A line that names no rank, as that of a merged file, leaves `origin` unknown. */
bool pc_origin_parse(pc_origin *origin, pc_bytes line, pc_error *err);
/* Its parts, which the marker of a merged file shares. Unknown fields are passed over, since later
 * versions may add them. */
bool pc_origin_parse_field(pc_origin *origin, pc_bytes key, pc_bytes value);
bool pc_origin_parse_number(pc_bytes digits, int64_t most, int64_t *number);
/* Whether `wanted` is "all", the id `job`, or the scheduler's id with which that starts. */
bool pc_job_id_matches(const char *job, const char *wanted);
/* The name of the dump of the rank whose child wrote `name`; empty if it is no child's. */
pc_bytes pc_name_of_parent(pc_bytes name);

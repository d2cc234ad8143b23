#include "base/env/scheduler.h"

#include "base/env/variables.h"

#include <stdio.h>
#include <stdlib.h>

const char *pc_slurm_step(void) {
    /* Slurm prints its special steps as small negative numbers, or as those modulo 2^32. */
    return pc_setting_number("SLURM_STEP_ID") >= 0 ? getenv("SLURM_STEP_ID") : NULL;
}

/* The outermost job, which is the one that an epilogue is told of. Flux spells the first letter of
 * an id in two ways, by the locale. */
static const char *flux_job(void) {
    static _Thread_local char id[64];
    static const char *const variables[] = {"FLUX_JOB_ID_PATH", "FLUX_ENCLOSING_ID", "FLUX_JOB_ID"};
    static const char hooked_f[] = "\xC6\x92";
    for (size_t i = 0; i < PC_COUNT(variables); i++) {
        const char *path = pc_setting(variables[i]);
        pc_bytes rest = pc_bytes_of(path ? path + (*path == '/') : "");
        pc_bytes job = pc_bytes_split(&rest, '/');
        size_t skipped = pc_bytes_starts(job, hooked_f) ? strlen(hooked_f) : 0;
        job = pc_bytes_slice(job, skipped, job.len);
        if (job.len &&
            snprintf(id, sizeof id, "%s%.*s", skipped ? "f" : "", PC_BYTES_ARGS(job)) > 0)
            return id;
    }
    return NULL;
}

const char *pc_scheduler_job(void) {
    const char *job = pc_setting("SLURM_JOB_ID");
    job = job ? job : pc_setting("PBS_JOBID");
    job = job ? job : flux_job();
    job = job ? job : pc_setting("LSB_JOBID");
    return job || !getenv("SGE_TASK_ID") ? job : pc_setting("JOB_ID"); /* too common a name alone */
}

static bool is_value_of(const char *variable, const char *text) {
    const char *value = getenv(variable);
    return value && strcmp(value, text) == 0;
}

long pc_scheduler_array(char *id, size_t size) {
    const char *slurm = pc_setting("SLURM_ARRAY_JOB_ID");
    const char *job = pc_scheduler_job();
    snprintf(id, size, "%s", slurm ? slurm : "");
    if (slurm || !job)
        return 0;
    const char *index = strchr(job, '['); /* PBS: 123[4].server is a task of 123[].server */
    if (index && strchr(index, ']')) {
        snprintf(id, size, "%.*s[%s", (int)(index - job), job, strchr(index, ']'));
        return 0;
    }
    /* A job inherits the index of an array that another scheduler runs around it. */
    long task = is_value_of("LSB_JOBID", job) ? pc_setting_number("LSB_JOBINDEX")
                : is_value_of("JOB_ID", job)  ? pc_setting_number("SGE_TASK_ID")
                                              : 0;
    if (task <= 0)
        return 0;
    snprintf(id, size, "%s", job);
    return task;
}

long pc_scheduler_nodes(void) {
    static const char *const variables[] = {"SLURM_JOB_NUM_NODES", "SLURM_NNODES", "PBS_NUM_NODES",
                                            "FLUX_JOB_NNODES", "NHOSTS"};
    for (size_t i = 0; i < PC_COUNT(variables); i++) {
        long nodes = pc_setting_number(variables[i]);
        if (nodes > 0)
            return nodes;
    }
    return 0;
}

/* What the environment says about the scheduler's job that this process is in. */
#pragma once

#include <stddef.h>

/* The number of srun's step, or NULL. A batch script and salloc's shell are no such steps. */
const char *pc_slurm_step(void);

/* The scheduler's id of the current job, or NULL. */
const char *pc_scheduler_job(void);
/* Puts the id of the job array that this job is a task of in `id`, or else "". Returns the task's
 * number if all tasks have the same pc_scheduler_job, and otherwise 0. */
long pc_scheduler_array(char *id, size_t size);
/* How many nodes the current job was given, or 0. */
long pc_scheduler_nodes(void);

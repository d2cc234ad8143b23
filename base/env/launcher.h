/* What the environment says about the launcher and the scheduler that started this process. */
#pragma once

#include "base/bytes.h"

typedef struct {
    const char *name; /* NULL if no launcher started this process */
    long rank;
    long size;       /* 0 if the launcher does not tell */
    bool offers_mpi; /* false if it starts copies that cannot find each other */
} pc_launcher;

/* None for a process of torchrun's, even beneath mpirun or srun: it is no rank of their MPI.
 * None either for a command in the shell of `srun --pty`. */
pc_launcher pc_launcher_detect(void);
/* The same for another process, from the variables that it began with. torchrun counts here. */
pc_launcher pc_launcher_of_environment(pc_bytes environment);
/* A variable's value in the content of /proc/PID/environ; empty if it is not set. */
pc_bytes pc_environment_value(pc_bytes environment, const char *variable);

/* A process that has its rank from RANK and WORLD_SIZE, which torchrun and DeepSpeed set, or
 * from Horovod's variables. */
typedef struct {
    long rank, size;
    long nodes;        /* how many agents share the launch; 0 if something else set the rank */
    long agent;        /* the ancestor that set the variables */
    pc_launcher outer; /* that started the agent */
} pc_torch_worker;

/* False if the variables are absent, or were set before those of another launcher. */
bool pc_torch_detect(pc_torch_worker *worker);

/* The number of srun's step, or NULL. A batch script and salloc's shell are no such steps. */
const char *pc_slurm_step(void);

/* The scheduler's id of the current job, or NULL. */
const char *pc_scheduler_job(void);
/* Puts the id of the job array that this job is a task of in `id`, or else "". Returns the task's
 * number if all tasks have the same pc_scheduler_job, and otherwise 0. */
long pc_scheduler_array(char *id, size_t size);
/* How many nodes the current job was given, or 0. */
long pc_scheduler_nodes(void);

/* This machine's name, in `name`, which is returned. */
enum { PC_HOST_NAME_SIZE = 256 };
const char *pc_host_name(char name[PC_HOST_NAME_SIZE]);
/* How many CPUs this process may run on. */
size_t pc_cpu_count(void);
/* The value of an environment variable, or NULL if it is unset or empty. */
const char *pc_setting(const char *variable);

/* What the environment says about the launcher that started this process. */
#pragma once

#include "base/env/host.h"
#include "base/env/scheduler.h"
#include "base/env/variables.h"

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

#include "base/env/launcher.h"

#include "base/bytes.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The first match wins. Slurm is last because ranks that mpirun starts through Slurm all inherit
 * SLURM_PROCID=0, and it needs a step because a batch script has SLURM_PROCID too. */
static const struct {
    const char *name, *rank, *size, *also_needs;
    bool offers_mpi;
} launchers[] = {
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL, true},
    {"a PMI launcher (MPICH's mpiexec, srun --mpi=pmi2 or Flux)", "PMI_RANK", "PMI_SIZE", NULL,
     true},
    {"a PMIx launcher (srun --mpi=pmix)", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", NULL, true},
    {"Cray PALS", "PALS_RANKID", NULL, NULL, true},
    {"Flux without PMI", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", NULL, false},
    {"srun without an MPI plug-in", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID", false},
};

const char *pc_setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

/* -1 unless the variable holds a number. */
static long number_in(const char *variable) {
    const char *text = variable ? getenv(variable) : NULL;
    return text && pc_is_digit(*text) ? strtol(text, NULL, 10) : -1;
}

pc_launcher pc_launcher_detect(void) {
    for (size_t i = 0; i < PC_COUNT(launchers); i++) {
        long rank = number_in(launchers[i].rank);
        long size = number_in(launchers[i].size);
        if (rank >= 0 && (!launchers[i].also_needs || getenv(launchers[i].also_needs)))
            return (pc_launcher){launchers[i].name, rank, PC_MAX(size, 0), launchers[i].offers_mpi};
    }
    return (pc_launcher){.size = 1};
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
    return job ? job : pc_setting("LSB_JOBID");
}

long pc_scheduler_nodes(void) {
    static const char *const variables[] = {"SLURM_JOB_NUM_NODES", "SLURM_NNODES", "PBS_NUM_NODES",
                                            "FLUX_JOB_NNODES"};
    for (size_t i = 0; i < PC_COUNT(variables); i++) {
        long nodes = number_in(variables[i]);
        if (nodes > 0)
            return nodes;
    }
    return 0;
}

const char *pc_host_name(char name[PC_HOST_NAME_SIZE]) {
    memset(name, 0, PC_HOST_NAME_SIZE);
    gethostname(name, PC_HOST_NAME_SIZE - 1);
    return name;
}

size_t pc_cpu_count(void) {
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}

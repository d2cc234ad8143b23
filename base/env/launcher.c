#include "base/env/launcher.h"

#include "base/env/job_parent.h"
#include "base/env/process.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The first match wins. Slurm is last because ranks that mpirun starts through Slurm all inherit
 * SLURM_PROCID=0, and it needs a step because a batch script has SLURM_PROCID too. */
typedef struct {
    const char *name, *rank, *size;
    bool offers_mpi, needs_step;
} launcher_row;

static const launcher_row launchers[] = {
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", true},
    {"a PMI launcher (MPICH's mpiexec, srun --mpi=pmi2 or Flux)", "PMI_RANK", "PMI_SIZE", true},
    {"MVAPICH's launcher", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", true},
    {"MVAPICH's launcher", "MVP_COMM_WORLD_RANK", "MVP_COMM_WORLD_SIZE", true},
    {"MPICH's mpiexec -pmi-port", "PMI_ID", NULL, true},
    {"LSF's jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", true},
    {"a PMIx launcher (srun --mpi=pmix)", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", true},
    {"Cray PALS", "PALS_RANKID", "FLUX_JOB_SIZE", true}, /* Flux can stand in for it */
    {"Flux without PMI", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"srun without an MPI plug-in", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", .needs_step = true},
};

/* The programs that start a launcher's processes on a node. */
static const char daemons[] = "slurmstepd orted prted hydra_pmi_proxy mpispawn palsd flux-shell "
                              "mpirun mpiexec orterun prterun";

const char *pc_setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

/* -1 unless the variable holds a number. */
static long number_in(const char *variable) {
    const char *text = variable ? getenv(variable) : NULL;
    return text && pc_is_digit(*text) ? strtol(text, NULL, 10) : -1;
}

const char *pc_slurm_step(void) {
    /* Slurm prints its special steps as small negative numbers, or as those modulo 2^32. */
    long step = number_in("SLURM_STEP_ID");
    return step >= 0 && step <= INT32_MAX ? getenv("SLURM_STEP_ID") : NULL;
}

static pc_launcher read_row(const launcher_row *row) {
    if (!row)
        return (pc_launcher){.size = 1};
    long size = number_in(row->size);
    return (pc_launcher){row->name, number_in(row->rank), PC_MAX(size, 0), row->offers_mpi};
}

pc_bytes pc_environment_value(pc_bytes environment, const char *variable) {
    while (variable && environment.len) {
        pc_bytes value = pc_bytes_split(&environment, 0);
        if (pc_bytes_is(pc_bytes_split(&value, '='), variable))
            return value;
    }
    return pc_bytes_of("");
}

/* -1 unless the variable holds a number that can be a rank. */
static long number_among(pc_bytes environment, const char *variable) {
    pc_bytes text = pc_environment_value(environment, variable);
    long number = text.len ? 0 : -1;
    for (size_t i = 0; i < text.len && number >= 0; i++)
        number = pc_is_digit(text.data[i]) && number < INT32_MAX / 10
                     ? 10 * number + text.data[i] - '0'
                     : -1;
    return number;
}

static const launcher_row *find_row_among(pc_bytes environment) {
    static const launcher_row torchrun = {"torchrun", "RANK", "WORLD_SIZE"};
    static const launcher_row horovod = {"horovodrun", "HOROVOD_RANK", "HOROVOD_SIZE"};
    if (number_among(environment, horovod.rank) >= 0)
        return &horovod;
    bool is_deepspeed = number_among(environment, "CROSS_SIZE") >= 0;
    if (is_deepspeed || pc_environment_value(environment, "TORCHELASTIC_RUN_ID").len)
        return &torchrun;
    bool has_step = number_among(environment, "SLURM_STEP_ID") >= 0;
    for (const launcher_row *row = launchers; row < launchers + PC_COUNT(launchers); row++)
        if (number_among(environment, row->rank) >= 0 && (!row->needs_step || has_step))
            return row;
    return &torchrun;
}

pc_launcher pc_launcher_of_environment(pc_bytes environment) {
    const launcher_row *row = find_row_among(environment);
    long rank = number_among(environment, row->rank);
    long size = number_among(environment, row->size);
    return rank < 0 ? read_row(NULL)
                    : (pc_launcher){row->name, rank, PC_MAX(size, 0), row->offers_mpi};
}

static bool has_our_value(pc_bytes environment, const char *variable) {
    const char *own = variable ? getenv(variable) : NULL;
    return !own || pc_bytes_is(pc_environment_value(environment, variable), own);
}

typedef struct {
    long pid;
    int distance; /* 0 for the parent */
} ancestor;

/* The nearest one that was not started with our values of all the variables, and so has set them.
 */
static ancestor find_setter(const char *const *variables, size_t count) {
    pc_buffer environment = {0};
    ancestor found = {getppid()};
    while (pc_process_read(found.pid, "environ", &environment)) {
        size_t same = 0;
        while (same < count && has_our_value(pc_buffer_bytes(&environment), variables[same]))
            same++;
        if (same < count)
            break;
        found = (ancestor){pc_process_find(found.pid).parent, found.distance + 1};
    }
    pc_buffer_free(&environment);
    return found;
}

static ancestor find_launcher(const launcher_row *row) {
    const char *const variables[] = {row->rank, row->size, "SLURM_STEP_ID", "PMIX_NAMESPACE"};
    return find_setter(variables, PC_COUNT(variables));
}

/* In a container with process ids of its own, the ancestors end before the launcher. */
static bool is_in_container_of_step(void) {
    pc_buffer environment = {0};
    bool is_inside = pc_process_read(1, "environ", &environment) &&
                     has_our_value(pc_buffer_bytes(&environment), "SLURM_PTY_PORT");
    pc_buffer_free(&environment);
    return is_inside;
}

/* The shell of `srun --pty bash` is task 0 of a step, but a command that is typed there runs alone.
 * The steps and launchers that such a command starts inherit SLURM_PTY_PORT too. */
static bool is_in_pty_shell(const launcher_row *row) {
    static const char *const port[] = {"SLURM_PTY_PORT"};
    if (!pc_setting(*port) || number_in(row->rank) != 0 ||
        find_launcher(row).distance < find_setter(port, 1).distance)
        return false;
    long child = getpid();
    for (long pid = getppid(); pid > 1;) {
        pc_process process = pc_process_find(pid);
        /* /proc may hide root's processes, and slurmstepd is one. */
        if (!process.is_running || pc_process_is_named(pid, daemons))
            return false;
        if (process.terminal && pc_is_interactive_shell(pid, child))
            return true;
        child = pid;
        pid = process.parent;
    }
    return !is_in_container_of_step();
}

static const launcher_row *find_row(void) {
    for (const launcher_row *row = launchers; row < launchers + PC_COUNT(launchers); row++)
        if (number_in(row->rank) >= 0 && (!row->needs_step || pc_slurm_step()))
            return is_in_pty_shell(row) ? NULL : row;
    return NULL;
}

static bool is_set_later(ancestor agent, bool is_by_agent, const launcher_row *row) {
    ancestor launcher = find_launcher(row);
    if (agent.distance != launcher.distance)
        return agent.distance < launcher.distance;
    /* Both came at once. A launcher's daemon has merely carried RANK over from another node. */
    return is_by_agent && pc_process_find(agent.pid).is_running &&
           !pc_process_is_named(agent.pid, daemons);
}

bool pc_torch_detect(pc_torch_worker *worker) {
    bool is_horovod = pc_setting("HOROVOD_RANK"); /* with Gloo; otherwise it uses mpirun */
    const char *rank = is_horovod ? "HOROVOD_RANK" : "RANK";
    const char *size = is_horovod ? "HOROVOD_SIZE" : "WORLD_SIZE";
    const launcher_row *row = find_row();
    bool is_torchrun = getenv("TORCHELASTIC_RUN_ID");
    bool is_by_agent = is_torchrun || is_horovod;
    *worker =
        (pc_torch_worker){.rank = number_in(rank), .size = number_in(size), .outer = read_row(row)};
    if (worker->rank < 0 || worker->rank >= worker->size)
        return false;
    /* Scripts copy the launcher's numbers for PyTorch, or make up a world of one. */
    bool is_copy = worker->rank == worker->outer.rank && worker->size == worker->outer.size;
    if (!is_by_agent && (is_copy || worker->size == 1))
        return false;
    const char *const variables[] = {rank, size, "TORCHELASTIC_RUN_ID", "TORCHELASTIC_ERROR_FILE"};
    ancestor agent = find_setter(variables, PC_COUNT(variables));
    /* DeepSpeed too has one agent on each node, and CROSS_SIZE is its count of them. */
    long nodes = number_in(is_torchrun ? "GROUP_WORLD_SIZE" : "CROSS_SIZE");
    worker->nodes = PC_MAX(nodes, 0);
    worker->agent = agent.pid;
    return !row || is_set_later(agent, is_by_agent, row);
}

pc_launcher pc_launcher_detect(void) {
    const launcher_row *row = find_row();
    return read_row(row && !pc_torch_detect(&(pc_torch_worker){0}) ? row : NULL);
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
    long task = number_in(getenv("LSB_JOBID") ? "LSB_JOBINDEX" : "SGE_TASK_ID");
    if (task <= 0)
        return 0;
    snprintf(id, size, "%s", job);
    return task;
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

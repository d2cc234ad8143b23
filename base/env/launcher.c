#include "base/env/launcher.h"

#include "base/env/job_parent.h"
#include "base/env/process.h"

#include <stdlib.h>
#include <unistd.h>

/* The first match wins. Slurm is last because ranks that mpirun starts through Slurm all inherit
 * SLURM_PROCID=0, and it needs a step because a batch script has SLURM_PROCID too. MVAPICH
 * comes before PMI because mpirun_rsh may start its daemon on each node with an srun of one task.
 */
typedef struct {
    const char *name, *rank, *size;
    bool offers_mpi, needs_step;
} launcher_row;

static const launcher_row launchers[] = {
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", true},
    {"MVAPICH's launcher", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", true},
    {"MVAPICH's launcher", "MVP_COMM_WORLD_RANK", "MVP_COMM_WORLD_SIZE", true},
    {"a PMI launcher (MPICH's mpiexec, srun --mpi=pmi2 or Flux)", "PMI_RANK", "PMI_SIZE", true},
    {"MPICH's mpiexec -pmi-port", "PMI_ID", NULL, true},
    {"LSF's jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", true},
    {"a PMIx launcher (srun --mpi=pmix)", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", true},
    {"Cray PALS", "PALS_RANKID", "FLUX_JOB_SIZE", true}, /* Flux can stand in for it */
    {"Flux without PMI", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"srun without an MPI plug-in", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", .needs_step = true},
};

/* The programs that start a launcher's processes on a node. */
static const char daemons[] =
    "slurmstepd orted prted hydra_pmi_proxy mpispawn palsd jsmd flux-shell "
    "mpirun mpiexec orterun prterun";

static pc_launcher read_row(const launcher_row *row) {
    if (!row)
        return (pc_launcher){.size = 1};
    long size = pc_setting_number(row->size);
    return (pc_launcher){row->name, pc_setting_number(row->rank), PC_MAX(size, 0), row->offers_mpi};
}

static const launcher_row *find_row_among(pc_bytes environment) {
    static const launcher_row torchrun = {"torchrun", "RANK", "WORLD_SIZE"};
    static const launcher_row horovod = {"horovodrun", "HOROVOD_RANK", "HOROVOD_SIZE"};
    if (pc_environment_number(environment, horovod.rank) >= 0)
        return &horovod;
    bool is_deepspeed = pc_environment_number(environment, "CROSS_SIZE") >= 0;
    if (is_deepspeed || pc_environment_value(environment, "TORCHELASTIC_RUN_ID").len)
        return &torchrun;
    bool has_step = pc_environment_number(environment, "SLURM_STEP_ID") >= 0;
    for (const launcher_row *row = launchers; row < launchers + PC_COUNT(launchers); row++)
        if (pc_environment_number(environment, row->rank) >= 0 && (!row->needs_step || has_step))
            return row;
    return &torchrun;
}

pc_launcher pc_launcher_of_environment(pc_bytes environment) {
    const launcher_row *row = find_row_among(environment);
    long rank = pc_environment_number(environment, row->rank);
    long size = pc_environment_number(environment, row->size);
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
    if (!pc_setting(*port) || pc_setting_number(row->rank) != 0 ||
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

/* A Flux that jsrun or mpirun has started hands that launcher's variables on to its own tasks. */
static bool is_from_above_flux(const launcher_row *row) {
    static const char *const rank[] = {"FLUX_TASK_RANK"};
    if (!pc_setting(*rank))
        return false;
    pc_launcher launcher = read_row(row);
    if (launcher.rank == pc_setting_number(*rank) &&
        (!launcher.size || launcher.size == pc_setting_number("FLUX_JOB_SIZE")))
        return false;
    ancestor shell = find_setter(rank, 1);
    return pc_process_is_named(shell.pid, "flux-shell") &&
           find_launcher(row).distance >= shell.distance;
}

static const launcher_row *find_row(void) {
    for (const launcher_row *row = launchers; row < launchers + PC_COUNT(launchers); row++)
        if (pc_setting_number(row->rank) >= 0 && (!row->needs_step || pc_slurm_step()) &&
            !is_from_above_flux(row))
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
    bool is_deepspeed = pc_setting("CROSS_SIZE");
    bool is_by_agent = is_torchrun || is_horovod || is_deepspeed;
    *worker = (pc_torch_worker){
        .rank = pc_setting_number(rank), .size = pc_setting_number(size), .outer = read_row(row)};
    if (worker->rank < 0 || worker->rank >= worker->size)
        return false;
    /* Scripts copy the launcher's numbers for PyTorch, or make up a world of one. */
    bool is_copy = worker->rank == worker->outer.rank && worker->size == worker->outer.size;
    if (!is_by_agent && (is_copy || worker->size == 1))
        return false;
    const char *const variables[] = {rank, size, "TORCHELASTIC_RUN_ID", "TORCHELASTIC_ERROR_FILE"};
    ancestor agent = find_setter(variables, PC_COUNT(variables));
    /* DeepSpeed too has one agent on each node, and CROSS_SIZE is its count of them. */
    long nodes = pc_setting_number(is_torchrun ? "GROUP_WORLD_SIZE" : "CROSS_SIZE");
    worker->nodes = PC_MAX(nodes, 0);
    worker->agent = agent.pid;
    return !row || is_set_later(agent, is_by_agent, row);
}

pc_launcher pc_launcher_detect(void) {
    const launcher_row *row = find_row();
    return read_row(row && !pc_torch_detect(&(pc_torch_worker){0}) ? row : NULL);
}

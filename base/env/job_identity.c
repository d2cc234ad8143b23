#include "base/env/job_identity.h"

#include "base/clock.h"
#include "base/env/boot_id.h"
#include "base/env/job_parent.h"
#include "base/env/process.h"
#include "base/env/sampler_env.h"
#include "base/intern.h"
#include "base/rankset.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ANCESTORS_MAX = 8, LAUNCH_SIZE = 24, SCHEDULER_ID_MAX = 72 };

/* Reads the arguments of the nearest ancestor that runs `program` into `text`, and returns them.
 * Empty if there is no such ancestor. */
static pc_bytes arguments_of_ancestor(const char *program, pc_buffer *text) {
    long pid = getppid();
    for (int i = 0; i < ANCESTORS_MAX && pid > 1; i++, pid = pc_process_find(pid).parent) {
        pc_process_read(pid, "cmdline", text);
        pc_bytes rest = pc_buffer_bytes(text);
        if (pc_bytes_ends(pc_bytes_split(&rest, 0), program))
            return rest;
    }
    return pc_bytes_of("");
}

/* MPICH's mpiexec sets no variable for the launch, but tells its helper on every node the address
 * at which it listens. 0 if no ancestor is such a helper. */
static uint64_t hash_hydra_address(void) {
    pc_buffer text = {0};
    uint64_t hash = 0;
    for (pc_bytes rest = arguments_of_ancestor("hydra_pmi_proxy", &text); rest.len && !hash;)
        if (pc_bytes_is(pc_bytes_split(&rest, 0), "--control-port"))
            hash = pc_hash_bytes(pc_bytes_split(&rest, 0), 0);
    pc_buffer_free(&text);
    return hash;
}

static uint64_t hash_setting(const char *variable, uint64_t hash) {
    const char *value = pc_setting(variable);
    return value ? pc_hash_bytes(pc_bytes_of(value), hash) : hash;
}

/* 0 for the "JOB.STEP" of srun --mpi=cray_shasta, since a step has a name of its own. */
static uint64_t hash_pals_application(void) {
    const char *id = pc_setting("PALS_APID");
    return id && !strchr(id, '.') ? hash_setting("PALS_APID", 0) : 0;
}

/* 0 for the namespace of srun --mpi=pmix, likewise. */
static uint64_t hash_pmix_namespace(void) {
    const char *space = pc_setting("PMIX_NAMESPACE");
    if (!space || pc_bytes_starts(pc_bytes_of(space), "slurm.pmix."))
        return 0;
    /* Open MPI 4's name has just 16 bits of its own, but its key is random. */
    uint64_t hash =
        hash_setting("OMPI_MCA_orte_precondition_transports", hash_setting("PMIX_NAMESPACE", 0));
    return hash_setting("FLUX_JOB_ID", hash); /* the namespace may be that of Flux itself */
}

/* Of what is the same in all ranks of this launch, and in no other. 0 if there is nothing. */
static uint64_t hash_launch(void) {
    uint64_t hash = pc_setting("PMI_RANK") || pc_setting("PMI_ID") ? hash_hydra_address() : 0;
    hash = hash ? hash : hash_pmix_namespace();
    hash = hash ? hash : hash_setting("I_MPI_HYDRA_UUID", 0);
    hash = hash ? hash : hash_pals_application();
    hash = hash ? hash : hash_setting("MPIRUN_ID", 0);
    return hash ? hash : hash_setting("FLUX_JOB_ID", 0);
}

static void name_by_hash(uint64_t hash, char name[LAUNCH_SIZE]) {
    snprintf(name, LAUNCH_SIZE, "%08" PRIx32, (uint32_t)hash);
}

static void name_mpi_launch(char name[LAUNCH_SIZE]) {
    /* The step comes last: a launcher that uses srun may leave its own node's ranks out of it. */
    uint64_t hash = hash_launch();
    const char *step = pc_slurm_step();
    const char *restarts = pc_setting("SLURM_RESTART_COUNT"); /* the steps then start over */
    if (hash)
        name_by_hash(hash, name);
    else if (step && restarts)
        snprintf(name, LAUNCH_SIZE, "%sr%s", step, restarts); /* after a dot, --job would match */
    else
        snprintf(name, LAUNCH_SIZE, "%s", step ? step : "");
}

static void name_torch_launch(const pc_torch_worker *worker, pc_identity *identity,
                              char name[LAUNCH_SIZE]) {
    /* An outer launcher with one task may have been run once for each node. Cray PALS may not tell
     * its size, but where there is no agent, a script has only copied its ranks. */
    if (worker->outer.size > 1 || (!worker->outer.size && !worker->nodes))
        name_mpi_launch(name);
    if (*name && worker->nodes <= 1)
        return;
    if (worker->nodes == 1) {
        uint64_t agent = pc_process_key(worker->agent);
        name_by_hash(pc_hash_bytes(pc_bytes_of(identity->origin.host), agent), name);
        return;
    }
    /* Not MASTER_ADDR, which each node may spell in its own way. */
    uint64_t hash = pc_hash_bytes(pc_bytes_of(name), (uint64_t)worker->size);
    static const char *const shared[] = {"MASTER_PORT", "TORCHELASTIC_RUN_ID",
                                         "HOROVOD_GLOO_RENDEZVOUS_PORT"};
    for (size_t i = 0; i < PC_COUNT(shared); i++)
        hash = hash_setting(shared[i], hash);
    name_by_hash(hash, name);
    pc_process agent = pc_process_find(worker->agent);
    identity->needs_launch_suffix = worker->nodes > 1 && agent.is_running;
    identity->launch_start_ms =
        identity->needs_launch_suffix ? pc_process_start_ms(&agent) : identity->origin.start_ms;
}

static void name_siblings(long main_process, const char *output, const pc_origin *origin,
                          char name[LAUNCH_SIZE]) {
    uint64_t siblings = output ? pc_sibling_key(main_process) : 0;
    uint64_t key =
        siblings ? pc_hash_bytes(pc_bytes_of(output), siblings) : pc_process_key(main_process);
    if (key == (uint64_t)main_process) /* there is no /proc */
        key ^= (uint64_t)origin->start_ms << 22;
    name_by_hash(pc_hash_bytes(pc_bytes_of(origin->host), key ^ pc_boot_id()), name);
}

/* MVAPICH's mpirun_rsh starts the ranks of its own node through a shell, and the others through
 * ssh. Without -export, only the former know the scheduler's job, and all must have the same id. */
static bool is_scheduler_hidden_from_peers(void) {
    if (pc_setting_number("MPISPAWN_NNODES") <= 1)
        return false;
    pc_buffer text = {0};
    pc_bytes rest = arguments_of_ancestor("mpirun_rsh", &text);
    bool is_hidden = rest.len > 0;
    while (rest.len && is_hidden) {
        pc_bytes word = pc_bytes_split(&rest, 0);
        is_hidden = !pc_bytes_starts(word, "-export") && !pc_bytes_starts(word, "--export");
    }
    pc_buffer_free(&text);
    return is_hidden;
}

static void name_job(pc_origin *origin, const char *launch) {
    if (is_scheduler_hidden_from_peers()) {
        snprintf(origin->job, sizeof origin->job, "%s", launch);
        return;
    }
    const char *scheduled = pc_scheduler_job();
    char task[24] = "";
    long number = pc_scheduler_array(origin->array, sizeof origin->array);
    if (number)
        snprintf(task, sizeof task, ".%ld", number);
    snprintf(origin->job, sizeof origin->job, "%.*s%s%s%s", SCHEDULER_ID_MAX,
             scheduled ? scheduled : "", task, scheduled && *launch ? "." : "", launch);
}

static void set_rank(pc_identity *identity, long rank, long size) {
    pc_origin *origin = &identity->origin;
    origin->rank = (uint32_t)PC_MIN(rank, PC_RANK_MAX);
    origin->size = rank < size ? (uint32_t)PC_MIN(size, PC_RANK_MAX) : 0; /* or else it is stale */
    identity->has_rank = true;
}

static pc_identity identify(const char *output) {
    pc_identity identity = {.origin = {.is_known = true,
                                       .size = 1,
                                       .pid = (uint32_t)getpid(),
                                       .start_ms = (int64_t)(pc_clock_wall() * 1000)}};
    pc_origin *origin = &identity.origin;
    pc_host_name(origin->host);
    long main_process = pc_main_process();
    origin->is_child = main_process != getpid();
    char launch[LAUNCH_SIZE] = "";
    pc_torch_worker worker;
    if (pc_torch_detect(&worker)) {
        set_rank(&identity, worker.rank, worker.size);
        name_torch_launch(&worker, &identity, launch);
    } else if (worker.outer.name) {
        set_rank(&identity, worker.outer.rank, worker.outer.size);
        name_mpi_launch(launch);
        identity.launch_start_ms = *launch ? 0 : origin->start_ms;
    } else {
        name_siblings(main_process, output, origin, launch);
    }
    name_job(origin, launch);
    return identity;
}

static bool read_inherited(pc_origin *origin) {
    const char *line = pc_setting(PC_SETTING_ORIGIN);
    return line && pc_origin_parse(origin, pc_bytes_of(line), &(pc_error){0}) && origin->is_known;
}

void pc_identity_adopt(pc_identity *identity, const pc_origin *other) {
    memcpy(identity->origin.job, other->job, sizeof other->job);
    set_rank(identity, other->rank, other->size);
    identity->needs_launch_suffix = false;
    identity->launch_start_ms = PC_MIN(identity->launch_start_ms, other->start_ms);
}

static void inherit(pc_identity *identity, pc_origin *parent) {
    pc_identity own = *identity;
    if (own.has_rank) { /* the launcher may run beneath the parent */
        parent->rank = own.origin.rank;
        parent->size = own.origin.size;
    }
    pc_identity_adopt(identity, parent);
    if (parent->pid != own.origin.pid)
        return;
    /* The same process after an exec, through which no claim lasts. */
    identity->has_rank = own.has_rank;
    identity->needs_launch_suffix =
        own.needs_launch_suffix && strcmp(own.origin.job, parent->job) == 0;
}

pc_identity pc_identity_for_output(const char *output) {
    pc_identity identity = identify(output);
    pc_origin parent;
    if (read_inherited(&parent))
        inherit(&identity, &parent);
    const char *given = pc_setting("PROFCONCAT_JOB");
    if (given) {
        pc_label_set(identity.origin.job, sizeof identity.origin.job, pc_bytes_of(given));
        identity.needs_launch_suffix = false;
        identity.launch_start_ms = 0;
    }
    return identity;
}

void pc_identity_pass_on(const pc_origin *origin) {
    static char setting[PC_ORIGIN_LINE_MAX] = PC_SETTING_ORIGIN "=";
    const size_t name_len = strlen(PC_SETTING_ORIGIN "=");
    pc_origin inherited;
    if (!read_inherited(&inherited) || inherited.pid != origin->pid ||
        (inherited.rank == origin->rank && strcmp(inherited.job, origin->job) == 0))
        return;
    pc_origin settled = *origin;
    settled.start_ms = inherited.start_ms;
    pc_buffer line = {0};
    pc_origin_format(&settled, &line);
    snprintf(setting + name_len, sizeof setting - name_len, "%s", pc_buffer_text(&line));
    /* Not by setenv: bash has one of its own, which does not work before its main. */
    for (char **entry = environ; *entry && !line.failure; entry++)
        if (strncmp(*entry, setting, name_len) == 0)
            *entry = setting;
    pc_buffer_free(&line);
}

#include "base/env/job_identity.h"

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/env/sampler_env.h"
#include "base/intern.h"
#include "base/rankset.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ANCESTORS_MAX = 8, LAUNCH_SIZE = 32, SCHEDULER_ID_MAX = PC_JOB_ID_SIZE - LAUNCH_SIZE - 1 };

static bool read_process_file(long pid, const char *name, pc_buffer *content) {
    char path[64];
    pc_error ignored;
    snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    content->len = 0;
    return pc_file_read(path, content, &ignored);
}

static long parent_of(long pid, pc_buffer *scratch) {
    static const char key[] = "\nPPid:";
    const char *found =
        read_process_file(pid, "status", scratch) ? strstr(pc_buffer_text(scratch), key) : NULL;
    return found ? strtol(found + strlen(key), NULL, 10) : 0;
}

/* Whether the process is a fork of `parent`, or one that Python's multiprocessing has spawned. */
static bool is_worker(long pid, long parent) {
    static const char spawned[] = "\0-c\0from multiprocessing.";
    pc_buffer own = {0};
    pc_buffer parents = {0};
    bool is_read = read_process_file(pid, "cmdline", &own) && own.len &&
                   read_process_file(parent, "cmdline", &parents);
    bool is = is_read && (pc_bytes_equal(pc_buffer_bytes(&own), pc_buffer_bytes(&parents)) ||
                          memmem(own.data, own.len, spawned, sizeof spawned - 1));
    pc_buffer_free(&own);
    pc_buffer_free(&parents);
    return is;
}

/* The process of which this one is a worker, at any remove; or else this one. */
static long find_founder(void) {
    pc_buffer scratch = {0};
    long founder = getpid();
    for (long parent = getppid(); is_worker(founder, parent); parent = parent_of(parent, &scratch))
        founder = parent;
    pc_buffer_free(&scratch);
    return founder;
}

/* In clock ticks since the boot; 0 if it is not known. */
static uint64_t start_of(long pid) {
    enum { FIELDS_FROM_NAME_TO_START = 20 };
    pc_buffer status = {0};
    const char *at =
        read_process_file(pid, "stat", &status) ? strrchr(pc_buffer_text(&status), ')') : NULL;
    for (int i = 0; at && i < FIELDS_FROM_NAME_TO_START; i++)
        at = strchr(at + 1, ' ');
    uint64_t start = at ? strtoull(at, NULL, 10) : 0;
    pc_buffer_free(&status);
    return start;
}

/* Process ids are used again, so this takes in when the process began. */
static uint64_t hash_process(long pid, const pc_origin *origin) {
    uint64_t start = start_of(pid);
    start = start ? start : (uint64_t)origin->start_ms;
    return pc_hash_bytes(pc_bytes_of(origin->host), start << 22 ^ (uint64_t)pid);
}

/* MPICH's mpiexec sets no variable for the launch, but tells its helper on every node the address
 * at which it listens. 0 if no ancestor is such a helper. */
static uint64_t hash_hydra_address(void) {
    pc_buffer text = {0};
    uint64_t hash = 0;
    long pid = getppid();
    for (int i = 0; i < ANCESTORS_MAX && pid > 1 && !hash; i++, pid = parent_of(pid, &text)) {
        read_process_file(pid, "cmdline", &text);
        pc_bytes rest = pc_buffer_bytes(&text);
        bool is_helper = pc_bytes_ends(pc_bytes_split(&rest, 0), "hydra_pmi_proxy");
        while (is_helper && rest.len && !hash)
            if (pc_bytes_is(pc_bytes_split(&rest, 0), "--control-port"))
                hash = pc_hash_bytes(pc_bytes_split(&rest, 0), 0);
    }
    pc_buffer_free(&text);
    return hash;
}

static uint64_t hash_setting(const char *variable, uint64_t hash) {
    const char *value = pc_setting(variable);
    return value ? pc_hash_bytes(pc_bytes_of(value), hash) : hash;
}

/* Of what is the same in all ranks of this launch, and in no other. 0 if there is nothing. */
static uint64_t hash_launch(void) {
    const char *space = pc_setting("PMIX_NAMESPACE");
    uint64_t hash = pc_setting("PMI_RANK") ? hash_hydra_address() : 0;
    if (!hash && space && !pc_bytes_starts(pc_bytes_of(space), "slurm.pmix."))
        /* Open MPI 4's name has just 16 bits of its own, but its key is random. */
        hash = hash_setting("OMPI_MCA_orte_precondition_transports",
                            hash_setting("PMIX_NAMESPACE", 0));
    static const char *const others[] = {"I_MPI_HYDRA_UUID", "PALS_APID", "FLUX_JOB_ID"};
    for (size_t i = 0; i < PC_COUNT(others) && !hash; i++)
        hash = hash_setting(others[i], 0);
    return hash;
}

static void name_launch(uint64_t hash, char name[LAUNCH_SIZE]) {
    /* The step comes last: a launcher that uses srun may leave its own node's ranks out of it. */
    const char *step = pc_setting("SLURM_STEP_ID");
    const char *restarts =
        pc_setting("SLURM_RESTART_COUNT"); /* a requeued job's steps start over */
    if (hash)
        snprintf(name, LAUNCH_SIZE, "%08" PRIx32, (uint32_t)hash);
    else if (step && restarts)
        snprintf(name, LAUNCH_SIZE, "%sr%s", step, restarts); /* after a dot, --job would match */
    else
        snprintf(name, LAUNCH_SIZE, "%s", step ? step : "");
}

static void name_job(pc_origin *origin, bool is_launched, long founder) {
    const char *given = pc_setting("PROFCONCAT_JOB");
    if (given) {
        pc_label_set(origin->job, sizeof origin->job, pc_bytes_of(given));
        return;
    }
    char launch[LAUNCH_SIZE];
    name_launch(is_launched ? hash_launch() : hash_process(founder, origin), launch);
    const char *scheduled = pc_scheduler_job();
    snprintf(origin->job, sizeof origin->job, "%.*s%s%s", SCHEDULER_ID_MAX,
             scheduled ? scheduled : "", scheduled && *launch ? "." : "", launch);
}

pc_origin pc_identity_detect(void) {
    pc_launcher launcher = pc_launcher_detect();
    pc_origin origin = {.is_known = true,
                        .rank = (uint32_t)PC_MIN(launcher.rank, PC_RANK_MAX),
                        .size = (uint32_t)PC_MIN(launcher.size, PC_RANK_MAX),
                        .pid = (uint32_t)getpid(),
                        .start_ms = (int64_t)(pc_clock_wall() * 1000)};
    if (origin.rank >= origin.size) /* inherited from some outer launcher */
        origin.size = 0;
    pc_host_name(origin.host);
    long founder = find_founder();
    origin.is_child = founder != getpid();
    name_job(&origin, launcher.name, founder);
    return origin;
}

int64_t pc_identity_rank_start_ms(void) {
    const char *run = pc_setting(PC_SETTING_PID);
    double ticks = (double)start_of(run ? strtol(run, NULL, 10) : find_founder());
    double since_boot = (double)pc_nanoseconds(CLOCK_BOOTTIME) / 1e9;
    double age = ticks > 0 ? since_boot - ticks / (double)sysconf(_SC_CLK_TCK) : 0;
    return (int64_t)((pc_clock_wall() - age) * 1000);
}

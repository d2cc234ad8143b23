#include "mpi/init.h"

#include "base/env/boot_id.h"
#include "base/env/launcher.h"
#include "base/fatal_exit.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/watchdog.h"
#include "mpi/library.h"
#include "mpi/topology_build.h"

#include <sys/stat.h>
#include <unistd.h>

static const double default_timeout = 3600;
/* Starting MPI takes seconds of its own, which a short --timeout is not meant to cover. */
static const double start_allowance = 10;

static pc_node_id own_node_id(char host[PC_HOST_NAME_SIZE]) {
    struct stat directory = {0};
    struct stat mounts = {0};
    stat(".", &directory);
    stat("/proc/self/ns/mnt", &mounts);
    uint64_t view[] = {directory.st_dev, directory.st_ino, mounts.st_ino};
    return (pc_node_id){pc_host_name(host), pc_boot_id(),
                        pc_hash_bytes((pc_bytes){(const uint8_t *)view, sizeof view}, 0)};
}

static void explain_mismatch(const pc_launcher *launcher, pc_buffer *out) {
    pc_buffer_printf(out, "%s started copies of profconcat that cannot reach each other",
                     launcher->name);
    if (pc_mpi_is_built_in) {
        pc_buffer_printf(out, " through ");
        pc_mpi_library_name(out);
    } else {
        pc_buffer_printf(out, ", since it was built without MPI");
    }
}

/* For copies that cannot reach each other. All but the first fail without a word. */
static bool go_alone_or_refuse(pc_mpi_session *session, const pc_launcher *launcher, pc_mpi_use use,
                               pc_error *err) {
    const char *advice = pc_mpi_is_built_in ? "Use that library's own mpirun, or srun --mpi=pmix "
                                              "(Open MPI) or --mpi=pmi2 (MPICH)"
                                            : "Build it again with an MPI library";
    bool goes_alone = use == PC_MPI_PREFERRED && launcher->rank == 0;
    pc_buffer cause = {0};
    explain_mismatch(launcher, &cause);
    if (goes_alone)
        pc_log_warning("%s; the first works alone, with the files that it sees",
                       pc_buffer_text(&cause));
    else
        pc_error_set(err, PC_ERR_UNSUPPORTED,
                     "%s, so each would act as rank 0; nothing was written. %s, or start a single "
                     "process",
                     pc_buffer_text(&cause), advice);
    pc_buffer_free(&cause);
    return goes_alone && pc_topology_init_alone(&session->topology, err);
}

static bool join(pc_mpi_session *session, const pc_launcher *launcher, pc_mpi_use use,
                 double timeout, pc_error *err) {
    pc_mpi_world world = pc_mpi_library_start();
    session->uses_mpi = true;
    /* Where the launcher does not tell the size, its rank 0 cannot see the mismatch. It then does
     * the job alone, which is right, and the others stay out of its way. */
    if (world.size == 1 && (launcher->rank != 0 || launcher->size > 1))
        return go_alone_or_refuse(session, launcher, use, err);
    if (!world.allows_threads && world.rank == 0)
        pc_log_warning("this MPI library does not promise to work beside other threads; if the run "
                       "fails, start a single process");
    char host[PC_HOST_NAME_SIZE];
    pc_node_id own = own_node_id(host);
    if (!pc_topology_form(&session->topology, world.rank, world.size, &own, timeout, err))
        pc_mpi_session_fail(&(pc_topology){.size = world.size}, err);
    return true;
}

bool pc_mpi_session_begin(pc_mpi_session *session, pc_mpi_use use, double timeout, pc_error *err) {
    pc_launcher launcher = pc_launcher_detect();
    *session = (pc_mpi_session){.speaks = use == PC_MPI_NEVER || launcher.rank == 0};
    bool ok;
    if (use == PC_MPI_NEVER || launcher.size == 1) {
        ok = pc_topology_init_alone(&session->topology, err);
    } else if (!launcher.offers_mpi || !pc_mpi_is_built_in) {
        ok = go_alone_or_refuse(session, &launcher, use, err);
    } else {
        timeout = timeout < 0 ? default_timeout : timeout;
        /* Rank 1 stands in, a little later, in case rank 0 is the missing one. */
        double time_limit = timeout && launcher.rank < 2
                                ? timeout + start_allowance + (double)launcher.rank * 3
                                : 0;
        pc_watchdog watchdog;
        pc_watchdog_start(&watchdog, time_limit,
                          "timed out after %g s: %s stayed silent and never joined MPI", timeout,
                          launcher.rank ? "MPI rank 0" : "some other rank");
        ok = join(session, &launcher, use, timeout, err);
        pc_watchdog_stop(&watchdog);
    }
    session->topology.timeout = PC_MAX(timeout, 0);
    return ok;
}

void pc_mpi_session_end(pc_mpi_session *session) {
    if (session->uses_mpi) {
        const pc_topology *topology = &session->topology;
        pc_watchdog watchdog;
        pc_watchdog_start(
            &watchdog,
            topology->timeout && topology->rank == 0 ? topology->timeout + start_allowance : 0,
            "timed out: the work is done, but some MPI rank stayed silent at the end");
        pc_mpi_library_finish();
        pc_watchdog_stop(&watchdog);
    }
    pc_topology_free(&session->topology);
}

void pc_mpi_session_exit(pc_topology *topology, int status) {
    pc_mpi_session_end((pc_mpi_session *)topology);
    pc_fatal_exit_prepare();
    _exit(status);
}

void pc_mpi_session_abort(const pc_topology *topology) {
    pc_fatal_exit_prepare();
    if (topology->size > 1)
        pc_mpi_library_abort();
    _exit(1);
}

void pc_mpi_session_fail(const pc_topology *topology, const pc_error *err) {
    pc_log_error("%s", err->text);
    pc_mpi_session_abort(topology);
}
